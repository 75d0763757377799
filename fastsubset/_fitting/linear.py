"""What any fit of one model can answer, and the least-squares or ridge fit from the problem's triangular factor."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._input.reduce.blocked import clear_below

from .rank import independent_columns

_BATCH_CELLS = 1 << 20
_LARGE = 100  # columns, from which it pays to use that the factor is already triangular
_ESTIMABLE = 1e-5  # how far, relatively, a new row may stray from a dependency among the columns


@dataclass(frozen=True)
class Fit(ABC):
    """Its arrays are for the scaled problem. Its methods answer in the caller's units."""

    problem: Problem
    held: Bools  # per design column
    basis: Ints  # the held columns that carry the model's rank

    @property
    def aliased(self) -> Ints:
        return np.setdiff1d(np.flatnonzero(self.held), self.basis, assume_unique=True)

    @abstractmethod
    def coefficients(self) -> Floats:
        """The intercept, then one for each design column. Those outside the basis get 0."""

    @abstractmethod
    def unit_errors(self) -> Floats:
        """The coefficients' standard errors if the error variance were 1. Those outside the basis get NaN."""

    @abstractmethod
    def predict(self, X: Floats) -> Floats:
        """The linear predictor, without the offset."""

    @abstractmethod
    def unit_variance(self, X: Floats) -> Floats:
        """The variance of each row's prediction if the error variance were 1."""

    def inestimable(self, X: Floats) -> Bools:
        """The rows that break a dependency among the model's columns, so that the data do not fix their mean."""
        aliased, factor = self.aliased, self.problem.factor
        relation = np.linalg.lstsq(factor[:, self.basis], factor[:, aliased], rcond=0)[0]
        rows = self.scaled(X, self.basis)
        allowed = _ESTIMABLE * (np.abs(rows) @ np.abs(relation) + self.problem.weight_sum**-0.5)
        return np.asarray((np.abs(self.scaled(X, aliased) - rows @ relation) > allowed).any(axis=1))

    def scaled(self, X: Floats, columns: Ints) -> Floats:
        # Centring first keeps the digits of a column with a huge mean.
        return (X[:, columns] - self.problem.means[columns]) / self.problem.scales[columns]

    def _spread(self, intercept: float, values: Floats, others: float) -> Floats:
        spread = np.full(len(self.held) + 1, others)
        spread[0], spread[self.basis + 1] = intercept, values
        return spread


@dataclass(frozen=True)
class LinearFit(Fit):
    triangle: Floats  # R of the basis
    beta: Floats

    @cached_property
    def inverse(self) -> Floats:
        large = len(self.basis) > _LARGE
        return np.asarray(lapack.dtrtri(self.triangle)[0] if large else np.linalg.inv(self.triangle), dtype=np.float64)

    def rss(self) -> float:
        residual = self.problem.factor[:, -1] - self.problem.factor[:, self.basis] @ self.beta
        return float(residual @ residual) * self.problem.total

    def coefficients(self) -> Floats:
        means, scales = self.problem.means, self.problem.scales
        slopes = self.beta * scales[-1] / scales[self.basis]
        return self._spread(means[-1] - means[self.basis] @ slopes, slopes, 0.0)

    def unit_errors(self) -> Floats:
        at_zero = np.sqrt(self.unit_variance(np.zeros((1, self.problem.columns)))[0])
        return self._spread(at_zero, np.linalg.norm(self.inverse, axis=1) / self.problem.scales[self.basis], np.nan)

    def predict(self, X: Floats) -> Floats:
        return self.problem.means[-1] + self.scaled(X, self.basis) @ self.beta * self.problem.scales[-1]

    def unit_variance(self, X: Floats) -> Floats:
        spread = self.scaled(X, self.basis) @ self.inverse
        return np.einsum("ij,ij->i", spread, spread) + self.problem.intercept / self.problem.weight_sum


def fit_linear(problem: Problem, which: Bools, size: int, ridge: float) -> LinearFit:
    held = np.repeat(which, problem.starts[1:] - problem.starts[:-1])
    basis = np.flatnonzero(held)
    if len(basis) > size and not ridge:
        basis = independent_columns(problem, which)
    rank = len(basis)
    stacked = problem.factor[:, np.append(basis, -1)]
    if ridge:
        stacked = np.vstack([stacked, np.sqrt(ridge) * np.eye(rank, rank + 1)])
    elif rank > _LARGE:
        clear_below(stacked, np.minimum(basis + 1, len(stacked)))
        triangle = stacked[:rank, :rank]
        return LinearFit(problem, held, basis, triangle, solve_triangular(triangle, stacked[:rank, rank]))
    return LinearFit(problem, held, basis, *regress(stacked))


def regress(columns: Floats) -> tuple[Floats, Floats]:
    """R of all the columns but the last, and that one's coefficients on them. There may be a stack of such matrices."""
    rank, reduced = columns.shape[-1] - 1, np.asarray(np.linalg.qr(columns, mode="r"))
    triangle = reduced[..., :rank, :rank]
    return triangle, np.linalg.solve(triangle, reduced[..., :rank, rank:])[..., 0]


class Span(NamedTuple):
    """The QR factors of some models of one size."""

    places: Ints  # in their batch
    columns: Ints  # models by size: the columns that carry the rank
    Q: Floats
    R: Floats


def spans(problem: Problem, factor: Floats, models: Models, height: int = 0) -> Iterator[Span]:
    """Factor the models, in parts small enough that `height` numbers for each of their columns fit in memory."""
    for places, columns in bases(problem, models, max(height, len(factor))):
        yield Span(places, columns, *np.linalg.qr(factor.T[columns].mT))


def bases(problem: Problem, models: Models, height: int) -> Iterator[tuple[Ints, Ints]]:
    """The `places` and `columns` of each such part."""
    held = np.repeat(models.which, np.diff(problem.starts), axis=1)
    for place in np.flatnonzero(held.sum(axis=1) > models.size):
        held[place] = np.isin(np.arange(problem.columns), independent_columns(problem, models.which[place]))
    for size in np.unique(models.size).tolist():
        alike = np.flatnonzero(models.size == size)
        step = max(1, _BATCH_CELLS // (height * (size + 1)))
        for places in np.split(alike, range(step, len(alike), step)):
            yield places, np.nonzero(held[places])[1].reshape(len(places), size)
