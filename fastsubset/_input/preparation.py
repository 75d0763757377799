"""The one entry to the input layer: check the caller's data and reduce them to a problem."""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fastsubset._core.clock import reading
from fastsubset._core.errors import DataError, UsageError
from fastsubset._family.base import Family
from fastsubset._family.families import GAUSSIAN, read_family

from .assembly import Design, constrained, problem_of, reduced
from .data.limits import check_columns
from .data.messages import listing
from .data.table import Table, read_table
from .data.values import NUMERIC_KINDS, Basis
from .design.absorbed import absorbed_labels, absorbing
from .design.encoder import Encoder, Source, build_encoder
from .design.factors import Factor, seen_factors
from .design.included import large_factors, without
from .design.layout import plan_layout
from .design.recipe import Effect, Recipe, Variable, column_recipe
from .design.sample import Dropped, RowOptions, Sample, read_sample, split_columns
from .design.terms import Constraints, TermPlan, build_terms
from .reduce.moments import Moments, State
from .reduce.reduction import unit_columns
from .reduce.small import is_few, reduce_few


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
    return Design(problem_of(columns, terms, encoder, len(y), float(len(y)), 0.0), encoder)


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
    factors = _factors(sample, effects, family)
    source = Source(table.labels, table.named, sample.label, options.sources())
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
        if design := reduced(sample, *own, constraints, keep_rows):
            sample.dropped.warn()
            return design
        taken.popitem()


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
    problem = problem_of(columns, terms, encoder, state.rows, state.n, state.log_weights)
    problem = constrained(problem, constraints, encoder, lambda: state.reduce(layout, True))
    state.dropped.warn()
    return Design(problem, encoder)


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
