"""Threads, time limits, progress and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles.generated import tangled

import fastsubset as fs
from fastsubset._input import prepare
from fastsubset._search import Controls
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestBySize
from fastsubset._search.run import driver
from fastsubset._search.run import threads as team


@pytest.fixture(scope="module")
def endless():
    rng = np.random.default_rng(24)
    return rng.standard_normal((200, 160)), rng.standard_normal(200)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(driver, "ALONE", 0.0)
    monkeypatch.setattr(driver, "ROUND", 0.002)
    monkeypatch.setattr(team, "SLICE", 2e-5)


def solve(seed, threads):
    table = fs.subsets(*tangled(seed, 60, 36), top=3, threads=threads).table
    return list(table["terms"]), list(table["rss"])


@pytest.mark.parametrize("seed", range(4))
def test_answers_are_identical_for_any_thread_count(seed, eager):
    assert solve(seed, 1) == solve(seed, 2) == solve(seed, 8)


def test_calls_from_several_threads(eager):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solve, range(4), [2] * 4)) == [solve(seed, 1) for seed in range(4)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_after_a_fork(eager):
    expected = solve(1, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(solve, (1, 2)).get(60) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_respects_affinity():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert Controls().thread_count == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert Controls().thread_count == len(allowed)


def test_a_time_limit_gives_the_best_so_far(endless):
    before = threading.active_count()
    found = fs.subsets(*endless, time_limit=0.1)
    assert not found.proven
    assert 0 < found.gap < np.inf
    assert list(found.table["size"]) == list(range(161))
    assert "Not proven" in str(found)
    assert threading.active_count() == before


@pytest.mark.parametrize("seconds", [0.0, 0.001, 0.01])
def test_the_gap_of_a_cut_search_covers_the_optimum(seconds, eager):
    X, y = tangled(7, 80, 50)
    best, cut = (fs.select(X, y, "aic", time_limit=limit) for limit in (None, seconds))
    assert cut.table["aic"][0] - cut.gap - 1e-9 <= best.table["aic"][0] <= cut.table["aic"][0]


def test_progress_shows_only_when_asked_or_on_a_terminal(endless, capsys):
    fs.select(*endless, "aic", time_limit=0.05)
    assert capsys.readouterr() == ("", "")
    fs.select(*endless, "aic", time_limit=0.3, progress=True)
    shown = capsys.readouterr().err
    assert all(word in shown for word in ("best", "gap", "nodes"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_carries_the_partial_result(endless, threads, monkeypatch):
    advance, calls = team.Team._advance, iter(range(10**9))

    def interrupted(self, *args):
        if next(calls) == 20:
            os.kill(os.getpid(), signal.SIGINT)
        advance(self, *args)

    monkeypatch.setattr(team.Team, "_advance", interrupted)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        fs.subsets(*endless, threads=threads, time_limit=60)
    partial = pickle.loads(pickle.dumps(caught.value.result))
    assert not partial.proven
    assert partial.gap > 0
    assert len(partial.table) == 161
    assert threading.active_count() == before


def test_an_error_on_a_worker_thread_reaches_the_caller(endless, monkeypatch):
    advance = team.Team._advance

    def failing(self, *args):
        if threading.current_thread() is not threading.main_thread():
            raise ZeroDivisionError
        advance(self, *args)

    monkeypatch.setattr(team.Team, "_advance", failing)
    with pytest.raises(ZeroDivisionError):
        fs.subsets(*endless, threads=2, time_limit=20)


@pytest.mark.parametrize("seed", range(4))
def test_sharpening_narrows_the_gap_and_loses_no_model(seed, monkeypatch):
    monkeypatch.setattr(team, "MOST_SHARPENED", 20)
    X, y = tangled(seed, 60, 36)
    problem, sizes = prepare(X, y).problem, range(37)
    engine, goal = LinearEngine(problem, sizes), BestBySize(problem, sizes, 3)
    crew = team.Team(engine, goal, 2, [engine.root()])
    list(engine.warm_start(goal))
    before = max(map(crew.gap, crew.open_tasks()))
    crew.sharpen(60)
    assert max(map(crew.gap, crew.open_tasks()), default=0.0) < before
    while not crew.done:
        crew.run(1.0)
    assert list(goal.models().deviance) == solve(seed, 1)[1]
    crew.assign([engine.root()])  # under thresholds that no longer move
    crew.sharpen(60)
    gaps = list(map(crew.gap, crew.open_tasks()))
    assert gaps == sorted(gaps)  # the last is searched first
    assert gaps[0] < gaps[-1]
