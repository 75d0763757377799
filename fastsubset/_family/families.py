"""The families besides the Gaussian, with their canonical links. The kernels have their own few lines for each."""

from abc import ABC, abstractmethod

import numpy as np

from fastsubset._core.problem import Floats

_STIRLING = 100.0  # from here on, the series is exact to rounding


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))


def _log_peak(count: Floats) -> Floats:
    """The log of a count's Poisson probability at a mean equal to it. Stirling's series keeps a large one's digits."""
    from scipy.special import gammaln

    small, large = np.minimum(count, _STIRLING), np.maximum(count, _STIRLING)
    series = 0.5 * np.log(2 * np.pi * large) + np.polyval([1 / 1260, 0, -1 / 360, 0, 1 / 12, 0], 1 / large)
    return np.where(count < _STIRLING, _x_log_x(small) - small - gammaln(small + 1), -series)


def _divergence(count: Floats, log_mean: Floats) -> Floats:
    """Half the Poisson deviance, with an error in proportion to the residual."""
    with np.errstate(over="ignore", invalid="ignore"):
        distance = log_mean - np.log(np.where(count > 0, count, 1.0))
        return np.where(count > 0, count * (np.expm1(distance) - distance), np.exp(log_mean))


class Family(ABC):
    name: str
    link_name: str
    code: int  # how the kernels know it

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def variance(self, eta: Floats) -> Floats:
        """Of a response of weight 1, which is also the slope of the mean."""

    @abstractmethod
    def conjugate(self, mean: Floats) -> Floats:
        """The most that mean * eta, less the cumulant function of eta, can be."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Of each row, at a weight of 1. It keeps its digits however large the counts."""

    @abstractmethod
    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        """Each row's log likelihood at a mean of y."""

    def count(self, y: Floats, weights: Floats) -> Floats:
        """The distance of y from the nearer end of its range."""
        return y


class Binomial(Family):
    """The response is the share of successes, and the weight is the number of trials."""

    name, link_name, code = "binomial", "logit", 0

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.logaddexp(0.0, -eta))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * self.mean(-eta)

    def conjugate(self, mean: Floats) -> Floats:
        return _x_log_x(mean) + _x_log_x(1 - mean)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * (_divergence(y, -np.logaddexp(0.0, -eta)) + _divergence(1 - y, -np.logaddexp(0.0, eta)))

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        rarer = weights * self.count(y, weights)
        return _log_peak(rarer) + _log_peak(weights - rarer) - _log_peak(weights) if rarer.any() else rarer

    def count(self, y: Floats, weights: Floats) -> Floats:
        # A share near 1 has lost digits of its failures, which their being whole restores.
        whole = np.rint(weights * (1 - y)) / weights
        return np.minimum(y, np.where(np.abs(whole - (1 - y)) <= np.finfo(float).eps, whole, 1 - y))


class Poisson(Family):
    """The weight multiplies a row's log likelihood."""

    name, link_name, code = "poisson", "log", 1

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def conjugate(self, mean: Floats) -> Floats:
        return _x_log_x(mean) - mean

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * _divergence(y, eta)

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        return weights * _log_peak(y)


BINOMIAL, POISSON = Binomial(), Poisson()
BY_NAME: dict[str, Family] = {family.name: family for family in (BINOMIAL, POISSON)}
FAMILIES = ("gaussian", *BY_NAME)
