"""The models of a table: their criterion against their size, and the terms that they hold."""

from typing import TYPE_CHECKING

import numpy as np

from fastsubset._core.checks import count
from fastsubset._core.problem import Ints
from fastsubset._criteria import CriterionLike
from fastsubset._results import Comparison, Result
from fastsubset._results.averages import Average

from ._canvas import BLUE, ORANGE, PALE, PLAIN, axes, label, mark, named_rows, short, shortened
from ._ranking import Ranking, ranking, table_of, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = 32  # on the axis of models


def criterion(result: Result | Average, criterion: CriterionLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each model's criterion against its size, with a ring around the winner.

    The criterion is any that best() takes, or a measure of fit in the table. Infinite values are left out. After
    subsets(), a line joins the best of each size.
    """
    found = table_of(result)
    name, values, best = ranking(found, criterion)
    sizes, finite = found._shown.size, np.isfinite(values)
    ax, leads, title = axes(ax), finite, short(title_of(name), 26)
    if found._ratings is None:
        leads = finite & (np.diff(sizes, prepend=-1) != 0)
        ax.plot(sizes[leads], values[leads], "o-", color=BLUE, markersize=3.5, linewidth=1.2)
    else:
        ax.plot(sizes[leads], values[leads], "o", color=BLUE, markersize=4, alpha=0.8)
    if (others := finite & ~leads).any():
        ax.plot(sizes[others], values[others], ".", color=PALE, zorder=1.9)
    if best is not None:
        title += f": best {values[best]:.6g}, at size {sizes[best]}"
        ax.plot(sizes[best], values[best], "o", color=ORANGE, fillstyle="none", markersize=11, mew=1.8)
    ax.update_datalim([(sizes.min() - 0.5, 0), (sizes.max() + 0.5, 0)], updatey=False)
    ax.margins(y=0.08)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    label(ax, title, "Model size" + " (without the intercept)" * found._origin.encoder.has_intercept, title_of(name))
    return mark(ax, result)


def grid(result: Result | Average, *, models: int = 70, terms: int = 70, ax: "Axes | None" = None) -> "Axes":
    """Which terms each model holds: a column for each model, and a row for each term. The winner is orange.

    Of more `models` than that it shows the best, and of more `terms` those that the models hold most often.
    """
    found = table_of(result)
    ranked = ranking(found)
    rows = np.sort(ranked.closest(count("models", models, 1)))
    which = found._shown.which[rows]
    shown = np.sort(np.argsort(-which.sum(axis=0), kind="stable")[: count("terms", terms, 1)])
    names = shortened(found._origin.encoder.shown.terms)
    ax = named_rows(ax, [names[term] for term in shown], min(max(0.3 * len(rows), 3.4), 6.4))

    from matplotlib.colors import ListedColormap

    highlighted = (rows == ranked.best) & (not isinstance(result, Comparison))
    cells = which[:, shown].T * (1 + highlighted)
    if cells.size:
        edges = (np.arange(length + 1) - 0.5 for length in cells.shape[::-1])
        colours = ListedColormap(["#eeeeee", BLUE, ORANGE])
        ax.pcolormesh(*edges, cells, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    meaning, ticks = _model_labels(result, ranked, rows)
    step = -(-len(rows) // _TICKS)
    upright = len(ticks[::step]) * max(map(len, ticks)) > 66 or max(map(len, ticks)) > 3
    ax.set_xticks(range(0, len(rows), step), ticks[::step], fontsize=8, rotation=90 * upright, **PLAIN)
    ax.tick_params(axis="x", length=2)
    ax.spines[:].set_visible(False)
    title = "Terms of each model" if len(shown) == len(names) else f"{len(shown)} most used of {len(names):,} terms"
    label(ax, title, meaning + f" (best {len(rows)} of {len(found):,})" * (len(rows) < len(found)))
    return mark(ax, result)


def _model_labels(result: Result | Average, ranked: Ranking, rows: Ints) -> tuple[str, list[str]]:
    """What tells the models apart, and its value for each."""
    if isinstance(result, Average):
        return "Weight", [f"{weight:.2g}" for weight in result._columns["weight"][rows]]
    if isinstance(result, Comparison):
        return "Winner by", [short(title_of(result._choosers[row]), 20) for row in rows]
    if result._ratings is None:
        return "Size", [str(size) for size in result._shown.size[rows]]
    return f"Δ {title_of(ranked.name)} from the winner", [f"{delta:.3g}" for delta in ranked.delta[rows]]
