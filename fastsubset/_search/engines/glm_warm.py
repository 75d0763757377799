"""Good binomial or Poisson models before the search: the warm start of least squares, on quadratic models."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np
from scipy.linalg import lapack

from fastsubset._core.clock import SHORT, OutOfTime
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.expansion import expand_deviance
from fastsubset._fitting.glm import GlmFitter
from fastsubset._fitting.glm_packing import Packed
from fastsubset._fitting.packing import root_state
from fastsubset._kernels.linear.warm import Climb
from fastsubset._kernels.linear.workspace import new_climb
from fastsubset._search.goals.by_fit import BestBySize, Goal

from . import warm
from .linear import LinearEngine

_ROUNDS = 8
_FORETOLD = 0.5  # an error in the deviance at which a quadratic model is not worth making again
_DAMPING = 1e-4
_FEW_ROWS = 30  # for each column
_NEAR, _NEAR_MISSES = 2.0, 6  # in deviance, and how many such models are fitted at most
_SEARCHED_STEPS = 5.0  # Newton steps that a search of the quadratic model may take as long as,
_LEAST_BUDGET = 3e6  # or this many nanoseconds


class _Scout(GlmFitter):
    """Remembers the model of least AIC that it has fitted."""

    def __init__(self, packed: Packed, problem: GlmProblem) -> None:
        super().__init__(packed, problem.total)
        self.best, self.deviance, self._score = problem.forced, np.inf, np.inf

    def valid(self, which: Bools) -> Models:
        models = self.valid_in_time(which)
        scores = models.deviance + 2 * models.size
        if scores.min(initial=np.inf) < self._score:
            row = scores.argmin()
            self.best, self.deviance, self._score = models.which[row], models.deviance[row], scores[row]
        return models


def warm_start(problem: GlmProblem, packed: Packed, sizes: range, goal: Goal) -> Iterator[None]:
    """Each round expands the deviance about the best model so far, until that stays the same or was well foretold.

    The first expands it about the model of all the terms, if that has been fitted.
    """
    scout, guide = _Scout(packed, problem), packed.records.guide
    centre = scout.best if (every := scout.known_largest()) is None else every
    for _ in range(_ROUNDS):
        try:
            gram = guide.centred() if guide and centre is every else expand_deviance(problem, scout, centre, _DAMPING)
        except OutOfTime:
            return
        gram = _unit_columns(problem, gram)
        climb = new_climb(packed.terms, gram, root_state(problem), sizes[-1])
        yield from warm.warm_start(problem, packed.terms, climb, scout, sizes, goal)
        if scout.best is centre or abs(_foretold(problem, gram, scout.best) - scout.deviance) < _FORETOLD:
            centre = scout.best
            if packed.sample.n < _FEW_ROWS * problem.columns:
                _fit_near_misses(climb, scout, goal, problem.total)
            if scout.best is centre:
                break
        centre = scout.best
        yield
    skipped = packed.terms.grouped and np.isinf(goal.thresholds.limit[sizes[0] + 1 : sizes[-1]]).any()
    if skipped and problem.columns**3 < SHORT:
        budget = max(_SEARCHED_STEPS * packed.step_work, _LEAST_BUDGET)
        yield from _search_expansion(problem, gram, scout, sizes, goal, budget)


def _fit_near_misses(climb: Climb, scout: _Scout, goal: Goal, total: float) -> None:
    """With few rows a quadratic model misjudges by a unit or two, and the search depends much on its start."""
    size = np.flatnonzero(climb.best_rss[: len(goal.thresholds.limit)] < np.inf)
    excess = climb.best_rss[size] * total - goal.thresholds.limit[size]
    nearest = np.argsort(excess)[:_NEAR_MISSES]
    if len(size := size[nearest[excess[nearest] < _NEAR]]):
        goal.accept(scout.valid(climb.best_state[size].view(np.bool_)))


def _search_expansion(
    problem: GlmProblem, gram: Floats, scout: _Scout, sizes: range, goal: Goal, budget: float
) -> Iterator[None]:
    """Wide terms make the climb skip sizes, and a size without a limit is dear. Least squares soon finds it one."""
    scales = np.append(np.ones(problem.columns), gram[-1, -1] ** 0.5)
    factor, failed = lapack.dpotrf(gram / scales / scales[:, None])
    if failed:
        return
    plain = Problem(**{field.name: getattr(problem, field.name) for field in fields(Problem)})
    linear = replace(plain, factor=factor, scales=scales * problem.total**0.5, rows=None)
    engine, found = LinearEngine(linear, sizes), BestBySize(linear, sizes, goal.top)
    worker = engine.worker(found)
    worker.load(engine.root())
    while worker.busy and worker.effort < budget:
        limit = np.minimum(goal.thresholds.limit, found.thresholds.limit)
        if (models := worker.advance(found.thresholds._replace(limit=limit), _LEAST_BUDGET / 1e9)) is not None:
            found.accept(models)
        yield
    if (promising := goal.promising(found.models())).any():
        goal.accept(scout.valid(found.models().which[promising]))


def _foretold(problem: GlmProblem, gram: Floats, which: Bools) -> float:
    columns = np.flatnonzero(np.repeat(which, np.diff(problem.starts)))
    if len(columns) ** 3 > SHORT:
        return np.inf
    cross = gram[columns, -1]
    return float(gram[-1, -1] - cross @ np.linalg.lstsq(gram[np.ix_(columns, columns)], cross)[0]) * problem.total


def _unit_columns(problem: GlmProblem, gram: Floats) -> Floats:
    lengths = np.sqrt(np.append(gram.diagonal()[:-1], 1.0))
    lengths[:-1][~problem.factor[:, :-1].any(axis=0) | (lengths[:-1] == 0)] = np.inf
    return gram / lengths / lengths[:, None]
