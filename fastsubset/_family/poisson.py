"""Counts whose variance is their mean, or in proportion to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats, Rows

from .base import Fault, Ground, not_whole
from .rowwise import POISSON_LOSS, KernelFamily, Recast, divergence, log_peak, x_log_x


def count_faults(y: Floats, whole: bool, title: str) -> Iterator[Fault]:
    yield Fault(y < 0, f"The {title} response is negative", "Give counts, or use another family.")
    if whole:
        remedy = "To model a rate, give the counts, with the log of the exposure as `offset`."
        yield not_whole(y, f"The {title} response is not a whole number", remedy)


def draw_counts(mean: Floats, rng: np.random.Generator) -> Floats:
    if not (mean < 1e18).all():
        raise DataError("The true means are too large for Poisson counts. The coefficients are on the log scale.")
    return rng.poisson(mean).astype(float)


@dataclass(frozen=True)
class Poisson(KernelFamily):
    """The weight multiplies a row's log likelihood."""

    name, code, canonical = "poisson", POISSON_LOSS, True
    grounds = KernelFamily.grounds | {Ground.OVERDISPERSION}
    has_counts, ends = True, (0.0,)

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        return count_faults(y, whole, "Poisson")

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta)

    information = variance

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * divergence(y, eta)

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        return weights * log_peak(y)

    def recast(self, rows: Rows) -> Recast:
        return Recast(self, rows.y, rows.y, rows.weights, rows.offset)

    def residual(self, y: Floats, eta: Floats) -> Floats:
        return y - self.mean(eta)

    def conjugate(self, y: Floats) -> Floats:
        return x_log_x(y) - y

    def reach(self, y: Floats) -> tuple[float, float]:
        return 0.0, np.inf

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        """A weight is an exposure. A gamma distribution of the means gives any dispersion above 1."""
        excess = sigma**2 - 1
        return draw_counts(rng.gamma(mean * weights / excess, excess) if excess > 0 else mean * weights, rng) / weights

    def statsmodels_family(self, families: Any) -> Any:
        return families.Poisson()


@dataclass(frozen=True)
class QuasiPoisson(Poisson):
    name, criterion, quasi = "quasipoisson", "qaic", True
    grounds = frozenset({Ground.DEVIANCE, Ground.OVERDISPERSION})
