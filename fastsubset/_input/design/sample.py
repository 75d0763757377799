"""Read every variable that a fit uses, and decide once which rows it keeps."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError, UsageError, warn
from fastsubset._core.problem import Bools, Floats, Ints, Rows
from fastsubset._family.base import Family
from fastsubset._family.families import read_family
from fastsubset._input.data.matrix import Matrix, Picked, Piece
from fastsubset._input.data.messages import cite
from fastsubset._input.data.table import Table, read_table
from fastsubset._input.data.values import (
    Basis,
    Categories,
    Values,
    all_finite,
    as_array,
    find_missing,
    is_from,
    read_column,
    refuse_rows,
)

from .absorbed import read_levels
from .recipe import Effect, Recipe, Variable, column_recipe, read_variable
from .response import Response, read_response
from .strata import combined, read_labels

_NAMED_COLUMNS = 30  # in the warning about missing values


class RowOptions(NamedTuple):
    """Each is None, a value for every row, or the label of a column."""

    weights: Any = None
    frequencies: Any = None
    offset: Any = None

    def labels(self) -> list[Hashable]:
        return [option for option in self if is_label(option)]

    def sources(self) -> "RowOptions":
        """What is worth keeping of each: None, its label, or True in place of its values."""
        return RowOptions(*[option if option is None or is_label(option) else True for option in self])


class Predictors(NamedTuple):
    """The values of some effects: one block of finite numbers, a column for each, or else each variable's own."""

    block: Piece | None
    values: dict[Variable, Values]


class Dropped(NamedTuple):
    """The rows that were lost to missing values."""

    rows: int = 0
    columns: tuple[Hashable, ...] = ()  # those that lack the most come first
    counts: dict[Hashable, int] = {}  # of the rows that each column lacks, where that is known

    def merge(self, other: "Dropped") -> "Dropped":
        columns = dict.fromkeys(self.columns + other.columns)
        uncounted = {label for part in (self, other) for label in part.columns if label not in part.counts}
        counts = {c: self.counts.get(c, 0) + other.counts.get(c, 0) for c in columns if c not in uncounted}
        return Dropped(self.rows + other.rows, tuple(sorted(columns, key=lambda c: -counts.get(c, 0))), counts)

    def warn(self) -> None:
        if self.rows:
            counts = self.counts if len(self.columns) > 1 else {}  # a lone column's is the number of rows
            shown = [cite(c) + (f" ({counts[c]:,})" if c in counts else "") for c in self.columns[:_NAMED_COLUMNS]]
            more = f" and {len(self.columns) - len(shown):,} more" * (len(self.columns) > len(shown))
            warn(f"Dropped {self.rows} row{'s' * (self.rows > 1)} with missing values in {', '.join(shown)}{more}.")


class Sample(NamedTuple):
    """The predictors and `response` cover every row of the table; the rest, only the rows in `kept`."""

    predictors: Predictors
    response: Response
    label: Hashable  # of the response
    kept: Ints | None  # None if all are
    dropped: Dropped
    y: Floats
    weights: Floats | None
    frequencies: Floats | None
    offset: Floats | None
    times: Floats | None
    strata: Categories | None
    absorbed: dict[Variable, Categories]  # on every row of the table

    @property
    def n(self) -> float:
        return float(len(self.y) if self.frequencies is None else self.frequencies.sum())

    @property
    def total_weights(self) -> Floats | None:
        if self.weights is None or self.frequencies is None:
            return self.frequencies if self.weights is None else self.weights
        return self.weights * self.frequencies

    @property
    def log_weights(self) -> float:
        if self.weights is None:
            return 0.0
        return float(np.sum(np.log(self.weights) * (1.0 if self.frequencies is None else self.frequencies)))

    def less_offset(self) -> Floats:
        """What a linear model explains, on every row of the table."""
        if self.offset is None:
            return self.response.y
        target = self.response.y.copy()
        target[slice(None) if self.kept is None else self.kept] -= self.offset
        return target

    def rows(self, matrix: Matrix, borrow: bool = False) -> Rows:
        """Copies, or a read-only view of X, so that nothing downstream can change the caller's data."""
        n = len(self.y)
        weights, frequencies = (np.ones(n) if v is None else v.copy() for v in (self.weights, self.frequencies))
        offset = np.zeros(n) if self.offset is None else self.offset.copy()
        times = None if self.times is None else self.times.copy()
        strata = None if self.strata is None else self.strata.codes
        X = matrix.borrowed() if borrow else matrix.dense()
        return Rows(X, self.y.copy(), weights, frequencies, offset, times=times, strata=strata)


def is_label(option: Any) -> bool:
    return isinstance(option, str | int | np.integer) and not isinstance(option, bool)


def split_columns(table: Table, y: Any, options: RowOptions) -> tuple[Recipe, Any]:
    """Every column that has no other role as an effect, and the response if it is not one of the columns."""
    response: tuple[Hashable, ...] = ()
    if isinstance(y, str) or (is_label(y) and table.named):
        if "~" in str(y) and y not in table.positions:
            raise UsageError("The formula comes first, and the frame second. Swap the two arguments.")
        response, y = (y,), None
    taken = {*response, *options.labels()} if table.named else ()
    return column_recipe([label for label in table.labels if label not in taken], response), y


def read_predictors(table: Table, effects: Iterable[Effect], plain: bool) -> Predictors:
    if plain and table.array is not None and all_finite(table.array):
        labels = tuple([effect[0] for effect in effects])
        if labels == table.labels:
            return Predictors(table.array, {})
        if all(label in table.positions for label in labels):
            return Predictors(Picked(table.array, [table.positions[label] for label in labels]), {})
        effects = zip(labels, strict=True)
    variables = dict.fromkeys(variable for effect in effects for variable in effect)
    return Predictors(None, {variable: read_variable(variable, table) for variable in variables})


def read_option(table: Table, option: Any, name: str) -> Floats:
    """One number for each row, from a column's label or from the values themselves."""
    if is_label(option):
        if not table.named:
            raise UsageError(f"`{name}` must hold one value for each row; only a frame's column can be named.")
        return read_numbers(table, option)
    values = _numeric(read_column(option, f"`{name}`"), f"`{name}`")
    table.check_aligned(option, len(values), f"`{name}`")
    return values


def read_numbers(table: Table, variable: Variable) -> Floats:
    return _numeric(read_variable(variable, table), cite(variable))


def read_sample(
    table: Table,
    recipe: Recipe,
    y: Any,
    options: RowOptions,
    family: Family | str = "gaussian",
    classes: tuple[Hashable, ...] | None = None,
) -> Sample:
    """Rows with a missing value or no weight are left out. `y` is used unless it is None."""
    gaps: dict[Hashable, Bools] = {}

    def note(label: Hashable, values: Values, name: str) -> None:
        missing = find_missing(values, name)
        if missing is not None:
            gaps[label] = gaps.get(label, False) | missing

    label, columns = _response_columns(table, recipe, y)
    own_labels = y is None and len(recipe.response) == len(columns)
    for column, own in zip(columns, recipe.response if own_labels else [label] * len(columns), strict=True):
        note(own, column, "The response")
    predictors = read_predictors(table, recipe.effects.values(), recipe.plain)
    for variable, values in predictors.values.items():
        note(variable, values, f"Column {cite(variable)}")

    numbers: dict[str, Floats] = {}
    for name, option in zip(options._fields, options, strict=True):
        if option is not None:
            numbers[name] = read_option(table, option, name)
            note(option if is_label(option) else name, numbers[name][:, None], f"`{name}`")
            if name != "offset":
                refuse_rows(numbers[name] < 0, f"`{name}` is negative", "Use 0 to leave a row out.")
    for variable in recipe.offsets:
        offset = read_numbers(table, variable)
        note(variable, offset[:, None], f"The offset {cite(variable)}")
        numbers["offset"] = numbers.get("offset", 0.0) + offset
    labels = {variable: read_labels(variable, table) for variable in recipe.strata}
    absorbed = {variable: read_levels(variable, table) for variable in recipe.absorbed}
    for variable, values in (labels | absorbed).items():
        note(variable, values, f"Column {cite(variable)}")

    if recipe.trials is not None and y is None:
        trials = read_numbers(table, recipe.trials)[:, None]
        note(recipe.trials, trials, f"Column {cite(recipe.trials)}")
        successes = _numeric(columns[0], "The response")[:, None]
        refuse_rows((successes > trials)[:, 0], "There are more successes than trials", "Correct that row.")
        columns = [successes, trials - successes]
    response = read_response(columns, read_family(family), "weights" in numbers, classes)
    if response.trials is not None:
        numbers["weights"] = numbers.get("weights", 1.0) * response.trials

    kept, dropped = _choose_rows(table.n, gaps, [numbers[name] for name in numbers if name != "offset"])
    vectors: list[Any] = [response.y, *map(numbers.get, options._fields), response.times]
    if kept is not None:
        vectors = [None if vector is None else vector[kept] for vector in vectors]
    vectors.append(combined([*labels.values()], kept) if labels else None)
    vectors.append(absorbed)
    return Sample(predictors, response, label, kept, dropped, *vectors)


def _numeric(values: Values, name: str) -> Floats:
    if not isinstance(values, np.ndarray):
        raise DataError(f"{name} must be one column of numbers. Convert it first.")
    return values[:, 0].astype(float, copy=False)


def _response_columns(table: Table, recipe: Recipe, y: Any) -> tuple[Hashable, list[np.ndarray | Categories]]:
    columns: list[np.ndarray | Categories] = []
    if y is None:
        if not recipe.response:
            raise UsageError("The response is missing. Pass X and y, or a formula and a frame.")
        for variable in recipe.response:
            values = read_variable(variable, table)
            columns += np.hsplit(values.array, values.shape[1]) if isinstance(values, Basis) else [values]
        return recipe.response[0], columns
    if is_from(y, "pandas", "DataFrame") or is_from(y, "polars", "DataFrame"):
        responses = read_table(y)
        label = responses.labels[0] if len(responses.labels) == 1 else None
        columns = [responses.read(label) for label in responses.labels]
    else:
        label = getattr(y, "name", None)
        array = y if hasattr(y, "dtype") and np.ndim(y) == 1 else as_array(y, "y")
        columns = [read_column(column, "The response") for column in (array.T if np.ndim(array) == 2 else [array])]
    if not columns:
        raise DataError("The response has no columns. Give one value for each row.")
    table.check_aligned(y, columns[0].shape[0], "The response")
    return "y" if label is None or label == "" else label, columns


def _choose_rows(n: int, gaps: dict[Hashable, Bools], weights: list[Floats]) -> tuple[Ints | None, Dropped]:
    if not gaps and not weights:
        return None, Dropped()
    wanted, incomplete = np.ones(n, dtype=bool), np.zeros(n, dtype=bool)
    for vector in weights:
        wanted &= vector != 0
    for missing in gaps.values():
        incomplete |= missing
    counts = {label: count for label, missing in gaps.items() if (count := int((missing & wanted).sum()))}
    dropped = Dropped().merge(Dropped(int((wanted & incomplete).sum()), tuple(counts), counts))
    keep = wanted & ~incomplete
    return None if keep.all() else np.flatnonzero(keep), dropped
