"""The engine for TIC in binomial and Poisson models: it fits every model whose -2 log L alone is low enough."""

from collections.abc import Iterator

import numpy as np

from fastsubset._problem import Floats, Models

from ..engine import Task
from ..goals import BestBySize, Goal, Thresholds
from .engine import GlmEngine, GlmWorker

_STARTS = 12  # of the warm start's models are scored


class GlmScoredEngine(GlmEngine):
    """Its goals' thresholds are scores."""

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        by_size = BestBySize(self.problem, self.sizes, 1)
        yield from super().warm_start(by_size)
        models = by_size.models()
        goal.accept(models.take(np.argsort(models.rss + 2 * models.size)[:_STARTS]))

    def worker(self, goal: Goal) -> GlmWorker:
        return _ScoredWorker(self, only_first=False)

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        least = task.floor * self.problem.total + self.problem.saturated
        return np.maximum(thresholds.rss[task.low : task.high + 1] - least, 0.0)


class _ScoredWorker(GlmWorker):
    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        saturated = self._engine.problem.saturated
        on_deviance = Thresholds(thresholds.rss - saturated, np.full_like(thresholds.last, np.inf), thresholds.rival)
        which = self._search(on_deviance, seconds)
        if not len(which):
            return None
        models, valid = self._fitter.rank(which)
        models, fits = models.take(valid), self._fitter.fits(which[valid])
        models.rss[:] = fits.deviance
        return models.take(fits.deviance + saturated + 2 * fits.trace <= thresholds.rss[models.size])
