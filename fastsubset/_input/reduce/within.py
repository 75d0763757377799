"""The factor of a family that has risk sets. Only what varies among the rows at risk in some stratum has rank."""

from dataclasses import replace

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats, Problem, Rows
from fastsubset._family.base import Family
from fastsubset._input.data.matrix import Matrix

from .reduction import EPS, reduce_rows, unit_columns


def factored(rows: Rows, family: Family, means: Floats) -> tuple[Floats, Floats]:
    """The values of [X y] whose weighted products the factor has, and those weights."""
    values, sets = np.column_stack([rows.X, family.target(rows)]), family.risk_sets(rows)
    return (values - means, rows.weights * rows.frequencies) if sets is None else (sets.centred(values), sets.weights)


def within_risk_sets(problem: Problem, family: Family) -> Problem:
    """It has no intercept. Its `means` stay those of all the rows: the point at which the relative risk is 1."""
    if problem.rows is None or not family.has_times:
        return problem
    rows, weights = problem.rows, problem.rows.weights * problem.rows.frequencies
    if not rows.y.any():
        raise DataError("No row in use has an event, so there is nothing to explain. Check the event's coding.")
    means = np.append(weights @ rows.X, weights @ family.target(rows)) / problem.weight_sum
    values, weights = factored(rows, family, means)
    reduction = reduce_rows(Matrix([values], len(values)), weights, False)
    # The rounding of a column is that of its values as they were given.
    level = np.hypot(problem.means, problem.scales * problem.factor.any(axis=0) / problem.weight_sum**0.5)
    columns = unit_columns(reduction._replace(origin=level), len(values))
    noise = np.maximum(columns.noise, EPS)
    return replace(problem, intercept=False, factor=columns.factor, noise=noise, means=means, scales=columns.scales)
