"""Successes out of trials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastsubset._core.checks import choice
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats, Rows

from .base import Fault, Ground, not_whole
from .links import LINKS
from .rowwise import KernelFamily, Recast, divergence, log_peak, x_log_x

_FORMS = "Give 0 and 1, two text labels, two columns of successes and failures, or shares with `weights` as trials."


def _rarer(y: Floats, weights: Floats) -> Floats:
    # A share near 1 has lost digits of its failures, which their being whole restores.
    whole = np.rint(weights * (1 - y)) / weights
    return np.minimum(y, np.where(np.abs(whole - (1 - y)) <= np.finfo(float).eps, whole, 1 - y))


@dataclass(frozen=True)
class Binomial(KernelFamily):
    """The response is the share of successes, and the weight is the number of trials."""

    link: str = "logit"
    name = "binomial"
    grounds = KernelFamily.grounds | {Ground.OVERDISPERSION}
    has_trials, has_counts, ends = True, True, (0.0, 1.0)

    @property
    def link_name(self) -> str:
        return self.link

    @property
    def canonical(self) -> bool:
        return self.link == "logit"

    @property
    def code(self) -> int:
        return LINKS[self.link].code

    @property
    def series(self) -> Floats:
        return LINKS[self.link].series

    def with_link(self, link: object) -> Self:
        return replace(self, link=choice("link", link, LINKS))

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        yield Fault((y < 0) | (y > 1), "The binomial response is outside 0 to 1", _FORMS)
        if whole:
            yield not_whole(y, "The binomial response is neither 0 nor 1", _FORMS)

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        """Of the probabilities of a success and of a failure."""
        return LINKS[self.link].logs(eta)

    def mean(self, eta: Floats) -> Floats:
        return LINKS[self.link].mean(eta)

    def predictor(self, mean: Floats) -> Floats:
        return LINKS[self.link].predictor(mean)

    def variance(self, eta: Floats) -> Floats:
        success, failure = self.logs(eta)
        return np.exp(success) * np.exp(failure)

    def information(self, eta: Floats) -> Floats:
        return LINKS[self.link].information(eta)

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        success, failure = self.logs(eta)
        return 2 * (divergence(y, success) + divergence(1 - y, failure))

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        rarer = weights * _rarer(y, weights)
        return log_peak(rarer) + log_peak(weights - rarer) - log_peak(weights) if rarer.any() else rarer

    def recast(self, rows: Rows) -> Recast:
        return Recast(self, rows.y, _rarer(rows.y, rows.weights), rows.weights, rows.offset)

    def residual(self, y: Floats, eta: Floats) -> Floats:
        return (y - self.mean(eta)) * LINKS[self.link].gain(eta)

    def conjugate(self, y: Floats) -> Floats:
        return x_log_x(y) + x_log_x(1 - y)

    def reach(self, y: Floats) -> tuple[Floats, Floats]:
        below, above = LINKS[self.link].straight
        return np.where(below | (y == 0), 0.0, -np.inf), np.where(above | (y == 1), 1.0, np.inf)

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        """A beta distribution of the probabilities gives any dispersion from 1 up to the number of trials."""
        if (weights % 1).any():
            raise DataError("Binomial weights are numbers of trials, so to be simulated they must be whole.")
        if sigma > 1:
            if (weights <= sigma**2).any():
                raise DataError(f"A dispersion of {sigma**2:.4g} needs more trials than that in each row. Lower sigma.")
            size, inside = (weights - sigma**2) / (sigma**2 - 1), np.clip(mean, 1e-300, 1 - 1e-16)
            mean = rng.beta(size * inside, size * (1 - inside))
        return rng.binomial(weights.astype(np.int64), mean) / weights

    def statsmodels_family(self, families: Any) -> Any:
        return families.Binomial(getattr(families.links, LINKS[self.link].in_statsmodels)())


@dataclass(frozen=True)
class QuasiBinomial(Binomial):
    name, criterion, quasi = "quasibinomial", "qaic", True
    grounds = frozenset({Ground.DEVIANCE, Ground.OVERDISPERSION})
