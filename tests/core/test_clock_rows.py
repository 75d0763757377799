"""The steps that pass over the rows give the same answers in stripes, and stop on the clock. Cuts are staged."""

import numpy as np
import pandas as pd
import pytest
from oracles.generated import tangled

import fastsubset as fs
from fastsubset._core import clock
from fastsubset._core.problem import Rows
from fastsubset._input.data.matrix import Matrix
from fastsubset._input.recounting import counted
from fastsubset._input.reduce import blocked
from fastsubset._search.engines import columnwise

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

CRITERIA = ["tic", "press", "icomp", fs.FIC(0)]


@pytest.fixture
def shorten(monkeypatch):
    def apply():
        for module in (clock, blocked):
            monkeypatch.setattr(module, "PANEL", 2000)
        for name, value in {"TILE": 3, "REFLECTORS": 4, "_BLOCK_CELLS": 1, "_ASPECT": 2}.items():
            monkeypatch.setattr(blocked, name, value)

    return apply


@pytest.mark.parametrize("shape", [(500, 1), (503, 9), (30, 21), (21, 21), (11, 40)])
@pytest.mark.parametrize("order", "CF")
def test_a_blocked_qr_is_orthonormal_even_without_full_rank(shorten, shape, order):
    shorten()
    matrix = np.random.default_rng(0).normal(size=shape)
    matrix[:, 2:3], matrix[:, 4:5] = 0.0, matrix[:, :1]
    for given in (matrix, np.triu(matrix, -2)):
        Q, R = blocked.thin_qr(given.copy(order))
        assert np.allclose(Q.T @ Q, np.eye(min(shape)), rtol=0, atol=1e-13)
        assert np.allclose(Q @ R, given, rtol=0, atol=1e-13)
        assert not np.tril(R, -1).any()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_short_steps_change_no_winner(shorten, criterion):
    X, y = tangled(2, 90, 9)
    X[0, 3] = 1e6
    whole = fs.select(X, y, criterion, top=4)
    shorten()
    pd.testing.assert_frame_equal(fs.select(X, y, criterion, top=4).table, whole.table, rtol=1e-7)


def test_copies_and_the_qr_stop_when_the_time_is_up(shorten, monkeypatch):
    shorten()
    monkeypatch.setattr(clock, "GRACE", -1.0)
    X, ones = np.ones((300, 5)), np.ones(300)
    rows = Rows(X, ones, ones, ones, ones)
    for step in (Matrix([X], len(X)).dense, lambda: counted(rows, ones), lambda: blocked.thin_qr(X.copy())):
        with pytest.raises(clock.OutOfTime), clock.limit(0.0):
            step()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_halted_walk_visits_no_node_and_proves_nothing(monkeypatch, criterion):
    X, y = tangled(2, 90, 9)
    fs.select(X, y, criterion, time_limit=60)  # which compiles
    visited, walk = [], columnwise.walk

    def halted(*arguments):
        stack = arguments[4]
        walk(*arguments[:4], stack._replace(halt=np.ones(1, np.uint8)), *arguments[5:])
        visited.append(stack.tally["nodes"][0])
        raise clock.OutOfTime

    monkeypatch.setattr(columnwise, "walk", halted)
    found = fs.select(X, y, criterion, time_limit=60)
    assert visited == [0]
    assert len(found.table)
    assert not found.proven


def test_icomp_counts_its_foci_in_the_memory_that_it_needs():
    rng = np.random.default_rng(0)
    with pytest.raises(fs.UsageError, match="too much memory"):
        fs.select(rng.normal(size=(20, 6000)), rng.normal(size=20), "icomp", max_size=2, time_limit=5)
