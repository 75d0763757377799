"""The wheel holds the whole product, and runs away from the checkout."""

import importlib.metadata
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it."""
    builders = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("site")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def test_the_wheel_has_the_package_and_nothing_else(site):
    def files(folder):
        paths = (folder / "fastsubset").rglob("*.*")
        return {path.relative_to(folder).as_posix() for path in paths if "__pycache__" not in path.parts}

    assert files(site) == files(ROOT) >= {"fastsubset/py.typed", "fastsubset/data/prostate.csv"}
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"fastsubset"}
    assert list(site.glob("*.dist-info/licenses/LICENSE"))


def test_the_installed_command_runs(site, tmp_path):
    (package,) = importlib.metadata.distributions(name="fastsubset", path=[str(site)])
    entry = package.entry_points["fastsubset"]
    script = f"import {entry.module} as cli; print(cli.__file__); cli.{entry.attr}(['--version'])"
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    place, version = subprocess.check_output([sys.executable, "-c", script], **options).splitlines()
    assert Path(place).is_relative_to(site)
    assert version == f"fastsubset {PROJECT['version']}"
