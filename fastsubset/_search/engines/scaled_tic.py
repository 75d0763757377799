"""The engine for TIC where a dispersion is fitted.

There -2 log L is a concave function f of the deviance D, whose slope is 1 over the dispersion. With T the trace at a
dispersion of 1, TIC is at least f(D) + 2 T f'(D), and so at least f(D + 2 T). The search for D + 2 T therefore serves.
"""

from typing import Any

import numpy as np

from fastsubset._core.problem import Floats, Models
from fastsubset._family.problem import GlmProblem, likelihood_of
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Task, Worker
from .glm_tic import GlmScoredEngine

_SOLVED = 1e-11  # far more than the error of the likelihood's inverse


class ScaledTicEngine(GlmScoredEngine):
    def worker(self, goal: Goal) -> Any:
        return _Unscaled(super().worker(goal), self.problem)

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        least = likelihood_of(self.problem).of(self.least(task))
        return np.maximum(thresholds.limit[task.low : task.high + 1] - least, 0.0)


class _Unscaled:
    """A worker whose thresholds become those of a dispersion of 1."""

    def __init__(self, inner: Worker, problem: GlmProblem) -> None:
        self._inner, self._problem = inner, problem
        self._latest: tuple[Thresholds, Thresholds] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        if self._latest is None or self._latest[0] is not thresholds:
            deviance = likelihood_of(self._problem).inverse(thresholds.limit) * (1 + _SOLVED)
            limit = np.nextafter(deviance + self._problem.saturated, np.inf)
            self._latest = thresholds, Thresholds.without_rivals(limit, self._problem.terms)
        return self._inner.advance(self._latest[1], seconds)
