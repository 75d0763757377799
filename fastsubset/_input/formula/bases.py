"""Splines and polynomials. The first call fills `_state` with plain values, and later calls follow it."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._core.errors import warn
from fastsubset._input.data.limits import check_columns

from .formulaic_parts import SPLINE_ENDS, TRANSFORMS, State, to_pandas


def on_present(transform: Callable[..., Any], state: State, data: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a transform that learns on the rows that have a value; the others stay missing."""
    if np.ndim(data) != 1:
        return transform(data, *args, _state=state, **kwargs)
    data = pd.Series(data)
    present = data.dropna()
    return to_pandas(transform(present, *args, _state=state, **kwargs)).set_axis(present.index).reindex(data.index)


def b_spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str | None = None,
    *,
    intercept: bool = False,
    Boundary_knots: Any = None,
    _state: State,
) -> Any:
    """formulaic's, with R's arguments too. By default its end pieces go on beyond the boundary, with a warning."""
    if Boundary_knots is not None:
        lower_bound, upper_bound = sorted(map(float, Boundary_knots))
    if knots is not None:
        df, knots = None, np.sort(np.ravel(knots)).tolist()
    arguments = (x, df, knots, degree, include_intercept or intercept, lower_bound, upper_bound)
    if extrapolation is not None:
        return TRANSFORMS["bs"](*arguments, extrapolation, _state=_state)
    basis = TRANSFORMS["bs"](*arguments, "clip", _state=_state)  # so only rows within the boundary place the knots
    lower, upper = (_state[end] for end in SPLINE_ENDS)
    if not np.any((x < lower) | (x > upper)):
        return basis
    warn(f"Some values lie beyond the boundary of bs(), {lower:.6g} to {upper:.6g}, so its polynomials extrapolate.")
    return TRANSFORMS["bs"](*arguments, "extend", _state=_state)


def natural_spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    _state: State,
) -> Any:
    """R's ns(): the combinations of cubic B-splines that have no curvature at the boundary, and are lines beyond it."""
    from scipy.interpolate import BSpline

    x = np.asarray(x, dtype=float)
    if not _state:
        lower, upper = (x.min(), x.max()) if Boundary_knots is None else sorted(Boundary_knots)
        if knots is None:
            shares = np.linspace(0, 1, max((df or 1) + 1 - intercept, 2))[1:-1]
            knots = np.quantile(x[(lower <= x) & (x <= upper)], shares)
        knots = np.sort(np.ravel(knots))
        if not (lower < upper and np.all((lower < knots) & (knots < upper))):
            raise ValueError("its knots must lie strictly inside its boundary, so give a lower `df` or other `knots`")
        _state["knots"] = np.r_[[lower] * 4, knots, [upper] * 4].astype(float).tolist()
    knots = _state["knots"]
    ends, splines = [knots[0], knots[-1]], np.eye(len(knots) - 4)[:, int(not intercept) :]
    straight = np.linalg.qr(BSpline(knots, splines, 3)(ends, 2).T, mode="complete").Q[:, 2:]
    basis, inside = BSpline(knots, splines @ straight, 3), np.clip(x, *ends)
    return pd.DataFrame(basis(inside) + (x - inside)[:, None] * basis(inside, 1)).rename(columns=lambda j: j + 1)


def polynomial(x: Any, *more: Any, degree: int = 1, raw: bool = False, _state: State) -> Any:
    """formulaic's poly(), or as in R the products of several variables' polynomials, up to a total degree."""
    others = [pd.Series(other).loc[x.index] for other in itertools.takewhile(np.ndim, more)]
    given = dict(enumerate(more[len(others) :]))
    degree, raw = given.get(0, degree), given.get(1, raw)
    if not others:
        if not (raw or _state) and degree >= (distinct := len(np.unique(x))):  # the rest would be rounding error
            raise ValueError(f"its degree must be less than the number of distinct values, which is {distinct}")
        return TRANSFORMS["poly"](x, degree, raw, _state=_state)
    check_columns(math.comb(len(others) + 1 + degree, degree) - 1, "Ask for a smaller basis.")
    products = {"": (0, np.ones(len(x)))}  # by name: the total degree and the column
    for j, data in enumerate([x, *others]):
        basis = on_present(polynomial, _state.setdefault(str(j), {}), data, degree, raw).to_numpy()
        products = {
            f"{name}.{power}": (total + power, column * basis[:, power - 1] if power else column)
            for power in range(degree + 1)
            for name, (total, column) in products.items()
            if total + power <= degree
        }
    return {name[1:]: column for name, (total, column) in products.items() if total}
