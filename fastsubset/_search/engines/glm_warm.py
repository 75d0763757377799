"""Good binomial or Poisson models before the search: the warm start of least squares, on quadratic models."""

from collections.abc import Iterator

import numpy as np

from fastsubset._core.clock import OutOfTime, check
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.glm import GlmFitter, Outcomes
from fastsubset._fitting.glm_packing import Packed
from fastsubset._fitting.packing import root_state
from fastsubset._kernels.linear.workspace import new_climb
from fastsubset._search.goals.by_fit import Goal

from . import warm

_ROUNDS = 8
_CELLS = 1 << 20  # of the rows, between looks at the clock


class _Scout(GlmFitter):
    """Remembers the model of least AIC that it has fitted."""

    def __init__(self, packed: Packed, problem: GlmProblem) -> None:
        super().__init__(packed, problem.total)
        self.best, self._score = problem.forced, np.inf

    def valid(self, which: Bools) -> Models:
        models = self.valid_in_time(which)
        scores = models.deviance + 2 * models.size
        if scores.min(initial=np.inf) < self._score:
            self.best, self._score = models.which[scores.argmin()], scores.min()
        return models


def warm_start(problem: GlmProblem, packed: Packed, sizes: range, goal: Goal) -> Iterator[None]:
    """Each round expands the deviance about the best model so far, until that stays the same."""
    scout = _Scout(packed, problem)
    for _ in range(_ROUNDS):
        centre = scout.best
        try:
            fit, beta = scout.solve(centre)
            gram = _quadratic_model(problem, packed, fit, scout.predictor(beta))
        except OutOfTime:
            return
        climb = new_climb(packed.terms, gram, root_state(problem), sizes[-1])
        yield from warm.warm_start(problem, packed.terms, climb, scout, sizes, goal)
        if scout.best is centre:
            return
        yield


def _quadratic_model(problem: GlmProblem, packed: Packed, fit: Outcomes, eta: Floats) -> Floats:
    """The Gram matrix of a least-squares problem whose RSS, near this fit, is the deviance over the null model's."""
    sample, n, family = packed.sample, packed.sample.n, packed.family
    link, centred = packed.with_baseline(eta), problem.intercept or packed.sets is not None
    weight = sample.weight[:n] * (family.information(link) + 1e-4 * sample.variance)
    columns, linear = sample.values.reshape(-1, sample.stride)[:-1, :n], eta - sample.offset[:n]
    centre = np.append(columns @ weight, linear @ weight) / weight.sum() * centred
    residual, step = sample.weight[:n] * family.residual(sample.y[:n], link), max(_CELLS // len(centre), 1)
    gram, score = np.zeros((len(centre), len(centre))), np.zeros(len(centre))
    for some in (slice(first, first + step) for first in range(0, n, step)):
        check()
        data = np.vstack([columns[:, some], linear[some]]) - centre[:, None]
        score += data @ residual[some]
        data *= np.sqrt(weight[some])
        gram += data @ data.T
    gram[-1] += score
    gram[:, -1] += score
    gram[-1, -1] += fit.deviance[0] / problem.total
    lengths = np.sqrt(np.append(gram.diagonal()[:-1], 1.0))
    lengths[:-1][~problem.factor[:, :-1].any(axis=0) | (lengths[:-1] == 0)] = np.inf
    return gram / lengths / lengths[:, None]
