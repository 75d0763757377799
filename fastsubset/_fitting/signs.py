"""Whether a model's own fit gives its coefficients the signs that the problem asks for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import ZERO_SLOPE, Bools, Floats, Models, Problem

from .dispatch import fit_single, standard_slopes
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


class Pinned(NamedTuple):
    """A fit with some columns held at 0, each of which would take the wrong sign if it alone were freed.

    The deviance is convex, so no coefficients with the right signs on those columns fit better.
    """

    columns: Bools  # those at 0
    deviance: float
    slopes: Floats


class ColumnFits:
    """Fits of any of a problem's columns, whatever its terms and constraints."""

    def __init__(self, problem: Problem) -> None:
        assert problem.signs is not None
        count, none = problem.columns, problem.needs[:0]
        self.problem = replace(
            problem, starts=np.arange(count + 1), forced=np.zeros(count, np.bool_), needs=none, clashes=none
        )
        self._signs = problem.signs

    def fit(self, held: Bools) -> tuple[float, Floats]:
        """The deviance, and the standardised coefficients."""
        model = fit_single(self.problem, held)
        return float(model.deviance[0]), standard_slopes(self.problem, model, Fitter.of(self.problem))[0]

    def wrong(self, held: Bools) -> Bools:
        return self.fit(held)[1] * self._signs < -ZERO_SLOPE

    def suspects(self, held: Bools) -> Bools:
        """The columns with wrong signs, then those that have one without them, and so on."""
        found = np.zeros_like(held)
        while (wrong := self.wrong(held & ~found)).any():
            found |= wrong
        return found

    def pin(self, held: Bools, suspects: Bools) -> Pinned:
        """Of the held columns, as many of the suspects as can be."""
        pinned, places = held & suspects, np.arange(len(held))
        while (
            freed := next((j for j in places[pinned] if not self.wrong(held & ~pinned | (places == j))[j]), -1)
        ) >= 0:
            pinned[freed] = False
        return Pinned(pinned, *self.fit(held & ~pinned))
