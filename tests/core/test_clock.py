"""The clock cuts any step short, and what is left is still a valid answer. Cuts are staged, never timed."""

import logging
import os
import signal
import sys
import threading
import time
from itertools import count

import numpy as np
import pytest
from oracles.generated import awkward, tangled
from oracles.linear import assert_matches

import fastsubset as fs
from fastsubset._api.resampling import trial
from fastsubset._api.steps import vetting
from fastsubset._core import clock as _clock
from fastsubset._fitting import packing
from fastsubset._fitting import rank as fitting
from fastsubset._input import prepare
from fastsubset._input.reduce import blocked
from fastsubset._kernels.linear.advance import advance
from fastsubset._kernels.linear.workspace import haltable
from fastsubset._search import best
from fastsubset._search.engines import linear, warm
from fastsubset._search.goals.by_fit import BestBySize
from fastsubset._search.heuristics import tableau
from fastsubset._search.run import driver
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

X, y = tangled(1, 60, 14)
y = y + y.std() * X[:, [0, 5, 7, 12]].sum(axis=1)


@pytest.fixture(autouse=True)
def compiled():
    best.compile_kernels()


def fail_at(monkeypatch, owner, name, call=0, error=_clock.OutOfTime):
    function, calls = getattr(owner, name), count()

    def failing(*arguments):
        if next(calls) >= call:
            raise error
        return function(*arguments)

    monkeypatch.setattr(owner, name, failing)


def spin():
    while not _clock.halt_flag()[0]:
        time.sleep(0.001)


def test_a_watched_function_is_halted_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(_clock, "GRACE", 0.0)
    before = set(threading.enumerate())
    with pytest.raises(_clock.OutOfTime), _clock.limit(0.01):
        _clock.watched(spin)
    assert set(threading.enumerate()) <= before
    assert not _clock.halt_flag()[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_halts_it_and_ends_the_time():
    with _clock.limit(None):
        with pytest.raises(KeyboardInterrupt):
            _clock.watched(lambda: (os.kill(os.getpid(), signal.SIGINT), spin()))
        assert _clock.time_left() == 0


def test_only_the_first_reading_is_free(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(_clock, "time", type("Time", (), {"monotonic": lambda: now[0]}))
    with _clock.limit(10), _clock.limit(50):
        for left in (10, 3):
            with _clock.reading():
                now[0] += 7
                _clock.check()
            assert _clock.time_left() == left
        now[0] += 3 + 1.5 * _clock.GRACE
        with _clock.overtime():
            _clock.check()
        with pytest.raises(_clock.OutOfTime):
            _clock.check()


def test_a_halted_kernel_does_no_work():
    problem, sizes = prepare(X, y).problem, range(15)
    engine, goal = linear.LinearEngine(problem, sizes), BestBySize(problem, sizes, 1)
    worker, limits = engine.worker(goal), linear.limits_of(goal.thresholds, problem.total)
    worker.load(engine.root())

    def visit():
        _clock.halt_flag()[0] = 1
        advance(engine.terms, engine.columns, limits, haltable(worker._workspace), linear.STRATEGY, 1e9)

    with pytest.raises(_clock.OutOfTime), _clock.limit(None):
        _clock.watched(visit)
    assert worker.busy
    assert not worker._workspace.factor.values.any()


@pytest.mark.parametrize("seed", range(24))
def test_a_halt_in_any_kernel_leaves_a_valid_gap_and_a_checkpoint_that_resumes(seed, monkeypatch, tmp_path):
    X, y, options, oracle = awkward(seed, 10)
    module, name, call = [(linear, "advance", seed), (fitting, "fit", 3 + seed // 3), (warm, "climb_towards", 1)][
        seed % 3
    ]
    kernel, calls, options["checkpoint"] = getattr(module, name), count(), tmp_path / "state.json"

    def halting(*arguments):
        if next(calls) == call:
            _clock.halt_flag()[0] = 1
        return kernel(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(_clock, "SHORT", 0)
        patch.setattr(driver, "ALONE", 0.0)
        patch.setattr(driver, "ROUND", 1e-4)
        patch.setattr(team, "SLICE", 1e-9)
        patch.setattr(module, name, halting)
        cut = fs.subsets(X, y, threads=2, **options)
    whole = fs.subsets(X, y, **options)
    assert_matches(whole, oracle.subsets(1), 1e-7)
    assert cut.proven == (next(calls) <= call)
    assert len(cut)
    least = whole.table.set_index("size")["rss"]
    for terms, size, rss in cut.table[["terms", "size", "rss"]].itertuples(index=False):
        assert rss == pytest.approx(oracle.fit(terms).rss, rel=1e-6, abs=1e-9 * oracle.total)
        assert len(y) * np.log(rss / least[size]) <= cut.gap + 1e-6


@pytest.mark.parametrize("include", [(), (3, 9)])
def test_a_search_cut_in_its_set_up_gives_the_forced_terms(include, monkeypatch):
    whole, alone = (fs.select(X, y, include=include, max_size=size).best() for size in (None, len(include)))
    fail_at(monkeypatch, packing, "gram_of")
    fail_at(monkeypatch, vetting, "redundant_terms")
    cut = fs.select(X, y, include=include)
    assert (cut.best().terms, cut.best().rss, cut.proven) == (include, alone.rss, False)
    assert 0 < cut.best().score("bic") - whole.score("bic") <= cut.gap < np.inf


def test_with_many_columns_it_gives_a_forward_walk(monkeypatch):
    monkeypatch.setattr(best, "_SLOW_START", 10)
    monkeypatch.setattr(best, "GRACE", 60.0)
    assert fs.subsets(X, y, time_limit=600).table.equals(fs.subsets(X, y).table)
    fail_at(monkeypatch, packing, "gram_of")
    assert list(fs.subsets(X, y, time_limit=600).table["terms"]) == list(
        fs.subsets(X, y, method="forward").table["terms"]
    )


@pytest.mark.parametrize("search", [fs.select, fs.subsets])
def test_a_stepwise_method_carries_its_result_on_ctrl_c(search, monkeypatch):
    whole = search(X, y, method="forward")
    fail_at(monkeypatch, tableau.Tableau, "toggle", 2, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        search(X, y, method="forward")
    assert caught.value.result.path.equals(whole.path[:3])


def test_a_backward_walk_cut_above_the_sizes_gives_the_forced_terms(monkeypatch):
    fail_at(monkeypatch, tableau.Tableau, "toggle", 8, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        fs.select(X, y, method="backward", include=[2], max_size=3)
    assert caught.value.result.best().terms == (2,)


def test_a_cut_series_keeps_its_resamples_but_never_some_of_the_folds(monkeypatch):
    with monkeypatch.context() as patch:
        fail_at(patch, trial, "recount", 3)
        assert fs.stability(X, y, threads=1, time_limit=600).count == 3
    fail_at(monkeypatch, trial, "recount", 3)
    with pytest.raises(fs.UsageError, match="time_limit=600 ran out after 3 of the 10 folds"):
        fs.cross_validate(X, y, "bic", threads=1, time_limit=600)


@pytest.mark.parametrize(("rows", "near"), [(20, 1.0), (90, 1.0), (90, 1e-4)])
@pytest.mark.parametrize("order", "CF")
def test_tiles_give_the_cross_products(rows, near, order, monkeypatch):
    data = np.random.default_rng(0).standard_normal((rows, 31))
    data[:, 8] = data[:, 2] + near * data[:, 8]
    X, y = np.array(data[:, :-1], order=order), data[:, -1]
    ridge = fs.subsets(X, y, max_size=3, ridge=0.5).table
    for module in (_clock, blocked, packing):
        monkeypatch.setattr(module, "PANEL", 2000)
    monkeypatch.setattr(blocked, "TILE", 7)
    monkeypatch.setattr(blocked, "REFLECTORS", 6)
    factor = prepare(X, y).problem.factor
    assert not np.tril(factor, -1).any()
    assert packing.gram_of(factor) == pytest.approx(np.corrcoef(data.T), abs=1e-13)
    assert list(fs.subsets(X, y, max_size=3, ridge=0.5).table.iloc[:, 2]) == pytest.approx(list(ridge.iloc[:, 2]))
    if rows > 31:
        assert blocked.inverse_diagonal(factor) == pytest.approx((np.linalg.inv(factor) ** 2).sum(axis=1))


@pytest.mark.parametrize("progress", [None, False, True])
def test_a_long_search_without_a_bar_logs_one_warning(progress, monkeypatch, caplog):
    monkeypatch.setattr(driver, "QUIET", 0.0)
    monkeypatch.setattr(driver, "ROUND", 1e-3)
    noise = np.random.default_rng(0).standard_normal((200, 161))
    fail_at(monkeypatch, team.Team, "run", 4)
    with caplog.at_level(logging.WARNING, "fastsubset"):
        fs.select(noise[:, 1:], noise[:, 0], "aic", progress=progress)
    assert len(caplog.messages) == (not progress)
    assert all(word in message for message in caplog.messages for word in (": best ", ", gap ", "time_limit"))


def test_counted_time_stands_still_with_the_clock(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(_clock.time, "monotonic", lambda: now[0])
    with _clock.limit(None):
        began = _clock.counted()
        now[0] += 2
        with _clock.uncounted():
            now[0] += 30
            assert _clock.counted() - began == 2
        now[0] += 1
        assert _clock.counted() - began == 3
