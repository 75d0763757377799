"""From the rows that were read, and the plan of their columns, to the numeric problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import CorrelationCap, Floats, Problem
from fastsubset._family.base import Family

from .absorption import absorb_factors, with_listed
from .correlation import kept_apart, numeric_columns
from .data.matrix import Matrix
from .design.absorbed import level_starts, number_levels
from .design.encoder import Encoder
from .design.factors import seen_factors
from .design.sample import Sample
from .design.signs import read_signs
from .design.terms import Constraints, TermPlan
from .reduce.grouped import reduce_design
from .reduce.reduction import CONSTANT, Reduction, UnitColumns, reduce_rows, unit_columns
from .reduce.within import within_risk_sets

_RESPONSE_LENGTHS = (1e-140, 1e150)  # an RSS, down to its floor, is then a normal float


class Design(NamedTuple):
    problem: Problem
    encoder: Encoder


def reduced(sample: Sample, encoder: Encoder, terms: TermPlan, given: Constraints, keep_rows: bool) -> Design | None:
    """None if a factor in `include` was to be absorbed, and cannot be."""
    family, layout, centre, n = encoder.family, encoder.layout, encoder.recipe.intercept, len(sample.response.y)
    pieces = layout.pieces(sample.predictors, layout.effects, sample.kept)
    matrix = Matrix([*pieces, _target(sample, family, centre)[:, None]], n, sample.kept)
    columns = reduce_design(matrix, sample.total_weights, centre)
    problem = problem_of(columns, terms, encoder, matrix.n, sample.n, sample.log_weights)
    problem = constrained(problem, given, encoder, lambda: reduce_rows(matrix, sample.total_weights, True))
    if encoder.recipe.absorbed:
        if (design := _absorbed(problem, encoder, matrix, sample)) is None:
            return None
        problem, encoder = design
    if keep_rows or family.needs_rows:
        problem = replace(problem, rows=sample.rows(Matrix(pieces, n, sample.kept), borrow=family.needs_rows))
    return Design(within_risk_sets(problem, family), encoder)


def _absorbed(problem: Problem, encoder: Encoder, matrix: Matrix, sample: Sample) -> Design | None:
    """None if a factor in `include` adds no rank, or leaves nothing to explain. Its dummies then decide."""
    factors = seen_factors(sample.absorbed, sample.kept)
    for variable, factor in factors.items():
        factor.check(variable, sample.n)
    if encoder.whole is not None:
        encoder = replace(encoder, whole=replace(encoder.whole, absorbed=factors))
    factors = {one: factors.get(one) or encoder.layout.factors[one] for one in encoder.recipe.absorbed}
    levels = number_levels(factors, sample.predictors.values | sample.absorbed, sample.kept)
    problem, effects = absorb_factors(problem, matrix, sample.total_weights, levels, level_starts(factors))
    encoder, varies = replace(encoder, absorbed=factors, level_effects=effects), problem.factor[:, -1].any()
    if encoder.whole is not None:
        counts, unlisted = np.diff(level_starts(factors)), int(level_starts(encoder.whole.absorbed)[-1])
        if not varies or (len(counts) > 1 and problem.base <= (unlisted or counts.max())):
            return None
        problem = with_listed(problem, problem.base - (unlisted or problem.centred))
    if not varies:
        raise _nothing_to_explain("is fitted exactly by the factors in `absorb`")
    return Design(problem, encoder)


def constrained(problem: Problem, given: Constraints, encoder: Encoder, centred: Callable[[], Reduction]) -> Problem:
    """With the constraints that are on columns, rather than on terms."""
    if given.signs is not None:
        problem = replace(problem, signs=read_signs(given.signs, encoder))
    if given.max_correlation is None:
        return problem
    cap = CorrelationCap(given.max_correlation, numeric_columns(encoder.layout), problem.clashes)
    return under_cap(problem, cap, centred)


def under_cap(problem: Problem, cap: CorrelationCap, centred: Callable[[], Reduction]) -> Problem:
    """Without an intercept the problem's factor does not give correlations, so the rows are reduced again."""
    return kept_apart(problem, cap, problem.factor if problem.intercept else unit_columns(centred(), 0).factor)


def _target(sample: Sample, family: Family, intercept: bool) -> Floats:
    """The column that is factored beside X, on every row of the table."""
    if family.needs_rows:
        if not family.has_times and (sample.y[0] in family.ends or sample.offset is None) and np.ptp(sample.y) == 0:
            raise _nothing_to_explain("is constant")
        return sample.response.y
    if sample.offset is not None:  # the difference has the rounding of its operands, which the factor cannot see
        rest = sample.y - sample.offset
        if (np.ptp(rest) if intercept else np.abs(rest).max()) <= CONSTANT * np.abs(sample.y).max():
            raise _nothing_to_explain("less the offset is constant")
    return sample.less_offset()


def _nothing_to_explain(cause: str) -> DataError:
    return DataError(f"The response {cause}, so there is nothing to explain. Check that column, and the rows in use.")


def problem_of(
    columns: UnitColumns, terms: TermPlan, encoder: Encoder, rows: int, n: float, log_weights: float
) -> Problem:
    factor, means, lengths, noise, weight, raw = columns
    if raw is not None:
        if not np.isfinite(raw).all():
            label = (*encoder.columns, encoder.response)[np.isfinite(raw).argmin()]
            raise DataError(f"Column {label!r}, times the weights, is too large for floating point. Rescale it.")
        if not factor[:, -1].any() and not encoder.family.needs_rows:
            raise _nothing_to_explain("has only one row" if rows == 1 else "is constant")
    if not _RESPONSE_LENGTHS[0] < lengths[-1] < _RESPONSE_LENGTHS[1]:
        raise DataError("The response is so large or so small that its squares leave floating point. Rescale it.")
    links = terms.forced, terms.needs, terms.clashes
    return Problem(
        factor, noise, encoder.starts, *links, n, encoder.recipe.intercept, means, lengths, weight, log_weights
    )
