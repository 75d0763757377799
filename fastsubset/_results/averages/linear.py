"""Least-squares fits of many models at once, shrunk if the criterion has a prior on the coefficients."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastsubset._core.findings import Shrinkage
from fastsubset._core.problem import Models, Problem
from fastsubset._fitting.linear import bases, regress

from .mixture import Estimates


@dataclass(frozen=True)
class LinearEstimator:
    problem: Problem
    shrinkage: Shrinkage

    @property
    def coefficients(self) -> int:
        return self.problem.columns + 1

    @property
    def scale(self) -> float:
        return math.sqrt(self.shrinkage.divisor[0] / self.shrinkage.df[0])

    def estimate(self, models: Models) -> Iterator[Estimates]:
        problem, (factor, shift, divisor, df) = self.problem, self.shrinkage
        for rows, columns in bases(problem, models, len(problem.factor)):
            size = columns.shape[1]
            R, slopes = regress(problem.factor.T[np.insert(columns, size, -1, axis=1)].mT)
            slopes, inverse = slopes * (factor * problem.scales[-1]), np.linalg.inv(R)
            variance = factor * (models.deviance[rows] + shift) / divisor[size]
            root = np.zeros((len(rows), size + 1, size + 1))
            root[:, 0, 0], root[:, 1:, 1:] = math.sqrt(problem.intercept / problem.weight_sum), inverse * factor**0.5
            root *= np.sqrt(variance)[:, None, None]
            places, coef = np.insert(columns + 1, 0, 0, axis=1), np.insert(slopes, 0, problem.means[-1], axis=1)
            yield Estimates(rows, places, coef, root, variance, np.full(len(rows), df[size]))
