"""A problem over the same rows, counted anew, and what a model of some rows may know of the others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastsubset._core.clock import stripes
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats, Ints, Problem, Rows

from .assembly import under_cap
from .data.matrix import Matrix
from .data.table import Table, read_table
from .data.values import all_finite, is_from, to_series
from .design.encoder import Encoder
from .design.recipe import Derived, Variable, read_variable
from .design.sample import Predictors, is_label
from .reduce.reduction import EPS, reduce_rows, unit_columns

_PER_PATTERN = 20  # numbers that are copied in the time that Python takes over a row


def recount(problem: Problem, rows: Rows, frequencies: Floats) -> Problem:
    """The least-squares problem with other frequencies, which may be 0. A column that no longer varies becomes 0.

    Nothing in it is absorbed yet.
    """
    kept = np.flatnonzero(frequencies)
    matrix = Matrix([rows.X, (rows.y - rows.offset)[:, None]], len(frequencies), None if frequencies.all() else kept)
    weights = rows.weights[kept]
    reduction = reduce_rows(matrix, weights * frequencies[kept], problem.centred)
    columns = unit_columns(reduction, len(kept))
    again = Problem(
        starts=problem.starts,
        forced=problem.forced,
        needs=problem.needs,
        clashes=problem.clashes,
        intercept=problem.centred,
        factor=columns.factor,
        noise=np.maximum(columns.noise, EPS),
        n=float(frequencies.sum()),
        means=columns.means,
        scales=columns.scales,
        weight_sum=reduction.weight,
        log_weights=float((frequencies[kept] * np.log(weights)).sum()),  # `@` would wake the threads of a second BLAS
        signs=problem.signs,
    )
    if problem.correlation is None:
        return again
    return under_cap(again, problem.correlation, lambda: reduce_rows(matrix, weights * frequencies[kept], True))


def counted(rows: Rows, frequencies: Floats) -> Rows:
    """A copy of the rows with other frequencies, less those of frequency 0."""
    kept = np.flatnonzero(frequencies)
    return replace(rows.take(kept, Matrix([rows.X], len(frequencies), kept).dense()), frequencies=frequencies[kept])


def locate_rows(encoder: Encoder, X: Any, y: Any, **options: Any) -> tuple[Rows, Ints, Table]:
    """The rows of the data that `encoder` was made from, their positions among the caller's, and the caller's table."""
    if isinstance(X, str) or is_label(y):
        X, y = y if isinstance(X, str) else X, None
    rows, places = encoder.rows(_unindexed(X), _unindexed(y), **{k: _unindexed(v) for k, v in options.items()})
    return rows, np.asarray(places, dtype=np.int64), read_table(X)


def _unindexed(data: Any) -> Any:
    if isinstance(data, dict):
        return {label: _unindexed(column) for label, column in data.items()}
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        data = data.to_pandas()
    return data.reset_index(drop=True) if is_from(data, "pandas", "Series", "DataFrame") else data


def relearn(encoder: Encoder, table: Table, places: Ints, training: Bools) -> Floats | None:
    """The design at `places` if its transforms learn their knots and means from the training rows alone.

    None if no transform learns anything.
    """
    effects, chosen = encoder.layout.effects, places[training]
    part = Table(table.labels, len(chosen), lambda j: to_series(table.raw(table.labels[j])).iloc[chosen])
    variables = dict.fromkeys(variable for effect in effects.values() for variable in effect)
    again: dict[Variable, Variable] = {
        variable: variable.relearned(part) for variable in variables if isinstance(variable, Derived)
    }
    if all(new is old for old, new in again.items()):
        return None
    values = {variable: read_variable(again.get(variable, variable), table) for variable in variables}
    design = Matrix(encoder.layout.pieces(Predictors(None, values), effects, places), table.n, places).dense()
    if not all_finite(design):
        raise DataError("A transform that learns from those rows alone has no value for some other row.")
    return design


def factor_blocks(encoder: Encoder) -> list[slice]:
    """The design columns of each factor's main effect."""
    layout, blocks, start = encoder.layout, [], 0
    for label, effect in layout.effects.items():
        stop = start + len(layout.names(label))
        if len(effect) == 1 and effect[0] in layout.factors and stop > start:
            blocks.append(slice(start, stop))
        start = stop
    return blocks


def average_new_levels(X: Floats, training: Rows, blocks: list[slice]) -> int:
    """Give each row of X with a level that the training rows lack their mean effect. Returns how many there are.

    Otherwise its prediction would depend on which level is the reference.
    """
    changed = np.zeros(len(X), np.bool_)
    for block in blocks:
        seen = set(_patterns(training.X[:, block]))
        new = np.array([pattern not in seen for pattern in _patterns(X[:, block])], np.bool_)
        if new.any():
            weights = training.weights * training.frequencies
            X[new, block] = weights @ training.X[:, block] / weights.sum()
        changed |= new
    return int(changed.sum())


def _patterns(X: Floats) -> Iterator[bytes]:
    for part in stripes(len(X), X.shape[1] + _PER_PATTERN):
        yield from (row.tobytes() for row in X[part])
