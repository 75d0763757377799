"""What is to be summed, and how the kernels' sums become the moments of an average."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.findings import Pooled, Shrinkage
from fastsubset._core.problem import Floats, Ints, Models, Problem
from fastsubset._criteria.rules import Logarithmic
from fastsubset._fitting.rank import fit_models
from fastsubset._kernels.averaging.layout import NEVER, TAIL_TERMS, Sums, Weighting
from fastsubset._search.best import small_problem

_TILE = 192
_FEW_TILES = 10  # on a side, which take too little time to look at the clock
_POOLING = 2e-8  # seconds for each entry of the covariance
_EPSILON = float(np.finfo(float).eps)
_WEIGHT_ERROR = 1e-5  # the most, relative to a weight, that a shortcut may add by rounding
_LEAST_AMPLIFICATION = 100.0  # a block of orthogonal columns needs as much as it has columns
_MOST_AMPLIFICATION = 1e6  # in an exact sum, whose standard errors then keep ten digits


class Target(NamedTuple):
    """The models of these sizes, each weighted by exp(-score / 2).

    The methods are for least squares. A family that needs the rows may have any rule.
    """

    problem: Problem
    sizes: range
    rule: Logarithmic
    shrinkage: Shrinkage

    @classmethod
    def even(cls, problem: Problem, shrinkage: Shrinkage) -> "Target":
        """All the models, with equal weights."""
        count = problem.columns + 1
        return cls(problem, range(count), Logarithmic(0.0, np.zeros(count), shrinkage.shift), shrinkage)

    @property
    def amplification(self) -> float:
        """The most by which a shortcut may multiply the rounding error of an RSS. A weight has n / 2 times that."""
        return max(_WEIGHT_ERROR / (_EPSILON * max(self.rule.scale / 2, 1.0)), _LEAST_AMPLIFICATION)

    def weighting(self) -> Weighting:
        problem, offset, surcharge = self.problem, self._offset, self.rule.surcharge
        level, prior = np.full(problem.columns + 1, NEVER), np.zeros(problem.terms + TAIL_TERMS)
        wanted = np.array(self.sizes)[np.isfinite(offset[self.sizes])]
        level[wanted] = (offset[wanted].min() - offset[wanted]) / 2
        if surcharge is not None:
            prior[problem.forced.sum() :][: len(surcharge.penalty)] = -surcharge.penalty / 2
        power, shift = float(self.rule.scale / 2), float(self.rule.shift / problem.total)
        amplification = min(self.amplification, _MOST_AMPLIFICATION)
        signs = np.zeros(problem.columns) if problem.signs is None else problem.signs.astype(float)
        spread, by_terms = 1 / self.shrinkage.divisor, surcharge is not None
        return Weighting(power, shift, level, spread, by_terms, prior, amplification, bool(signs.any()), signs)

    def score(self, log_weight: float) -> float:
        """The score of a model that has this log weight in the kernels."""
        return float(self._offset[self.sizes].min() + self.rule.scale * math.log(self.problem.total) - 2 * log_weight)

    @property
    def _offset(self) -> Floats:
        """Without any of the penalty on the number of terms, if the size does not settle that."""
        return self.rule.offset - (0.0 if self.rule.surcharge is None else self.rule.surcharge.least)


def small_target() -> tuple[Target, Models]:
    """With a model to start from. Averaging it compiles the kernels."""
    problem = small_problem()
    rule = Logarithmic(problem.n, np.zeros(problem.columns + 1))
    return Target(problem, range(2), rule, Shrinkage.none(problem)), fit_models(problem, problem.forced[None])[0]


def coefficients(target: Target, slopes: Floats) -> Floats:
    """As `Pooled` has them, from the kernels' slopes, which are along the last axis."""
    problem = target.problem
    return np.insert(slopes * (target.shrinkage.factor * problem.scales[-1]), 0, problem.means[-1], axis=-1)


def pooling_time(problem: Problem) -> float:
    """The seconds that are set aside to make an answer of the sums."""
    return _POOLING * problem.columns**2


def _covariance(squares: list[tuple[float, Floats]], deviation: Floats, used: Ints, unit: float) -> Floats:
    """In the memory of the first square, a tile at a time. That of the unused columns is never touched."""
    covariance, tiles = squares[0][1], np.split(used, range(_TILE, len(used), _TILE))
    for rows, columns in combinations_with_replacement(tiles[: len(used)], 2):
        if len(tiles) > _FEW_TILES:
            check()
        upper: Any = np.ix_(rows, columns)
        if rows[-1] - rows[0] < len(rows) and columns[-1] - columns[0] < len(columns):  # slices are quicker
            upper = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        both = sum(scale * (square[upper] + square.T[upper]) for scale, square in squares)
        if rows is columns:
            both = both / (1 + np.eye(len(rows)))
        covariance[upper] = covariance.T[upper] = (both - np.outer(deviation[rows], deviation[columns])) * unit
    return covariance


def pool_sums(target: Target, parts: Sequence[Sums]) -> tuple[Pooled, float]:
    """The moments of all the parts together, and the log of their total weight. This spends their `second`."""
    problem, shrinkage, totals = target.problem, target.shrinkage, np.concatenate([part.totals for part in parts])
    peak = totals["peak"].max()
    scales = np.exp(totals["peak"] - peak)
    weight = sum(scale * total for scale, total in zip(scales, totals["weight"], strict=True))

    def mean(arrays: Sequence[Floats]) -> Floats:
        return np.asarray(sum(scale * array for scale, array in zip(scales, arrays, strict=True)) / weight)

    inclusion, sizes = np.minimum(mean([part.inclusion for part in parts]), 1.0), mean([part.sizes for part in parts])
    deviation = mean([part.first for part in parts])[:-1]
    variance = float(scales @ totals["variance"] / weight) * shrinkage.factor * problem.total
    squares = {id(part.second): (scale / weight, part.second) for scale, part in zip(scales, parts, strict=True)}
    used = np.flatnonzero(np.repeat(inclusion > 0, np.diff(problem.starts)) | (parts[0].centre != 0))
    covariance = _covariance(
        list(squares.values()), np.append(0.0, deviation), used + 1, shrinkage.factor**2 * problem.total
    )
    covariance[0, 0] = problem.intercept * variance / problem.weight_sum
    centred = coefficients(target, parts[0].centre + deviation)
    return Pooled(inclusion, sizes, centred, covariance, variance, float(sizes @ shrinkage.df)), peak + math.log(weight)
