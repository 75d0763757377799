"""Problems in which an opposed column has no effect, and whose deviances bound those of models with the right signs.

docs/family-methods.md derives both kinds.
"""

from contextlib import suppress
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats, Ints, Problem, Rows
from fastsubset._family.base import Family
from fastsubset._family.problem import GlmProblem
from fastsubset._kernels.tree.layout import OUT

from .glm import GlmFitter, glm_problem, with_null_model
from .glm_packing import pack
from .packing import root_state
from .rank import full_rank
from .signs import ColumnFits, Pinned

_MARGIN = 1e-6  # of the null deviance, for a fit that has not quite met its score equations
_SLIGHT = 0.1  # a sign that costs less deviance than this is not worth a row


class Tilt(NamedTuple):
    """Any coefficients with the right signs have at least `lift` plus their deviance in `problem`."""

    problem: GlmProblem
    lift: float


class _Pulls(NamedTuple):
    """Per opposed column."""

    columns: Ints
    steps: Floats  # 1 over its coefficient if it alone is freed, which has the wrong sign
    gains: Floats  # the fall in deviance then


def tilt_of(problem: GlmProblem) -> Tilt | None:
    """None where no sign binds, or where the largest model gives no guidance."""
    held = np.repeat(root_state(problem) != OUT, np.diff(problem.starts))
    with suppress(DataError):
        if held.sum() + problem.intercept < problem.n:
            fits = ColumnFits(problem)
            pinned = fits.pin(held, fits.suspects(held))
            if pinned.columns.any() and (tilt := _tilt(problem, fits, held & ~pinned.columns, pinned)) is not None:
                return tilt._replace(lift=tilt.lift - _MARGIN * problem.total * problem.unit**0.5)
    return None


def _tilt(problem: GlmProblem, fits: ColumnFits, rest: Bools, pinned: Pinned) -> Tilt | None:
    rows, packed = problem.rows, pack(problem)
    assert rows is not None
    assert isinstance(fits.problem, GlmProblem)
    fitter = GlmFitter(pack(fits.problem), problem.total)
    fit, beta = fitter.solve(rest)
    if fit.separated[0]:
        return None
    if packed.sets is None and packed.family.canonical:  # the response becomes the means of that fit
        recast, means = problem.family.recast(rows), packed.family.mean(fitter.predictor(beta))
        rows = replace(rows, y=means, weights=recast.weights, offset=recast.offset)
        return Tilt(_over(problem, rows, packed.family), pinned.deviance)
    if full_rank(problem) < problem.columns or not len((pulls := _pulls(problem, fits, rest, pinned)).columns):
        return None  # more rows would break a dependence that the factor still shows
    tilted = _with_rows(problem, rows, pulls) if packed.sets is None else _with_strata(problem, rows, pulls)
    return Tilt(tilted, problem.total - tilted.total)


def _pulls(problem: GlmProblem, fits: ColumnFits, rest: Bools, pinned: Pinned) -> _Pulls:
    columns = np.flatnonzero(pinned.columns)
    freed = [fits.fit(rest | (np.arange(len(rest)) == column)) for column in columns]
    slopes = np.array([own[column] for column, (_, own) in zip(columns, freed, strict=True)])
    gains = pinned.deviance - np.array([deviance for deviance, _ in freed])
    steps = problem.scales[columns] / slopes / problem.weight_sum**0.5
    return _Pulls(*(part[gains > _SLIGHT] for part in (columns, steps, gains)))  # type: ignore[arg-type]


def _with_rows(problem: GlmProblem, rows: Rows, pulls: _Pulls) -> GlmProblem:
    """For each column a failure without an intercept, whose loss cancels the column's score at 0."""
    count, zeros = len(pulls.columns), np.zeros(len(pulls.columns))
    weights = pulls.gains / -pack(problem).family.residual(zeros, zeros)
    rough = replace(problem, rows=rows.joined(Rows(rows.X[:1].repeat(count, 0), zeros, weights, zeros + 1, zeros)))
    packed = pack(rough)
    packed.load()
    added = packed.sample.values.reshape(-1, packed.sample.stride)[:, len(rows.y) : packed.sample.n]
    added[:] = 0.0
    added[pulls.columns, np.arange(count)] = pulls.steps * packed.scales[pulls.columns]
    return with_null_model(rough)


def _with_strata(problem: GlmProblem, rows: Rows, pulls: _Pulls) -> GlmProblem:
    """For each column a stratum of an event and a survivor that differ in it alone, to the same end."""
    count = len(pulls.columns)
    X, ones = np.tile(problem.means[:-1], (2 * count, 1)), np.ones(2 * count)
    X[2 * np.arange(count) + 1, pulls.columns] += pulls.steps
    strata = np.zeros(len(rows.y), np.int64) if rows.strata is None else rows.strata
    events, own = np.tile([1.0, 0.0], count), strata.max() + 1 + np.arange(count).repeat(2)
    added = Rows(X, events, 2 * pulls.gains.repeat(2), ones, 0 * ones, times=2 - events, strata=own)
    return _over(problem, replace(rows, strata=strata).joined(added), problem.family)


def _over(problem: Problem, rows: Rows, family: Family) -> GlmProblem:
    given = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return glm_problem(replace(Problem(**given), rows=rows), family)
