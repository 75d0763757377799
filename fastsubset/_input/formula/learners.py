"""What the calls in an expression learn from the fit's rows, and how they repeat it on other rows."""

import numbers
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import Expanding, ExponentialMovingWindow, Rolling, Window

from fastsubset._core.errors import DataError
from fastsubset._input.data.limits import check_columns

from .bases import b_spline, natural_spline, on_present, polynomial
from .formulaic_parts import SPLINE_ENDS, TRANSFORMS, State, is_b_spline, is_stateful
from .levels import as_integer, as_numeric, cut, factor, pandas_cut, pandas_qcut, relevel

_BASES = (b_spline, natural_spline, polynomial, TRANSFORMS["cr"], TRANSFORMS["cc"])
_OURS = (*_BASES, as_integer, as_numeric, cut, factor, relevel)
_STAND_INS = (
    (pd.cut, pandas_cut),
    (pd.qcut, pandas_qcut),
    (TRANSFORMS["bs"], b_spline),
    (TRANSFORMS["poly"], polynomial),
)
_WINDOWS = (Rolling, Expanding, ExponentialMovingWindow, Window)
_SUMMARIES = {"quantile", "nanquantile", "percentile", "nanpercentile", "histogram_bin_edges", "mode"}
_SEQUENTIAL = {
    *("lag", "shift", "diff", "pct_change", "ffill", "bfill", "interpolate", "roll", "gradient"),
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount"),
}


class Calls:
    """Makes the calls of one evaluation. Each has a key, under which `states` or `constants` holds what it learned."""

    def __init__(self, states: dict[int, State], constants: dict[int, Any], learning: bool) -> None:
        self.states, self.constants, self.learning = states, constants, learning
        self.sequences: dict[int, Any] = {}  # what lag and the like gave, whose purpose is to use other rows

    def within(self, rows: Any) -> "Calls":
        """The calls for some of the rows of this evaluation, where lag and the like give what they gave in it."""
        given = {key: _take(result, rows) for key, result in self.sequences.items()}
        return Calls(self.states, self.constants | given, learning=False)

    def __call__(self, key: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if key in self.constants:
            return self.constants[key]
        function = next((ours for theirs, ours in _STAND_INS if function is theirs), function)
        state = self.states.get(key, {}).copy()
        if _is_sequential(function):
            result = self.sequences[key] = function(*args, **kwargs)
        elif is_stateful(function) or any(function is ours for ours in (*_OURS, pandas_cut, pandas_qcut)):
            data, *rest = args or [kwargs.pop("x")]
            if self.learning and function in _BASES:
                _check_width(len(data), *rest[:3], *map(kwargs.get, ("df", "degree", "knots")))
            result = on_present(function, state, data, *rest, **kwargs)
        elif "summary" in state:
            result = pd.Series(state["summary"], state["index"]) if "index" in state else state["summary"]
        else:
            result = function(*args, **kwargs)
            if self.learning and (np.isscalar(result) or isinstance(result, date | timedelta)):
                self.constants[key] = result
            elif getattr(function, "__name__", None) in _SUMMARIES and np.ndim(result) == 1:
                state["summary"] = np.asarray(result)
                state |= {"index": result.index.tolist()} if isinstance(result, pd.Series) else {}
        if self.learning and state:
            self.states[key] = state
        return result


def forget(state: State) -> State:
    """What a transform keeps when it learns again from some of the rows: only what changes no fit to those rows."""
    kept = SPLINE_ENDS if is_b_spline(state) else ("levels", "named_edges")
    return {key: state[key] for key in kept if key in state}


def _is_sequential(function: Callable[..., Any]) -> bool:
    window = isinstance(getattr(function, "__self__", None), _WINDOWS)
    return window or getattr(function, "__name__", None) in _SEQUENTIAL


def _take(result: Any, rows: Any) -> Any:
    if isinstance(result, pd.Series | pd.DataFrame):
        return result.reindex(rows).reset_index(drop=True) if result.index.nlevels == 1 else None
    return np.take(result, rows, axis=0, mode="clip")


def _check_width(rows: int, *sizes: Any) -> None:
    """A basis takes memory as the square of its width, however few the rows are."""
    for size in sizes:
        if not isinstance(size, pd.Series):
            width: Any = size if isinstance(size, numbers.Real) else np.size(size)
            check_columns(width, "Ask for a smaller basis.")
            if width > max(rows, 3):
                raise DataError(f"A basis of {width} columns cannot be fitted to {rows} rows. Ask for a smaller one.")
