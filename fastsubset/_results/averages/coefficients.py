"""An average's coefficients and predictions in the caller's units, from its moments."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.findings import Pooled
from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._fitting.glm_fit import is_unbounded
from fastsubset._results.record.origin import Origin

from .mixture import Mixture
from .posterior import Posterior

_CANCELLATION = 1e-11  # a variance below this share of its terms' magnitudes has too few digits left
_ROWS = 64  # that are predicted by every model at once


@dataclass(frozen=True)
class Coefficients:
    """Its arrays have the intercept, if there is one, and then the design columns in input order."""

    origin: Origin
    pooled: Pooled
    mixture: Mixture

    @cached_property
    def places(self) -> Ints:
        slopes = self.origin.encoder.input_order + 1
        return np.append(0, slopes) if self.origin.problem.intercept else slopes

    @cached_property
    def labels(self) -> list[Hashable]:
        labels = ("Intercept", *self.origin.encoder.columns)
        return [labels[place] for place in self.places.tolist()]

    @cached_property
    def inclusion(self) -> Floats:
        return np.append(1.0, np.repeat(self.pooled.inclusion, np.diff(self.origin.problem.starts)))[self.places]

    @cached_property
    def mean(self) -> Floats:
        return self.convert(self.pooled.mean)

    @cached_property
    def se(self) -> Floats:
        slopes = np.sqrt(np.maximum(self.pooled.covariance.diagonal()[1:], 0.0)) / self.origin.problem.scales[:-1]
        if self.mixture.endless is not None:
            slopes[self._unbounded(np.eye(len(slopes) + 1)[1:], self.mixture.endless)] = np.inf
        return np.append(np.sqrt(self.variance(self._origin_row)), slopes)[self.places]

    @cached_property
    def conditional_mean(self) -> Floats:
        return self.mean / self._held

    @cached_property
    def conditional_se(self) -> Floats:
        # The full variance also holds that between 0 and the conditional mean.
        absent = np.where(self._held > 1 - 1e-13, 0.0, 1 - self._held)
        se, between = self.se / np.sqrt(self._held), np.sqrt(absent) * np.abs(self.conditional_mean)
        return np.sqrt(np.maximum(se - between, 0.0)) * np.sqrt(se + between)

    def convert(self, centred: Floats) -> Floats:
        """From `Pooled`'s coefficients, which are along the last axis."""
        slopes = centred[..., 1:] / self.origin.problem.scales[:-1]
        return np.concatenate([centred @ self._origin_row.T, slopes], axis=-1)[..., self.places]

    def rows(self, X: Floats) -> Floats:
        """The combinations of `Pooled`'s coefficients that predict these design rows."""
        problem = self.origin.problem
        return np.insert((X - problem.means[:-1]) / problem.scales[:-1], 0, 1.0, axis=1)

    def variance(self, rows: Floats) -> Floats:
        """Of these combinations, within and between the models."""
        covariance = self.pooled.covariance
        variance = np.einsum("ij,ij->i", rows @ covariance, rows)
        # Nearly dependent columns have huge covariances that cancel. Each model's own QR does not lose those digits.
        lost = np.flatnonzero(variance < _CANCELLATION * (np.abs(rows) @ np.sqrt(np.abs(covariance.diagonal()))) ** 2)
        for start in range(0, len(lost), _ROWS):
            weights, mean, se, _ = self.mixture.components(rows[lost[start : start + _ROWS]])
            variance[lost[start : start + _ROWS]] = weights @ (se**2 + (mean - weights @ mean) ** 2)
        if self.mixture.endless is not None:
            variance[self._unbounded(rows, self.mixture.endless)] = np.inf
        return variance

    def posterior(self, index: int) -> Posterior:
        return next(self._posteriors(np.array([index])))

    def intervals(self, level: float) -> Floats:
        """Coefficients by ends. Those of one that some model cannot estimate are infinite."""
        tail = (1 - number("level", level, below=1)) / 2
        ends = np.where(np.isinf(self.se), np.inf, 0.0)[:, None] * [-1, 1] + 0.0
        wanted = np.flatnonzero(np.isfinite(self.se) & (self.inclusion > tail))  # the rest end in their spikes
        for index, posterior in zip(wanted, self._posteriors(wanted), strict=True):
            ends[index] = posterior.interval(level)
        return ends

    def _posteriors(self, indices: Ints) -> Iterator[Posterior]:
        """The models are fitted once for several coefficients."""
        for start in range(0, len(indices), _ROWS):
            places = self.places[indices[start : start + _ROWS], None]
            slopes = np.arange(self.origin.problem.columns + 1) == places
            weights, mean, se, df = self.mixture.components(np.where(places > 0, slopes, self._origin_row))
            for own, index in enumerate(indices[start : start + _ROWS]):
                yield self._posterior(index, weights, mean[:, own], se[:, own], df)

    def _posterior(self, index: int, weights: Floats, mean: Floats, se: Floats, df: Floats) -> Posterior:
        place, problem, held = self.places[index], self.origin.problem, float(self.inclusion[index])
        unit = problem.scales[place - 1] if place else 1
        has_term = np.ones(len(weights), np.bool_)
        if place:
            has_term = self.mixture.drawn.models.which[:, np.searchsorted(problem.starts, place) - 1]
        kept, share = (se > 0) & (weights > 0), weights[has_term].sum()  # an aliased column is 0 in its term
        if share > 0:
            parts = weights[kept] * (held / share), mean[kept] / unit, se[kept] / unit, df[kept]
        else:  # too rare to be among the drawn models, so one t with its moments stands for them
            moments = [held, self.conditional_mean[index], self.conditional_se[index], self.pooled.df]
            one = np.array(moments)[:, None][:, : int(self.conditional_se[index] > 0)]
            parts = one[0], one[1], one[2], one[3]
        weights, locations, errors, df = parts
        spike = max(1 - float(weights.sum()), 0.0) if place else 0.0
        return Posterior(self.labels[index], spike, weights, locations, errors * self.mixture.estimator.scale, df)

    def _unbounded(self, rows: Floats, endless: Floats) -> Bools:
        """Whether some model leaves the combination without an estimate."""
        return is_unbounded(self.origin.problem, rows, np.einsum("ij,ij->i", rows @ endless, rows))

    @property
    def _origin_row(self) -> Floats:
        return self.rows(np.zeros((1, self.origin.problem.columns)))

    @property
    def _held(self) -> Floats:
        return np.where(self.inclusion > 0, self.inclusion, np.nan)
