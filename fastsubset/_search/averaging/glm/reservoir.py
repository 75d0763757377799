"""The models that stand for all those of a sum."""

import math

import numpy as np

from fastsubset._core.findings import SAMPLE, Drawn
from fastsubset._core.problem import Floats, Models

_KEPT = 2 * SAMPLE


class Reservoir:
    """A priority sample (Duffield, Lund and Thorup, 2007) of the models so far."""

    def __init__(self) -> None:
        self.parts: list[tuple[Models, Floats, Floats]] = []
        self._bar, self._count = -math.inf, 0

    @staticmethod
    def join(samples: list["Reservoir"]) -> "Reservoir":
        whole = Reservoir()
        whole.parts = [part for sample in samples for part in sample.parts]
        return whole

    def offer(self, models: Models, log_weights: Floats, rng: np.random.Generator) -> None:
        priority = log_weights + rng.standard_exponential(len(log_weights))
        if len(rows := np.flatnonzero(priority > self._bar)):
            self.parts.append((models.take(rows), log_weights[rows], priority[rows]))
            self._count += len(rows)
        if self._count > 3 * _KEPT:
            self.parts, self._count = [self._leading()], _KEPT + 1
            self._bar = self.parts[0][2][-1]

    def drawn(self) -> Drawn:
        """Heaviest first."""
        models, log_weights, priority = self._leading()
        log_weights = np.maximum(log_weights[:_KEPT], priority[_KEPT:].max(initial=-np.inf))
        order, weights = np.argsort(-log_weights, kind="stable"), np.exp(log_weights - log_weights.max())
        return Drawn(models.take(order), weights[order] / weights.sum())

    def _leading(self) -> tuple[Models, Floats, Floats]:
        models, log_weights, priority = zip(*self.parts, strict=True)
        order = np.argsort(-(priorities := np.concatenate(priority)))[: _KEPT + 1]
        return Models.join(list(models)).take(order), np.concatenate(log_weights)[order], priorities[order]
