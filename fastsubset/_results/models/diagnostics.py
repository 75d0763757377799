"""How well a fitted model meets the assumptions of least squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fastsubset._core.problem import Floats, Rows
from fastsubset._fitting.deletion import HIGH_LEVERAGE, Deletions
from fastsubset._input import Encoder
from fastsubset._input.design.absorbed import level_starts
from fastsubset._input.reduce.dummies import Dummies
from fastsubset._results.show.display import Page, figure
from fastsubset._stored import Storable

from .absorbed import absorbed_variance
from .fitted import FittedModel
from .inflation import inflation

_SHAPIRO_ROWS = 5000  # beyond this its p value is not reliable
_MAX_LAGS = 10
_EXACT = 1e-10  # 1 less a leverage that is 1 but for rounding


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Storable):
    """`rows`: each row's fitted, residual, standardised, studentised, leverage and cooks_distance.

    `vif`: each column's variance inflation factor. `gvif`: each term's, generalised to several columns.
    `tests`: the statistic and p value of each test of normality, constant variance and serial correlation.
    """

    formula: str
    rows: pd.DataFrame
    vif: "pd.Series[float]"
    gvif: "pd.Series[float]"
    tests: pd.DataFrame

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()

    def _page(self) -> Page:
        columns = {"test": list(self.tests.index), "checks": list(self.tests["checks"])}
        for name in ("statistic", "p"):
            columns[name] = ["" if np.isnan(value) else f"{value:.4g}" for value in self.tests[name]]
        extremes = {
            "|studentised residual|": self.rows["studentised"].abs(),
            "leverage": self.rows["leverage"],
            "Cook's distance": self.rows["cooks_distance"],
            "VIF": self.vif,
        }
        notes = [
            f"Largest {name}: {figure(values.max())}, at {values.idxmax()}"
            for name, values in extremes.items()
            if values.notna().any()
        ]
        return Page([f"Diagnostics of {self.formula}"], columns, "test", notes)


def diagnose(model: FittedModel, rows: Rows, index: Any) -> Diagnostics:
    """A row that counts several times is described by one of its copies, and tested as so many rows in a run."""
    fit, df, effects, given = model._fit, model.df_residual, model._origin.encoder.level_effects, rows
    rows = rows if effects is None else effects.taken_from(rows)
    fitted = fit.predict(rows.X) + rows.offset
    weighted = (rows.y - fitted) * np.sqrt(rows.weights)
    leverage = (fit.unit_variance(rows.X) + absorbed_variance(model._origin, rows.levels)) * rows.weights
    spare, deletions = np.where(leverage < 1, 1 - leverage, np.nan), Deletions(fit.problem, rows)
    for row in np.flatnonzero((leverage > HIGH_LEVERAGE) & (rows.frequencies == 1)).tolist():
        if effects is None:
            error, left = deletions.leave_out(row, model._model.which[0], model._size)
        else:  # each level with one row has such a leverage, so there may be too many to refit
            error, left = (weighted[row] / spare[row], spare[row]) if spare[row] > _EXACT else (0.0, 0.0)
        weighted[row], spare[row] = (error * left, left) if left else (0.0, np.nan)
    with np.errstate(all="ignore"):  # what is undefined is NaN
        standardised = weighted / (model.sigma * np.sqrt(spare))
        studentised = standardised * np.sqrt((df - 1 if df > 1 else np.nan) / np.maximum(df - standardised**2, 0))
        cooks = standardised**2 * leverage / (spare * (model.n - df))
    table = {
        "fitted": fitted,
        "residual": rows.y - fitted,
        "standardised": standardised,
        "studentised": studentised,
        "leverage": np.minimum(leverage, 1.0),
        "cooks_distance": cooks,
    }
    X = (given.X - (fit.problem.means if effects is None else effects.centre)[:-1]) / fit.problem.scales[:-1]
    variance_test = _breusch_pagan(weighted, X[:, fit.basis], rows, model._origin.encoder)
    tests = _tests(weighted, variance_test, rows.frequencies)
    return Diagnostics(model.formula, pd.DataFrame(table, index=index), *inflation(model, given), tests)


def _tests(residuals: Floats, variance_test: tuple[float, float], frequencies: Floats) -> pd.DataFrame:
    """The tests that need a sequence of rows are NaN if some frequency is not a whole number."""
    undefined = (np.nan, np.nan)
    shapiro = watson = ljung = undefined
    if (frequencies == np.rint(frequencies)).all() and np.ptp(residuals) > 0:
        copies = frequencies.astype(np.int64)
        if 3 <= copies.sum() <= _SHAPIRO_ROWS:
            shapiro = tuple(stats.shapiro(np.repeat(residuals / np.abs(residuals).max(), copies)))
        watson = float(np.sum(np.diff(residuals) ** 2) / (frequencies @ residuals**2)), np.nan
        ljung = _ljung_box(np.repeat(residuals, np.minimum(copies, 2 * _MAX_LAGS)), residuals, frequencies)
    rows = {
        "shapiro_wilk": ("normality", *shapiro),
        "jarque_bera": ("normality", *_jarque_bera(residuals, frequencies)),
        "breusch_pagan": ("constant variance", *variance_test),
        "durbin_watson": ("serial correlation", *watson),
        "ljung_box": ("serial correlation", *ljung),
    }
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=["checks", "statistic", "p"])


def _jarque_bera(residuals: Floats, frequencies: Floats) -> tuple[float, float]:
    """SciPy's takes no frequencies."""
    centred = residuals - np.average(residuals, weights=frequencies)
    with np.errstate(all="ignore"):
        centred /= np.sqrt(np.average(centred**2, weights=frequencies))
    skewness, kurtosis = (np.average(centred**power, weights=frequencies) for power in (3, 4))
    statistic = frequencies.sum() / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return statistic, stats.chi2.sf(statistic, 2)


def _breusch_pagan(residuals: Floats, X: Floats, rows: Rows, encoder: Encoder) -> tuple[float, float]:
    """Koenker's form: n R² of the squared residuals on the model's columns, and on any absorbed factors."""
    if not X.size and rows.levels is None:
        return np.nan, np.nan
    frequencies, roots, absorbed, between = rows.frequencies, np.sqrt(rows.frequencies)[:, None], 0, 0.0
    values = np.column_stack([X, (residuals / (np.abs(residuals).max() or 1.0)) ** 2])
    values -= np.average(values, axis=0, weights=frequencies)
    lengths = np.linalg.norm(values * roots, axis=0)
    values /= np.where(lengths > 0, lengths, 1.0)
    if rows.levels is not None:
        dummies = Dummies(rows.levels, level_starts(encoder.absorbed), frequencies)
        values = dummies.take_out(values)[:]
        absorbed, between = dummies.rank - 1, 1 - float(frequencies @ values[:, -1] ** 2)
    values *= roots
    slopes, _, rank, _ = np.linalg.lstsq(values[:, :-1], values[:, -1], rcond=None)
    statistic = frequencies.sum() * (between + np.sum((values[:, :-1] @ slopes) ** 2)) if lengths[-1] else np.nan
    return statistic, stats.chi2.sf(statistic, rank + absorbed)


def _ljung_box(shortened: Floats, residuals: Floats, frequencies: Floats) -> tuple[float, float]:
    """Over the first min(10, n / 5) lags. `shortened` is the sequence with its long runs cut to more than any lag."""
    n, mean = frequencies.sum(), np.average(residuals, weights=frequencies)
    lags = np.arange(1, min(_MAX_LAGS, max(int(n) // 5, 1)) + 1)
    squares, series = frequencies @ (residuals - mean) ** 2, shortened - mean
    cut = squares - series @ series  # each copy that was cut adds its square at every lag
    correlations = np.array([series[lag:] @ series[:-lag] + cut for lag in lags]) / squares
    statistic = n * (n + 2) * np.sum(correlations**2 / (n - lags))
    return statistic, stats.chi2.sf(statistic, len(lags))
