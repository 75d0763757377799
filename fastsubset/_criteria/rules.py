"""The shapes that the built-in criteria take as functions of RSS, with their inverses."""

from dataclasses import dataclass

import numpy as np

from fastsubset._core.problem import Floats, Ints
from fastsubset._family.likelihood import LARGEST_EXPONENT, FittedVariance, KnownDispersion, Likelihood
from fastsubset._family.problem import likelihood_of

from .base import Setting, Surcharge

_ROUNDING = 4 * np.finfo(float).eps
_SOLVED = 1e-11  # far more than the error of an inverse that is found by iteration


def _headroom(value: float, offset: Floats) -> Floats:
    """value - offset, rounded up so that a model's own score never gives a threshold below its RSS."""
    return (value + _ROUNDING * abs(value)) - offset * (1 - np.copysign(_ROUNDING, offset))


@dataclass(frozen=True)
class Linear:
    """slope[size] * RSS + offset[size]. A size that is out of the running has an infinite offset."""

    slope: Floats
    offset: Floats
    surcharge: Surcharge | None = None

    def score(self, rss: Floats, size: Ints) -> Floats:
        return self.slope[size] * rss + self.offset[size]

    def threshold(self, value: float, size: Ints) -> Floats:
        return np.maximum(_headroom(value, self.offset[size]) / self.slope[size], 0.0)


@dataclass(frozen=True)
class Logarithmic:
    """scale * log(RSS + shift) + offset[size]. A size that is out of the running has an infinite offset."""

    scale: float
    offset: Floats
    shift: float = 0.0
    surcharge: Surcharge | None = None

    def score(self, rss: Floats, size: Ints) -> Floats:
        return self.scale * np.log(rss + self.shift) + self.offset[size]

    def threshold(self, value: float, size: Ints) -> Floats:
        exponent = np.minimum(_headroom(value, self.offset[size]) / self.scale, LARGEST_EXPONENT)
        return np.exp(exponent) * (1 + _ROUNDING) - self.shift


@dataclass(frozen=True)
class Rising:
    """-2 log L + offset[size], for any likelihood. A size that is out of the running has an infinite offset."""

    likelihood: Likelihood
    offset: Floats
    surcharge: Surcharge | None = None

    def score(self, rss: Floats, size: Ints) -> Floats:
        return self.likelihood.of(np.asarray(rss)) + self.offset[size]

    def threshold(self, value: float, size: Ints) -> Floats:
        return np.maximum(self.likelihood.inverse(_headroom(value, self.offset[size])), 0.0) * (1 + _SOLVED)


Penalised = Linear | Logarithmic | Rising


def penalised(setting: Setting, penalty: Floats) -> Penalised:
    """-2 log L + penalty[size], in the simplest shape that the likelihood allows."""
    match likelihood := likelihood_of(setting.problem):
        case KnownDispersion(constant):
            return Linear(np.ones_like(penalty), penalty + constant)
        case FittedVariance(n, constant):
            return Logarithmic(n, penalty + constant)
    return Rising(likelihood, penalty)


def positive(values: Floats) -> tuple[Floats, Floats]:
    """Degrees of freedom made safe to divide by, and an offset that rules out the sizes that have none."""
    return np.where(values > 0, values, 1.0), np.where(values > 0, 0.0, np.inf)
