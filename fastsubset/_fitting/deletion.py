"""Fits without one row. Near a leverage of 1, the usual formulas e / (1 - h) lose all their digits."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import solve_triangular

from fastsubset._core.clock import check, stripes
from fastsubset._core.problem import Bools, Floats, Problem, Rows
from fastsubset._input.recounting import recount
from fastsubset._input.reduce.blocked import triangle

from .rank import full_rank, independent_columns

HIGH_LEVERAGE = 1 - 1e-3  # up to here 1 - h is as accurate as a tie is wide
_SORTING = 3  # copies of a column that take as long as finding its median and its extremes


@dataclass(frozen=True)
class Deletions:
    problem: Problem
    rows: Rows
    _problems: dict[int, Problem] = field(default_factory=dict)

    def leave_out(self, row: int, which: Bools, size: int) -> tuple[float, float]:
        """The row's weighted error of prediction from the others, and 1 - h. It is 0 if they lack the model's rank."""
        rows, problem = self.rows, self._without(row)
        if problem is None or len(basis := independent_columns(problem, which)) < size:
            return np.inf, 0.0
        root = triangle(problem.factor[:, np.append(basis, -1)])[: len(basis)]
        scaled = (rows.X[row, basis] - problem.means[basis]) / problem.scales[basis]
        loads = solve_triangular(root[:, :-1], scaled, trans="T", check_finite=False)
        error = rows.y[row] - rows.offset[row] - problem.means[-1] - loads @ root[:, -1] * problem.scales[-1]
        variance = rows.weights[row] * (loads @ loads + problem.intercept / problem.weight_sum)
        return float(error * np.sqrt(rows.weights[row])), float(1 / (1 + variance))

    def far_rows(self, leverages: Floats) -> Bools:
        """Given the leverages under all the columns: the rows whose leverage may round to 1 without being 1."""
        problem, X = self.problem, self.rows.X
        far, every = np.zeros(len(X), np.bool_), np.ones(problem.terms, np.bool_)
        high = np.flatnonzero(leverages > HIGH_LEVERAGE)
        if not len(high):
            return far
        (second, first), extreme = np.empty((2, X.shape[1])), np.empty(X.shape[1], np.int64)
        for part in stripes(X.shape[1], _SORTING * len(X)):
            deviations = np.abs(X[:, part] - np.median(X[:, part], axis=0) * problem.intercept)
            second[part], first[part] = np.partition(np.pad(deviations, ((1, 0), (0, 0))), -2, axis=0)[-2:]
            extreme[part] = deviations.argmax(axis=0)
        far[extreme[(second > 0) & (second < (1 - HIGH_LEVERAGE) * first)]] = True
        if problem.columns + problem.intercept < len(X):  # otherwise every row has a leverage of 1
            for row in np.setdiff1d(high, extreme[(second == 0) & (first > 0)]).tolist():
                check()
                far[row] |= self.leave_out(row, every, full_rank(problem))[1] > 0
        return far

    def _without(self, row: int) -> Problem | None:
        frequencies = self.rows.frequencies.copy()
        frequencies[row] -= 1
        if frequencies[row] < 0 or not frequencies.any():
            return None
        if row not in self._problems:
            self._problems[row] = recount(self.problem, self.rows, frequencies)
        return self._problems[row]
