"""A search on deviance reads the caller's array in place, and nothing that it returns keeps it."""

import gc
import weakref

import numpy as np
import pytest

import fastsubset as fs
from fastsubset._input import prepare


def drawn(order):
    rng = np.random.default_rng(0)
    X = np.array(rng.standard_normal((200, 5)), order=order)
    return X, rng.poisson(np.exp(X[:, 0] / 2)) * 1.0


@pytest.mark.parametrize("order", "CF")
def test_the_rows_are_a_read_only_view(order):
    X, y = drawn(order)
    rows = prepare(X, y, family="poisson").problem.rows
    assert np.shares_memory(rows.X, X)
    assert X.flags.writeable
    assert not rows.X.flags.writeable


@pytest.mark.parametrize("call", [fs.select, fs.subsets, fs.average, fs.cross_validate, fs.stability])
def test_no_result_keeps_the_callers_array(call):
    X, y = drawn("C")
    result, alive = call(X, y, family="poisson", **{"resamples": 3} if call is fs.stability else {}), weakref.ref(X)
    del X
    gc.collect()
    assert alive() is None
    assert repr(result)
