"""Criteria that depend on which columns a model holds, and not on its RSS and size alone."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NoReturn, Protocol

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import RSS_FLOOR, Floats, Models, Problem
from fastsubset._fitting.linear import spans

from .base import BaseCriterion, Rule, Setting


class ColumnRule(Protocol):
    """Such a criterion, bound to a problem."""

    def score(self, models: Models) -> Floats:
        """Lower is better. It may be +inf, and is never NaN."""

    def tie(self, scores: Floats, models: Models) -> Floats:
        """How far above each of these scores another still ties with it."""

    def report(self, scores: Floats) -> Floats:
        """The values that users see."""


class SelectOnly(BaseCriterion):
    """A criterion whose winner cannot be read off the best RSS of each size."""

    def bind(self, setting: Setting) -> Rule:
        raise UsageError(
            f"{self.name} does not follow from a model's RSS and size, so it needs a search of its own. "
            "Pass it to select(), or use another criterion here."
        )

    def refuse_absorbed(self) -> NoReturn:
        raise UsageError(
            f"{self.name} depends on the columns of the factors in `absorb`, and not only on their rank. "
            "Put them in `include` instead, or use another criterion, such as 'aicc' or 'bic'."
        )


class ColumnCriterion(SelectOnly):
    @abstractmethod
    def bind_columns(self, setting: Setting) -> ColumnRule:
        """The rule for one problem. Raises a UsageError where the criterion is not defined."""


@dataclass(frozen=True)
class Logged:
    """Base of the rules whose score is n log RSS + offset + a penalty, with RSS as a share of the total."""

    setting: Setting

    @property
    def offset(self) -> float:
        problem = self.setting.problem
        return problem.n * (math.log(2 * math.pi * problem.total / problem.n) + 1) - problem.log_weights

    def fit(self, models: Models) -> Floats:
        return self.setting.n * np.log(models.deviance / self.setting.problem.total) + self.offset

    def tie(self, scores: Floats, models: Models) -> Floats:
        return 2 * self.setting.n * np.log1p(np.sqrt(RSS_FLOOR * self.setting.problem.total / models.deviance))

    def report(self, scores: Floats) -> Floats:
        return scores


@dataclass(frozen=True)
class ICOMP(ColumnCriterion):
    """Bozdogan's -2 log L + 2 C1(V), where V is the inverse Fisher information of the coefficients and the variance."""

    name = "icomp"

    def bind_columns(self, setting: Setting) -> ColumnRule:
        problem = setting.problem
        lengths = np.log10([*problem.scales, *np.maximum(np.abs(problem.means[:-1]), 1)])
        if np.abs(lengths).max() > 60:
            raise UsageError("icomp depends on the data's units, and these are too extreme for it. Rescale the data.")
        return Complexity(setting)


class Complexity(Logged):
    def score(self, models: Models) -> Floats:
        problem = self.setting.problem
        ones = problem.weight_sum if problem.intercept else math.inf
        # Of the inverse of X'X in the caller's units, with the intercept's column.
        trace, volume = np.full(len(models.size), 1 / ones), np.full(len(models.size), log_ones(problem))
        for places, columns, _, R in spans(self.setting.problem, problem.factor, models):
            inverse = np.linalg.inv(R) / problem.scales[columns][:, :, None]
            centre = problem.means[columns][:, None, :] @ inverse
            trace[places] += (inverse**2).sum(axis=(1, 2)) + (centre**2).sum(axis=(1, 2))
            volume[places] += 2 * np.log(np.abs(R.diagonal(0, 1, 2)) * problem.scales[columns]).sum(axis=1)
        variance, dimension = 2 * models.deviance / problem.n**2, models.size + problem.intercept + 1
        penalty = dimension * np.log((trace + variance) / dimension) + volume - np.log(variance)
        aliased = models.which @ np.diff(problem.starts) > models.size  # then V does not exist
        return np.where(aliased, np.inf, self.fit(models) + penalty)


def log_ones(problem: Problem) -> float:
    """log det X'X for the model without terms."""
    return math.log(problem.weight_sum) if problem.intercept else 0.0
