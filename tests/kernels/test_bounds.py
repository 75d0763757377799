"""No bound exceeds the truth, at any node or at any point where a search is cut."""

from itertools import product

import numpy as np
import pytest
from oracles.generated import awkward, tangled
from oracles.linear import Oracle

from fastsubset._input import prepare
from fastsubset._kernels.tree.layout import FREE, Strategy
from fastsubset._search import size_range
from fastsubset._search.engines import linear
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestBySize


def start(seed):
    """An engine, a goal without a warm start, a worker on the root, and every model as (which, size, RSS)."""
    if seed % 3:
        X, y = tangled(seed, 30, 11)
        options, oracle = {}, Oracle(X, y)
    else:
        X, y, options, oracle = awkward(seed)
    problem = prepare(X, y, **options).problem
    sizes = size_range(problem, None, None)
    engine, goal = LinearEngine(problem, sizes), BestBySize(problem, sizes, 2)
    worker = engine.worker(goal)
    worker.load(engine.root())
    fits = oracle.models()
    which = np.array([[term in fit.terms for term in oracle.terms] for fit in fits])
    return engine, goal, worker, (which, *np.array([(fit.size, fit.rss) for fit in fits]).T)


def step(worker, goal):
    models = worker.advance(goal.thresholds, 1e-9)
    if models is not None:
        goal.accept(models)


@pytest.mark.parametrize("seed", range(9))
def test_no_bound_at_a_node_exceeds_its_best_model(seed, monkeypatch):
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=0.0))
    engine, goal, worker, (which, size, rss) = start(seed)
    bound, share, sharp = worker._workspace.scratch.bound, rss / engine.problem.total, 0
    while worker.busy:
        tasks = worker.open_tasks()
        bound[:] = 0
        step(worker, goal)
        for task in tasks[-1:]:
            inside = ((which == task.state) | (task.state == FREE)).all(axis=1)
            for k in range(task.low, task.high + 1):
                truth = share[inside & (size == k)].min(initial=np.inf)
                assert max(bound[k], task.floor, task.base - task.slope * k) <= truth * (1 + 1e-9) + 1e-20
                sharp += bound[k] > 0.9 * truth
    assert sharp > 0


@pytest.mark.parametrize(("seed", "finish"), list(product(range(6), (0.0, 1.0))))
def test_incumbent_and_gap_bracket_the_optimum_at_every_cut(seed, finish, monkeypatch):
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=finish))
    engine, goal, worker, (_, size, rss) = start(seed)
    optimum = np.array([rss[size == k].min(initial=np.inf) for k in engine.sizes])
    while worker.busy:
        step(worker, goal)
        gaps, incumbent = np.zeros(len(optimum)), np.full(len(optimum), engine.problem.total)
        for task in worker.open_tasks():
            span = slice(task.low, task.high + 1)
            gaps[span] = np.maximum(gaps[span], engine.gaps(task, goal.thresholds))
        np.minimum.at(incumbent, goal.models().size, goal.models().deviance)
        assert (incumbent * np.exp(-gaps / engine.problem.n) <= optimum * (1 + 1e-7)).all()
        assert (incumbent >= optimum * (1 - 1e-7))[optimum < np.inf].all()
    np.testing.assert_allclose(incumbent[optimum < np.inf], optimum[optimum < np.inf], rtol=1e-7)
