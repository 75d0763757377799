"""A long forward walk is halved among threads, jobs and checkpoints without loss or waste."""

import json
import shutil
from itertools import combinations, product
from math import comb, exp
from pathlib import Path

import numpy as np
import pytest
from oracles.generated import tangled
from oracles.linear import Oracle, assert_matches

import fastsubset as fs
from fastsubset._input import prepare
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Strategy
from fastsubset._search.engines import linear, walks
from fastsubset._search.engines.engine import Task
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestBySize
from fastsubset._search.run import checkpoint
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint_v1_walk.json"


@pytest.fixture
def short_walks(monkeypatch):
    """Every search is a walk, and even a short one is halved."""
    monkeypatch.setattr(walks, "_FEWEST", 20)
    monkeypatch.setattr(walks, "_FEWEST_PER_ENTRY", 0)
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=1e9))


def search_in_halves(engine, goal, as_tasks):
    """Give work away after every step. Yields each step's models, and whether the worker then held a part of a walk."""
    worker, queue = engine.worker(goal), [engine.root()]
    while queue:
        worker.load(queue.pop())
        while worker.busy:
            models = worker.advance(goal.thresholds, 1e-9)
            given = None if worker._heads["cursor"].any() else worker.give()
            queue += [] if given is None else [given]
            halved = given is not None and any(0 < task.until < len(task.state) for task in worker.open_tasks())
            if halved and as_tasks:
                queue += worker.open_tasks()
                worker.clear()
            yield models, halved


@pytest.mark.parametrize(("largest", "as_tasks"), list(product([3, 4], [False, True])))
def test_each_model_is_met_about_once(largest, as_tasks, short_walks):
    problem, sizes = prepare(*tangled(1, 10, 24)).problem, range(largest + 1)
    steps = list(search_in_halves(LinearEngine(problem, sizes), BestBySize(problem, sizes, 10**6), as_tasks))
    seen = [row.tobytes() for models, _ in steps if models is not None for row in models.which]
    assert sum(halved for _, halved in steps) > 5
    assert 0.98 * len(seen) < len(set(seen)) == sum(comb(24, size) for size in sizes)


@pytest.mark.parametrize("seed", range(12))
def test_halves_of_awkward_walks_against_brute_force(seed, short_walks):
    X, y = tangled(seed, 9, 13)
    X[:, 5] = X[:, 2] + [0, 1e-7, 1e-4][seed % 3] * X[:, 5]
    X[:, 9] = X[:, 1] - X[:, 11]
    options = {"include": [2]} if seed % 2 else {}
    problem, sizes = prepare(X, y, **options).problem, range(seed % 2, 6)
    goal, halvings = BestBySize(problem, sizes, 3), 0
    for models, halved in search_in_halves(LinearEngine(problem, sizes), goal, as_tasks=seed % 4 < 2):
        halvings += halved
        if models is not None:
            goal.accept(models)
    best = [fit.rss for fit in Oracle(X, y, **options).subsets(3) if fit.size in sizes]
    np.testing.assert_allclose(goal.models().deviance, best, rtol=1e-5)
    assert halvings


@pytest.mark.parametrize("until", [0, 3, 6, 12])
def test_the_count_of_models(until):
    state = np.array([IN, FREE, OUT, FREE, FREE, FREE, FREE, IN, FREE, FREE, FREE, FREE], np.uint8)
    count = sum(added[0] < (until or 12) for added in combinations(np.flatnonzero(state == FREE), 3))
    assert exp(walks.log_models(Task(state, 2, 5, 0.0, until=until))) == pytest.approx(count)


def test_a_wide_search_divides_into_even_pieces():
    problem, sizes = prepare(*tangled(0, 30, 400)).problem, range(6)
    engine = LinearEngine(problem, sizes)
    goal = BestBySize(problem, sizes, 1)
    list(engine.warm_start(goal))
    crew = team.Team(engine, goal, 1, [engine.root()])
    crew.divide(walks.log_models, 16, 60)
    shares = np.exp([walks.log_models(task) for task in crew.open_tasks()]) / comb(400, 5)
    assert shares.sum() == pytest.approx(1, abs=0.01)
    assert shares.max() < 0.1


def fixture_search(**controls):
    """The call that made the fixture, and its answer. The data come from integers, which no library can change."""
    cells = np.array([pow(11, 500 + i, 1009) / 1009 for i in range(9 * 15)]).reshape(9, 15)
    X, y = cells[:, :14], cells[:, 14]
    expected = [fit for fit in Oracle(X, y).subsets(20) if 1 <= fit.size <= 4]
    return fs.subsets(X, y, min_size=1, max_size=4, top=20, **controls), expected


def test_a_file_with_parts_of_a_walk_resumes(tmp_path):
    """Never make this file again: every later release must open it."""
    assert 0 < min(filter(None, json.loads(FIXTURE.read_text())["state"]["until"])) < 14
    assert_matches(*fixture_search(checkpoint=shutil.copy(FIXTURE, tmp_path)))


def test_a_checkpoint_keeps_the_ends_of_walks(tmp_path, monkeypatch):
    loaded, load = [], linear.LinearWorker.load
    monkeypatch.setattr(linear.LinearWorker, "load", lambda self, task: loaded.append(task.until) or load(self, task))
    monkeypatch.setattr(team, "SLICE", 1e-9)
    path, saved = Path(shutil.copy(FIXTURE, tmp_path)), json.loads(FIXTURE.read_text())["state"]["until"]
    fixture_search(checkpoint=path, time_limit=0)
    assert json.loads(path.read_text())["state"]["until"][: len(saved) - 1] == saved[:-1]
    fixture_search(checkpoint=path)
    assert set(saved) <= set(loaded)


def test_a_reader_that_ignores_the_ends_has_the_same_answer(tmp_path):
    document, path = json.loads(FIXTURE.read_text()), tmp_path / "search.json"
    del document["state"]["until"]
    path.write_text(json.dumps(document | {"sha256": checkpoint._checksum(document["state"])}))
    assert_matches(*fixture_search(checkpoint=path))
