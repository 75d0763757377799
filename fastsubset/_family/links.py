"""The links of a probability. Each is a distribution function F whose two tails are log-concave."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from fastsubset._core.problem import Floats

from .rowwise import CLOGLOG_LOSS, LOGIT_LOSS, PROBIT_LOSS

MILLS_CENTRE, MILLS_TERMS = 5.0, 26


class Link(ABC):
    code: ClassVar[int]
    in_statsmodels: ClassVar[str]
    straight: ClassVar[tuple[bool, bool]]  # whether log F, and log (1 - F), tend to a line in their thin tails

    @abstractmethod
    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        """Of F and of 1 - F."""

    @abstractmethod
    def gain(self, eta: Floats) -> Floats | float:
        """The slope of F, over F (1 - F)."""

    def mean(self, eta: Floats) -> Floats:
        return np.exp(self.logs(eta)[0])

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """The squared slope of F, over F (1 - F)."""

    @abstractmethod
    def predictor(self, mean: Floats) -> Floats: ...

    @cached_property
    def series(self) -> Floats:
        return np.zeros(1)


class Logit(Link):
    code, in_statsmodels, straight = LOGIT_LOSS, "Logit", (True, True)

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        return -np.logaddexp(0.0, -eta), -np.logaddexp(0.0, eta)

    def gain(self, eta: Floats) -> float:
        return 1.0

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(eta, 0.0)) / (1 + np.exp(-np.abs(eta))))

    def information(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)

    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)


class Probit(Link):
    code, in_statsmodels, straight = PROBIT_LOSS, "Probit", (False, False)

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        from scipy.special import log_ndtr

        return log_ndtr(eta), log_ndtr(-eta)

    def gain(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(1 / (_mills(np.abs(eta)) * ndtr(np.abs(eta))))

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(eta))

    def information(self, eta: Floats) -> Floats:
        return np.exp(-0.5 * np.square(eta)) / math.sqrt(2 * math.pi) * self.gain(eta)

    def predictor(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    @cached_property
    def series(self) -> Floats:
        """(a + c) times Mills' ratio at a ≥ 0, in powers of (a - c) / (a + c), where c is MILLS_CENTRE."""
        from numpy.polynomial.chebyshev import cheb2poly, chebfit, chebpts1

        nodes = chebpts1(8 * MILLS_TERMS)
        a = MILLS_CENTRE * (1 + nodes) / (1 - nodes)
        return np.array(cheb2poly(chebfit(nodes, (a + MILLS_CENTRE) * _mills(a), MILLS_TERMS - 1))[::-1], np.float64)


def _mills(a: Floats) -> Floats:
    """The normal tail beyond a, over the density there."""
    from scipy.special import erfcx

    return np.asarray(math.sqrt(math.pi / 2) * erfcx(a / math.sqrt(2)))


class Cloglog(Link):
    code, in_statsmodels, straight = CLOGLOG_LOSS, "CLogLog", (True, False)

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        rate = self._rate(eta)
        with np.errstate(divide="ignore"):
            return np.where(rate < 1, eta - np.log(self.gain(eta)), np.log1p(-np.exp(-rate))), -rate

    def gain(self, eta: Floats) -> Floats:
        rate = self._rate(eta)
        return -rate / np.expm1(-rate)

    def information(self, eta: Floats) -> Floats:
        rate = self._rate(eta)
        return rate * np.exp(-rate) * self.gain(eta)

    def predictor(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def _rate(self, eta: Floats) -> Floats:
        return np.exp(np.clip(eta, -700.0, 700.0))


LINKS: dict[str, Link] = {"logit": Logit(), "probit": Probit(), "cloglog": Cloglog()}
