"""The functions that a formula can call: formulaic's, and those that users of R expect."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.messages import listing
from fastsubset._input.data.values import Categories, categorise, refuse_rows

from .bases import b_spline, natural_spline, polynomial
from .formulaic_parts import TRANSFORMS, read_contrasts
from .levels import as_integer, as_numeric, cut, factor, relevel


def _contrasted(data: Any, contrasts: Any = None, *, levels: Iterable[Any] | None = None) -> Categories:
    """formulaic's C(), without the encoding: that waits until it is known which rows are kept."""
    codes, found, _ = categorise(data)
    if levels is None:
        return Categories(codes, found, read_contrasts(contrasts))
    position = {level: j for j, level in enumerate(dict.fromkeys(levels))}
    codes = np.array([position.get(level, -2) for level in found] + [-1])[codes]
    refuse_rows(codes == -2, f"A factor with the levels {listing(position)} has another", "Add it to `levels`.")
    return Categories(codes, tuple(position), read_contrasts(contrasts))


def _interaction(*factors: Any, sep: str = ".", drop: bool = True) -> Any:
    """Levels that no row has are always dropped."""
    labels = [pd.Series(factor(data, _state={})).astype(str) for data in factors]
    return reduce(lambda left, right: left + sep + right, labels)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    chosen = np.where(np.asarray(test, dtype=bool), np.asarray(yes, dtype=object), np.asarray(no, dtype=object))
    return pd.Series(chosen).infer_objects().mask(pd.isna(np.asarray(test))) if chosen.ndim else chosen.item()


def _combine(*parts: Any) -> Any:
    return np.array([value for part in parts for value in np.ravel(part).tolist()])


def _seq(first: float, last: float, by: float | None = None, length_out: int | None = None) -> Any:
    step = by or (1 if last >= first else -1)
    count = length_out or int((last - first) / step * (1 + 4 * np.finfo(float).eps)) + 1
    check_columns(count, "Ask for a shorter sequence.")
    return first + step * np.arange(count) if length_out is None else np.linspace(first, last, count)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def lag(data: Any, offset: Any = 1, by: Any = None, *, k: int | None = None, group: Any = None) -> Any:
    """The value so many rows earlier, among the rows with the same `by`. A row without a group has none."""
    by = group if by is None else by
    if by is None and np.ndim(offset):
        offset, by = 1, offset
    offset = offset if k is None else k
    if by is None:
        return TRANSFORMS["lag"](data, offset)
    keys = [np.asarray(key) for key in by] if isinstance(by, list | tuple) else np.asarray(by)
    return pd.Series(data).groupby(keys, sort=False).shift(offset)


def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return np.nanquantile(x, probs)


def _summary(name: str) -> Callable[..., Any]:
    """Missing values are always left out."""
    return lambda x, na_rm=True: getattr(pd.Series(x), name)()


_FROM_NUMPY = ("log1p", "expm1", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "trunc", "sign")
FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    **{name: _summary(name) for name in ("mean", "median", "var")},
    **dict.fromkeys(("factor", "as_factor", "ordered", "as_ordered"), factor),
    **{"TRUE": True, "FALSE": False, "T": True, "F": False, "NULL": None, "NA": np.nan, "Inf": np.inf, "pi": np.pi},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "ceiling": np.ceil},
    "exp10": lambda x: np.power(10.0, x),  # formulaic's is x ** 10
    "pd": pd,
    "C": _contrasted,
    "bs": b_spline,
    "ns": natural_spline,
    "poly": polynomial,
    "lag": lag,
    "cut": cut,
    "relevel": relevel,
    "interaction": _interaction,
    "as_numeric": as_numeric,
    "as_integer": as_integer,
    "is_na": pd.isna,
    "is_element": lambda x, values: pd.Series(x).isin(np.ravel(values)),
    "ifelse": _ifelse,
    "c": _combine,
    "cbind": lambda *columns: np.column_stack(columns),
    "seq": _seq,
    "log": _log,
    "pmin": lambda *columns: reduce(np.minimum, columns),
    "pmax": lambda *columns: reduce(np.maximum, columns),
    "sd": _summary("std"),
    "quantile": quantile,
}
RESERVED = frozenset({"C", "I", "contr", "Treatment", "Sum", "Poly", "Helmert", "Diff"})  # not the caller's to define
