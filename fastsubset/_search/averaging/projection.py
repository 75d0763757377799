"""Take the forced columns out of a sum once, so that they add nothing to the cost of each model.

The other columns and the response are replaced by what the forced ones leave of them (Frisch and Waugh). The forced
coefficients are linear in the others, so their moments follow at the end.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fastsubset._core.clock import OutOfTime, limit, panels, time_left
from fastsubset._core.findings import Pooled, Shrinkage
from fastsubset._core.problem import NOISE_FACTOR, RSS_FLOOR, Bools, Floats, Ints, Models, Problem
from fastsubset._family.problem import family_of
from fastsubset._fitting.packing import root_state
from fastsubset._fitting.rank import dependent_within, independent_columns, refuse_idle_forced
from fastsubset._input.reduce.blocked import triangle
from fastsubset._kernels.tree.layout import OUT

from .pooling import Target

FEWEST = 12  # forced columns that are worth taking out


class Projection:
    """The one that takes nothing out."""

    def __init__(self, rest: Target) -> None:
        self.rest = rest

    def dropped(self, models: Models) -> Models:
        """From models of the whole problem to those of the rest."""
        return models

    def restored(self, models: Models) -> Models:
        return models

    def per_term(self, values: Floats) -> Floats:
        """With 0 for the terms that were taken out."""
        return values

    def means(self, means: Floats) -> Floats:
        """From `Pooled.mean` of the rest to that of the whole, along the last axis."""
        return means

    def pooled(self, pooled: Pooled) -> Pooled:
        return pooled


class _Fit(NamedTuple):
    """Of the other columns, and last the response, on the forced columns that carry rank."""

    basis: Ints
    others: Ints
    inverse: Floats  # of the basis's triangle
    slopes: Floats  # basis by others
    lengths: Floats  # of the residuals; 1 for a column that has none


class _WithoutForced(Projection):
    def __init__(self, whole: Target, taken: Bools) -> None:
        problem, kept = whole.problem, ~taken & (root_state(whole.problem) != OUT)
        self._whole, self._taken, self._kept = whole, taken, kept
        self._fit, rest = _remove(problem, taken, kept)
        fixed, rule, (factor, shift, divisor, df) = len(self._fit.basis), whole.rule, whole.shrinkage
        later, surcharge = slice(fixed, fixed + rest.columns + 1), rule.surcharge
        if surcharge is not None:
            surcharge = surcharge._replace(free=surcharge.free[kept], least=surcharge.least[later])
        sizes = range(max(whole.sizes.start - fixed, 0), min(whole.sizes.stop - fixed, rest.columns + 1))
        rule = replace(rule, offset=rule.offset[later], surcharge=surcharge)
        super().__init__(Target(rest, sizes, rule, Shrinkage(factor, shift, divisor[later], df[later])))

    def dropped(self, models: Models) -> Models:
        return Models(models.which[:, self._kept], models.size - len(self._fit.basis), models.deviance)

    def restored(self, models: Models) -> Models:
        which = np.tile(self._taken, (len(models.size), 1))
        which[:, self._kept] = models.which
        return Models(which, models.size + len(self._fit.basis), models.deviance)

    def means(self, means: Floats) -> Floats:
        (basis, others, _, slopes, lengths), problem = self._fit, self._whole.problem
        whole, free = np.zeros((*means.shape[:-1], problem.columns + 1)), means[..., 1:] / lengths[:-1]
        whole[..., 0], whole[..., others + 1] = means[..., 0], free
        whole[..., basis + 1] = (
            slopes[:, -1] * self._whole.shrinkage.factor * problem.scales[-1] - free @ slopes[:, :-1].T
        )
        return whole

    def pooled(self, pooled: Pooled) -> Pooled:
        (basis, others, inverse, slopes, lengths), count = self._fit, self._whole.problem.columns + 1
        used = np.flatnonzero(pooled.covariance.diagonal()[1:])
        free = pooled.covariance[np.ix_(used + 1, used + 1)] / np.outer(lengths[used], lengths[used])
        cross, forced, own = -slopes[:, used] @ free, basis + 1, others[used] + 1
        within = (self._whole.shrinkage.factor * pooled.variance) * (inverse @ inverse.T)
        covariance = np.zeros((count, count))
        covariance[0, 0], covariance[np.ix_(own, own)] = pooled.covariance[0, 0], free
        covariance[np.ix_(forced, own)], covariance[np.ix_(own, forced)] = cross, cross.T
        covariance[np.ix_(forced, forced)] = within - cross @ slopes[:, used].T
        sizes = np.zeros(count)
        sizes[len(basis) : len(basis) + len(pooled.sizes)] = pooled.sizes
        inclusion = self.per_term(pooled.inclusion) + self._taken
        return pooled._replace(inclusion=inclusion, sizes=sizes, mean=self.means(pooled.mean), covariance=covariance)

    def per_term(self, values: Floats) -> Floats:
        whole = np.zeros(len(self._kept))
        whole[self._kept] = values
        return whole


def project(target: Target) -> Projection:
    problem, widths = target.problem, np.diff(target.problem.starts)
    signed = problem.signs is not None and problem.signs[np.repeat(problem.forced, widths)].any()
    if widths[problem.forced].sum() >= FEWEST and problem.free.any() and not (signed or family_of(problem).needs_rows):
        with suppress(OutOfTime), limit(time_left() / 2):
            refuse_idle_forced(problem)
            if widths[taken := _separable(problem)].sum() >= FEWEST:
                projection = _WithoutForced(target, taken)
                if len(projection.rest.sizes):
                    return projection
    return Projection(target)


def _separable(problem: Problem) -> Bools:
    """The forced terms that can go first without changing which of a model's aliased columns count as 0.

    In a valid model, only a forced term, a wide one or a margin can have a part in a dependence.
    """
    forced, soft = problem.forced, np.diff(problem.starts) > 1
    soft[problem.needs[:, 1]] = True
    soft &= ~forced
    early = forced & (np.cumsum(soft) == 0)
    if (early == forced).all():
        return forced
    one, other, both = (len(independent_columns(problem, terms)) for terms in (forced, soft, forced | soft))
    return forced if one + other == both else early


def _remove(problem: Problem, taken: Bools, kept: Bools) -> tuple[_Fit, Problem]:
    widths, basis = np.diff(problem.starts), independent_columns(problem, taken)
    others, fixed, rows = np.flatnonzero(np.repeat(kept, widths)), len(basis), len(problem.factor)
    order = np.concatenate([basis, others, [problem.columns]])
    matrix = np.zeros((rows + 1, len(order)), order="F")
    for part in panels(len(order), 100.0 * rows):
        matrix[:rows, part] = problem.factor[:, order[part]]
    matrix[rows, -1] = RSS_FLOOR**0.5  # a row of its own keeps the floor on RSS where the whole problem has it
    matrix = triangle(matrix)
    inverse = solve_triangular(matrix[:fixed, :fixed], np.eye(fixed), check_finite=False)
    slopes, factor = np.empty((fixed, len(others) + 1)), matrix[fixed:, fixed:]
    lengths, zero = np.empty(len(others) + 1), np.append(problem.noise[others], 0.0)
    for part in panels(len(lengths), fixed**2 + 100.0 * rows):
        slopes[:, part] = solve_triangular(matrix[:fixed, :fixed], matrix[:fixed, fixed:][:, part], check_finite=False)
        zero[part] = dependent_within(zero[part], slopes[:, part].T, problem.noise[basis])
        length = np.linalg.norm(factor[:, part], axis=0)
        independent = (length > zero[part]) | (order[fixed:][part] == problem.columns)
        lengths[part] = np.where(independent, length, 1.0)
        factor[:, part] *= independent / lengths[part]
    place = np.cumsum(kept) - 1
    rest = replace(
        problem,
        factor=factor,
        noise=(zero / NOISE_FACTOR / lengths)[:-1],
        starts=np.append(0, np.cumsum(widths[kept])),
        forced=problem.forced[kept],
        needs=place[problem.needs[kept[problem.needs].all(axis=1)]],
        clashes=place[problem.clashes[kept[problem.clashes].all(axis=1)]],
        signs=None if problem.signs is None else problem.signs[others],
        n=problem.n - fixed,
        means=problem.means[order[fixed:]],
        scales=problem.scales[order[fixed:]] * lengths,
    )
    return _Fit(basis, others, inverse, slopes, lengths), rest
