"""The groups of rows that each have a baseline of their own."""

from collections.abc import Hashable, Sequence

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Ints
from fastsubset._input.data.messages import cite, listing
from fastsubset._input.data.table import Table
from fastsubset._input.data.values import Basis, Categories, categorise, refuse_rows

from .recipe import Variable, read_variable


def read_labels(variable: Variable, table: Table) -> Categories:
    values = read_variable(variable, table)
    if isinstance(values, Basis):
        raise DataError(f"The strata {cite(variable)} have several columns. Give one label for each row.")
    return values if isinstance(values, Categories) else categorise(values[:, 0])


def combined(columns: Sequence[Categories], kept: Ints | None = None) -> Categories:
    """The combinations of labels that the kept rows have, as tuples."""
    codes = np.column_stack([column.codes if kept is None else column.codes[kept] for column in columns])
    complete, places = (codes >= 0).all(axis=1), np.full(len(codes), -1)
    seen, inverse = np.unique(codes[complete], axis=0, return_inverse=True)
    places[complete] = inverse.ravel()  # it is a column in NumPy 2.0.0
    levels = [tuple(column.levels[code] for column, code in zip(columns, row, strict=True)) for row in seen.tolist()]
    return Categories(places, tuple(levels))


def known_strata(variables: Sequence[Variable], table: Table, known: tuple[Hashable, ...]) -> Ints:
    """The position of each new row's stratum among those of the fit, or -1 if it is missing."""
    if not variables:
        return np.zeros(table.n, np.int64)
    strata, position = combined([read_labels(one, table) for one in variables]), {one: j for j, one in enumerate(known)}
    places = np.array([position.get(level, -2) for level in strata.levels] + [-1])[strata.codes]
    complaint = f"The fit did not see the stratum of {listing(variables)}"
    refuse_rows(places == -2, complaint, "It has no baseline hazard, so predict its relative risk, without times=.")
    return np.asarray(places)
