"""Positive amounts whose standard deviation is in proportion to their mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.problem import Floats, Rows

from .base import Fault
from .likelihood import Likelihood
from .poisson import Poisson
from .rowwise import Recast, RowFamily, divergence, log_peak

_NODES = 96  # more distinct weights than this are replaced by a quadrature, which is exact to rounding
_SERIES = 30.0  # from here on, the series of the digamma function is exact to rounding
_STEPS = 60
_ROUGH, _FINE = 1e-4, 1e-7  # last steps, whose squares are the errors that they leave
_WIDEST = 300.0  # log of a shape


@dataclass(frozen=True)
class Gamma(RowFamily):
    """A row's shape is the model's, times its weight. The dispersion is 1 over the shape."""

    name, extra_parameters, examples = "gamma", 1, (1, 2)
    degeneracy = "fits the rows exactly"
    summary = (*RowFamily.summary, "Shape {shape:.4g}, by maximum likelihood")

    @property
    def ratio(self) -> str:
        return "mean ratio"

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        remedy = "Give positive amounts, or use family='quasipoisson', which allows zeros."
        yield Fault(y <= 0, "The gamma response is not above 0", remedy)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(2 * eta)

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return 2 * divergence(np.ones(1), np.log(y) - eta)

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        return -np.log(y)

    def recast(self, rows: Rows) -> Recast:
        """The deviance is that of a Poisson count of 1 whose mean is y / μ."""
        ones = np.ones_like(rows.y)
        return Recast(Poisson(), ones, ones, rows.weights, np.log(rows.y) - rows.offset, -1.0)

    def precisions(self, rows: Rows) -> Floats:
        """Weights, and how many rows each stands for in the sum of a smooth function of their logs."""
        from numpy.polynomial.chebyshev import chebpts1, chebvander

        weights, places = np.unique(rows.weights, return_inverse=True)
        counts, logs = np.bincount(places, rows.frequencies), np.log(weights)
        if len(weights) <= _NODES:
            return np.array([weights, counts])
        middle, half, nodes = (logs[-1] + logs[0]) / 2, (logs[-1] - logs[0]) / 2 or 1.0, chebpts1(_NODES)
        angles = np.arccos(np.clip((logs - middle) / half, -1, 1))
        moments = np.array([counts @ np.cos(degree * angles) for degree in range(_NODES)])
        return np.array([np.exp(middle + half * nodes), np.linalg.solve(chebvander(nodes, _NODES - 1).T, moments)])

    def likelihood(self, saturated: float, precisions: Floats | None) -> Likelihood:
        assert precisions is not None
        return FittedShape(saturated, *precisions)

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        shapes = weights / sigma**2
        return np.maximum(rng.gamma(shapes, mean / shapes), np.finfo(float).tiny)

    def statsmodels_family(self, families: Any) -> Any:
        return families.Gamma(families.links.Log())


@dataclass(frozen=True, eq=False)
class FittedShape(Likelihood):
    """-2 log L is the least over shapes s of s D + C(s). There D = -C'(s), so both are functions of the shape."""

    constant: float
    weights: Floats
    counts: Floats

    def of(self, deviance: Floats) -> Floats:
        shape = self._shape(deviance, _ROUGH)  # the least is flat
        return shape * deviance + self._saturated(shape)

    def inverse(self, value: Floats) -> Floats:
        def step(shape: Floats) -> Floats:
            fit, fall = self._stationary(shape)
            return (fit + self._saturated(shape) - value) / fall

        normal = self.constant + self.counts @ (1 + np.log(2 * np.pi / self.weights))  # the limit at a large shape
        shape = _solve(step, np.maximum((normal - value) / self.counts.sum(), -1.0), _FINE)
        return np.where(np.isfinite(value), self._stationary(shape)[0] / shape, value)

    def dispersion(self, deviance: Floats) -> Floats:
        return 1 / self._shape(deviance, _FINE)

    def own_trace(self, rows: Rows, deviances: Floats, dispersion: float) -> float:
        """At the fit the Hessian does not link the shape with the coefficients, so their traces add."""
        weights = rows.weights if np.ptp(rows.weights) else rows.weights[:1]
        scores = _expected(weights / dispersion) - rows.weights * deviances / (2 * dispersion)
        return float(2 * rows.frequencies @ scores**2 / self._stationary(np.array(1 / dispersion))[1])

    def _shape(self, deviance: Floats, settled: float) -> Floats:
        def step(shape: Floats) -> Floats:
            fit, fall = self._stationary(shape)
            return (np.log(fit / shape) - logs) * fit / fall

        # With equal weights, this is within 2% of what the root has over its limit at a large shape.
        half = np.minimum(deviance / (2 * self.counts @ self.weights), 1e6)
        excess = (3 - half + np.sqrt(9 + half * (18 + half))) / 6
        with np.errstate(divide="ignore"):
            logs = np.log(deviance)
        return _solve(step, np.log(self.counts.sum() * excess) - logs, settled)

    def _saturated(self, shape: Floats) -> Floats:
        shapes = np.multiply.outer(shape, self.weights)
        return self.constant - 2 * (log_peak(shapes) + np.log(shapes)) @ self.counts

    def _stationary(self, shape: Floats) -> tuple[Floats, Floats]:
        """s D for the deviance D whose best shape is s, and how fast -2 log L falls with log s."""
        from scipy.special import zeta

        shapes = np.multiply.outer(shape, self.weights)
        fall = _in_parts(shapes, lambda x: x * (x * zeta(2, x) - 1), lambda r: 0.5 + r * (1 / 6 - r * r / 30))
        return 2 * _expected(shapes) @ self.counts, 2 * fall @ self.counts


def _expected(shapes: Floats) -> Floats:
    """The mean of half a row's deviance times its shape."""
    from scipy.special import digamma

    def series(r: Floats) -> Floats:
        return 0.5 + r * (1 / 12 - r * r * (1 / 120 - r * r * (1 / 252 - r * r / 240)))

    return _in_parts(shapes, lambda x: x * (np.log(x) - digamma(x)), series)


def _in_parts(shapes: Floats, direct: Callable[[Floats], Floats], series: Callable[[Floats], Floats]) -> Floats:
    """A function of the small shapes, and a series in the reciprocals of the large ones."""
    values = direct(np.minimum(np.maximum(shapes, 1e-150), _SERIES))
    if shapes.max(initial=0.0) < _SERIES:
        return values
    return np.where(shapes < _SERIES, values, series(1 / np.maximum(shapes, _SERIES)))


def _solve(step: Callable[[Floats], Floats], log_shape: Floats, settled: float) -> Floats:
    """Newton's method on the log of the shape, in which both equations are nearly straight."""
    log_shape = _within(log_shape)
    for _ in range(_STEPS):
        before, log_shape = log_shape, _within(log_shape + step(np.exp(log_shape)))
        if np.abs(log_shape - before).max(initial=0.0) < settled:
            break
    return np.exp(log_shape)


def _within(log_shape: Floats) -> Floats:
    return np.minimum(np.maximum(log_shape, -_WIDEST), _WIDEST)
