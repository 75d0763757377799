"""Good binomial or Poisson models before the search: the warm start of least squares, on quadratic models."""

from collections.abc import Iterator

import numpy as np

from fastsubset._core.clock import SHORT, OutOfTime
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.expansion import expand_deviance
from fastsubset._fitting.glm import GlmFitter
from fastsubset._fitting.glm_packing import Packed
from fastsubset._fitting.packing import root_state
from fastsubset._kernels.linear.workspace import new_climb
from fastsubset._search.goals.by_fit import Goal

from . import warm

_ROUNDS = 8
_FORETOLD = 0.5  # an error in the deviance at which a quadratic model is not worth making again
_DAMPING = 1e-4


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
    scout, every = _Scout(packed, problem), np.ones(problem.terms, np.bool_)
    centre = every if every.tobytes() in packed.records and not problem.separates else scout.best
    for _ in range(_ROUNDS):
        try:
            gram = _unit_columns(problem, expand_deviance(problem, scout, centre, _DAMPING))
        except OutOfTime:
            return
        climb = new_climb(packed.terms, gram, root_state(problem), sizes[-1])
        yield from warm.warm_start(problem, packed.terms, climb, scout, sizes, goal)
        if scout.best is centre or abs(_foretold(problem, gram, scout.best) - scout.deviance) < _FORETOLD:
            return
        centre = scout.best
        yield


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
