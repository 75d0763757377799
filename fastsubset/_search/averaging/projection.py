"""A sum without its forced columns. Their coefficients are linear in the others, so their moments follow at the end."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from fastsubset._core.findings import Pooled, Shrinkage
from fastsubset._core.problem import Floats, Models
from fastsubset._search.forced import Removal, remove_forced

from .pooling import Target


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


class _WithoutForced(Projection):
    def __init__(self, whole: Target, removal: Removal) -> None:
        self._whole, self._removal, self._fit = whole, removal, removal.fit
        later, rule, (factor, shift, divisor, df) = removal.later, whole.rule, whole.shrinkage
        rule = replace(rule, offset=rule.offset[later], surcharge=removal.surcharge(rule))
        shrinkage = Shrinkage(factor, shift, divisor[later], df[later])
        super().__init__(Target(removal.rest, removal.sizes(whole.sizes), rule, shrinkage))

    def dropped(self, models: Models) -> Models:
        return self._removal.dropped(models)

    def restored(self, models: Models) -> Models:
        return self._removal.restored(models)

    def means(self, means: Floats) -> Floats:
        (basis, others, _, slopes, lengths), problem = self._fit, self._whole.problem
        whole, free = np.zeros((*means.shape[:-1], problem.columns + 1)), means[..., 1:] / lengths[:-1]
        whole[..., 0], whole[..., others + 1] = means[..., 0], free
        whole[..., basis + 1] = (
            slopes[:, -1] * self._whole.shrinkage.factor * problem.scales[-1] - free @ slopes[:, :-1].T
        )
        return whole

    def pooled(self, pooled: Pooled) -> Pooled:
        (basis, others, root, slopes, lengths), count = self._fit, self._whole.problem.columns + 1
        used = np.flatnonzero(pooled.covariance.diagonal()[1:])
        free = pooled.covariance[np.ix_(used + 1, used + 1)] / np.outer(lengths[used], lengths[used])
        cross, forced, own = -slopes[:, used] @ free, basis + 1, others[used] + 1
        inverse = solve_triangular(root, np.eye(len(root)), check_finite=False)
        within = (self._whole.shrinkage.factor * pooled.variance) * (inverse @ inverse.T)
        covariance = np.zeros((count, count))
        covariance[0, 0], covariance[np.ix_(own, own)] = pooled.covariance[0, 0], free
        covariance[np.ix_(forced, own)], covariance[np.ix_(own, forced)] = cross, cross.T
        covariance[np.ix_(forced, forced)] = within - cross @ slopes[:, used].T
        sizes = np.zeros(count)
        sizes[len(basis) : len(basis) + len(pooled.sizes)] = pooled.sizes
        inclusion = self.per_term(pooled.inclusion) + self._removal.taken
        return pooled._replace(inclusion=inclusion, sizes=sizes, mean=self.means(pooled.mean), covariance=covariance)

    def per_term(self, values: Floats) -> Floats:
        whole = np.zeros(len(self._removal.kept))
        whole[self._removal.kept] = values
        return whole


def project(target: Target) -> Projection:
    removal = remove_forced(target.problem, target.sizes)
    return Projection(target) if removal is None else _WithoutForced(target, removal)
