"""The fit of one model by Newton's method. A result keeps no rows, so it is made before the search returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsubset._core.checks import choice
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._family.problem import GlmProblem, family_of

from .baselines import baseline
from .information import UNBOUNDED
from .linear import Fit
from .profile import fits_of

SCALES = ("response", "link")
_ENDLESS = 1e10  # the length given to a direction without an estimate, so that a small share of it is unbounded too


class Kept(NamedTuple):
    """One model's part of `GlmFits`, and its deviance."""

    columns: Ints
    coef: Floats
    root: Floats
    trace: float
    separated: bool
    deviance: float
    dispersion: float = 1.0
    theta: float = math.nan
    baseline: Floats | None = None  # on the problem's timeline, if it has one


Book = Mapping[bytes, Kept]  # by the bytes of a model's `which`


def keep_fits(problem: GlmProblem, models: Models, earlier: int = 0) -> Book:
    """`earlier` is how many the result has kept already."""
    return {
        models.which[row].tobytes(): Kept(
            columns,
            coef,
            root,
            float(trace),
            bool(separated),
            float(models.deviance[row]),
            float(dispersion),
            float(theta),
            baseline(problem, earlier + row, columns, coef),
        )
        for part in fits_of(problem, models)
        for row, columns, coef, root, trace, separated, dispersion, theta in zip(*part, strict=True)
    }


def on_scale(problem: Problem, eta: Floats, scale: str) -> Floats:
    """Values of the linear predictor, on the "response" or the "link" scale."""
    return family_of(problem).mean(eta) if choice("scale", scale, SCALES) == "response" else eta


def is_unbounded(problem: Problem, rows: Floats, variance: Floats) -> Bools:
    """Whether these variances, of combinations of a separated model's coefficients, stand for infinite ones."""
    assert isinstance(problem, GlmProblem)
    usual = rows[:, 0] ** 2 + problem.weight_sum * np.sum(rows[:, 1:] ** 2, axis=1)
    return np.asarray(variance * problem.total * problem.unit > UNBOUNDED**2 * usual)


def endless_part(problem: Problem, root: Floats) -> Floats:
    """The columns of these roots along which coefficients have no estimate, all at one length."""
    assert isinstance(problem, GlmProblem)
    squares = root[:, 0] ** 2 + np.sum(root[:, 1:] ** 2, axis=1) / problem.weight_sum
    length = np.sqrt(squares * problem.total * problem.unit)
    return np.asarray(root * ((length > UNBOUNDED) * _ENDLESS / np.maximum(length, 1.0))[:, None])


@dataclass(frozen=True)
class GlmFit(Fit):
    kept: Kept

    def coefficients(self) -> Floats:
        at_zero = self.predict(np.zeros((1, self.problem.columns)))[0]
        return self._spread(at_zero, self.kept.coef[1:] / self.problem.scales[self.basis], 0.0)

    def unit_errors(self) -> Floats:
        at_zero = np.sqrt(self.unit_variance(np.zeros((1, self.problem.columns)))[0])
        slopes = np.sqrt(self._variance(np.eye(len(self.basis) + 1)[1:]))
        return self._spread(at_zero, slopes / self.problem.scales[self.basis], np.nan)

    def predict(self, X: Floats) -> Floats:
        return self._rows(X) @ self.kept.coef

    def unit_variance(self, X: Floats) -> Floats:
        return self._variance(self._rows(X))

    def _rows(self, X: Floats) -> Floats:
        return np.insert(self.scaled(X, self.basis), 0, 1.0, axis=1)

    def _variance(self, rows: Floats) -> Floats:
        """Of combinations of the coefficients; inf for those that separation leaves without a finite estimate."""
        variance = np.sum((rows @ self.kept.root) ** 2, axis=1)
        if self.kept.separated:
            endless = rows @ endless_part(self.problem, self.kept.root[None])[0]
            variance[is_unbounded(self.problem, rows, np.sum(endless**2, axis=1))] = np.inf
        return variance
