"""The factors in `absorb`: their levels in any rows, and what they explain of each column there."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Floats, Ints, Rows
from fastsubset._family.base import Family
from fastsubset._input.data.messages import cite, unknown
from fastsubset._input.data.table import Table, read_table
from fastsubset._input.data.values import Categories, Values, categorise, is_from, to_series

from .factors import Factor
from .recipe import Derived, Recipe, Variable
from .strata import read_labels

if TYPE_CHECKING:
    from fastsubset._input.reduce.dummies import Leverages


class LevelEffects(NamedTuple):
    """The fit of each column of [X y] on the factors. The levels of all the factors are numbered in one sequence."""

    centre: Floats
    values: Floats  # levels by columns; one without rows has its factor's mean
    seen: Bools  # per level
    groups: Ints  # per pair of factors: each level's connected group
    leverages: "Leverages | None"  # None if the effects were found by iteration

    def at(self, levels: Ints) -> Floats:
        """Rows by columns, less the centre. A missing level, -1, gives NaN."""
        explained = sum((self.values[own] for own in levels.T[1:]), self.values[levels[:, 0]])
        explained[(levels < 0).any(axis=1)] = np.nan
        return explained

    def within(self, X: Floats, levels: Ints, shrinkage: float = 1.0) -> tuple[Floats, Floats]:
        """What the factors leave of X, and what they explain of the response."""
        explained = self.at(levels)
        return X - self.centre[:-1] - explained[:, :-1], self.centre[-1] + shrinkage * explained[:, -1]

    def taken_from(self, rows: Rows) -> Rows:
        """The rows as the problem has them. What the factors explain of the response is in the offset."""
        assert rows.levels is not None
        X, explained = self.within(rows.X, rows.levels)
        return replace(rows, X=X, offset=rows.offset + explained)

    def unlinked(self, levels: Ints) -> Bools:
        """The rows with levels that no chain of fitted rows joins, so that the data do not fix their mean."""
        apart = np.zeros(len(levels), np.bool_)
        for groups, (one, other) in zip(self.groups, combinations(levels.T, 2), strict=True):
            apart |= groups[one] != groups[other]
        return apart & (levels >= 0).all(axis=1)

    def unit_variance(self, levels: Ints) -> Floats:
        """That of the factors' own fit at each row, if the error variance were 1."""
        if self.leverages is None:
            raise UsageError(
                "Diagnostics and prediction intervals need the leverages of the absorbed factors. Those are known "
                "only for one factor, or for two of which one has at most 2,000 levels. Put the largest factor in "
                "`absorb`, and the others in `include`."
            )
        return self.leverages.at(np.maximum(levels, 0))


def with_factors(data: Any, given: Any) -> tuple[Any, Any]:
    """The data and the option, where factors that were given as values have become the data's last columns."""
    table = read_table(data)
    if not (columns := _given_values(given, table)):
        return data, given
    added, labels = {}, []
    for place, (name, values) in enumerate(columns):
        table.check_aligned(values, len(values), "`absorb`")
        label = name if table.named else len(table.labels) + place
        label = f"absorbed{place + 1}" if label is None or label in labels else label
        if label not in table.positions:
            added[label] = values if is_from(values, "pandas", "Series") else to_series(values).array
        elif not to_series(values).equals(to_series(table.raw(label))):
            raise UsageError(f"`absorb` has values named {cite(label)} that differ from that column. Rename them.")
        labels.append(label)
    if is_from(data, "pandas", "DataFrame"):
        data = data.copy(deep=False)
    else:
        data = {label: table.raw(label) for label in table.labels}
    for label, values in added.items():
        data[label] = values
    return data, labels


def _given_values(given: Any, table: Table) -> list[tuple[Hashable, Any]]:
    """Each factor's name, if it has one, and its values. There are none if the option holds labels."""
    if isinstance(given, list | tuple) and given and all(np.ndim(one) == 1 and len(one) == table.n for one in given):
        return [(getattr(one, "name", None) or None, one) for one in given]
    if isinstance(given, Mapping) or len(getattr(given, "shape", ())) > 1:
        own = read_table(given)
        return [(label if own.named else None, own.raw(label)) for label in own.labels]
    if isinstance(given, str) or not isinstance(given, Collection):
        return []
    is_values = len(given) == table.n or len(given) > len(table.labels)
    if is_values and len(given) <= len(table.labels):  # there are no more rows than columns
        is_values = len(table.positions.keys() & set(given)) < len(given)
    return [(getattr(given, "name", None) or None, given)] if is_values else []


def absorbed_labels(given: Any, table: Table) -> tuple[Hashable, ...]:
    """The columns that the option names."""
    if given is None:
        return ()
    labels = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    strangers = [label for label in labels if not isinstance(label, Hashable) or label not in table.positions]
    strangers += [label for label in labels if isinstance(label, bool)]
    if strangers:
        raise unknown(strangers[0], table.labels, f"`absorb` names {cite(strangers[0])}, which is not a column.")
    return tuple(table.labels[table.positions[label]] for label in dict.fromkeys(labels))


def absorbing(recipe: Recipe, labels: tuple[Hashable, ...], family: Family) -> Recipe:
    """Such a column is no candidate, though its interactions may be."""
    if labels and family.needs_rows:
        instead = "strata(...) in the formula" if family.has_times else "`include`"
        raise UsageError(f"`absorb` is for least squares, and not for family={family.name!r}. Use {instead} instead.")
    for label in labels:
        if label in recipe.response:
            raise UsageError(f"The response {cite(label)} is in `absorb`. Remove it from there.")
    effects = {label: effect for label, effect in recipe.effects.items() if label not in labels}
    return recipe._replace(effects=effects, absorbed=labels)


def read_levels(variable: Variable, table: Table) -> Categories:
    """Whatever its values are, dates included."""
    if isinstance(variable, Derived):
        return read_labels(variable, table)
    if variable not in table.positions:
        raise unknown(variable, table.labels, f"The data have no column {cite(variable)}, which is absorbed.")
    raw = table.raw(variable)
    if getattr(getattr(raw, "dtype", None), "kind", "") in ("M", "m") or is_from(raw, "polars", "Series"):
        return categorise(to_series(raw))
    return read_labels(variable, table)


def level_starts(factors: dict[Variable, Factor]) -> Ints:
    return np.cumsum([0, *(len(factor.levels) for factor in factors.values())])


def number_levels(factors: dict[Variable, Factor], values: Mapping[Variable, Values], kept: Ints | None) -> Ints:
    """The kept rows by the factors. A level that the fit did not see raises, and a missing one is -1."""
    columns = []
    for start, (variable, factor) in zip(level_starts(factors), factors.items(), strict=False):
        codes = factor.codes(values[variable], variable, kept)[slice(None) if kept is None else kept]
        columns.append(np.where(codes < 0, -1, codes + start))
    return np.column_stack(columns)
