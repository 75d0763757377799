"""How the negative binomial's likelihood depends on θ. Here α is 1/θ, so that 0 is the Poisson.

The saturated model is a Poisson one. Counted from it, a model's -2 log L at θ is D(θ) + S(θ), where D is its deviance
at that θ, and S is what the saturated means lose there, which no model changes. With whole counts,

    D(θ) is the least, over the coefficients, of a positive mixture of θ / (θ + t) over t between each y and its mean,
    S(θ) is a positive mixture of 1 / (θ + t) over t from 0 to each y.

So D is concave and rises from 0, and S is convex and falls to 0: a chord of D plus a tangent of S bounds their sum from
below. The same holds as functions of θ / (θ + m), for any m that no count and no mean exceeds, which is much tighter
near the Poisson. It is enough that the means of dual points at the two ends are at most m, since the slopes between
those two are dual points too, and their means are within the same limit.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Rows

_POISSON = 1e-100  # stands for an α of 0
_STIRLING = 20.0  # from here on, the series is exact to rounding
_SMALL = 1e-2  # and up to here, that of the logarithm
_ROUNDING = 1e-14
_CELLS = 1 << 16


class Stretch(NamedTuple):
    """A range of θ."""

    low: float = 0.0
    high: float = math.inf


EVERY_THETA = Stretch()


class Corner(NamedTuple):
    """A model whose best θ is in some stretch has a -2 log L of at least D(theta) + height."""

    theta: float
    height: float
    slack: float  # S(theta) - height


class Bounds(NamedTuple):
    """Of one model's D, at some values of α."""

    lower: Floats
    upper: Floats
    reach: Floats  # no count, and no mean of the dual point that gives `lower`, exceeds it


def reciprocal(value: float) -> float:
    return 1 / value if value else math.inf


class ThetaProfile:
    def __init__(self, rows: Rows) -> None:
        self.y, self.weights = rows.y, rows.weights * rows.frequencies
        self.counts, places = np.unique(self.y, return_inverse=True)
        self.tallies = np.bincount(places, self.weights).astype(float)
        self.typical, self.largest = float(np.average(self.y, weights=self.weights)), float(self.counts[-1])

    def saturated(self, alpha: Floats) -> tuple[Floats, Floats]:
        """S, and its slope in α."""
        value, slope, y = np.empty(len(alpha)), np.empty(len(alpha)), self.counts
        step = max(_CELLS // len(y), 1)
        for some in (slice(first, first + step) for first in range(0, len(alpha), step)):
            theta = 1 / np.maximum(alpha[some, None], _POISSON)
            rest, fall = _stirling(theta + np.append(0.0, y))
            value[some] = (np.log1p(y / theta) + 2 * (rest[:, :1] - rest[:, 1:])) @ self.tallies
            slope[some] = (y / (1 + y / theta) + 2 * theta**2 * (fall[:, :1] - fall[:, 1:])) @ self.tallies
        return value * (alpha > 0), slope

    def fall(self, alpha: float, mean: Floats) -> float:
        """Minus the slope of D in α, from the means that were fitted there."""
        residual = (self.y - mean) / (1 + alpha * mean)
        x = alpha * residual
        large = np.where(np.abs(x) < _SMALL, 1.0, x)
        series = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x * (1 / 6 - x * (1 / 7 - x / 8)))))
        logs = _log_ratio(x, (1 + alpha * self.y) / (1 + alpha * mean))
        share = np.where(np.abs(x) < _SMALL, series, (large - logs) / large**2)
        return float(2 * self.weights @ (residual**2 * share))

    def value(self, alpha: float, mean: Floats) -> float:
        """D + S at these means, to steer by."""
        trials = 1 + alpha * self.y
        logs = _log_ratio(alpha * (self.y - mean) / (1 + alpha * mean), trials / (1 + alpha * mean))
        deviance = 2 * self.weights @ (self._poisson(mean) - trials * logs / alpha)
        return float(deviance + self.saturated(np.array([alpha]))[0][0])

    def rounding(self, mean: Floats) -> float:
        """Of the `bounds` from these means."""
        return float(128 * np.finfo(float).eps * self.weights @ np.abs(self._poisson(mean)))

    def bounds(self, alphas: Floats, fitted: float, mean: Floats, basis: Floats) -> Bounds:
        """Without a fit, from the `mean` that was fitted at another α, and a well-conditioned basis of the columns.

        One step with that fit's curvatures makes the slopes of the rows' losses meet the score equations, so they are
        a dual point. Its value falls short of the deviance at `mean` by twice a divergence, which Pearson's X² exceeds.
        Slopes out of range are replaced by 0, whose means are the counts.
        """
        y, weights, bounds = self.y, self.weights, Bounds(*np.empty((3, len(alphas))))
        pull = basis * (mean * (1 + fitted * y) / (1 + fitted * mean) ** 2)
        scores = basis * weights
        inverse, constant = np.linalg.inv(scores @ pull.T), weights @ self._poisson(mean)
        step = max(_CELLS // (4 * len(y)), 1)
        for some in (slice(first, first + step) for first in range(0, len(alphas), step)):
            alpha = np.maximum(alphas[some, None], _POISSON)
            shrink, trials = 1 / (1 + alpha * mean), 1 + alpha * y
            residual, room = (y - mean) * shrink, trials * shrink
            move = residual @ scores.T @ inverse @ pull
            with np.errstate(all="ignore"):
                upper = 2 * (constant - (trials * _log_ratio(alpha * residual, room)) @ weights / alpha[:, 0])
                lower = upper * (1 - _ROUNDING) - 2 * (move * move / (mean * room * shrink)) @ weights
                above, below = mean * room + move, room - alpha * move
                valid = (above.min(axis=1) >= 0) & (below.min(axis=1) > 0) & (lower > 0) & (lower < np.inf)
                bounds.reach[some] = np.maximum(np.where(valid, (above / below).max(axis=1), 0.0), self.largest)
            bounds.lower[some], bounds.upper[some] = np.where(valid, lower, 0.0), np.where(valid, upper, np.inf)
        return bounds

    def corner(self, stretch: Stretch) -> Corner:
        """Where the tangents of S at the two ends meet. The tangent at any θ between them passes above that point.

        D plus the tangent at a model's best θ is concave and level there, so it is nowhere higher than there.
        """
        low, high = stretch
        alpha = np.array([reciprocal(low or high), reciprocal(high)])
        if not low and high == math.inf:
            return Corner(0.0, 0.0, math.inf)
        value, slope = self.saturated(alpha)
        if not low:
            return Corner(0.0, float(value[1] + alpha[1] * slope[1]), math.inf)
        if high == math.inf:
            theta, height = low + float(value[0] / slope[0]) * low**2, 0.0
        else:
            rise = -slope * alpha**2 * (high - low)
            place, heights = _meeting(value[:1], value[1:], rise[:1], rise[1:])
            theta, height = low + float(place[0]) * (high - low), max(float(heights[0]), 0.0)
        return Corner(theta, height, float(self.saturated(np.array([1 / theta]))[0][0]) - height)

    def _poisson(self, mean: Floats) -> Floats:
        """y log(y / mean)."""
        count = np.where(self.y > 0, self.y, mean)
        return self.y * _log_ratio((count - mean) / mean, count / mean)


def least_between(alpha: Floats, deviance: Floats, reach: Floats, value: Floats, slope: Floats) -> Floats:
    """Lower bounds on D + S between neighbours in a rising α, from lower bounds on D there, and S and its slope."""
    m, width = np.maximum(reach[:-1], reach[1:]), np.diff(alpha)
    bend = (1 + m * alpha[:-1]) / (1 + m * alpha[1:])
    place, height = _meeting(value[:-1], value[1:], slope[:-1] * width * bend, slope[1:] * width / bend)
    ends = np.minimum((deviance + value)[:-1], (deviance + value)[1:])
    return np.maximum(np.minimum(ends, deviance[:-1] + place * np.diff(deviance) + height), deviance[1:] + value[:-1])


def _log_ratio(excess: Floats, ratio: Floats) -> Floats:
    """The log of a ratio, which is 1 + excess. Each form keeps the digits that the other loses."""
    logs, small = np.log1p(np.maximum(excess, -0.99)), excess < -0.99
    logs[small] = np.log(ratio[small])
    return logs


def _meeting(first: Floats, last: Floats, first_rise: Floats, last_rise: Floats) -> tuple[Floats, Floats]:
    """Where a convex function's tangents at 0 and at 1 meet, and a height there that is above neither."""
    turn = last_rise - first_rise
    place = np.clip((last_rise - (last - first)) / np.where(turn > 0, turn, np.inf), 0.0, 1.0)
    return place, np.minimum(first + place * first_rise, last - (1 - place) * last_rise)


def _stirling(x: Floats) -> tuple[Floats, Floats]:
    """What Stirling's formula leaves of log Γ(x), and minus the slope of that."""
    from scipy.special import digamma, gammaln

    r = 1 / np.maximum(x, _STIRLING)
    s, small = r * r, x < _STIRLING
    rest = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    fall = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    x = x[small]
    rest[small] = gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * math.log(2 * math.pi)
    fall[small] = np.log(x) - 0.5 / x - digamma(x)
    return rest, fall
