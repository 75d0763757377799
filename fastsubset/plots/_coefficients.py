"""A forest plot of a model's coefficients, or of an average's."""

from typing import TYPE_CHECKING

import numpy as np

from fastsubset._core.checks import count, flag
from fastsubset._core.errors import UsageError
from fastsubset._results import Model
from fastsubset._results.averages import Average

from ._canvas import BLUE, GREY, label, mark, named_rows, require, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def coefficients(
    fitted: Model | Average,
    *,
    level: float = 0.95,
    exponentiate: bool = False,
    rows: int = 70,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each slope with its interval from intervals(), or with `exponentiate` its ratio, on a log scale.

    Of more `rows` than that it shows those farthest from 0 for their standard errors. An interval without an end runs
    to the edge, and a coefficient without an estimate has no point.
    """
    require(fitted, (Model, Average), "a model from best(), or a result of average()")
    first, origin = int(fitted._origin.encoder.has_intercept), fitted._origin
    table = fitted.intervals(level).assign(coef=fitted.coef, se=fitted.se).iloc[first:]
    if not len(table):
        raise UsageError("This model has no coefficient besides the intercept, so there is nothing to plot.")
    strength = (table["coef"] / table["se"]).abs().fillna(0.0).to_numpy()
    shown = table.iloc[np.sort(np.argsort(-strength, kind="stable")[: count("rows", rows, 1)])]
    values = np.array(shown[["lower", "coef", "upper"]], np.float64).T
    values[1, ~(shown["se"] < np.inf)] = np.nan
    if flag("exponentiate", exponentiate):
        values[np.abs(values) > 300] *= np.inf  # beyond a log axis
    known = np.append(values[np.isfinite(values)], 0.0)
    pad = 0.06 * (np.ptp(known) or 1.0)
    edges = np.array([known.min() - pad, known.max() + pad])
    scale = np.exp if exponentiate else np.asarray
    lower, point, upper = scale(values.clip(*edges))

    ax, places = named_rows(ax, shortened(shown.index), 3.8), np.arange(len(shown))
    ax.set_xscale("log" if exponentiate else "linear")
    ax.axvline(float(exponentiate), color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.hlines(places, lower, upper, color=BLUE, linewidth=1.4)
    ax.plot(point, places, "s", color=BLUE, markersize=4.5)
    ax.set_xlim(*scale(edges))
    if exponentiate:
        _plain_ticks(ax)
    title = "Averaged coefficients" if isinstance(fitted, Average) else "Coefficients"
    title += f": {len(shown)} of {len(table):,}" * (len(shown) < len(table))
    quantity = origin.family.ratio if exponentiate else "estimate"
    label(ax, title, f"{quantity[0].upper()}{quantity[1:]}, with {100 * level:g}% interval")
    return mark(ax, fitted, table=isinstance(fitted, Model))


def _plain_ticks(ax: "Axes") -> None:
    """0.5, 1 and 2, rather than powers of ten."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    decades = np.ptp(np.log10(ax.get_xlim()))
    ax.xaxis.set_major_locator(
        MaxNLocator(5) if decades < 0.8 else LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,))
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
