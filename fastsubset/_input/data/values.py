"""One column, of whatever type, as numbers or as categories."""

import datetime
import numbers
import sys
from collections.abc import Hashable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Ints

from .messages import cite, clip

NUMERIC_KINDS = "fiub"


class Categories(NamedTuple):
    """The values of a factor."""

    codes: Ints  # positions in `levels`; -1 is missing
    levels: tuple[Hashable, ...]
    contrasts: Any = None  # formulaic's, if a formula chose some

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), 1


class Basis(NamedTuple):
    """Named columns that one expression gives, such as a spline's."""

    array: np.ndarray
    names: tuple[Hashable, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def sums_to_one(self) -> bool:
        """As the manual defines it. The rounding of a spline depends on the spacing of its knots, unknown here."""
        sums = self.array.sum(axis=1)
        return not (np.abs(sums - 1) > 1e-12).any()


Values = np.ndarray | Categories | Basis  # an array has one column, and NaN where a value is missing


def is_from(value: object, module: str, *classes: str) -> bool:
    """isinstance, for a library that we will not import: if the caller has not, the answer is no."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple([getattr(library, name) for name in classes]))


def as_array(raw: Any, name: str) -> np.ndarray:
    """An array-like as a plain array. Masked cells become missing, and numbers beside text stay numbers."""
    if type(raw) is np.ndarray:
        return raw
    if is_from(raw, "numpy.ma", "MaskedArray"):
        return np.asarray(raw.astype(float if raw.dtype.kind in NUMERIC_KINDS else object).filled(np.nan))
    try:
        array = np.asarray(raw)
    except ValueError as error:
        raise DataError(f"The rows of {name} differ in length. Give every row the same number of values.") from error
    return np.asarray(raw, dtype=object) if array.dtype.kind == "U" else array


def read_column(raw: Any, name: str) -> np.ndarray | Categories:
    """Numbers and booleans as one numeric column, uncopied where possible; text and categoricals as categories."""
    if type(raw) is not np.ndarray:
        if is_from(raw, "polars", "Series"):
            raw = _from_polars(raw)
        if is_from(raw, "pandas", "Series", "Index", "Categorical"):
            if not isinstance(raw.dtype, np.dtype) and raw.dtype.name in ("category", "str", "string"):
                return categorise(raw)
            nullable = not isinstance(raw.dtype, np.dtype) and raw.dtype.kind in NUMERIC_KINDS
            raw = raw.to_numpy(dtype=float, na_value=np.nan) if nullable else raw.to_numpy()
        raw = as_array(raw, name)
    if raw.ndim == 2 and raw.shape[1] == 1:
        raw = raw[:, 0]
    if raw.ndim != 1:
        raise DataError(f"{name} must have one value for each row, but its shape is {raw.shape}.")
    if raw.dtype.kind in NUMERIC_KINDS:
        return raw[:, None]
    if raw.dtype.kind in "UST":
        return categorise(raw)
    if raw.dtype.kind == "O":
        return _read_objects(raw, name)
    raise _unusable(name, raw.dtype.name, raw.dtype.kind in "Mm")


def categorise(raw: Any) -> Categories:
    """Any column as a factor: a categorical keeps the order of its levels, and other values are sorted."""
    import pandas as pd

    categorical = pd.Categorical(raw)
    return Categories(categorical.codes.astype(np.int64), tuple(categorical.categories.tolist()))


def to_series(raw: Any) -> Any:
    """A column of any library as a pandas Series, indexed by position."""
    import pandas as pd

    raw = _from_polars(raw) if is_from(raw, "polars", "Series") else raw
    try:
        return pd.Series(raw).reset_index(drop=True)
    except OverflowError:  # of an integer beyond floating point, which `read_column` will refuse by its row
        return pd.Series(raw, dtype=object)


def all_finite(array: np.ndarray) -> bool:
    """A quick test that makes no copy. It also says no if the sum of the values overflows."""
    if array.dtype.kind != "f":
        return True
    if array.size <= 1 << 16:
        return bool(np.count_nonzero(np.isfinite(array)) == array.size)
    with np.errstate(all="ignore"):
        return bool(np.isfinite(array.sum()))


def find_missing(values: Values, name: str) -> Bools | None:
    """The rows with a missing value, or None if there are none. An infinite value raises."""
    if isinstance(values, Categories):
        missing = values.codes < 0
    else:
        array = values.array if isinstance(values, Basis) else values
        if all_finite(array):
            return None
        refuse_rows(np.isinf(array).any(axis=1), f"{name} is infinite", "Correct that value, or mark it as missing.")
        missing = np.isnan(array).any(axis=1)
    return missing if missing.any() else None


def blank(values: Values, rows: Bools) -> Values:
    """A copy in which the given rows are missing."""
    if isinstance(values, Categories):
        return values._replace(codes=np.where(rows, -1, values.codes))
    if isinstance(values, Basis):
        return values._replace(array=np.where(rows[:, None], np.nan, values.array))
    return np.where(rows[:, None], np.nan, values)


def refuse_rows(wrong: Any, complaint: str, remedy: str) -> None:
    """Raise, naming the first row where `wrong` holds, if there is one."""
    if wrong.any():
        raise DataError(f"{complaint} in row {wrong.argmax()} (counting from 0). {remedy}")


def _from_polars(series: Any) -> Any:
    if is_from(series.dtype, "polars", "Enum"):
        import pandas as pd

        return pd.Categorical(series.to_list(), categories=series.dtype.categories.to_list())
    return series.to_numpy()


def _read_objects(cells: np.ndarray, name: str) -> np.ndarray | Categories:
    import pandas as pd

    if pd.api.types.infer_dtype(cells, skipna=False) == "string":
        return categorise(cells)
    present = ~pd.isna(cells)
    types = set(map(type, cells[present]))
    texts = {kind for kind in types if issubclass(kind, str | bytes)}
    for kind in types - texts:
        if not issubclass(kind, numbers.Real | Decimal | np.bool_):
            raise _unusable(name, kind.__name__, issubclass(kind, datetime.date | datetime.time | datetime.timedelta))
    if not texts:
        cells = np.where(present, cells, np.nan)
        try:
            return cells.astype(float)[:, None]
        except OverflowError:
            row = next(j for j, cell in enumerate(cells) if abs(cell) > sys.float_info.max)
            complaint = f"{name} is too large for floating point in row {row} (counting from 0)."
            raise DataError(f"{complaint} Correct that value, or rescale the column.") from None
    if texts != types:
        is_text = np.array([type(cell) in texts for cell in cells])
        complaint = f"{name} mixes numbers with text, such as {cite(cells[is_text.argmax()])}"
        refuse_rows(is_text, complaint, "Correct that value, or make the whole column text.")
    return categorise(cells)


def _unusable(name: str, kind: str, temporal: bool) -> DataError:
    example = ", such as days since a start" if temporal else ""
    return DataError(f"{name} holds {clip(kind)} values. Convert it to real numbers{example}, or to text for a factor.")
