"""The engine for TIC on a deviance. It fits every model that its bounds on the deviance and the penalty leave.

Where a dispersion is fitted, -2 log L is a concave function f of the deviance D, whose slope is 1 over the dispersion.
With T the trace at a dispersion of 1, TIC is at least f(D) + 2 T f'(D), and so at least f(D + 2 T). One search for
D + 2 T therefore serves every family.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from fastsubset._core.problem import Floats, Models
from fastsubset._family.problem import likelihood_of
from fastsubset._fitting.glm import Outcomes
from fastsubset._kernels.glm.families import is_canonical
from fastsubset._kernels.glm.layout import GlmRows
from fastsubset._kernels.glm_search.layout import UNLIMITED
from fastsubset._kernels.tree.layout import Limits
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds

from .engine import Task
from .glm import GlmEngine, GlmWorker

_STARTS = 12  # of the warm start's models are scored
_SOLVED = 1e-11  # far more than the error of the likelihood's inverse


class GlmScoredEngine(GlmEngine):
    """Its goals' thresholds are scores."""

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        by_size = BestBySize(self.problem, self.sizes, 1)
        for _ in chain(super().warm_start(by_size), [None]):
            models = by_size.models()
            goal.accept(models.take(np.argsort(models.deviance + 2 * models.size)[:_STARTS]))
            yield

    def worker(self, goal: Goal) -> GlmWorker:
        sample = self.packed.sample
        bounded = type(sample) is GlmRows and is_canonical.py_func(sample.family)
        return _ScoredWorker(self, only_first=False, unit=bounded / self.problem.total)

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        least = likelihood_of(self.problem).of(self.least(task))
        return np.maximum(thresholds.limit[task.low : task.high + 1] - least, 0.0)


class _ScoredWorker(GlmWorker):
    def _limits_of(self, thresholds: Thresholds) -> Limits:
        on_deviance = likelihood_of(self._engine.problem).inverse(thresholds.limit) * (1 + _SOLVED)
        limits = super()._limits_of(Thresholds(on_deviance, np.full_like(thresholds.last, np.inf), thresholds.rival))
        share = on_deviance / self._engine.problem.total
        return limits._replace(length=np.where(share > 1, np.sqrt(share.clip(1, UNLIMITED**2)), limits.length))

    def _wanted(self, models: Models, fits: Outcomes, thresholds: Thresholds) -> Models:
        least = likelihood_of(self._engine.problem).of(fits.deviance + 2 * fits.trace)
        return models.take(least <= thresholds.limit[models.size])
