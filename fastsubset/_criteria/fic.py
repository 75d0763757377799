"""The focused information criterion of Claeskens and Hjort (2003), and its average over several rows."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastsubset._core.checks import flag, number
from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import RSS_FLOOR, Floats, Ints, Models
from fastsubset._fitting.linear import spans

from .base import Setting
from .by_columns import ColumnCriterion, ColumnRule
from .by_size import error_variance

_ESTIMABLE = 1e-6  # how far, relatively, a focus may stray from a dependency among the columns
_ORDINARY = 1e-50  # a focus of a magnitude beyond this, or its inverse, is rescaled so that its square stays in range


@dataclass(frozen=True, eq=False)
class FIC(ColumnCriterion):
    """n times the estimated squared error of one quantity, the focus, up to a constant.

    The focus is the label of a coefficient; one row, for the mean response there; or several rows, for their average
    risk. Rows are given as to predict(). By default sigma2 is estimated from the model of all the terms. `truncated`
    keeps the estimate of the squared bias from going below 0.
    """

    focus: Any = field(repr=False)
    sigma2: float | None = None
    truncated: bool = False
    name = "fic"
    deviance_scale = False

    def __post_init__(self) -> None:
        if self.focus is None or isinstance(self.focus, bool | float):
            raise UsageError(f"FIC's focus is a coefficient's label, a row or several rows, not {self.focus!r}.")
        if self.sigma2 is not None:
            number("sigma2", self.sigma2)
        flag("truncated", self.truncated)

    def bind_columns(self, setting: Setting) -> ColumnRule:
        problem = setting.problem
        if setting.n < setting.k[-1] and setting.n <= setting.k[setting.largest.size[0]]:
            raise UsageError(
                "FIC measures bias against the model of all the terms, which has more coefficients than there are "
                "rows. Exclude some terms, or use another criterion."
            )
        variance = self.sigma2 or error_variance(setting, "FIC")
        foci = _contrasts(self.focus, setting) / problem.scales[:-1]
        unit = float(np.abs(foci).max(initial=0.0)) * problem.total**0.5 or 1.0
        foci *= np.sqrt(setting.n / len(foci)) / (unit := 1.0 if _ORDINARY < unit < 1 / _ORDINARY else unit)
        wide = setting.basis(np.ones(problem.terms, np.bool_))
        _check_estimable(foci, problem.factor[:, :-1], wide)
        if len(foci) > problem.columns:
            foci = np.asarray(np.linalg.qr(foci, mode="r"))  # the same sums of squares

        loads, response = _loads(foci, problem.factor, wide)
        narrow = _loads(foci, problem.factor, setting.basis(problem.forced))[0]
        least = np.linalg.svd(loads, compute_uv=False)[-1] ** 2 if 0 < len(wide) <= len(foci) else 0.0
        spreads = float((narrow**2).sum()), float((loads**2).sum())
        return Risk(setting, foci, response @ loads, variance, *spreads, float(least), bool(self.truncated), unit)


@dataclass(frozen=True)
class Risk:
    """A spread is the variance of the foci's estimates, summed, if the error variance were 1."""

    setting: Setting
    foci: Floats  # each a combination of the scaled problem's slopes
    target: Floats  # their estimates from the wide model, that of all the terms
    variance: float
    narrow: float  # the spread under the forced terms alone
    wide: float
    least: float  # the squared bias is at least this times the RSS in excess of the wide model's
    truncated: bool
    unit: float  # of the foci

    def score(self, models: Models) -> Floats:
        excess, spread = self._parts(models)[1:]
        added = self.variance * np.maximum(spread - self.narrow, 0.0)
        return np.maximum(excess, 0.0) + (1 if self.truncated else 2) * added

    def tie(self, scores: Floats, models: Models) -> Floats:
        """The bias is as uncertain as the response is, but that does not matter where it is truncated."""
        bias, excess, spread = self._parts(models)
        blur = (RSS_FLOOR * self.setting.problem.total * self.wide) ** 0.5
        rounding = blur * (2 * np.sqrt(bias) + blur)
        return np.clip(excess + rounding, 0.0, rounding) + RSS_FLOOR**0.5 * (scores + self.variance * spread)

    def report(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return scores * self.unit * self.unit

    def _parts(self, models: Models) -> tuple[Floats, Floats, Floats]:
        """The squared bias, its estimate before any truncation, and the spread."""
        problem = self.setting.problem
        bias, spread = np.empty((2, len(models.size)))
        for places, columns, Q, R in spans(self.setting.problem, problem.factor, models):
            loads = np.linalg.solve(R.mT, self.foci.T[columns])
            estimates = ((problem.factor[:, -1] @ Q)[:, None, :] @ loads)[:, 0]
            bias[places] = problem.total * ((estimates - self.target) ** 2).sum(axis=1)
            spread[places] = (loads**2).sum(axis=(1, 2))
        return bias, bias - self.truncated * self.variance * (self.wide - spread), spread


def _contrasts(focus: Any, setting: Setting) -> Floats:
    """The focus as combinations of the slopes, one to a row."""
    problem, encoder = setting.problem, setting.encoder
    if encoder is None:
        raise UsageError("FIC needs the labels of the data. Pass it to select().")
    if isinstance(focus, str | int | np.integer) or (isinstance(focus, Hashable) and focus in encoder.columns):
        if focus == "Intercept" and problem.intercept:
            return -problem.means[None, :-1]
        if focus not in encoder.columns:
            from fastsubset._input.data.messages import unknown

            raise unknown(focus, encoder.columns, f"FIC's focus {focus!r} is not the label of a coefficient.")
        return np.eye(1, problem.columns, encoder.columns.index(focus))
    rows = encoder.transform(focus, np.ones(problem.terms, np.bool_))
    if not len(rows) or np.isnan(rows).any():
        raise DataError("FIC's focus has missing values, or no rows. Give complete rows of every candidate column.")
    return rows - problem.means[:-1]


def _loads(foci: Floats, factor: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """The foci's estimators and the response, in an orthonormal basis of these columns."""
    Q, R = np.linalg.qr(factor[:, columns])
    return np.linalg.solve(R.T, foci.T[columns]), factor[:, -1] @ Q


def _check_estimable(foci: Floats, factor: Floats, basis: Ints) -> None:
    aliased = np.setdiff1d(np.arange(factor.shape[1]), basis)
    if len(aliased):
        relation = np.linalg.lstsq(factor[:, basis], factor[:, aliased], rcond=0)[0]
        allowed = _ESTIMABLE * np.abs(foci).max(axis=1, keepdims=True) * (1 + np.abs(relation).sum(axis=0))
        if (np.abs(foci[:, aliased] - foci[:, basis] @ relation) > allowed).any():
            raise UsageError(
                "The data do not determine FIC's focus, because some columns are constant or combinations of others. "
                "Exclude the redundant terms, or choose another focus."
            )
