"""The numeric problem of a family that needs the rows, the fits that come back, and any problem's family."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fastsubset._core.problem import Bools, Floats, Ints, Problem

from .base import Family
from .families import GAUSSIAN
from .likelihood import Likelihood
from .rowwise import RowFamily
from .timeline import Timeline


class Memo(dict[str, Any]):
    """Work that need not be done twice. It stays in its process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


@dataclass(frozen=True, kw_only=True)
class GlmProblem(Problem):
    """Wherever a model of this problem has an RSS, it is the deviance. The factor only decides rank."""

    family: RowFamily
    null_deviance: float
    null_intercept: float
    saturated: float  # -2 log L of the saturated model, which a deviance is counted from
    # Of the model of all the terms, where that leaves a residual degree of freedom and was fitted:
    least_deviance: float = 0.0  # a little under its deviance
    dispersion: float = math.nan  # Pearson's X² over those degrees of freedom
    separates: bool = False
    unit: float = 1.0  # the share of the null deviance that a good fit leaves, about: 1 for each row
    amounts: bool = False  # the response is not whole, so it has no likelihood and no natural dispersion
    inflation: float = 1.0  # of a result's variances: the dispersion of the quasi criterion that chose its models
    precisions: Floats | None = None  # see RowFamily.precisions
    # If the family has risk sets:
    events: float | None = None  # counted with their frequencies
    timeline: Timeline | None = None

    @property
    def total(self) -> float:
        return self.null_deviance

    @cached_property
    def memo(self) -> Memo:
        """It is no field, so a copy without the rows does not keep it."""
        return Memo()


class GlmFits(NamedTuple):
    """Some models of one size. Coefficients are those of an intercept, 0 if there is none, and the unit columns.

    A separated model is taken so far along that its deviance has reached the limit.
    """

    rows: Ints  # of the models, in their batch
    columns: Ints  # models by size: those that carry the rank
    coef: Floats
    root: Floats  # a model's covariance is root @ root.T
    trace: Floats  # of the inverse Hessian times the scores' outer products
    separated: Bools
    dispersion: Floats  # its own, by maximum likelihood, or 1 if that is known; it is to multiply the covariance
    theta: Floats  # NaN unless the family is profiled


def family_of(problem: Problem) -> Family:
    return problem.family if isinstance(problem, GlmProblem) else GAUSSIAN


def sample_size(problem: Problem) -> float:
    """The n of BIC and its kin, and of the limits on size."""
    return problem.events if isinstance(problem, GlmProblem) and problem.events is not None else problem.n


def likelihood_of(problem: Problem) -> Likelihood:
    if isinstance(problem, GlmProblem):
        return problem.family.likelihood(problem.saturated, problem.precisions)
    return GAUSSIAN.likelihood(problem)


def pearson_dispersion(problem: Problem) -> float:
    return problem.dispersion if isinstance(problem, GlmProblem) else math.nan


def separates(problem: Problem) -> bool:
    return isinstance(problem, GlmProblem) and problem.separates


def has_likelihood(problem: Problem) -> bool:
    return not (isinstance(problem, GlmProblem) and (problem.amounts or problem.family.quasi))
