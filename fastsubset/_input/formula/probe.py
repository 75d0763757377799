"""Whether code that we cannot see into gives a row the same value in any batch of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsubset._core.errors import FastSubsetError
from fastsubset._core.problem import Ints
from fastsubset._input.data.values import Basis, Categories, Values

_SPREAD = 16  # rows tried alone, besides the extreme ones
_AGREEMENT = 16 * float(np.finfo(np.float32).eps)  # that code may round in single precision, and by the batch


def depends_on_batch(columns: list[Any], values: Values, part: Callable[[Ints], Values]) -> bool:
    """`values` came from all the rows of `columns`, and `part` computes them again from some.

    It tries each half, and single rows: some evenly spread, and those where a column is least, greatest or missing.
    """
    n, whole = values.shape[0], _cells(values)
    if n < 2:
        return False
    alone = set(np.linspace(0, n - 1, _SPREAD).astype(int).tolist())
    for column in [*columns, *([] if whole.dtype == object else whole.T[:_SPREAD])]:
        counted = np.asarray(column) if column.dtype.kind == "f" else _commonness(column)
        known = np.flatnonzero(~np.isnan(counted))
        alone |= {int(np.isnan(counted).argmax())}
        alone |= {int(known[pick(counted[known])]) for pick in (np.argmin, np.argmax) if len(known)}
    typical = 0.0 if whole.dtype == object else np.median(np.abs(np.nan_to_num(whole)), axis=0)
    # A row goes in twice, since much code treats a batch of one as a single number.
    for rows in (*(np.array([row, row]) for row in sorted(alone)), np.arange(n // 2), np.arange(n // 2, n)[::-1]):
        try:
            again = _cells(part(rows))
        except (FastSubsetError, Warning):  # a refusal is no wrong value
            continue
        if again.shape != whole[rows].shape:
            return True
        if object in (again.dtype, whole.dtype):
            same = (again == whole[rows]) | ((again != again) & (whole[rows] != whole[rows]))
        else:
            same = np.isclose(again, whole[rows], _AGREEMENT, _AGREEMENT * typical, equal_nan=True)
        if not same.all():
            return True
    return False


def _cells(values: Values) -> np.ndarray:
    """Labels or numbers, with NaN where one is missing."""
    if isinstance(values, Categories):
        return np.fromiter([*values.levels, np.nan], dtype=object)[values.codes, None]
    return np.asarray(values.array if isinstance(values, Basis) else values, dtype=float)


def _commonness(column: Any) -> np.ndarray:
    """How many rows share each row's label."""
    codes = (column.astype(str).mask(column.isna()) if column.dtype == object else column).factorize()[
        0
    ]  # of lists too
    return np.where(codes < 0, np.nan, np.bincount(codes + 1)[codes + 1])
