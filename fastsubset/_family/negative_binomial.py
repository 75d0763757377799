"""Counts of variance μ + μ² / θ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.problem import Floats, Rows

from .base import Fault
from .binomial import Binomial
from .poisson import count_faults, draw_counts
from .rowwise import Recast, RowFamily, divergence, log_peak


@dataclass(frozen=True)
class NegativeBinomial(RowFamily):
    """Counts of variance mean + mean² / theta, with the log link. A weight multiplies a row's log likelihood."""

    theta: float
    name = "negative_binomial"
    has_counts, ends = True, (0.0,)
    summary = (*RowFamily.summary, "theta = {theta:.6g}, as given")

    def __post_init__(self) -> None:
        object.__setattr__(self, "theta", number("theta", self.theta))

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        return count_faults(y, whole, "negative binomial")

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * (1 + self.mean(eta) / self.theta)

    def information(self, eta: Floats) -> Floats:
        return self.theta * Binomial().mean(eta - math.log(self.theta))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        trials, (success, failure) = y + self.theta, Binomial().logs(eta - math.log(self.theta))
        return 2 * trials * (divergence(y / trials, success) + divergence(self.theta / trials, failure))

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        peaks = log_peak(y) + log_peak(np.array(self.theta)) - log_peak(y + self.theta)
        return weights * (peaks - np.log1p(y / self.theta))

    def recast(self, rows: Rows) -> Recast:
        """As a function of η, the likelihood is that of y successes and θ failures at log odds of η - log θ."""
        trials, offset = rows.y + self.theta, rows.offset - math.log(self.theta)
        return Recast(
            Binomial(), rows.y / trials, np.minimum(rows.y, self.theta) / trials, rows.weights * trials, offset
        )

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        """A weight is the number of counts that a row is the mean of."""
        return draw_counts(rng.gamma(self.theta * weights, mean / self.theta), rng) / weights

    def statsmodels_family(self, families: Any) -> Any:
        return families.NegativeBinomial(alpha=1 / self.theta)
