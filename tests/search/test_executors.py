"""Searches on concurrent.futures executors and on Dask."""

import math
import multiprocessing
import os
import pickle
import threading
import weakref
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from oracles.drawn import draw
from oracles.generated import awkward, tangled
from oracles.linear import assert_matches

import fastsubset as fs
from benchmarks.scaling import local_cluster
from benchmarks.simulation import Simulation
from fastsubset._search.run import cluster, driver, remote
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

X, y = tangled(6, 80, 50)


@pytest.fixture(scope="module")
def expected():
    return fs.subsets(X, y, top=2, threads=1).table


@pytest.fixture
def brief(monkeypatch):
    """Jobs that end as soon as they may."""
    for name in ("SHORTEST", "LONGEST", "_PACE"):
        monkeypatch.setattr(cluster, name, 0.0)
    monkeypatch.setattr(remote, "_WORK_PER_SETUP", 0)
    monkeypatch.setattr(driver, "POLISHING", 0.0)
    monkeypatch.setattr(team, "SLICE", 1e-4)


class Inline:
    """The least that an executor can be. It keeps the jobs, and calls `before` ahead of each."""

    def __init__(self, before=lambda job: None):
        self.jobs, self._before = [], before

    def submit(self, function, message):
        self.jobs.append(pickle.loads(message))
        self._before(self.jobs[-1])
        future = Future()
        future.set_result(function(message))
        return future


@pytest.mark.parametrize("seed", range(25))
def test_awkward_problems_against_brute_force(seed, brief, monkeypatch):
    monkeypatch.setattr(team, "SLICE", 1e-9)
    X, y, options, oracle = awkward(seed, 8)
    top = 1 + seed % 3
    assert_matches(fs.subsets(X, y, top=top, executor=Inline(), threads=3, **options), oracle.subsets(top), 1e-7)


@pytest.mark.parametrize("seed", range(15))
def test_criteria_against_brute_force(seed, brief, monkeypatch):
    monkeypatch.setattr(team, "SLICE", 1e-9)
    arguments, options, _, oracle = draw(seed)
    with ThreadPoolExecutor(2) as pool:
        assert_matches(fs.select(*arguments, "aic", top=4, executor=pool, **options), oracle.select("aic", top=4))


def test_long_jobs_are_split_and_carry_the_better_incumbents(brief, expected):
    executor = Inline()
    assert fs.subsets(X, y, top=2, executor=executor, threads=2).table.equals(expected)
    first, *_, last = executor.jobs
    assert last.incumbents.deviance.sum() < first.incumbents.deviance.sum()
    assert len(executor.jobs) > 10
    assert sum(job.cargo is not None for job in executor.jobs) == 2
    assert first.search not in remote._held


def test_a_worker_without_the_problem_is_sent_it(brief, expected):
    executor = Inline(lambda job: job.serial % 7 or remote.forget(job.search))
    assert fs.subsets(X, y, top=2, executor=executor, threads=2).table.equals(expected)
    assert sum(job.cargo is not None for job in executor.jobs) > 2


def test_a_repeated_job_reports_the_models_that_its_lost_report_held(brief, expected):
    class Repeating(Inline):
        def submit(self, function, message):
            function(message)
            return super().submit(function, message)

    assert fs.subsets(X, y, top=2, executor=Repeating(), threads=2).table.equals(expected)


def test_a_worker_unpacks_a_search_once_and_lets_it_go_when_idle(brief, expected, monkeypatch):
    unpack, copies = remote.Cargo.unpack, []

    def counting(cargo):
        engine, goal = unpack(cargo)
        copies.append(weakref.ref(engine))
        return engine, goal

    def pause(job):
        if job.serial == 5:
            assert len(copies) == 1
            monkeypatch.setattr(remote, "_IDLE", 0.0)
        if job.serial == 6:
            remote._held[job.search]._expiry.join()
            assert copies[0]() is None
            monkeypatch.setattr(remote, "_IDLE", 100.0)

    monkeypatch.setattr(remote.Cargo, "unpack", counting)
    monkeypatch.setattr(remote, "_IDLE", 100.0)
    threads = set(threading.enumerate())
    assert fs.subsets(X, y, top=2, executor=Inline(pause), threads=2).table.equals(expected)
    assert [copy() for copy in copies] == [None, None]
    for timer in set(threading.enumerate()) - threads:
        timer.join(10)
    assert set(threading.enumerate()) <= threads


def test_the_first_job_has_better_models_than_a_plain_warm_start(monkeypatch):
    def first_incumbents(seconds):
        monkeypatch.setattr(driver, "POLISHING", seconds)
        executor = Inline()
        fs.subsets(X, y, executor=executor)
        return executor.jobs[0].incumbents.deviance

    plain, polished = first_incumbents(0.0), first_incumbents(60.0)
    assert (polished <= plain).all()
    assert (polished < plain).any()


@pytest.mark.parametrize("seed", range(15))
def test_leftovers_divided_to_the_full_against_brute_force(seed, monkeypatch):
    monkeypatch.setattr(team, "SLICE", 1e-9)
    monkeypatch.setattr(remote, "_WORK_PER_SETUP", 0)
    monkeypatch.setattr(remote, "PIECES", 3 + seed)
    X, y, options, oracle = awkward(seed, 8)

    class Dividing(Inline):
        def submit(self, function, message):
            return super().submit(function, pickle.dumps(pickle.loads(message)._replace(seconds=0.0, dividing=60.0)))

    assert_matches(fs.subsets(X, y, top=2, executor=Dividing(), threads=5, **options), oracle.subsets(2), 1e-7)


def test_a_job_outlasts_a_node_that_is_longer_than_its_time(brief):
    X, y = tangled(0, 30, 700)
    executor = Inline(lambda job: job.serial < 100 or pytest.fail("The same job keeps coming back."))
    assert fs.subsets(X, y, max_size=2, executor=executor).table.equals(fs.subsets(X, y, max_size=2).table)


def test_an_executor_that_never_answers_is_cut_off():
    class Stalled:
        futures = []

        def submit(self, *_):
            self.futures.append(Future())
            return self.futures[-1]

    found = fs.subsets(*tangled(0, 200, 150), executor=Stalled(), time_limit=0.5)
    assert not found.proven
    assert found.gap > 0
    assert {future.cancelled() for future in Stalled.futures} == {True}


def test_ctrl_c_carries_the_partial_result(brief, expected):
    def interrupt(job):
        if job.serial == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fs.subsets(X, y, top=2, executor=Inline(interrupt))
    cut = caught.value.result
    assert not cut.proven
    assert (80 * np.log(cut.table["rss"] / expected["rss"])).max() <= cut.gap < np.inf


def test_errors_reach_the_caller(monkeypatch):
    lock = threading.Lock()
    with pytest.raises(fs.UsageError, match="cannot be sent"):
        fs.select(X, y, lambda rss, k, n: rss + k + lock.locked(), executor=Inline())
    monkeypatch.setattr(remote._Bench, "work", lambda *_: 1 / 0)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        fs.select(X, y, executor=pool)


def test_the_simulation_finds_the_answer_and_charges_for_each_job(expected):
    run = Simulation(8, stretch=1000)
    assert run.run(partial(fs.subsets, X, y, top=2)).table.equals(expected)
    assert sum(run.times) / 8 < run.now < sum(run.times)


def test_processes_take_a_lambda(brief):
    penalty = 0.5
    criteria = [fs.Criterion(lambda rss, k, n: n * math.log(rss) + penalty * k), "bic"]
    expected = fs.select(X, y, criteria, top=3, threads=1).table
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert fs.select(X, y, criteria, top=3, executor=pool).table.equals(expected)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with local_cluster(2) as workers, distributed.Client(workers) as client:
        yield client


def test_dask_gives_the_answer_of_one_thread(client, expected):
    assert fs.subsets(X, y, top=2, executor=client).table.equals(expected)
    criterion = fs.Criterion(lambda rss, k, n: n * np.log(rss) + k)
    assert fs.select(X, y, criterion, executor=client.get_executor()).table.equals(fs.select(X, y, criterion).table)


def test_an_adaptive_cluster_grows_under_a_long_search(monkeypatch):
    distributed, config = pytest.importorskip("distributed"), pytest.importorskip("dask.config")
    monkeypatch.setattr(cluster, "LONGEST", 0.1)  # so that two jobs never amount to the target
    exchange, noise = cluster.Cluster.exchange, np.random.default_rng(0).standard_normal((200, 161))

    def until_grown(self):
        if len(workers.plan) > 1:
            raise KeyboardInterrupt
        exchange(self)

    monkeypatch.setattr(cluster.Cluster, "exchange", until_grown)
    with config.set({"distributed.adaptive.target-duration": "2s"}), local_cluster(1) as workers:
        workers.adapt(minimum=1, maximum=2, interval="100ms")
        with distributed.Client(workers) as client, pytest.raises(KeyboardInterrupt):
            fs.subsets(noise[:, 1:], noise[:, 0], executor=client, time_limit=60)


def test_dask_is_sent_the_problem_once(client, brief, monkeypatch):
    submit, jobs = client.submit, []
    monkeypatch.setattr(client, "submit", lambda run, job, **_: jobs.append(pickle.loads(job)) or submit(run, job))
    assert fs.subsets(*tangled(6, 80, 30), executor=client).proven
    assert {job.cargo for job in jobs} == {None}


def test_dask_repeats_the_job_of_a_killed_worker(client, expected, brief, tmp_path):
    victim, serials = tmp_path / "victim", iter(range(10**6))

    def die_once(function, message):
        report = function(message)
        if not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return report

    class Deadly:
        asynchronous, nthreads, run = False, client.nthreads, client.run

        def submit(self, *call, **_):
            return client.submit(die_once, *call) if next(serials) == 2 else client.submit(*call)

    workers = set(client.run(os.getpid).values())
    found = fs.subsets(X, y, top=2, executor=Deadly())
    assert int(victim.read_text()) in workers
    assert found.proven
    assert found.table.equals(expected)
