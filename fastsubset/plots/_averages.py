"""An average's model weights, its terms' inclusion, and its coefficients' posteriors."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fastsubset._core.checks import count
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats
from fastsubset._results.averages import Average, Posterior
from fastsubset._results.show.display import listed

from . import _canvas as canvas
from ._canvas import BLUE, GREY, ORANGE, PALE, axes, label, mark, named_rows, short, shortened
from ._ranking import differences

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AVERAGE = (Average,), "a result of average()"
_PANELS = 12
_TAIL = 0.002  # of a density, left out at each end


def weights(mixed: Average, *, models: int = 20, ax: "Axes | None" = None) -> "Axes":
    """The weights of the table's best `models`. Each after the first is named by how it differs from that."""
    canvas.require(mixed, *_AVERAGE)
    shares = mixed._columns["weight"][: count("models", models, 1)]
    which, terms = mixed._top._models.which[: len(shares)], shortened(mixed._origin.encoder.terms)
    best = listed([terms[term] for term in np.flatnonzero(which[0])])
    names = [f"best: {best if len(best) <= 40 else f'{which[0].sum()} terms'}"]
    for held in which[1:]:
        changes = differences(held, which[0], terms)
        whole = "  ".join(changes)
        names.append(whole if len(whole) <= 46 else f"{changes[0]} and {len(changes) - 1} more")
    ax = named_rows(ax, names, 3.6)
    bars = ax.barh(range(len(shares)), shares, color=[ORANGE] + [BLUE] * (len(shares) - 1))
    ax.bar_label(bars, fmt="%.2g", padding=3, fontsize=8)
    ax.margins(x=0.2)
    ax.locator_params(axis="x", nbins=4)
    label(ax, "Model weights", f"Weight (these hold {shares.sum():.3g} of 1)")
    return mark(ax, mixed)


def inclusion(mixed: Average, *, terms: int = 70, ax: "Axes | None" = None) -> "Axes":
    """The inclusion of the likeliest `terms`, largest first. After sampling, lines span ±2 Monte Carlo errors."""
    canvas.require(mixed, *_AVERAGE)
    shares, names = mixed.inclusion.to_numpy(), shortened(mixed.inclusion.index)
    shown = np.argsort(-shares.round(9), kind="stable")[: count("terms", terms, 1)]
    ax = named_rows(ax, [names[term] for term in shown], 3.6)
    errors = 2 * mixed.mc_error.to_numpy()[shown] if mixed.method == "sample" else None
    colours = [BLUE if share >= 0.5 else PALE for share in shares[shown].round(9)]
    bars = ax.barh(range(len(shown)), shares[shown], xerr=errors, color=colours or None, error_kw={"linewidth": 1})
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    ax.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.set_xticks([0, 0.25, 0.5, 0.75, 1])
    ax.set_xlim(0, 1.14)
    title = "Inclusion" + f": top {len(shown)} of {len(names):,} terms" * (len(shown) < len(names))
    label(ax, title, "Weight of the models with the term")
    return mark(ax, mixed, table=False)


def posterior(mixed: Average, name: Hashable, *, ax: "Axes | None" = None) -> "Axes":
    """A coefficient's posterior, on a scale of probability.

    The bar at 0 is the probability of exactly 0. The curve is the density of the rest, scaled so that its peak is the
    probability of the rest.
    """
    canvas.require(mixed, *_AVERAGE)
    belief = mixed.posterior(name)
    ax = axes(ax, canvas.PANEL)
    if belief._weights.sum() > 0:
        x, height = _curve(belief)
        ax.fill_between(x, height * (1 - belief.spike), color=PALE, alpha=0.5, linewidth=0)
        ax.plot(x, height * (1 - belief.spike), color=BLUE)
    if belief.spike > 1e-4:
        ax.plot([0, 0], [0, belief.spike], color=ORANGE, linewidth=3, solid_capstyle="butt")
    ax.set_ylim(0, 1.05)
    ax.locator_params(axis="x", nbins=4)
    ax.ticklabel_format(axis="x", scilimits=(-3, 4))
    label(ax, short(name, 32), f"Coefficient; P(0) = {belief.spike:.2f}", "Probability")
    separated = np.any(mixed._columns.get("separated", False))
    return mark(ax, mixed, table=False, doubt="Not reliable: some models are separated" if separated else "")


def posteriors(mixed: Average, names: Iterable[Hashable] | None = None, *, fig: "Figure | None" = None) -> "Figure":
    """A panel of posterior() for each of these coefficients: by default, the 12 of the largest inclusion."""
    canvas.require(mixed, *_AVERAGE)
    chosen = likeliest(mixed) if names is None else [names] if isinstance(names, str) else list(names)
    if not chosen:
        raise UsageError("There is no coefficient to plot. Name some from .coef.")
    fig, places = canvas.panels(fig, len(chosen))
    for name, ax in zip(chosen, places, strict=True):
        posterior(mixed, name, ax=ax)
    return fig


def likeliest(mixed: Average) -> list[Hashable]:
    """The slopes of the largest inclusion."""
    shares = mixed.coefficients["inclusion"].iloc[int(mixed._origin.problem.intercept) :]
    return list(shares.round(9).sort_values(ascending=False, kind="stable").index[:_PANELS])


def _curve(belief: Posterior) -> tuple[Floats, Floats]:
    """Points of the density away from the spike, with a peak of 1."""
    slab = replace(belief, spike=0.0, _weights=belief._weights / belief._weights.sum())
    low, high = slab.interval(1 - 2 * _TAIL)
    # An even grid would step over the peak of a model whose error is far below the others'.
    tallest = np.argsort(-slab._weights / slab._scales)[:4]
    near = slab._locations[tallest, None] + slab._scales[tallest, None] * np.linspace(-4, 4, 33)
    x = np.union1d(np.linspace(low, high, 160), near.clip(low, high))
    density = slab.pdf(x)
    return x, density / density.max()
