"""Labelled columns, read the same way from an array, a pandas or polars frame, or a mapping."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from functools import cached_property
from typing import Any

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Ints

from .messages import check_distinct, cite
from .values import NUMERIC_KINDS, Categories, as_array, is_from, read_column, to_series

_COPIED_CELLS = 1 << 22  # a numeric frame up to this size is read as one array, which may copy it


class Table:
    """A view of the caller's data, which it never changes."""

    def __init__(
        self,
        labels: tuple[Hashable, ...],
        n: int,
        column_at: Callable[[int], Any],
        array: np.ndarray | None = None,
        index: Any = None,
        named: bool = True,
    ) -> None:
        self.labels, self.n, self._column_at = labels, n, column_at
        self.array = array  # all the columns, if they are plain numbers
        self.index = index  # pandas', if there is one
        self.named = named  # false if the labels are only positions

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    def raw(self, label: Hashable) -> Any:
        """A column as the caller has it."""
        return self._column_at(self.positions[label])

    def read(self, label: Hashable) -> np.ndarray | Categories:
        raw = self.raw(label) if self.array is None else self.array[:, self.positions[label]]
        return read_column(raw, f"Column {cite(label)}")

    def relabelled(self, labels: tuple[Hashable, ...]) -> "Table":
        return Table(labels, self.n, self._column_at, self.array, self.index, self.named)

    def part(self, labels: Sequence[Hashable] | None = None, rows: Ints | None = None) -> "Table":
        """Some of the columns, or some of the rows, or both. It has no index, and fetches each column once."""
        labels = self.labels if labels is None else tuple(labels)
        places, array, fetched = [self.positions[label] for label in labels], self.array, dict[int, Any]()
        if array is not None and rows is not None:
            array = array[rows] if labels == self.labels else array[rows[:, None], places]
        elif array is not None and labels != self.labels:
            array = array[:, places]

        def column_at(j: int) -> Any:
            if j not in fetched:
                fetched[j] = take_rows(self._column_at(places[j]), rows)
            return fetched[j]

        return Table(labels, self.n if rows is None else len(rows), column_at, array, None, self.named)

    def check_aligned(self, other: Any, n: int, name: str) -> None:
        """Refuse something with `n` rows whose rows are not these. The first pandas index seen is the one to match."""
        if n != self.n:
            raise DataError(f"{name} has {n:,} rows, but the data have {self.n:,}. Their lengths must be equal.")
        if is_from(other, "pandas", "Series", "DataFrame"):
            if self.index is None:
                self.index = other.index
            elif not self.index.equals(other.index):
                raise DataError(
                    f"{name} has a different index from the rest of the data, so their rows may not match. "
                    "Align them with .loc, or use .to_numpy() to match them by position."
                )


def take_rows(column: Any, rows: Ints | None) -> Any:
    """Of a column of any library, by position. None is all of them."""
    if rows is None:
        return column
    if isinstance(column, np.ndarray):
        return column[rows]
    series = column if is_from(column, "pandas", "Series") else to_series(column)
    return (
        series.to_numpy()[rows]
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in NUMERIC_KINDS
        else series.iloc[rows]
    )


def read_table(data: Any) -> Table:
    if type(data) is not np.ndarray:
        if isinstance(data, Table):
            return data
        if is_from(data, "pandas", "Series") or is_from(data, "polars", "Series"):
            data = data.to_frame()
        if is_from(data, "pandas", "DataFrame"):
            return _from_pandas(data)
        if is_from(data, "polars", "DataFrame"):
            return Table(tuple(data.columns), data.height, data.to_series)
        if is_from(data, "pyarrow", "Table", "RecordBatch"):
            return _from_pandas(data.to_pandas())
        if isinstance(data, Mapping):
            return _from_mapping(data)
    array = as_array(data, "X")
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim == 0:
        remedy = "an array, a pandas or polars DataFrame, or a dict of columns"
        raise DataError(f"The data cannot be read from a {type(data).__name__}. Convert them to {remedy}.")
    if array.ndim > 2:
        raise DataError(f"X must be a table of rows and columns, but its shape is {array.shape}.")
    return _from_array(array[:, None] if array.ndim == 1 else array)


def _from_array(array: np.ndarray) -> Table:
    if array.dtype.kind in "UST" and any(_is_number(cell) for cell in array[:2].ravel()):
        raise DataError("X is an array of text that holds numbers. Convert it with .astype(float), or pass a frame.")
    numeric = array if array.dtype.kind in NUMERIC_KINDS else None
    return Table(tuple(range(array.shape[1])), len(array), lambda j: array[:, j], numeric, named=False)


def _is_number(text: Any) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _from_pandas(frame: Any) -> Table:
    labels, n = tuple(frame.columns.tolist()), len(frame)
    check_distinct(labels, "column")
    array = None
    if n * len(labels) <= _COPIED_CELLS:
        dtypes = set(frame.dtypes.tolist())
        if all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS for dtype in dtypes):
            array = frame.to_numpy(dtype=float)
    return Table(labels, n, lambda j: frame.iloc[:, j], array, frame.index)


def _from_mapping(data: Mapping[Hashable, Any]) -> Table:
    """Columns by name; plain values make one row."""
    columns = [v if isinstance(v, Sized) and not isinstance(v, str | bytes) else [v] for v in data.values()]
    table = Table(tuple(data), len(columns[0]) if columns else 0, columns.__getitem__)
    for label, column in zip(data, columns, strict=True):
        table.check_aligned(column, len(column), f"Column {cite(label)}")
    return table
