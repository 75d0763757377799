"""The searches for the best models, by size or by criteria."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fastsubset._clock import uncounted
from fastsubset._criteria import Rule
from fastsubset._glm_problem import GlmProblem
from fastsubset._problem import Models, Problem

from .driver import Controls, search
from .engine import Engine
from .glm import GlmEngine, compile_glm
from .goals import BestByRules, BestBySize, Goal
from .linear import LinearEngine, with_ridge
from .sizes import refuse_hopeless


class Found(NamedTuple):
    models: Models
    proven: bool
    gap: float
    nodes: int


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been found."""

    def __init__(self, found: Found) -> None:
        super().__init__()
        self.found = found


def best_by_size(problem: Problem, sizes: range, top: int, controls: Controls, ridge: float = 0.0) -> Found:
    """The `top` models of each size, by size and then RSS. With a ridge, the RSS includes the penalty."""
    if ridge:
        problem = with_ridge(problem, ridge)
    return find(problem, sizes, BestBySize(problem, sizes, top), controls, every_size=True)


def best_by_rules(problem: Problem, sizes: range, top: int, rules: Sequence[Rule], controls: Controls) -> Found:
    """The `top` models of each rule, in the order of the first."""
    return find(problem, sizes, BestByRules(problem, sizes, top, rules), controls)


def find(problem: Problem, sizes: range, goal: Goal, controls: Controls, every_size: bool = False) -> Found:
    """Search a problem for any goal."""
    if controls.time_limit is None:
        refuse_hopeless(problem, sizes, every_size)
    else:
        compile_for(problem)  # before the clock starts
    return run(engine_for(problem, sizes), goal, controls)


def run(engine: Engine, goal: Goal, controls: Controls) -> Found:
    outcome = search(engine, goal, controls)
    found = Found(goal.models(), outcome.proven, outcome.gap, outcome.nodes)
    if outcome.interrupted:
        raise Interrupted(found)
    return found


def engine_for(problem: Problem, sizes: range) -> Engine:
    return GlmEngine(problem, sizes) if isinstance(problem, GlmProblem) else LinearEngine(problem, sizes)


def compile_for(problem: Problem) -> None:
    """Compile the kernels of this problem's family."""
    (compile_glm if isinstance(problem, GlmProblem) else compile_kernels)()


@cache
@uncounted()
def compile_kernels() -> None:
    """Compile the least-squares kernels, or load them from the cache, by solving a small problem."""
    problem = small_problem()
    best_by_size(problem, range(problem.columns + 1), 1, Controls(threads=1))


def small_problem() -> Problem:
    """One that is just large enough to reach every kernel."""
    count, no_pairs = 12, np.zeros((0, 2), np.int64)
    factor = np.triu(np.ones((count + 1, count + 1))) / np.sqrt(np.arange(1, count + 2))
    ones, free = np.ones(count + 1), np.zeros(count, np.bool_)
    return Problem(
        factor, 1e-16 * ones[1:], np.arange(count + 1), free, no_pairs, no_pairs, 99.0, True, ones, ones, 99.0, 0.0
    )
