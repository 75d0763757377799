"""What the searches hand to the results."""

from typing import NamedTuple

import numpy as np

from .problem import Floats, Ints, Models, Problem

SAMPLE = 10_000  # models that stand for all the others where a posterior's shape is needed


class Found(NamedTuple):
    models: Models
    proven: bool
    gap: float
    nodes: int


class Path(NamedTuple):
    """The models visited, in order."""

    models: Models
    moved: Ints  # the term that was added or dropped; -1 at the start of a walk
    guides: Ints  # which of the rules the walk followed


class Shrinkage(NamedTuple):
    """How a least-squares fit becomes a posterior. Its arrays have one entry for each size.

    The slopes are multiplied by `factor`. The error variance is factor * (RSS + shift) / divisor, and the slopes'
    covariance is that times `factor` times the inverse Gram matrix.
    """

    factor: float
    shift: float
    divisor: Floats
    df: Floats  # of each coefficient's t distribution

    @classmethod
    def none(cls, problem: Problem) -> "Shrinkage":
        spare = problem.spare(np.arange(problem.columns + 1.0))
        df = np.where(spare > 0, spare, 1.0)
        return cls(1.0, 0.0, df, df)

    @classmethod
    def zellner(cls, problem: Problem, g: float) -> "Shrinkage":
        df = np.full(problem.columns + 1, problem.n - problem.centred, dtype=float)
        return cls(g / (1 + g), problem.null_total / g, df - 2, df)


class Pooled(NamedTuple):
    """The moments of an average. Coefficients are those of an intercept and the problem's centred, unit columns."""

    inclusion: Floats  # per term
    sizes: Floats  # the weight of each size from 0
    mean: Floats
    covariance: Floats  # within and between the models
    variance: float  # of the errors
    df: float
    endless: Floats | None = None  # the sum of the covariances that stand for infinite ones, until a mixture has it


class Drawn(NamedTuple):
    """Models whose weights, which add up to 1, stand for those of all the models."""

    models: Models
    weights: Floats


class Skipped(NamedTuple):
    """Proved bounds on what a sum has left out."""

    weight: float  # as a share of that of all the models
    error: float  # of any inclusion


class Summed(NamedTuple):
    pooled: Pooled
    reference: float  # a model's weight is exp((reference - score) / 2)
    drawn: Drawn
    models: int  # that were summed or drawn
    complete: bool = True
    interrupted: bool = False
    skipped: Skipped | None = None  # if the sum is certified


class Chains(NamedTuple):
    """How far a sampled average can be trusted."""

    error: Floats  # per term: the Monte Carlo standard error of its inclusion
    means: Floats  # per chain: its own `Pooled.mean`
    rhat: float
    converged: bool


class Covered(NamedTuple):
    """What the searches found. Without sums, `found` lists all the models of the average, best first."""

    found: Found
    exact: bool
    summed: Summed | None = None
    chains: Chains | None = None
    interrupted: bool = False
    converged: bool = True  # false if it rests on chains that did not converge
