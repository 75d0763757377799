"""Exact fits of given models, and questions of rank."""

from dataclasses import replace

import numpy as np

from fastsubset._core.clock import SHORT, halt_flag, watched
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import NOISE_FACTOR, RSS_FLOOR, Bools, Floats, Ints, Models, Problem
from fastsubset._family.problem import GlmProblem
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._kernels.tree.fit import Fits, fit
from fastsubset._kernels.tree.layout import Columns, Terms
from fastsubset._kernels.tree.qr import SUSPECT, SUSPECT_LENGTH

from .packing import pack_columns, pack_terms


class Fitter:
    """Fits batches of one problem's models by QR. Each thread needs its own."""

    def __init__(self, terms: Terms, columns: Columns, total: float) -> None:
        self._terms, self._columns, self._total = terms, columns, total
        self.factor = new_factor(columns)

    @classmethod
    def of(cls, problem: Problem) -> "Fitter":
        return cls(pack_terms(problem), pack_columns(problem), problem.total)

    def fit(self, which: Bools, check: bool = True) -> tuple[Models, Bools]:
        """The fits, and if `check` whether each is valid: every term that could leave adds rank to the rest."""
        return self._fit(which, check, np.zeros((0, self._columns.p)))

    def slopes(self, which: Bools) -> Floats:
        """Models by columns: the coefficients of the unit columns, or 0 where one is absent or adds no rank."""
        slopes = np.zeros((len(which), self._columns.p))
        self._fit(which, False, slopes)
        return slopes

    def _fit(self, which: Bools, check: bool, slopes: Floats) -> tuple[Models, Bools]:
        which, count = np.array(which, np.bool_, order="C"), len(which)
        size, length, valid = np.empty(count, np.int64), np.empty(count), np.full(count, check)
        fits = Fits(count, which.view(np.uint8), size, length, valid.view(np.uint8), len(slopes), slopes)
        terms, columns = self._terms, self._columns
        work = float(count * columns.stride * columns.p**2)
        if work >= SHORT:  # at most; small models take far less
            work = columns.stride * float(((which @ np.diff(terms.starts)) ** 2).sum())
        watched(lambda: fit(terms, columns, self.factor._replace(halt=halt_flag()), fits), work)
        length[size == 0] = 1.0
        return Models(which, size, np.maximum(length * length, RSS_FLOOR) * self._total), valid

    def valid(self, which: Bools) -> Models:
        """The fits of those models that are valid."""
        models, valid = self.fit(which)
        return models if valid.all() else models.take(valid)


def fit_models(problem: Problem, which: Bools, check: bool = True) -> tuple[Models, Bools]:
    return Fitter.of(problem).fit(which, check)


def fit_alone(problem: Problem, which: Bools) -> Models:
    """One model's fit, without a copy of the columns that it lacks."""
    terms = pack_terms(replace(problem, needs=problem.needs[:0], clashes=problem.clashes[:0]))
    return Fitter(terms, pack_columns(problem, held=which), problem.total).fit(which[None], check=False)[0]


def fit_largest(problem: Problem) -> Models:
    """The model of all the terms, whatever the constraints."""
    every = np.ones((1, problem.terms), np.bool_)
    if problem.columns and clearly_independent(problem, problem.columns):
        return Models(every, np.array([problem.columns]), np.array([least_rss(problem)]))
    return fit_models(problem, every, check=False)[0]


def independent_columns(problem: Problem, which: Bools) -> Ints:
    """The design columns that carry a model's rank: each one that is independent of those before it."""
    if clearly_independent(problem, problem.columns):
        return np.flatnonzero(np.repeat(which, np.diff(problem.starts)))
    fitter = Fitter.of(problem)
    rank = fitter.fit(which[None], check=False)[0].size[0]
    return fitter.factor.source[fitter.factor.basis[:rank]]


def redundant_terms(problem: Problem) -> Ints:
    """The terms that add no rank to those before them. None count as such if there are too few rows for them all."""
    if problem.columns >= problem.spare() + problem.centred or clearly_independent(problem, problem.columns):
        return np.zeros(0, np.int64)
    basis = independent_columns(problem, np.ones(problem.terms, np.bool_))
    return np.flatnonzero(np.diff(np.searchsorted(basis, problem.starts)) == 0)


def full_rank(problem: Problem) -> int:
    """That of all the columns."""
    most = min(problem.columns, len(problem.factor) - (problem.intercept and len(problem.factor) <= problem.columns))
    return (
        most
        if clearly_independent(problem, most)
        else len(independent_columns(problem, np.ones(problem.terms, np.bool_)))
    )


def refuse_idle_forced(problem: Problem) -> None:
    if _has_idle_forced(problem):
        raise UsageError("A term in include adds nothing to the others there. Leave the redundant ones out.")


def _has_idle_forced(problem: Problem) -> bool:
    if not problem.forced.any() or clearly_independent(problem, problem.columns):
        return False
    return not fit_models(replace(problem, forced=np.zeros_like(problem.forced)), problem.forced[None])[1][0]


def without_idle_forced(problem: Problem) -> Problem:
    """Stop forcing the terms that add nothing to the other forced ones in these rows."""
    if not _has_idle_forced(problem):
        return problem
    forced, rank = problem.forced.copy(), len(independent_columns(problem, problem.forced))
    for term in np.flatnonzero(forced)[::-1]:
        forced[term] = False
        forced[term] = len(independent_columns(problem, forced)) < rank
    idle = problem.forced & ~forced
    return replace(problem, forced=forced, needs=problem.needs[~idle[problem.needs[:, 1]]])


def dependent_within(own: Floats, coefficients: Floats, noise: Floats) -> Floats:
    """The kernels' rank rule, for arrays: the length up to which what a basis leaves of each column counts as zero.

    A column has its `own` noise, and inherits the `noise` of the basis through its row of coefficients.
    """
    return NOISE_FACTOR * (own + np.abs(coefficients) @ noise)


def clearly_independent(problem: Problem, count: int) -> bool:
    """Whether the first so many columns are."""
    pivots = problem.factor.diagonal()[:count].tolist()
    least, noise = min(map(abs, pivots), default=1.0), max(problem.noise.tolist(), default=0.0)
    return len(pivots) == count and least > SUSPECT_LENGTH and noise < SUSPECT_LENGTH / SUSPECT


def least_rss(problem: Problem) -> float:
    """A lower bound on every model's RSS: what is left after all the columns."""
    if isinstance(problem, GlmProblem):
        return max(problem.least_deviance, RSS_FLOOR * problem.total)
    return (
        max(sum(value * value for value in problem.factor[problem.columns :, -1].tolist()), RSS_FLOOR) * problem.total
    )
