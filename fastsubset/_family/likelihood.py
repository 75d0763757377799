"""-2 log L as a function of a model's deviance, once any dispersion has been fitted. It rises, and is concave."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fastsubset._core.problem import Floats, Rows

LARGEST_EXPONENT = 709.0


class Likelihood(ABC):
    @abstractmethod
    def of(self, deviance: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, value: Floats) -> Floats:
        """The deviance that has this value; at most 0 if every one has more."""

    @abstractmethod
    def dispersion(self, deviance: Floats) -> Floats:
        """Its estimate by maximum likelihood."""

    def own_trace(self, rows: Rows, deviances: Floats, dispersion: float) -> float:
        """A fitted dispersion's squared scores over its curvature, from the rows' deviances at a weight of 1."""
        return 0.0


@dataclass(frozen=True)
class KnownDispersion(Likelihood):
    constant: float

    def of(self, deviance: Floats) -> Floats:
        return deviance + self.constant

    def inverse(self, value: Floats) -> Floats:
        return value - self.constant

    def dispersion(self, deviance: Floats) -> Floats:
        return np.ones_like(deviance)


@dataclass(frozen=True)
class FittedVariance(Likelihood):
    n: float
    constant: float

    def of(self, deviance: Floats) -> Floats:
        return self.n * np.log(deviance) + self.constant

    def inverse(self, value: Floats) -> Floats:
        return np.exp(np.minimum((value - self.constant) / self.n, LARGEST_EXPONENT))

    def dispersion(self, deviance: Floats) -> Floats:
        return deviance / self.n
