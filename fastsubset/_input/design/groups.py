"""The rows, grouped by the values of some columns."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError, UsageError, warn
from fastsubset._core.problem import Ints
from fastsubset._input.data.table import Table, read_table
from fastsubset._input.data.values import categorise, is_from, to_series


class Groups(NamedTuple):
    """In the order of their labels, or of a categorical's levels."""

    names: tuple[Hashable, ...]  # of the keys
    labels: list[tuple[Hashable, ...]]  # each group's value of every key
    order: Ints  # the rows that have a group, group by group
    starts: Ints  # group j is order[starts[j]:starts[j + 1]]

    def rows(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group + 1]]


def read_groups(table: Table, by: Any, labels: list[Hashable] | None) -> Groups:
    """By the columns with these labels, or else by the values in `by`. A row that lacks one is left out."""
    keys = table if labels is None else table.part(labels)
    if labels is None:
        one = isinstance(by, list | tuple) or is_from(by, "pandas", "Categorical", "Index") or np.ndim(by) == 1
        keys = read_table({getattr(by, "name", None) or "group": by} if one else by)
        table.check_aligned(by, keys.n, "`by`")
    if not keys.labels:
        raise UsageError("`by` is empty. Name a column, or leave it out.")
    try:
        columns = [categorise(to_series(keys.raw(label))) for label in keys.labels]
    except (TypeError, ValueError) as error:
        raise DataError(f"`by` cannot label groups: {error}. Give one number or text for each row.") from error
    codes = np.array([column.codes for column in columns])
    order = np.lexsort(codes[::-1])
    if codes.min(initial=0) < 0:
        order = order[codes.min(axis=0)[order] >= 0]
    if not len(order):
        raise DataError("No row has a group: the data have no rows, or `by` is missing in all of them.")
    if lost := table.n - len(order):
        warn(f"Dropped {lost} row{'s' * (lost > 1)} with missing values in `by`.")
    codes = codes.take(order, axis=1)
    starts = np.append(0, np.flatnonzero((codes[:, 1:] != codes[:, :-1]).any(axis=0)) + 1)
    values = ([column.levels[code] for code in column.codes[order[starts]].tolist()] for column in columns)
    return Groups(keys.labels, list(zip(*values, strict=True)), order, np.append(starts, len(order)))
