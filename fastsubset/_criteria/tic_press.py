"""TIC and PRESS, which need each row's residual and leverage."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import stripes
from fastsubset._core.problem import EXACT_FIT, RSS_FLOOR, Bools, Floats, Models
from fastsubset._family.base import Ground
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.deletion import HIGH_LEVERAGE, Deletions
from fastsubset._fitting.linear import spans
from fastsubset._input.reduce.blocked import thin_qr

from .base import Setting
from .by_columns import ColumnCriterion, ColumnRule, Logged
from .quasi import GlmSandwich


class RowBasis(NamedTuple):
    """The rows of [X y], scaled as in the problem and times the roots of their frequencies, are vectors @ factor."""

    vectors: Floats  # orthonormal columns
    factor: Floats
    share: Floats  # per row: 1 / its frequency
    leverage: Floats  # per row: that of one of its copies, in the model without terms


def basis_of(setting: Setting, criterion: str) -> RowBasis:
    problem, rows = setting.problem, setting.rows(criterion)
    weights = rows.weights * rows.frequencies
    values, drift = np.empty((len(weights), problem.columns + 1)), np.zeros(problem.columns + 1)
    for part in stripes(*values.shape):
        values[part] = np.column_stack([rows.X[part], rows.y[part] - rows.offset[part]])
        values[part] = (values[part] - problem.means) / problem.scales
        drift += problem.intercept * weights[part] @ values[part] / problem.weight_sum  # what rounding left of a mean
    varying = problem.factor.any(axis=0)
    for part in stripes(*values.shape):
        values[part] = (values[part] - drift) * np.sqrt(weights[part, None]) * varying
    return RowBasis(*thin_qr(values), 1 / rows.frequencies, problem.intercept * rows.weights / problem.weight_sum)


@dataclass(frozen=True)
class ByRows(Logged, ABC):
    basis: RowBasis

    def score(self, models: Models) -> Floats:
        vectors, factor, share, leverage = self.basis
        penalties = np.empty(len(models.size))
        for places, _, Q, _ in spans(self.setting.problem, factor, models, len(vectors)):
            squares = (vectors @ (factor[:, -1:] - Q @ (Q.mT @ factor[:, -1:])))[:, :, 0] ** 2
            shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), RSS_FLOOR)
            directions = vectors @ Q
            leverages = leverage + share * np.einsum("mik,mik->mi", directions, directions)
            penalties[places] = self.penalty(models.take(places), shares, leverages)
        return self.fit(models) + penalties

    @abstractmethod
    def penalty(self, models: Models, shares: Floats, leverages: Floats) -> Floats:
        """From each row's share of the RSS, and its leverage."""

    def is_exact(self, models: Models) -> Bools:
        """Whether the residuals are only rounding."""
        return models.deviance <= EXACT_FIT * self.setting.problem.total


class Sandwich(ByRows):
    def penalty(self, models: Models, shares: Floats, leverages: Floats) -> Floats:
        n = self.setting.n
        kurtosis = n * (shares**2 * self.basis.share).sum(axis=1)
        trace = n * (leverages * shares).sum(axis=1) + (kurtosis - 1) / 2
        return 2 * np.where(self.is_exact(models), self.setting.parameters[models.size], trace)


@dataclass(frozen=True)
class LeaveOneOut(ByRows):
    """Its score is n log PRESS."""

    deletions: Deletions

    @property
    def offset(self) -> float:
        return self.setting.n * math.log(self.setting.problem.total)

    def penalty(self, models: Models, shares: Floats, leverages: Floats) -> Floats:
        high = (leverages > HIGH_LEVERAGE) & ((leverages >= 1) | (self.basis.share == 1))
        ratio = (np.where(high, 0.0, shares) / np.where(high, 1.0, 1 - leverages) ** 2).sum(axis=1)
        for place, row in np.argwhere(high).tolist():
            if ratio[place] < np.inf:
                error = self.deletions.leave_out(row, models.which[place], models.size[place])[0]
                ratio[place] += error**2 / models.deviance[place]
        return self.setting.n * np.log(np.where(self.is_exact(models) & (ratio < np.inf), 1.0, ratio))

    def report(self, scores: Floats) -> Floats:
        return np.exp(scores / self.setting.n)


@dataclass(frozen=True)
class TIC(ColumnCriterion):
    """Takeuchi's -2 log L + 2 tr(inverse(J) I), over the coefficients and the variance."""

    name = "tic"
    ground = Ground.SCORES
    needs_rows = True

    def bind_columns(self, setting: Setting) -> ColumnRule:
        if isinstance(setting.problem, GlmProblem):
            return GlmSandwich(setting.problem)
        return Sandwich(setting, basis_of(setting, self.name))


@dataclass(frozen=True)
class PRESS(ColumnCriterion):
    """The sum of the squared leave-one-out errors."""

    name = "press"
    needs_rows = True
    deviance_scale = False

    def bind_columns(self, setting: Setting) -> ColumnRule:
        return LeaveOneOut(setting, basis_of(setting, self.name), Deletions(setting.problem, setting.rows(self.name)))
