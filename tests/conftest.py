"""Fixtures for the whole suite."""

import logging
import signal
from pathlib import Path

import pytest

from fastsubset._kernels import warmup

warmup.PATIENCE = 0.0  # the tests are of the compiled kernels, whatever the cache holds
logging.getLogger("fastsubset.compiling").disabled = True  # and what they print does not depend on it either
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored


@pytest.fixture
def without_loop(monkeypatch):
    """A function that sends every later search to the driver, however small it is."""

    def switch():
        monkeypatch.setattr("fastsubset._search.batch.loop.MOST_TOP", 0)

    return switch


@pytest.fixture(autouse=True)
def _driver_where_it_is_tested(request, without_loop):
    """The tests in these folders steer and interrupt the driver on small problems, which would never reach it."""
    if {"search", "kernels", "core"} & set(request.path.relative_to(Path(__file__).parent).parts):
        without_loop()


@pytest.fixture(scope="session")
def shared():
    """The folder of data sets and reference values that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir() or not (folder / "data").is_dir():
        pytest.skip("needs the data sets and reference values in ../shared, beside the checkout")
    return folder
