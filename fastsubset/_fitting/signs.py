"""Whether a model's own fit gives its coefficients the signs that the problem asks for."""

import numpy as np

from fastsubset._core.problem import ZERO_SLOPE, Bools, Floats, Models, Problem

from .dispatch import standard_slopes
from .rank import Fitter


class SignJudge:
    """Each thread needs its own."""

    def __init__(self, problem: Problem) -> None:
        assert problem.signs is not None
        self._problem, self._signs, self.fitter = problem, problem.signs, Fitter.of(problem)
        self._owner = np.repeat(np.arange(problem.terms), np.diff(problem.starts))
        self.signed = np.isin(np.arange(problem.terms), self._owner[problem.signs != 0])  # per term

    def slopes(self, models: Models) -> Floats:
        """Models by columns: the standardised coefficients, or 0 where a column is absent or aliased."""
        return standard_slopes(self._problem, models, self.fitter)

    def opposed(self, models: Models) -> Bools:
        """Models by terms: the term has a coefficient of the wrong sign there."""
        opposed, rows = np.zeros(models.which.shape, np.bool_), np.flatnonzero(models.which[:, self.signed].any(axis=1))
        if len(rows):
            wrong, columns = np.nonzero(self.slopes(models.take(rows)) * self._signs < -ZERO_SLOPE)
            opposed[rows[wrong], self._owner[columns]] = True
        return opposed

    def agreeing(self, models: Models) -> Models:
        return models.take(np.flatnonzero(~self.opposed(models).any(axis=1)))


def with_right_signs(problem: Problem, models: Models) -> Models:
    return models if problem.signs is None else SignJudge(problem).agreeing(models)
