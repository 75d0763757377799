"""One model's best θ, with a proof. Its likelihood can have several peaks, one of them at the Poisson.

A climb finds a peak. Then α = 1/θ is cut into pieces until each is bounded away from that peak's height, or a higher
point turns up and the climb starts again. Most points need no fit, since a nearby one gives their bounds.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats
from fastsubset._family.theta import Bounds, ThetaProfile, least_between

TOLERANCE = 1e-6  # in -2 log L: no other θ is better by more than this, and rounding
_SETTLED = 1e-9  # a step, in log(1 + α times the mean count), that ends a climb
_LONGEST = 4.0  # such a step
_STEPS = 200
_GROWTH = 2.5  # of the first pieces, away from the peak
_PIECES = 3  # of one that is cut again
_ROUNDS = 2000


class FitAt(NamedTuple):
    """A model's fit at one α."""

    alpha: float
    deviance: float  # D
    mean: Floats
    basis: Callable[[], Floats] | None  # of its columns, about orthonormal; None if its means are too extreme
    separated: bool = False


class Peak(NamedTuple):
    fit: FitAt
    value: float  # D + S


def highest_peak(profile: ThetaProfile, fit: Callable[[float], FitAt], start: float, timed: bool) -> Peak:
    best = _climb(profile, fit, fit(start))
    tolerance = TOLERANCE + profile.rounding(best.fit.mean) + 1e-13 * best.value
    grid = _Grid(profile, best.fit, _first_points(profile, best, tolerance))
    for _ in range(_ROUNDS):
        target = best.value - tolerance
        unproven = least_between(grid.alpha, grid.lower, grid.reach, grid.value, grid.slope) < target
        if not unproven.any():
            return best
        if timed:
            check()
        room = grid.upper + grid.value - target
        vague = (room < tolerance / 2) | (grid.upper - grid.lower >= room / 2)
        vague &= (np.append(unproven, False) | np.append(False, unproven)) & ~grid.fitted
        if not vague.any():
            grid.add(_cuts(profile, grid.alpha[:-1][unproven], grid.alpha[1:][unproven]))
            continue
        places = np.flatnonzero(vague)
        place = places[np.lexsort((np.abs(grid.alpha[places] - best.fit.alpha), room[places]))[0]]
        grid.anchor(found := fit(float(grid.alpha[place])))
        if found.deviance + grid.value[place] < best.value - tolerance / 2:
            best = _climb(profile, fit, found)
            grid.anchor(best.fit)
            grid.add(_first_points(profile, best, tolerance))
    raise DataError(
        "The best theta of a model could not be established. Look for extreme values in the counts, the weights and "
        "the offset, or fix theta."
    )


def _climb(profile: ThetaProfile, fit: Callable[[float], FitAt], here: FitAt) -> Peak:
    """To where D falls as fast as S rises. The log of that ratio is nearly straight in log(1 + α times a mean)."""
    low, high, before, best = -1.0, math.inf, None, Peak(here, math.inf)
    for _ in range(_STEPS):
        (value,), (slope,) = profile.saturated(np.array([here.alpha]))
        peak, at = Peak(here, here.deviance + float(value)), math.log1p(here.alpha * profile.typical)
        best = peak if peak.value < best.value + TOLERANCE / 1000 else best
        ratio = math.log(max(profile.fall(here.alpha, here.mean) / slope, 1e-300))
        low, high = (at, high) if ratio > 0 else (low, at)
        step = ratio
        if before is not None:
            falling = (before[1] - ratio) / (at - before[0])
            step = ratio / falling if falling > 0 else math.copysign(2 * abs(at - before[0]), ratio)
        if abs(step) < _SETTLED or high - max(low, 0.0) < _SETTLED * (low >= 0) or high == 0:
            break
        to = max(at + min(max(step, -_LONGEST), _LONGEST), 0.0)
        to = to if low < to < high else (low + high) / 2
        before, here = (at, ratio), fit(math.expm1(to) / profile.typical)
    return best


def _first_points(profile: ThetaProfile, best: Peak, tolerance: float) -> Floats:
    """Around the peak; and from 0 to where S alone is too high."""
    at, shortest = math.log1p(best.fit.alpha * profile.typical), math.sqrt(tolerance / profile.weights.sum())
    steps = min(shortest, 0.01) * _GROWTH ** np.arange(60)
    steps = steps[steps < 1]
    places = np.concatenate([at - steps, at + steps, np.arange(at - 1.5, 0, -1.5), [0.0]])
    alpha = np.append(np.expm1(places[places >= 0]) / profile.typical, best.fit.alpha)
    while True:
        further = np.expm1(at + 1.5 * np.arange(1, 5)) / profile.typical
        beyond = profile.saturated(further)[0] >= best.value
        alpha, at = np.append(alpha, further[: np.count_nonzero(~beyond) + 1]), at + 6
        if beyond.any() or not further[-1] < 1e100:
            return alpha


def _cuts(profile: ThetaProfile, low: Floats, high: Floats) -> Floats:
    ends = np.log1p(np.array([low, high]) * profile.typical)
    return np.expm1(np.linspace(ends[0], ends[1], _PIECES + 1)[1:-1].ravel()) / profile.typical


class _Grid:
    """What is known at some values of α, in rising order."""

    def __init__(self, profile: ThetaProfile, first: FitAt, alphas: Floats) -> None:
        self._profile, self._table = profile, np.zeros((7, 0))
        self._take(first)
        self.add(alphas)

    def add(self, alphas: Floats) -> None:
        alphas = np.setdiff1d(alphas, self._table[0])
        new = np.array([alphas, *self._bounds(alphas), *self._profile.saturated(alphas), np.zeros(len(alphas))])
        table = np.hstack([self._table, new])
        self._table = table[:, np.argsort(table[0])]
        self.alpha, self.lower, self.upper, self.reach, self.value, self.slope, _ = self._table
        self._note(self._anchor)

    def anchor(self, fit: FitAt) -> None:
        """Bounds come from this fit from now on."""
        self._take(fit)
        self._note(fit)
        vague = np.flatnonzero(self.upper - self.lower > 1.0)
        bounds = np.array(self._bounds(self.alpha[vague]))
        better = bounds[0] > self.lower[vague]
        self._table[1:4, vague[better]] = bounds[:, better]

    @property
    def fitted(self) -> np.ndarray:
        return np.asarray(self._table[-1] > 0)

    def _take(self, fit: FitAt) -> None:
        self._anchor, self._basis = fit, None if fit.basis is None else fit.basis()

    def _note(self, fit: FitAt) -> None:
        place, reach = self.alpha == fit.alpha, max(fit.mean.max(), self._profile.largest)
        self.lower[place], self.upper[place], self.reach[place] = fit.deviance, fit.deviance, reach
        self._table[-1, place] = 1.0

    def _bounds(self, alphas: Floats) -> Bounds:
        if self._basis is None or not len(alphas):
            return Bounds(*np.outer([0.0, np.inf, self._profile.largest], np.ones(len(alphas))))
        return self._profile.bounds(alphas, self._anchor.alpha, self._anchor.mean, self._basis)
