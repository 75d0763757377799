"""The features of an estimator, where they are more than an array of numbers."""

from collections.abc import Callable, Hashable
from typing import Any

from fastsubset._core.problem import Floats

from .data.table import read_table
from .data.values import NUMERIC_KINDS, is_from, refuse_rows, to_series
from .reduce.moments import Moments

_BLOCK_CELLS = 1 << 22


def has_labels(X: Any) -> bool:
    """Whether X is a frame with a column whose type is neither numbers nor booleans."""
    if is_from(X, "polars", "DataFrame"):
        return not all(dtype.is_numeric() or is_from(dtype, "polars", "Boolean") for dtype in X.dtypes)
    return is_from(X, "pandas", "DataFrame") and any(dtype.kind not in NUMERIC_KINDS for dtype in X.dtypes)


def complete_columns(X: Any, labels: list[Hashable]) -> dict[Hashable, Any]:
    """The columns under these labels, in their own types. An estimator cannot drop a row, so none may be missing."""
    table = read_table(X)
    columns = {label: to_series(table.raw(own)) for label, own in zip(labels, table.labels, strict=True)}
    for label, column in columns.items():
        refuse_rows(column.isna(), f"Column {label!r} is missing (NaN)", "Impute it earlier in the pipeline.")
    return columns


def sparse_moments(X: Any, y: Floats, weights: dict[str, Floats], named: Callable[[Floats], Any]) -> Moments:
    """The moments of a CSR matrix, of which only a block is ever dense."""
    moments, (n, p) = Moments(), X.shape
    step = max(_BLOCK_CELLS // p, p)  # merging a block costs as much as reading p rows
    for start in range(0, n, step):
        rows = slice(start, start + step)
        moments.update(named(X[rows].toarray()), y[rows], **{name: values[rows] for name, values in weights.items()})
    return moments
