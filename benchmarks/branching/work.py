"""Searches that are measured and cut by counted work, so that they come out the same each time."""

import math
from typing import NamedTuple

import numpy as np

from benchmarks.problems import Data
from fastsubset._criteria import NAMED, Setting
from fastsubset._input import prepare
from fastsubset._search import size_range
from fastsubset._search.engines.linear import LinearEngine, LinearWorker
from fastsubset._search.goals.by_fit import BestByRules, BestBySize, Goal
from fastsubset._search.run.threads import SLICE


class Solved(NamedTuple):
    """A problem whose goal holds the optimum. Work is in the kernels' rough nanoseconds."""

    engine: LinearEngine
    goal: Goal
    work: float


def worker_with(network: np.ndarray, engine: LinearEngine, goal: Goal) -> LinearWorker:
    worker = engine.worker(goal)
    workspace = worker._workspace
    worker._workspace = workspace._replace(relaxation=workspace.relaxation._replace(network=network))
    return worker


def search(network: np.ndarray, engine: LinearEngine, goal: Goal, most: float = math.inf) -> float:
    """The work that one thread takes, or a little over `most` if that is not enough."""
    worker = worker_with(network, engine, goal)
    worker.load(engine.root())
    while worker.busy and worker._tally["work"] < most:
        if (models := worker.advance(goal.thresholds, SLICE)) is not None:
            goal.accept(models)
    return float(worker._tally["work"])


def solve(network: np.ndarray, data: Data, aim: str, most: float = math.inf) -> Solved | None:
    """For the best of each "size", or by a criterion. None if that takes more work than `most`."""
    problem = prepare(data.X, data.y, groups=data.groups or None).problem
    sizes = size_range(problem, None, None)
    engine, goal = LinearEngine(problem, sizes), BestBySize(problem, sizes, 1)
    if aim != "size":
        goal = BestByRules(problem, sizes, 1, [NAMED[aim].bind(Setting(problem, sizes))])
    for _ in engine.warm_start(goal):
        pass
    work = search(network, engine, goal, most)
    engine.starts = None  # later searches have the optimum, and need no excursions
    return Solved(engine, goal, work) if work < most else None
