"""Held-out predictions against what was observed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._api.resampling import CrossValidation
from fastsubset._core.errors import UsageError
from fastsubset._input.data.messages import unknown

from ._canvas import BLUE, GREY, axes, label, mark, require
from ._ranking import title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS, _LEAST_ROWS = 10, 10  # the most bins, and the fewest rows for each


def calibration(cv: CrossValidation, choice: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The mean response against the mean held-out prediction, with ±2 standard errors, in tenths of the rows.

    `choice` is a size or a criterion of the table, by default the one of least error. A binary response gets its AUC.
    """
    require(cv, (CrossValidation,), "a result of cross_validate()")
    choice = cv.choice if choice is None else choice
    if choice not in cv._choices:
        raise unknown(choice, cv._choices, f"The cross-validation has no {cv._kind} {choice!r}.")
    held, column = cv._held_out(), cv._choices.index(choice)
    if held.y is None:
        raise UsageError(f"A {cv.result.family} model predicts no mean, so it has no calibration plot. See .table.")
    predicted, y, weights = held.predictions[:, column], held.y, held.weights
    cuts = np.linspace(0, 1, min(_BINS, max(len(y) // _LEAST_ROWS, 2)) + 1)[1:-1]
    bins = np.unique(np.searchsorted(np.quantile(predicted, cuts), predicted), return_inverse=True)[1]
    totals, counts = np.bincount(bins, weights), np.bincount(bins)
    across, up = (np.bincount(bins, weights * values) / totals for values in (predicted, y))
    squares = np.bincount(bins, (weights * (y - up[bins])) ** 2)
    errors = np.sqrt(squares * counts / np.where(counts > 1, counts - 1, np.nan)) / totals

    ax = axes(ax, (4.0, 3.7))
    ax.axline((across.mean(),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    ax.errorbar(across, up, 2 * errors, fmt="o", color=BLUE, markersize=4, linewidth=1)
    name = title_of(choice) if isinstance(choice, str) else f"size {choice}"
    binary = cv.result._origin.family.has_trials
    auc = f", AUC {held.auc()[column]:.3f}" if binary else ""
    words = ("Predicted probability", "Observed share") if binary else ("Mean prediction", "Mean response")
    label(ax, f"Held-out calibration of {name}{auc}", *words)
    return mark(ax, cv.result)
