"""Small searches, alone or as replicates, give in the compiled loop what the driver and every subset give."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._input.preparation import from_arrays, prepare
from fastsubset._kernels.batch.loop import search_each
from fastsubset._kernels.batch.reduce import reduce_each
from fastsubset._kernels.gram.reduce import reduce_gram
from fastsubset._kernels.linear.advance import advance
from fastsubset._kernels.linear.warm import climb_towards
from fastsubset._kernels.runtime.plain import run_plain
from fastsubset._kernels.tree.fit import fit
from fastsubset._search import best
from fastsubset._search.batch import loop, resamples, single

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")


def data(seed, n=50, p=9):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.uniform(0, 3) * rng.normal(size=(n, 1))
    return X, X @ (rng.normal(size=p) * (rng.random(p) < 0.4)) + rng.normal(size=n)


def rss(X, y, terms):
    A = np.column_stack([np.ones(len(y)), X[:, list(terms)]])
    return ((y - A @ np.linalg.lstsq(A, y)[0]) ** 2).sum()


@pytest.mark.parametrize("call", [fs.subsets, fs.select])
def test_the_warm_start_climbs_to_sizes_far_from_0(call):
    found = call(*data(0, 200, 45), min_size=20, max_size=20)
    climbed = loop._kept.bench.climb.best_rss[20]
    assert climbed == pytest.approx(1 - found.table["r2"].iloc[0], rel=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_against_every_subset(seed, monkeypatch):
    monkeypatch.setattr(best, "find", None)  # the driver is not needed
    p, top = 1 + seed % 9, 1 + seed % 4
    X, y = data(seed, 15 + 5 * seed, p)
    fits = {terms: rss(X, y, terms) for size in range(p + 1) for terms in combinations(range(p), size)}
    by_size = [sorted((t for t in fits if len(t) == size), key=fits.get)[:top] for size in range(p + 1)]
    assert fs.subsets(X, y, top=top).table.terms.tolist() == [terms for some in by_size for terms in some]
    aic = sorted(fits, key=lambda terms: len(y) * np.log(fits[terms]) + 2 * len(terms))
    gcv = sorted(fits, key=lambda terms: fits[terms] / (len(y) - 1 - len(terms)) ** 2)
    table = fs.select(X, y, ["aic", "gcv"], top=top).table
    assert table.terms.tolist() == [terms for terms in aic if terms in aic[:top] + gcv[:top]]
    np.testing.assert_allclose(table.rss, [fits[terms] for terms in table.terms], rtol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_constraints_and_wider_problems_equal_the_driver(seed, without_loop):
    X, y = data(seed, 120, 8 + 4 * seed)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, kind=np.arange(120) % 3)
    formula = "y ~ . - kind + C(kind) * x0" if seed % 2 else "y ~ ."
    options = {"include": ["x3"], "exclusive": [["x1", "x2"]], "top": 1 + seed, "min_size": 2}

    def tables():
        return [fs.select(formula, frame, "aic", **options).table, fs.subsets(formula, frame, **options).table]

    looped = tables()
    without_loop()
    for one, other in zip(looped, tables(), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize("seed", range(12))
def test_the_driver_goes_on_from_where_the_loop_paused(seed, monkeypatch, without_loop):
    X, y = data(seed, 60, 24 + 2 * seed)
    y, open_tasks, find = np.roll(y, 1), [], best.find  # noise is the hardest to search
    options = {"top": 1 + seed % 3, "threads": 1 + seed % 2, "max_size": 6, "exclusive": [[1, 2]] * (seed % 2)}

    def tables():
        return [fs.subsets(X, y, **options).table, fs.select(X, y, ["aic", "gcv"], **options).table]

    with monkeypatch.context() as patch:
        patch.setattr(single, "ALONE", 2e-6 * 1.4**seed)
        patch.setattr(best, "find", lambda *arguments: open_tasks.append(arguments[3].tasks) or find(*arguments))
        resumed = tables()
    assert open_tasks
    assert all(open_tasks)
    without_loop()
    for one, other in zip(resumed, tables(), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize("kind", [float, np.float32, int, bool])
def test_bare_arrays_are_read_as_any_others(kind):
    X, y = data(3, 40, 6)
    X = np.asfortranarray(X > 0 if kind is bool else 5 * X).astype(kind)[::-1]
    one, other = from_arrays(X, y), prepare(X, y)
    np.testing.assert_equal(vars(one.problem), vars(other.problem))
    np.testing.assert_equal(vars(one.encoder), vars(other.encoder))
    assert from_arrays(X, np.append(y[1:], np.nan)) is from_arrays(X[:, [0, 0]], y) is from_arrays(X, 0 * y) is None


def test_ctrl_c_keeps_the_loads_so_far(monkeypatch):
    (X, y), call, done = data(1), resamples.Resampler.__call__, []

    def interrupting(self, replicates):
        if len(done) > 3:
            raise KeyboardInterrupt
        done.extend(replicates)
        return call(self, replicates)

    with monkeypatch.context() as patch:
        patch.setattr(resamples.Resampler, "__call__", interrupting)
        with pytest.raises(KeyboardInterrupt) as stopped:
            fs.stability(X, y, resamples=2000, threads=1)
    assert stopped.value.result.which.equals(fs.stability(X, y, resamples=len(done)).which)


def test_the_kernels_keep_one_signature_and_run_as_plain_python_with_every_index_checked(monkeypatch):
    X, y = data(2, 40, 5)
    X, Y = np.asfortranarray(X), np.column_stack([y, np.where(X[:, 0] > 2, np.nan, -y)]).astype(np.float32)
    X.flags.writeable = False

    def tables():
        options = {"criterion": ["aic", "cp"], "top": 2, "groups": {"two": [1, 2]}, "include": 4}
        each = [fs.select_each(X, Y, by=by, **options) for by in (None, np.arange(40) % 2)]
        assert not any(one._results or one._errors for one in each)
        return [*(one.coef for one in each), fs.subsets(X, y, top=2).table]

    compiled = tables()
    assert {len(one.signatures) for one in (search_each, reduce_each, reduce_gram, advance, climb_towards, fit)} == {1}
    for kernel in (search_each, reduce_each, reduce_gram):
        for way in ("_call", "unchecked"):
            monkeypatch.setattr(kernel, way, lambda *a, kernel=kernel: run_plain(kernel.py_func, a))
    for plain, other in zip(tables(), compiled, strict=True):
        pd.testing.assert_frame_equal(plain, other, rtol=1e-9)


def rare_level():
    X, y = data(3, p=5)
    kind = np.repeat(["a", "b", "c"], [24, 24, 2])
    return pd.DataFrame(X).add_prefix("x").assign(kind=kind, y=y, w=np.linspace(1, 2, 50), o=np.sin(np.arange(50)))


SERIES = {
    "eic": lambda *a, **k: fs.select(*a, fs.EIC(resamples=60), top=5, **k).table,
    "stability": lambda *a, **k: fs.stability(*a, "cp", resamples=60, **k).which,
    "subsamples": lambda *a, **k: fs.stability(*a, resamples=60, subsample=0.6, include="x1", **k).which,
    "simulate": lambda *a, **k: fs.simulate(*a, truth={"x0": 0.4}, replicates=60, **k).table,
    "sizes": lambda *a, **k: fs.cross_validate(*a, folds=2, repeats=20, min_size=1, **k).errors,
    "criteria": lambda *a, **k: fs.cross_validate(*a, ["aic", "adjr2"], folds=2, repeats=20, **k).predictions,
}


@pytest.mark.parametrize("name", SERIES)
def test_replicates_equal_those_of_the_driver(name, without_loop, monkeypatch):
    settled, call = [], resamples.Resampler.__call__
    monkeypatch.setattr(resamples.Resampler, "__call__", lambda *a: settled.extend(values := call(*a)) or values)
    looped = SERIES[name](rare_level(), "y", weights="w", offset="o", threads=1)
    assert len(settled) > 20
    pd.testing.assert_frame_equal(
        SERIES[name](rare_level(), "y", weights="w", offset="o", threads=3), looped, check_exact=True
    )
    without_loop()
    pd.testing.assert_frame_equal(SERIES[name](rare_level(), "y", weights="w", offset="o"), looped, rtol=1e-9)
