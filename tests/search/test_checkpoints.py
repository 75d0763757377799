"""Saving a search, resuming it, and refusing a file that is not its own."""

import json
import logging
import math
import multiprocessing
import os
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from oracles.drawn import draw
from oracles.generated import awkward, best_of_sizes, tangled
from oracles.linear import Oracle, assert_matches, correlated

import fastsubset as fs
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals import by_fit as goals
from fastsubset._search.run import checkpoint, driver
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms", "ignore:A model fits")

FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint_v1.json"
X, y = correlated(3, 50, 9)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.json"


@pytest.fixture
def halting(monkeypatch):
    """With time_limit=0, a call then takes a few steps."""
    monkeypatch.setattr(team, "SLICE", 2e-5)


def state(path):
    return json.loads(path.read_text())["state"]


def refused(path, message, call):
    before = path.read_bytes()
    with pytest.raises(fs.UsageError, match=message):
        call()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def cut(function, *arguments, **options):
    """A call that ends at once, perhaps before it has a model."""
    try:
        return function(*arguments, time_limit=0, **options)
    except fs.UsageError as error:
        if "ended before" not in str(error):
            raise


@pytest.mark.parametrize("seed", range(30))
def test_a_search_in_pieces_against_brute_force(seed, path, halting):
    X, y, options, oracle = awkward(seed, 8)
    options |= {"top": 1 + seed % 3, "checkpoint": path}
    for _ in range(1 + seed % 4):
        cut(fs.subsets, X, y, **options)
    for threads in (2, 1):  # the second reads a finished file
        assert_matches(fs.subsets(X, y, threads=threads, **options), oracle.subsets(options["top"]), 1e-7)


@pytest.mark.parametrize("seed", range(15))
def test_criteria_in_pieces_against_brute_force(seed, path, halting):
    arguments, options, _, oracle = draw(seed)
    cut(fs.select, *arguments, "aic", top=4, checkpoint=path, **options)
    for _ in range(2):
        assert_matches(fs.select(*arguments, "aic", top=4, checkpoint=path, **options), oracle.select("aic", top=4))


@pytest.mark.parametrize("criterion", ["tic", "press", "icomp", fs.FIC(X[:2])])
def test_criteria_that_look_at_the_columns_in_pieces(criterion, path, monkeypatch):
    expected = fs.select(X, y, criterion, top=4).table
    monkeypatch.setattr(team, "SLICE", 1e-9)
    for _ in range(3):
        cut(fs.select, X, y, criterion, top=4, checkpoint=path)
    assert state(path)["tasks"]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            assert fs.select(X, y, criterion, top=4, checkpoint=path, executor=pool).table.equals(expected)


def test_other_rows_with_the_same_moments_are_refused_where_rows_matter(path):
    fs.select(X, y, "tic", checkpoint=path)
    mirrored = 2 * X.mean(axis=0) - X, 2 * y.mean() - y
    refused(path, "differs in data", lambda: fs.select(*mirrored, "tic", checkpoint=path))


def test_cuts_make_progress_on_threads_and_executors_in_turn(path, monkeypatch):
    monkeypatch.setattr(driver, "ALONE", 0.0)
    monkeypatch.setattr(team, "SLICE", 2e-4)
    X, y = tangled(6, 80, 50)
    gaps = [np.inf]
    with ThreadPoolExecutor(2) as pool:
        while gaps[-1] and len(gaps) < 2000:
            executor = pool if len(gaps) % 2 else None
            found = fs.subsets(X, y, checkpoint=path, time_limit=0.008, executor=executor)
            gaps.append(found.gap)
    assert len(gaps) > 2
    assert gaps == sorted(gaps, reverse=True)
    assert found.proven
    assert found.table.equals(fs.subsets(X, y).table)


def test_even_the_shortest_cuts_reach_the_end(path, monkeypatch):
    monkeypatch.setattr(team, "SLICE", 1e-9)
    for _ in range(200):
        if (found := cut(fs.subsets, X[:, :6], y, checkpoint=path)) and found.proven:
            break
    assert found.proven
    assert_matches(found, Oracle(X[:, :6], y).subsets())


def test_a_finished_file_needs_no_search_and_is_not_written(path, monkeypatch, caplog):
    expected = fs.select(X, y, ["aic", "bic"], top=3, checkpoint=path).table
    assert state(path)["tasks"] == []
    monkeypatch.delattr(team.Team, "_advance")
    monkeypatch.delattr(checkpoint, "replace_file")
    with caplog.at_level(logging.INFO, "fastsubset"):
        found = fs.select(X, y, ["aic", "bic"], top=3, checkpoint=str(path), time_limit=0)
    assert found.proven
    assert found.table.equals(expected)
    assert "0 open tasks" in caplog.text


def test_rounding_in_the_data_is_tolerated_and_no_model_comes_twice(path, halting):
    X, y = tangled(2, 60, 14)
    cut(fs.subsets, X, y, top=3, checkpoint=path)
    assert state(path)["tasks"]
    rng = np.random.default_rng(0)
    order = rng.permutation(60)
    moments = sum(fs.Moments().update(X[rows] * (1 + 2e-16), y[rows]) for rows in np.split(order, 3))
    terms, rss = best_of_sizes(X, y, range(1, 15), top=3)
    table = fs.subsets(moments, top=3, checkpoint=path).table[1:]
    assert list(table["terms"]) == terms
    np.testing.assert_allclose(table["rss"], rss, rtol=1e-9)


def nudged(values, index):
    values = values.copy()
    values[index] *= 1 + 1e-6
    return values


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"X": nudged(X, (7, 4))}, "data"),
        ({"y": nudged(y, 0)}, "data"),
        ({"y": -y}, "data"),
        ({"y": y[::-1]}, "data"),
        ({"X": X[:, ::-1]}, "data"),
        ({"X": X[1:], "y": y[1:]}, "data"),
        ({"weights": np.full(50, 2.0)}, "data"),
        ({"frequencies": np.full(50, 2)}, "data"),
        ({"exclude": [8]}, "terms"),
        ({"groups": {"g": [0, 1]}}, "terms"),
        ({"include": [2]}, "constraints"),
        ({"exclusive": [[2, 3]]}, "constraints"),
        ({"intercept": False}, "intercept"),
        ({"min_size": 1}, "sizes"),
        ({"max_size": 8}, "sizes"),
        ({"top": 2}, "top"),
        ({"criterion": "aic"}, "criteria"),
        ({"criterion": ["aic", "hqic", "bic"]}, "criteria"),
        ({"criterion": ["aic", fs.BIC(prior="beta-binomial")]}, "criteria"),
    ],
)
def test_other_data_or_options_are_refused(path, change, part):
    call = {"X": X, "y": y, "criterion": ["aic", "bic"], "checkpoint": path}
    fs.select(**call)
    refused(path, f"other data or options: it differs in .*{part}", lambda: fs.select(**call | change))


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        (fs.Penalty(3), fs.Penalty(3.0), fs.Penalty(3 + 1e-13)),
        ("ebic", fs.EBIC(gamma=1), fs.EBIC(gamma=0.5)),
        (fs.BIC(fs.BinomialPrior(0.2)), fs.BIC(fs.BinomialPrior(0.2)), fs.BIC(fs.BinomialPrior(0.3))),
        (
            lambda rss, k, n: n * np.log(rss) + 2 * k,
            lambda r, k, n: k + k + math.log(r) * n,
            lambda rss, k, n: n * np.log(rss) + 2 * k + 1e-3 * (k == 7),
        ),
        (lambda r, k, n: k / 1e9 - 1 / r, lambda r, k, n: -1 / r + k / 1e9, lambda r, k, n: k / 2e9 - 1 / r),
    ],
)
def test_a_criterion_is_known_by_its_parameters_or_its_values(path, first, same, other):
    terms = fs.select(X, y, first, checkpoint=path).best().terms
    assert fs.select(X, y, same, checkpoint=path).best().terms == terms
    refused(path, "differs in criteria", lambda: fs.select(X, y, other, checkpoint=path))


def test_select_subsets_and_ridge_do_not_share_a_file(path):
    expected = fs.subsets(X, y, ridge=0.5, checkpoint=path).table
    assert fs.subsets(X, y, ridge=0.5, checkpoint=path).table.equals(expected)
    refused(path, "differs in ridge", lambda: fs.subsets(X, y, checkpoint=path))
    refused(path, "differs in ridge", lambda: fs.subsets(X, y, ridge=0.6, checkpoint=path))
    refused(path, "differs in criteria", lambda: fs.select(X, y, checkpoint=path))


def test_damaged_and_foreign_files_are_refused(path, halting):
    cut(fs.subsets, X, y, checkpoint=path)
    whole, rng = path.read_bytes(), random.Random(0)
    damaged = [b"", b"a,b\n1,2\n", b'["fastsubset checkpoint"]', whole + whole, whole[: len(whole) // 2], whole[:-3]]
    digits = [place for place in range(whole.index(b'"gap"'), len(whole)) if whole[place] in b"01?"]
    for place in [*rng.sample(digits, 20), whole.index(b'"products": [') + 17]:
        damaged.append(whole[:place] + (b"0" if whole[place] == ord("1") else b"1") + whole[place + 1 :])
    for content in damaged:
        path.write_bytes(content)
        refused(path, "damaged", lambda: fs.subsets(X, y, checkpoint=path))


@pytest.mark.parametrize("task", [["?" * 8, 0, 9], ["????x????", 0, 9], ["?" * 9, 0, 10], ["?" * 9, -1, 2], [9, 0, 9]])
def test_a_task_of_another_problem_never_reaches_the_kernels(path, task):
    fs.subsets(X, y, checkpoint=path)
    document = json.loads(path.read_text())
    document["state"]["tasks"] = [task]
    path.write_text(json.dumps(document | {"sha256": checkpoint._checksum(document["state"])}))
    refused(path, "damaged", lambda: fs.subsets(X, y, checkpoint=path))


@pytest.mark.parametrize("until", [[10], [-1], [1, 2], [], ["3"], 3, None])
def test_nor_does_the_end_of_another_walk(path, until):
    fs.subsets(X, y, checkpoint=path)
    document = json.loads(path.read_text())
    document["state"] |= {"tasks": [["?" * 9, 0, 9]], "until": until}
    path.write_text(json.dumps(document | {"sha256": checkpoint._checksum(document["state"])}))
    refused(path, "damaged", lambda: fs.subsets(X, y, checkpoint=path))


def test_a_newer_version_is_refused(path):
    path.write_text('{"format": "fastsubset checkpoint", "version": 3}\nanything')
    refused(path, "version 3, which is newer.*Upgrade", lambda: fs.subsets(X, y, checkpoint=path))


def test_a_path_that_cannot_be_written_is_refused_before_the_search(tmp_path, monkeypatch):
    monkeypatch.delattr(team.Team, "_advance")
    for path, message in [(tmp_path, "not a file"), (tmp_path / "no" / "search.json", "writable folder")]:
        with pytest.raises(fs.UsageError, match=message):
            fs.subsets(X, y, checkpoint=path)


def test_a_failed_save_keeps_the_earlier_file_and_the_answer(path, monkeypatch):
    def fsync(descriptor):
        if path.exists():
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.warns(fs.FastSubsetWarning, match="No space left"):
        assert fs.subsets(X, y, checkpoint=path).proven
    assert state(path)["tasks"] == [["?" * 9, 0, 9]]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("moment", [1, 2, 4])
def test_ctrl_c_in_the_midst_of_an_update_loses_no_model(path, moment, remote, monkeypatch):
    X, y = tangled(6, 80, 50)
    accept, calls = goals.BestBySize.accept, iter(range(1, 10**9))
    expected = fs.subsets(X, y, top=3).table

    def interrupted(self, models):
        if next(calls) == moment:
            raise KeyboardInterrupt
        accept(self, models)

    monkeypatch.setattr(goals.BestBySize, "accept", interrupted)
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        fs.subsets(X, y, top=3, checkpoint=path, executor=pool if remote else None)
    assert fs.subsets(X, y, top=3, checkpoint=path).table.equals(expected)


def search_and_save_often(path):
    driver.ROUND, driver.ALONE, team.SLICE, checkpoint.INTERVAL, checkpoint._WORK_PER_SAVE = 0.002, 0, 2e-5, 0, 0
    advance = team.Team._advance
    team.Team._advance = lambda self, worker: (advance(self, worker), time.sleep(0.002))  # whatever the machine's speed
    fs.subsets(*tangled(6, 80, 50), top=2, checkpoint=path, threads=2)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_search_killed_at_random_moments_resumes_to_the_same_answer(path):
    expected, rng, midway = fs.subsets(*tangled(6, 80, 50), top=2).table, random.Random(0), set()
    for _ in range(200):
        process = multiprocessing.get_context("fork").Process(target=search_and_save_often, args=(path,))
        process.start()
        process.join(rng.uniform(0.01, 0.08))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        if path.exists():
            if not (tasks := state(path)["tasks"]) or len(midway) == 12:
                break
            midway.add(str(tasks))
    assert len(midway) > 2
    assert fs.subsets(*tangled(6, 80, 50), top=2, checkpoint=path).table.equals(expected)


def fixture_search(**controls):
    """The call that made the fixture, and its answer. The data come from integers, which no library can change."""
    cells = np.array([pow(7, 1000 + i, 1009) / 1009 for i in range(40 * 13)]).reshape(40, 13)
    X, y = cells[:, :12] + cells[:, :1], cells[:, 12] + cells[:, 2:8].sum(axis=1) / 4
    criteria = [fs.Penalty(1.5), fs.Criterion(lambda rss, k, n: n * np.log(rss) + 1.5 * k, "own")]
    rules = {"include": [0], "exclusive": [[3, 9]]}
    found = fs.select(X, y, criteria, top=5, groups={"g": [10, 11]}, **rules, **controls)
    oracle = Oracle(X, y, {j: [j] for j in range(10)} | {"g": [10, 11]}, **rules)
    return found, oracle.select(lambda o, fit: o.deviance(fit.rss) + 1.5 * fit.size, top=5)


def test_a_file_of_version_1_resumes(path, caplog, monkeypatch):
    """Never make this file again: every later release must open it."""
    monkeypatch.setattr(LinearEngine, "warm_start", lambda *_: ())  # so that the file's models are needed
    shutil.copy(FIXTURE, path)
    saved = state(path)
    with caplog.at_level(logging.INFO, "fastsubset"):
        found, expected = fixture_search(checkpoint=path)
    assert f"{len(saved['models'])} models and {len(saved['tasks'])} open tasks" in caplog.text
    assert found.proven
    assert_matches(found, expected)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_only_its_owner_can_read_a_checkpoint(path):
    fs.select(X, y, checkpoint=path)
    assert path.stat().st_mode & 0o077 == 0
