"""A covariance matrix as a reduction."""

import numbers
from collections.abc import Hashable
from typing import Any, cast

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats
from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.messages import cite
from fastsubset._input.data.table import read_table
from fastsubset._input.data.values import is_from, read_column

from .reduction import EPS, Reduction

_SLACK = 1e-8  # of a correlation: the asymmetry or negative variance that the manual allows, for lost digits


def read_covariance(covariance: Any, n: Any, means: Any) -> tuple[tuple[Hashable, ...], bool, Reduction, float]:
    """The labels, whether they are names, the reduction, and the rounding error of its columns."""
    table = read_table(covariance)
    labels, size = table.labels, len(table.labels)
    check_columns(size - 1)
    if table.n != size or not size:
        raise DataError(f"The covariance matrix must be square, but it has {table.n} rows and {size} columns.")
    if not (isinstance(n, numbers.Real) and 2 <= cast(float, n) <= 2**63 and float(n).is_integer()):
        raise DataError(f"`n` is the number of rows behind the matrix, from 2 to 2**63, but it is {cite(n)}.")
    matrix = np.column_stack([_finite(table.read(label), "The covariance matrix") for label in labels])
    root, noise = _root(matrix)
    if len(root) >= float(n):
        raise DataError(f"A covariance matrix of rank {len(root)} cannot come from {n} rows. Check `n`.")
    origin = np.zeros(size) if means is None else _read_means(means, labels, table.named)
    return (
        labels,
        table.named,
        Reduction.from_root(root * np.sqrt(float(n) - 1), origin, np.zeros(size), float(n)),
        noise,
    )


def _finite(column: Any, name: str) -> Floats:
    if not isinstance(column, np.ndarray) or not np.isfinite(column).all():
        raise DataError(f"{name} must hold only finite numbers.")
    return column[:, 0].astype(float)


def _read_means(means: Any, labels: tuple[Hashable, ...], named: bool) -> Floats:
    if named and (isinstance(means, dict) or is_from(means, "pandas", "Series")):
        if set(means.keys()) != set(labels):
            raise DataError("`means` must have the same labels as the covariance matrix.")
        means = [means[label] for label in labels]
    origin = _finite(read_column(means, "`means`"), "`means`")
    if len(origin) != len(labels):
        raise DataError(f"`means` has {len(origin)} values, but the covariance matrix has {len(labels)} columns.")
    return origin


def _root(matrix: Floats) -> tuple[Floats, float]:
    """A matrix with these cross-products, and one row for each eigenvalue that rounding cannot explain.

    A Cholesky factor would leave a dependent column with a residual of sqrt(eps), which would pass for signal.
    """
    spread = np.sqrt(np.abs(matrix.diagonal()))
    units = np.where(spread == 0, 1.0, spread)
    correlation = matrix / units / units[:, None]
    if np.abs(correlation - correlation.T).max() > _SLACK:
        raise DataError("The covariance matrix is not symmetric. Fill in both triangles, with rows in column order.")
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -_SLACK:
        raise DataError(
            "The covariance matrix is not positive semidefinite, so no data could have given it. "
            "Compute it from complete rows, and keep more digits."
        )
    error = max(4 * len(values) * EPS * values[-1], -4 * values[0])
    real = values > error
    noise = EPS if real.all() or not real.any() else error / np.sqrt(values[real][0])
    return np.sqrt(values[real])[:, None] * vectors.T[real] * spread, float(noise)
