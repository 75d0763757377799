"""Proportional hazards, by the partial likelihood with Efron's ties."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Rows

from .base import Ground
from .poisson import Poisson
from .risk_sets import RiskSets


@dataclass(frozen=True)
class Cox(Poisson):
    """The events are Poisson counts, with a free intercept for each risk set. A weight is a case weight."""

    name, wrapper = "cox", "Surv"
    grounds = Poisson.grounds - {Ground.OVERDISPERSION}
    has_times, has_counts, predicts_mean = True, False, False
    counted, error_label = "events", "partial likelihood loss"
    degeneracy = "has an infinite coefficient"
    summary = (
        "Family cox, with Efron's ties",
        "n = {n}, events = {sample_size:.12g}, size = {size}, share of the null deviance explained = {r2:.4f}",
        "Log partial likelihood {loglik}, against {null_loglik} without terms",
    )

    @property
    def ratio(self) -> str:
        return "hazard ratio"

    def target(self, rows: Rows) -> Floats:
        """It only tells one response from another."""
        assert rows.times is not None
        return rows.times / (rows.times.max() or 1.0) + rows.y

    def risk_sets(self, rows: Rows) -> RiskSets:
        return RiskSets.of(rows)

    def with_baseline(self, rows: Rows, eta: Floats) -> Floats:
        sets, whole = RiskSets.of(rows), np.full(len(eta), -np.inf)
        whole[sets.order] = eta[sets.order] + sets.hazards(eta[sets.order]).by_row
        return whole

    def held_out(self, rows: Rows, eta: Floats) -> Floats:
        """-2 log L of these rows alone."""
        if not rows.y.any():
            return np.zeros(len(eta))
        sets = RiskSets.of(rows)
        return np.array([sets.loss((one + rows.offset)[sets.order]) for one in eta])

    def validation_error(
        self, training: Rows, test: Rows, predict: Callable[[Floats], Floats], thetas: Floats
    ) -> Floats:
        """What the test rows add to -2 log L of the training rows (Verweij and van Houwelingen, 1993)."""
        both = training.joined(test)
        eta = predict(both.X)
        return self.held_out(both, eta) - self.held_out(training, eta[:, : len(training.y)])

    def check_drawable(self) -> None:
        raise UsageError(
            "simulate cannot draw survival times, since a Cox model says nothing of the baseline hazard or the "
            "censoring. Draw the data yourself, and call select on each set."
        )

    def timed_in_statsmodels(self, sm: Any, rows: Rows, X: Any) -> Any:
        if (rows.weights != 1).any():
            raise UsageError("statsmodels' PHReg has no weights. Read the model's summary(), or search without them.")
        return sm.PHReg(rows.times, X, rows.y, strata=rows.strata, offset=rows.offset, ties="efron")
