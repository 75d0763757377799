"""Variance inflation factors."""

import numpy as np
import pandas as pd

from fastsubset._core.problem import Floats, Rows
from fastsubset._fitting.linear import LinearFit
from fastsubset._input.design.absorbed import level_starts
from fastsubset._input.reduce.dummies import Dummies
from fastsubset._results.show.frames import labelled

from .fitted import FittedModel


def inflation(model: FittedModel, rows: Rows) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """By column, and by term (Fox and Monette, 1992). An aliased column has inf; the others are found without it."""
    fit, encoder = model._fit, model._origin.encoder
    assert isinstance(fit, LinearFit)
    gram, inverse = fit.triangle.T @ fit.triangle, fit.inverse @ fit.inverse.T
    if fit.problem.absorbed is not None:  # the factors inflate the variances too
        before = fit.problem.absorbed.before[:, fit.basis] / fit.problem.scales[fit.basis]
        gram = before.T @ before
    by_column = np.full(len(fit.held) + 1, np.inf)
    by_column[fit.basis + 1] = inverse.diagonal() * gram.diagonal()
    owners, which = np.searchsorted(encoder.starts, fit.basis, side="right") - 1, model._model.which[0]
    kept, by_dummy = np.flatnonzero(encoder.kept), None
    by_term = np.zeros(len(encoder.shown.terms))
    for term in np.flatnonzero(which):
        block = np.ix_(owners == term, owners == term)
        by_term[kept[term]] = np.linalg.slogdet(gram[block])[1] + np.linalg.slogdet(inverse[block])[1]
    if model._included is not None:
        within = 2 * np.log(np.abs(fit.triangle.diagonal())).sum()
        by_dummy, by_term[~encoder.kept] = _of_factors(model, rows, gram, within)
    vif = labelled(model._listed(by_column, by_dummy, np.inf), model._labels, "vif").iloc[int(encoder.has_intercept) :]
    with np.errstate(over="ignore"):
        return vif, labelled(np.exp(by_term[encoder.widened(which)]), model.terms, "gvif")


def _of_factors(model: FittedModel, rows: Rows, gram: Floats, within: float) -> tuple[Floats, Floats]:
    """For absorbed factors in `include`: each dummy's VIF, and the log of each factor's GVIF.

    That is the determinant of the other columns over that of what the factor leaves of them. Beside a second factor it
    is NaN, unless all their levels are linked and there is an intercept.

    `gram` is that of the model's columns, and `within` the log determinant of what all the factors leave of them.
    """
    fit, included, encoder, levels = model._fit, model._included, model._origin.encoder, rows.levels
    assert included is not None
    assert levels is not None
    weights, starts = rows.weights * rows.frequencies, level_starts(encoder.absorbed)
    leverages = included.effects.leverages
    totals = np.bincount(levels.ravel(), np.repeat(weights, levels.shape[1]))
    own = totals[included.levels]
    by_dummy = (included.unit_variance + model._borrowed) * own * (1 - fit.problem.centred * own / weights.sum())
    if levels.shape[1] == 1:
        return by_dummy, np.linalg.slogdet(gram)[1] - within
    logs = np.full(2, np.nan)
    if leverages is not None and fit.problem.centred and fit.problem.base == starts[-1] - 1:
        solved = totals[starts[1 - leverages.main] : starts[2 - leverages.main]]
        shared = np.log(solved).sum() - np.log(weights.sum()) + 2 * np.log(np.abs(leverages.root.diagonal())).sum()
        X = (rows.X - included.effects.centre[:-1])[:, fit.basis] / (
            fit.problem.scales[fit.basis] * gram.diagonal() ** 0.5
        )
        logs[:] = shared + np.log(gram.diagonal()).sum() - within
        for factor in range(2 * bool(X.size)):
            left = Dummies(levels[:, [1 - factor]], starts[[0, -1]], weights).take_out(X)[:]
            logs[factor] += np.linalg.slogdet(left.T * weights @ left)[1]
    return by_dummy, logs[len(encoder.shown.absorbed) :]
