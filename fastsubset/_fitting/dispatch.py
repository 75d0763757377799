"""The choice between the two fitters: QR on the factor, and Newton's method on the rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import EXACT_FIT, Bools, Floats, Models, Problem
from fastsubset._family.base import Family
from fastsubset._family.problem import GlmProblem

from .glm import glm_problem
from .glm_fit import Book, Kept, keep_fits
from .linear import fit_linear
from .profile import fits_of, fitter_for, profiled_problem
from .rank import Fitter, fit_alone, fit_largest


def for_family(problem: Problem, family: Family, thorough: bool) -> Problem:
    """From what the input layer made. If `thorough`, the model of all the terms is fitted however dear it is."""
    if family.profiled:
        return profiled_problem(problem, family)
    return glm_problem(problem, family, thorough) if family.needs_rows else problem


def fits_to_keep(problem: Problem, models: Models) -> Book:
    """For a result, which has no rows. Least squares needs none, since its factor gives them at any time."""
    return keep_fits(problem, models) if isinstance(problem, GlmProblem) else {}


def largest_to_keep(problem: Problem) -> Kept | None:
    """The fit of all the terms, if Newton's method has made it already. Inference needs its information."""
    if not isinstance(problem, GlmProblem) or np.isnan(problem.dispersion):
        return None
    (kept,) = keep_fits(problem, fit_largest(problem)).values()
    return kept


def fit_single(problem: Problem, which: Bools) -> Models:
    if isinstance(problem, GlmProblem):
        return fitter_for(problem).fit(which[None], check=False)[0]
    return fit_alone(problem, which)


def refitter(problem: Problem) -> Callable[[Bools], float] | None:
    """From a model to its deviance. None if that is its RSS, which an update of the factor gives sooner."""
    if not isinstance(problem, GlmProblem):
        return None
    fitter = fitter_for(problem)
    return lambda which: float(fitter.fits(which[None]).deviance[0])


def standard_slopes(problem: Problem, models: Models, fitter: Fitter) -> Floats:
    """Models by columns: the standardised coefficients, or 0 where a column is absent or aliased."""
    if not isinstance(problem, GlmProblem):
        return fitter.slopes(models.which)
    slopes = np.zeros((len(models.size), problem.columns))
    for part in fits_of(problem, models):
        slopes[part.rows[:, None], part.columns] = part.coef[:, 1:] / problem.weight_sum**0.5
    return slopes


class Forecast(NamedTuple):
    predict: Callable[[Floats], Floats]  # from design rows to models by rows: the linear predictor without the offset
    degenerate: bool  # some model fits exactly, or separates
    thetas: Floats  # per model; NaN unless the family is profiled


def predictors(problem: Problem, models: Models) -> Forecast:
    def by_factor(X: Floats) -> Floats:
        means = []
        for which, size in zip(*models[:2], strict=True):
            check()
            means.append(fit_linear(problem, which, size, 0.0).predict(X))
        return np.array(means)

    def by_fits(X: Floats) -> Floats:
        eta, scaled = np.empty((len(models.size), len(X))), (X - problem.means[:-1]) / problem.scales[:-1]
        for part in fits:
            for row, columns, coef in zip(part.rows, part.columns, part.coef, strict=True):
                eta[row] = coef[0] + scaled[:, columns] @ coef[1:]
        return eta

    thetas = np.full(len(models.size), np.nan)
    if not isinstance(problem, GlmProblem):
        return Forecast(by_factor, bool(models.deviance.min() <= EXACT_FIT * problem.total), thetas)
    fits = list(fits_of(problem, models))
    for part in fits:
        thetas[part.rows] = part.theta
    return Forecast(by_fits, any(part.separated.any() for part in fits), thetas)
