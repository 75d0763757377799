"""The residuals of one model."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._core.problem import Floats, Ints, Rows
from fastsubset._family.base import Family
from fastsubset._results import Model
from fastsubset._results.models.refit import fitted_rows

from . import _canvas as canvas
from ._canvas import BLUE, GREY, ORANGE, PLAIN, label, mark, short

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Panel = Callable[["Axes"], None]

_NAMED = 3  # rows of the largest Cook's distance
_RASTER = 1000  # more points than this are one bitmap, even in a vector file
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def diagnostics(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    weights: Any = None,
    frequencies: Any = None,
    offset: Any = None,
    fig: "Figure | None" = None,
) -> "Figure":
    """Panels of residuals, for the data that were searched, passed as to model.diagnostics().

    Least squares has residuals against fitted values, normal quantiles, spread, and leverage. Any other
    family has the observed against the fitted means, and the residuals, both in bins of the fitted values.
    """
    canvas.require(model, (Model,), "one model, such as result.best()")
    drawings = residual_panels(model, X, y, weights, frequencies, offset)
    fig, places = canvas.panels(fig, len(drawings))
    for draw, ax in zip(drawings.values(), places, strict=True):
        draw(ax)
    mark(places[-1], model)
    return fig


def residual_panels(
    model: Model, X: Any, y: Any, weights: Any = None, frequencies: Any = None, offset: Any = None
) -> dict[str, Panel]:
    """What draws each panel, by its title."""
    used, _ = fitted_rows(model._origin, X, y, weights, frequencies, offset)
    if model._origin.family.needs_rows:
        bins = _binned_means(model, model._family, used)
        drawings = {"Calibration": partial(_calibration, *bins), "Binned residuals": partial(_binned, *bins)}
    else:
        rows = model.diagnostics(X, y, weights=weights, frequencies=frequencies, offset=offset).rows
        copies = used.frequencies
        drawings = {
            "Residuals against fit": partial(_against_fit, rows, copies),
            "Normal quantiles": partial(_quantiles, rows, copies),
            "Spread against fit": partial(_spread, rows, copies),
            "Influence": partial(_influence, rows),
        }
    return {title: partial(draw, title) for title, draw in drawings.items()}


def _against_fit(rows: "pd.DataFrame", copies: Floats, title: str, ax: "Axes") -> None:
    ax.axhline(0, **_GUIDE)
    _scatter(ax, rows, rows["fitted"], rows["residual"], copies)
    label(ax, title, "Fitted value", "Residual")


def _quantiles(rows: "pd.DataFrame", copies: Floats, title: str, ax: "Axes") -> None:
    """A row that counts several times stands at the middle of its copies."""
    from scipy.special import ndtri

    residuals = rows["standardised"].to_numpy()
    order = np.argsort(residuals)[: np.isfinite(residuals).sum()]
    expected = np.full(len(rows), np.nan)
    expected[order] = ndtri((copies[order].cumsum() - copies[order] / 2) / copies[order].sum())
    ax.axline((0, 0), slope=1, **_GUIDE)
    _scatter(ax, rows, expected, residuals)
    label(ax, title, "Normal quantile", "Standardised residual")


def _spread(rows: "pd.DataFrame", copies: Floats, title: str, ax: "Axes") -> None:
    _scatter(ax, rows, rows["fitted"], rows["standardised"].abs() ** 0.5, copies)
    label(ax, title, "Fitted value", "√|standardised residual|")


def _influence(rows: "pd.DataFrame", title: str, ax: "Axes") -> None:
    ax.axhline(0, **_GUIDE)
    _scatter(ax, rows, rows["leverage"], rows["standardised"])
    whole = int(rows["standardised"].isna().sum())
    label(ax, title, "Leverage" + f" (not shown: {whole} at 1)" * (whole > 0), "Standardised residual")


def _scatter(ax: "Axes", rows: "pd.DataFrame", across: Any, up: Any, copies: Floats | None = None) -> None:
    """The rows, with names on the most influential. With `copies`, also a line through the means of bins."""
    x, y, many = np.asarray(across), np.asarray(up), len(rows) > _RASTER
    ax.plot(x, y, "o", color=BLUE, markersize=2 if many else 4, mew=0, alpha=0.3 if many else 0.6, rasterized=many)
    if copies is not None and (known := np.isfinite(y)).sum() >= 30:
        bins, shares = _bins(x[known], copies[known], round(known.sum() ** (1 / 3))), copies[known]
        ax.plot(_means(bins, x[known], shares), _means(bins, y[known], shares), color=ORANGE, linewidth=1.5)
    distances = rows["cooks_distance"].to_numpy()
    named = np.argsort(-distances)[: min(_NAMED, np.isfinite(distances).sum())]
    _name_points(ax, x[named], y[named], [short(name, 16) for name in rows.index[named]])
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-3, 5))


def _name_points(ax: "Axes", x: Floats, y: Floats, names: list[str]) -> None:
    """Each name goes on the inner side of its point, and below any other name that it would cover."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    placed: list[tuple[float, float]] = []
    for point in np.argsort(-y):
        inward, level = -1 if x[point] > (left + right) / 2 else 1, y[point]
        for other, taken in placed:
            if abs(other - x[point]) < 0.25 * (right - left):
                level = min(level, taken - 0.055 * (top - bottom))
        placed.append((x[point], level))
        across, side = x[point] + 0.02 * inward * (right - left), "right" if inward < 0 else "left"
        ax.text(across, level, names[point], fontsize=8, ha=side, va="center", **PLAIN)
    ax.plot(x, y, "o", color="black", markersize=3.5, mew=0)


def _binned_means(model: Model, family: Family, rows: Rows) -> tuple[Floats, Floats, Floats]:
    """Each bin's fitted mean, its observed mean, and the standard error of that under the model."""
    link, shares = model._fit.predict(rows.X) + rows.offset, rows.weights * rows.frequencies
    whole = family.with_baseline(rows, link)
    fitted = family.mean(whole)
    bins = _bins(link, rows.frequencies, min(round(model.n**0.5), 40))
    variance = _means(bins, model.dispersion * family.variance(whole), shares) / np.bincount(bins, shares)
    return _means(bins, fitted, shares), _means(bins, rows.y, shares), np.sqrt(variance)


def _calibration(fitted: Floats, observed: Floats, errors: Floats, title: str, ax: "Axes") -> None:
    ax.axline((fitted[0], fitted[0]), slope=1, **_GUIDE)
    ax.plot(fitted, observed, "o", color=BLUE, markersize=4)
    label(ax, title, "Fitted mean of a bin", "Observed mean")


def _binned(fitted: Floats, observed: Floats, errors: Floats, title: str, ax: "Axes") -> None:
    """Gelman and Hill's (2007) plot. Under the model, about 95% of the points lie on their grey bars."""
    ax.axhline(0, **_GUIDE)
    ax.vlines(fitted, -2 * errors, 2 * errors, color="#d0d0d0", linewidth=3, zorder=0)
    ax.plot(fitted, observed - fitted, "o", color=BLUE, markersize=4)
    label(ax, title, "Fitted mean of a bin", "Mean residual (grey: ±2 se)")


def _bins(values: Floats, copies: Floats, number: int) -> Ints:
    """Each value's bin, from 0 and with none empty. They hold about as many copies each, and never split a tie."""
    edges = np.quantile(values, np.arange(1, number) / number, weights=copies, method="inverted_cdf")
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def _means(bins: Ints, values: Floats, shares: Floats) -> Floats:
    return np.bincount(bins, values * shares) / np.bincount(bins, shares)
