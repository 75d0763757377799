"""The two shapes that the built-in criteria take as functions of RSS, with their inverses."""

import math
from dataclasses import dataclass

import numpy as np

from fastsubset._core.problem import Floats, Ints
from fastsubset._family.problem import GlmProblem

from .base import Setting, Surcharge

_ROUNDING = 4 * np.finfo(float).eps
_LARGEST_EXPONENT = 709.0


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
        exponent = np.minimum(_headroom(value, self.offset[size]) / self.scale, _LARGEST_EXPONENT)
        return np.exp(exponent) * (1 + _ROUNDING) - self.shift


def penalised(setting: Setting, penalty: Floats) -> Linear | Logarithmic:
    """-2 log L + penalty[size]."""
    if isinstance(setting.problem, GlmProblem):
        return Linear(np.ones_like(penalty), penalty + setting.problem.saturated)
    n = setting.n
    return Logarithmic(n, penalty + (n * (math.log(2 * math.pi / n) + 1) - setting.problem.log_weights))


def positive(values: Floats) -> tuple[Floats, Floats]:
    """Degrees of freedom made safe to divide by, and an offset that rules out the sizes that have none."""
    return np.where(values > 0, values, 1.0), np.where(values > 0, 0.0, np.inf)
