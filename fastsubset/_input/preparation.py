"""The one entry to the input layer: check the caller's data and reduce them to a problem."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.clock import reading
from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import CorrelationCap, Floats, Problem
from fastsubset._family.base import Family
from fastsubset._family.families import GAUSSIAN, read_family

from .absorption import absorb_factors, with_listed
from .correlation import kept_apart, numeric_columns
from .data.limits import check_columns
from .data.matrix import Matrix
from .data.messages import listing
from .data.table import Table, read_table
from .data.values import NUMERIC_KINDS, Basis
from .design.absorbed import absorbed_labels, absorbing, level_starts, number_levels
from .design.encoder import Encoder, Source, build_encoder
from .design.factors import Factor, seen_factors
from .design.included import large_factors, without
from .design.layout import plan_layout
from .design.recipe import Effect, Recipe, Variable, column_recipe
from .design.sample import Dropped, RowOptions, Sample, read_sample, split_columns
from .design.signs import read_signs
from .design.terms import Constraints, TermPlan, build_terms
from .reduce.grouped import reduce_design
from .reduce.moments import Moments, State
from .reduce.reduction import CONSTANT, Reduction, UnitColumns, reduce_rows, unit_columns
from .reduce.small import is_few, reduce_few
from .reduce.within import within_risk_sets

_RESPONSE_LENGTHS = (1e-140, 1e150)  # an RSS, down to its floor, is then a normal float


class Design(NamedTuple):
    problem: Problem
    encoder: Encoder


def prepare(
    first: Any,
    second: Any = None,
    *,
    include: Any = (),
    exclude: Any = (),
    absorb: Any = None,
    groups: Any = None,
    exclusive: Any = (),
    hierarchy: bool = True,
    requires: Any = None,
    signs: Any = None,
    max_correlation: float | None = None,
    intercept: bool = True,
    weights: Any = None,
    frequencies: Any = None,
    offset: Any = None,
    family: Family | str = GAUSSIAN,
    keep_rows: bool = False,
    dummies: bool = True,
) -> Design:
    """Reduce X and y, a formula and a frame, or moments. Warns once if rows have missing values.

    Unless the caller needs their `dummies`, large factors in `include` are absorbed.
    """
    family = read_family(family)
    constraints = Constraints(include, exclude, groups, exclusive, hierarchy, requires, signs, max_correlation)
    options = RowOptions(weights, frequencies, offset)
    with reading():
        if not isinstance(first, Moments):
            return _from_rows(first, second, constraints, options, family, intercept, keep_rows, absorb, dummies)
        if absorb is not None and np.size(absorb):
            raise UsageError("`absorb` needs the rows, which Moments do not keep. Pass X and y instead.")
        _check_moments_suffice(second, options, family, keep_rows)
        return _from_moments(first._state, constraints, bool(intercept))


def from_arrays(X: Any, y: Any) -> Design | None:
    """What `prepare` gives without options, if these are small arrays of numbers with nothing amiss. Otherwise None."""
    if not (type(X) is type(y) is np.ndarray and X.ndim == 2 and y.shape == X.shape[:1] and is_few(*X.shape)):
        return None
    if X.dtype.kind not in NUMERIC_KINDS or y.dtype.kind not in NUMERIC_KINDS:
        return None
    if (columns := reduce_few(X, y, None, True)) is None:
        return None
    terms, encoder = _numbered(X.shape[1])
    return Design(_problem(columns, terms, encoder, len(y), float(len(y)), 0.0), encoder)


@lru_cache(32)
def _numbered(count: int) -> tuple[TermPlan, Encoder]:
    """All that does not depend on an array's values."""
    recipe = column_recipe(range(count))
    terms, layout = build_terms(recipe, Constraints()), plan_layout(recipe.effects, {}, {}, {}, True)
    return terms, build_encoder(Source(tuple(range(count))), recipe, terms.members, layout)


def _from_rows(
    first: Any,
    second: Any,
    constraints: Constraints,
    options: RowOptions,
    family: Family,
    intercept: bool,
    keep_rows: bool,
    absorb: Any,
    dummies: bool,
) -> Design:
    table, recipe, y = _read_arguments(first, second, options, family)
    if not intercept or family.has_times:
        recipe = recipe._replace(intercept=False)
    if absorb is not None:
        recipe = absorbing(recipe, absorbed_labels(absorb, table), family)
    terms = build_terms(recipe, constraints)
    effects = _in_design_order(recipe, terms)
    sample = read_sample(table, recipe._replace(effects=effects), y, options, family)
    _check_rows(len(sample.y), table.n, sample.dropped)
    factors, source = (
        _factors(sample, effects, family),
        Source(table.labels, table.named, sample.label, options.sources()),
    )
    bases = {variable: column for variable, column in sample.predictors.values.items() if isinstance(column, Basis)}
    level = recipe.intercept or family.has_times or bool(recipe.absorbed)
    taken = {}
    if factors and not (dummies or keep_rows or family.needs_rows):
        taken = large_factors(terms, effects, factors, constraints.signs, len(recipe.absorbed))
    while True:
        layout = plan_layout(effects, factors, bases, terms.margins, level, [*zip(taken.values(), strict=True)])
        encoder = build_encoder(source, recipe, terms.members, layout, family, sample.response.classes)
        if sample.strata is not None:
            encoder = replace(encoder, strata=sample.strata.levels)
        own = without(encoder, terms, taken) if taken else (encoder, terms)
        if design := _reduced(sample, *own, constraints, keep_rows):
            sample.dropped.warn()
            return design
        taken.popitem()


def _reduced(sample: Sample, encoder: Encoder, terms: TermPlan, given: Constraints, keep_rows: bool) -> Design | None:
    family, layout, centre, n = encoder.family, encoder.layout, encoder.recipe.intercept, len(sample.response.y)
    pieces = layout.pieces(sample.predictors, layout.effects, sample.kept)
    matrix = Matrix([*pieces, _target(sample, family, centre)[:, None]], n, sample.kept)
    columns = reduce_design(matrix, sample.total_weights, centre)
    problem = _problem(columns, terms, encoder, matrix.n, sample.n, sample.log_weights)
    problem = _constrained(problem, given, encoder, lambda: reduce_rows(matrix, sample.total_weights, True))
    if encoder.recipe.absorbed:
        if (design := _absorbed(problem, encoder, matrix, sample)) is None:
            return None
        problem, encoder = design
    if keep_rows or family.needs_rows:
        problem = replace(problem, rows=sample.rows(Matrix(pieces, n, sample.kept)))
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


def _read_arguments(first: Any, second: Any, options: RowOptions, family: Family) -> tuple[Table, Recipe, Any]:
    """The table, what to read from it, and the response if that is not in the table."""
    if isinstance(first, str):
        from .formula.parsing import parse_formula

        if second is None:
            raise UsageError("A formula needs its data. Pass the frame as the second argument.")
        table = read_table(second)
        return table, parse_formula(first, table, options, family), None
    table = read_table(first)
    return table, *split_columns(table, second, options)


def _check_moments_suffice(second: Any, options: RowOptions, family: Family, keep_rows: bool) -> None:
    if second is not None:
        raise UsageError("Moments already hold the response. Pass them alone.")
    if any(option is not None for option in options):
        raise UsageError("Moments no longer have rows. Pass `weights`, `frequencies` or `offset` to Moments.update.")
    if family.needs_rows or keep_rows:
        need = f"family={family.name!r}" if family.needs_rows else "This criterion"
        raise UsageError(f"{need} needs the rows, which Moments do not keep. Pass X and y instead.")


def _from_moments(state: State, constraints: Constraints, intercept: bool) -> Design:
    _check_rows(state.rows, state.offered, state.dropped)
    recipe = column_recipe(state.labels)._replace(intercept=intercept)
    terms = build_terms(recipe, constraints)
    effects = _in_design_order(recipe, terms)
    factors = {label: factor for label, factor in state.seen_factors().items() if label in effects}
    for label, factor in factors.items():
        factor.check(label, state.n)
    layout = plan_layout(effects, factors, {}, terms.margins, intercept)
    encoder = build_encoder(state.source, recipe, terms.members, layout)
    columns = unit_columns(state.reduce(layout, intercept), state.rows)
    columns = columns._replace(noise=np.maximum(columns.noise, state.noise))
    problem = _problem(columns, terms, encoder, state.rows, state.n, state.log_weights)
    problem = _constrained(problem, constraints, encoder, lambda: state.reduce(layout, True))
    state.dropped.warn()
    return Design(problem, encoder)


def _constrained(problem: Problem, given: Constraints, encoder: Encoder, centred: Callable[[], Reduction]) -> Problem:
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


def _in_design_order(recipe: Recipe, terms: TermPlan) -> dict[Hashable, Effect]:
    effects = {label: recipe.effects[label] for labels in terms.members.values() for label in labels}
    check_columns(len(effects))
    return effects


def _check_rows(kept: int, offered: int, dropped: Dropped) -> None:
    if not offered:
        raise DataError("The data have no rows.")
    if not kept and dropped.rows:
        raise DataError(
            f"No row is complete: values are missing in {listing(dropped.columns)}. "
            "Fill them in, or exclude the emptiest columns."
        )
    if not kept:
        raise DataError("The weights, frequencies or trials are all zero. Give some rows a positive one.")


def _factors(sample: Sample, effects: dict[Hashable, Effect], family: Family) -> dict[Variable, Factor]:
    factors = seen_factors(sample.predictors.values, sample.kept)
    # A label for each row makes a table of counts, if the rows have trials or there is nothing else to choose from.
    counts = sample.response.trials is not None or (family.has_counts and len(effects) == 1 and sample.y.max() > 1)
    for variable, factor in factors.items():
        factor.check(variable, np.inf if counts or (family.has_trials and sample.weights is not None) else sample.n)
    return factors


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


def _problem(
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
