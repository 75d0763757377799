"""The solvers that can be timed. To add one, write its function in python.py or solve.R, and list it here."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.cases import Goal
from benchmarks.problems import Data


@dataclass(frozen=True)
class Solver:
    """A package, named as it is imported."""

    name: str
    language: str
    exact: bool = True  # a worse answer from an exact solver is a disagreement; from a heuristic, a miss
    suits: Callable[[Data, Goal], bool] = lambda data, goal: not data.groups


def _tall(data: Data, goal: Goal) -> bool:
    return not data.groups and data.X.shape[1] < len(data.y)


EARLIER = "FASTSUBSET_EARLIER"  # an environment variable
OURS = Solver("fastsubset", "python", suits=lambda data, goal: True)
PEERS = {
    solver.name: solver
    for solver in [
        Solver("earlier", "python", suits=lambda data, goal: True),  # the checkout that EARLIER names
        Solver("leaps", "R"),
        Solver("lmSubsets", "R", suits=_tall),
        Solver("okridge", "python", suits=lambda data, goal: _tall(data, goal) and len(goal.sizes) == 1),
        Solver("mlxtend", "python", suits=lambda data, goal: _tall(data, goal) and data.X.shape[1] <= 16),
        Solver("abess", "python", exact=False),
    ]
}
