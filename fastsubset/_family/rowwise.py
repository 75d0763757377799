"""The families that Newton's method fits: a row's loss, half its deviance, is convex in its linear predictor."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Rows

from .base import Family, Ground
from .likelihood import KnownDispersion, Likelihood

LOGIT_LOSS, POISSON_LOSS, PROBIT_LOSS, CLOGLOG_LOSS = range(4)  # how the kernels know a loss
_STIRLING = 100.0  # from here on, the series is exact to rounding


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))


def log_peak(count: Floats) -> Floats:
    """The log of a count's Poisson probability at a mean equal to it. Stirling's series keeps a large one's digits."""
    from scipy.special import gammaln

    small, large = np.minimum(count, _STIRLING), np.maximum(count, _STIRLING)
    direct, r = x_log_x(small) - small - gammaln(small + 1), 1 / large
    if count.max(initial=0.0) < _STIRLING:
        return np.asarray(direct)
    series = 0.5 * np.log(2 * np.pi * large) + r * (1 / 12 - r * r * (1 / 360 - r * r / 1260))
    return np.where(count < _STIRLING, direct, -series)


def divergence(count: Floats, log_mean: Floats) -> Floats:
    """Half the Poisson deviance, with an error in proportion to the residual."""
    with np.errstate(over="ignore", invalid="ignore"):
        distance = log_mean - np.log(np.where(count > 0, count, 1.0))
        return np.where(count > 0, count * (np.expm1(distance) - distance), np.exp(log_mean))


class Recast(NamedTuple):
    """Rows of a family that has a kernel, whose deviance at sign * (X @ coef) + offset is that of the given ones."""

    family: "KernelFamily"
    y: Floats
    counted: Floats  # the distance of y from the nearer end of its range
    weights: Floats
    offset: Floats
    sign: float = 1.0


@dataclass(frozen=True)
class RowFamily(Family):
    """The link is the log unless a family says otherwise."""

    grounds = frozenset({Ground.DEVIANCE, Ground.LIKELIHOOD, Ground.SCORES})

    @property
    def link_name(self) -> str:
        return "log"

    @property
    def canonical(self) -> bool:
        """Whether a loss's curvature is its expected one."""
        return False

    def at(self, theta: float) -> "RowFamily":
        return self

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean)

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """The expected curvature of a row's loss. Standard errors come from it."""

    @abstractmethod
    def recast(self, rows: Rows) -> Recast: ...

    @abstractmethod
    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        """Each row's log likelihood at a mean of y, without what depends on a fitted dispersion."""

    def precisions(self, rows: Rows) -> Floats | None:
        """What else the likelihood needs to keep of the rows."""
        return None

    def likelihood(self, saturated: float, precisions: Floats | None) -> Likelihood:
        return KnownDispersion(saturated)

    @abstractmethod
    def statsmodels_family(self, families: Any) -> Any: ...

    def in_statsmodels(self, sm: Any, y: Any, X: Any, offset: Floats, weights: Floats, counts: Any, **own: Any) -> Any:
        family = self.statsmodels_family(sm.families)
        return sm.GLM(y, X, family, offset, freq_weights=counts, var_weights=weights, **own)


@dataclass(frozen=True)
class KernelFamily(RowFamily):
    """One whose loss has a kernel of its own."""

    @property
    @abstractmethod
    def code(self) -> int: ...

    @abstractmethod
    def residual(self, y: Floats, eta: Floats) -> Floats:
        """Minus the slope of each row's loss."""

    @abstractmethod
    def conjugate(self, y: Floats) -> Floats:
        """The constant that makes each row's least loss 0."""

    @abstractmethod
    def reach(self, y: Floats) -> tuple[Floats | float, Floats | float]:
        """The least and the most that y plus the slope of a row's loss can be."""

    @property
    def series(self) -> Floats:
        """The coefficients of a polynomial that the kernel needs, from the highest power."""
        return np.zeros(1)
