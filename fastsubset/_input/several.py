"""Data that hold several searches: one for each response, for each group of rows, or for each pair of those."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError, FastSubsetError, UsageError
from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._family.base import Family

from .data.messages import check_distinct, cite, unknown
from .data.table import Table, read_table, take_rows
from .data.values import as_array, is_from, read_column, to_series
from .design.groups import Groups, read_groups
from .design.recipe import Derived, Explained, Variable, read_variable
from .design.sample import RowOptions, is_label, read_option

_POSITION = "_position_"
_ROW = re.compile(r"(?<=row )\d+(?= \(counting from 0\))")


class Arguments(NamedTuple):
    """Those of select(), for one search."""

    first: Any
    second: Any
    per_row: dict[str, Any]


class Several:
    """The searches are numbered by group, and then by response."""

    def __init__(self, first: Any, second: Any, by: Any, per_row: Mapping[str, Any], family: Family) -> None:
        if second is None:
            raise UsageError(
                "The responses are missing. Pass X and Y, a frame and its responses' labels, or a formula."
            )
        self.formula = first if isinstance(first, str) else None
        self._data = first if self.formula is None else second
        self._responses = table = read_table(self._data)
        self._right, self._names, mentioned = "", None, set[Hashable]()
        if self.formula is not None:
            from .formula.responses import split_formula

            self.targets, self._right, mentioned, self._names = split_formula(self.formula, table, family, per_row)
        elif family.has_times:
            if _labels_in(table, second) is not None:
                raise UsageError("Name a survival response in a formula, as in 'Surv(time, event) ~ .'.")
            self._data, self._responses = second, _read_responses(table, second)
            self.targets = [Explained("y", None, ())]
        elif (labels := _labels_in(table, second)) is not None:
            self.targets = [Explained(label, label, (label,)) for label in labels]
        else:
            self._data, self._responses = second, _read_responses(table, second)
            self.targets = [Explained(label, label, ()) for label in self._responses.labels]
        if not self.targets:
            raise DataError("There is no response. Pass at least one.")
        check_distinct([target.label for target in self.targets], "response")
        keys = None if by is None else _labels_in(table, by)
        self.groups: Groups | None = None if by is None else read_groups(table, by, keys)

        inputs = {label for target in self.targets for label in target.inputs}
        self.tangled = not inputs.isdisjoint(mentioned)  # a response is also on the right of the formula
        self._per_row = {name: _by_position(table, option, name) for name, option in per_row.items()}
        hidden = (inputs | set(keys or ())) - mentioned - {option for option in per_row.values() if is_label(option)}
        self.table = table.part()
        self._shown = self.table.part([label for label in table.labels if label not in hidden])

    def __len__(self) -> int:
        return len(self.targets) * (1 if self.groups is None else len(self.groups.labels))

    def arguments(self, search: int) -> Arguments:
        group, place = divmod(search, len(self.targets))
        target, rows = self.targets[place], None if self.groups is None else self.groups.rows(group)
        per_row = {
            name: take_rows(own, rows) if np.shape(own)[:1] == (self.table.n,) else own
            for name, own in self._per_row.items()
        }
        if not target.inputs and target.variable is None:  # a time and an event
            both = [take_rows(self._responses.raw(label), rows) for label in self._responses.labels]
            return Arguments(self._shown.part(rows=rows), np.column_stack(both), per_row)
        if not target.inputs:
            y = take_rows(self._responses.raw(target.label), rows)
            y = to_series(y).rename(target.label) if self.names_responses else y
            return Arguments(self._shown.part(rows=rows), y, per_row)
        table = self.table.part(list(dict.fromkeys(self._shown.labels + target.inputs)), rows)
        if self.formula is None:
            return Arguments(table, target.label, per_row)
        return Arguments(f"{target.left} ~ {self._right}", table, per_row)

    def scope(self) -> AbstractContextManager[None]:
        """Within this, a formula sees the caller's names from any thread."""
        if self._names is None:
            return nullcontext()
        from .formula.scope import borrowing

        return borrowing(self._names)

    def is_separable(self, variables: Iterable[Variable]) -> bool:
        """Whether the responses, and these variables that have been read, are the same in a group as in all rows."""
        targets = [target.variable for target in self.targets if isinstance(target.variable, Derived)]
        if not (derived := [variable for variable in (*variables, *targets) if isinstance(variable, Derived)]):
            return True
        from .formula.responses import is_rowwise

        return not any(np.isnan(_numbers(self.table, one)).all() for one in targets) and all(map(is_rowwise, derived))  # type: ignore[arg-type]

    def incomplete(self, kept: Ints) -> Bools:
        """The rows that a search did not keep, although they have weight."""
        lost = np.ones(self.table.n, np.bool_)
        lost[kept] = False
        for name in ("weights", "frequencies"):
            if self._per_row[name] is not None:
                lost &= read_option(self.table, self._per_row[name], name) != 0
        return lost

    def in_own_rows(self, search: int, message: str) -> str:
        """A message on one search, with its rows counted as the caller counts them."""
        if self.groups is None:
            return message
        rows = self.groups.rows(search // len(self.targets))
        return _ROW.sub(lambda row: str(rows[int(row[0])]), message)

    @property
    def stand_in(self) -> Arguments:
        """A search of all the rows, whose response is complete, and tells `places` which of them were kept."""
        shown, roots = self._shown, np.sqrt(np.arange(self.table.n))
        if self.formula is None:
            return Arguments(shown, roots, self._per_row)
        label = _POSITION + "_" * max(len(str(label)) for label in ("", *shown.labels))
        table = Table(
            (*shown.labels, label), shown.n, lambda j: shown.raw(shown.labels[j]) if j < len(shown.labels) else roots
        )
        return Arguments(f"{label} ~ {self._right}", table, self._per_row)

    @staticmethod
    def places(stand_in: Floats) -> Ints:
        return np.rint(stand_in**2).astype(np.int64)

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        """The columns that every search sees."""
        return self._shown.labels

    @property
    def names_responses(self) -> bool:
        return self._responses.named

    def numbers(self, part: slice) -> Floats:
        """Some of the responses, by all the rows. One that is not a column of numbers is NaN throughout."""
        table, targets = self._responses, self.targets[part]
        places = [table.positions.get(target.variable, -1) for target in targets]
        if min(places) >= 0 and table.array is not None:
            return np.asarray(table.array.T[places], np.float64)
        in_frame = min(places) >= 0 and is_from(self._data, "pandas", "DataFrame")
        if in_frame and (block := read_table(self._data.iloc[:, places]).array) is not None:
            return block.T
        return np.array([_numbers(table, target.variable) for target in targets])


def _labels_in(table: Table, given: Any) -> list[Hashable] | None:
    """The columns that one label or a list of them names. None if these are values."""
    given = [given] if (one := is_label(given)) else given
    listed = isinstance(given, list | tuple | range) or is_from(given, "pandas", "Index")
    if not (listed and all(map(is_label, given))):
        return None
    if not one and len(given) == table.n and not (table.named and len(table.positions.keys() & set(given)) == table.n):
        return None
    if not table.named:
        raise UsageError(
            "Only a frame's columns can be named. Pass the responses and `by` as values, one for each row."
        )
    for label in given:
        if label not in table.positions:
            raise unknown(label, table.labels, f"The data have no column {cite(label)}.")
    return list(given)


def _read_responses(table: Table, Y: Any) -> Table:
    if isinstance(Y, Sequence | np.ndarray):
        Y = as_array(Y, "Y")
        if Y.ndim > 2:
            raise DataError(f"Y must have a column for each response, but its shape is {Y.shape}.")
    responses = read_table(Y)
    table.check_aligned(Y, responses.n, "Y")
    return responses


def _by_position(table: Table, option: Any, name: str) -> Any:
    """An option with a value for each row, checked against the whole table."""
    if name in RowOptions._fields and option is not None and not is_label(option):
        values = read_column(option, f"`{name}`")
        table.check_aligned(option, values.shape[0], f"`{name}`")
        return values[:, 0] if isinstance(values, np.ndarray) else option
    return option


def _numbers(table: Table, variable: Variable) -> Floats:
    try:
        values = None if variable is None else read_variable(variable, table)
    except FastSubsetError:
        values = None
    return values[:, 0].astype(float) if isinstance(values, np.ndarray) else np.full(table.n, np.nan)
