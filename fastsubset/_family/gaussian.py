"""Least squares."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.problem import Floats, Problem, Rows

from .base import Family, Ground
from .likelihood import FittedVariance


@dataclass(frozen=True)
class Gaussian(Family):
    """A weight is a precision."""

    name, link_name = "gaussian", "identity"
    grounds = frozenset(Ground) - {Ground.OVERDISPERSION}
    extra_parameters, needs_rows = 1, False
    measure, measure_label, error_label, statistic = "rss", "RSS", "squared error", "t"
    degeneracy = "fits the rows exactly"
    summary = (
        "n = {n}, size = {size}, RSS = {rss}, R2 = {r2:.4f}, adjusted R2 = {adjusted_r2:.4f}",
        "Residual standard error {sigma:.4g} on {df:.12g} degrees of freedom",
    )

    def likelihood(self, problem: Problem) -> FittedVariance:
        return FittedVariance(problem.n, problem.n * (math.log(2 * math.pi / problem.n) + 1) - problem.log_weights)

    def target(self, rows: Rows) -> Floats:
        return rows.y - rows.offset

    def error_df(self, residual_df: float) -> float:
        return residual_df

    def mean(self, eta: Floats) -> Floats:
        return eta

    def variance(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        return rng.normal(mean, sigma / np.sqrt(weights))

    def in_statsmodels(self, sm: Any, y: Any, X: Any, offset: Floats, weights: Floats, counts: Any, **own: Any) -> Any:
        return sm.OLS(y, X, **own) if (weights == 1).all() else sm.WLS(y, X, weights=weights, **own)
