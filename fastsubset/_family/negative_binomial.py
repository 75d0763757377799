"""Counts of variance μ + μ² / θ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.problem import Floats, Rows

from .base import Fault, Ground, fractional
from .binomial import Binomial
from .poisson import Poisson, count_faults, draw_counts
from .rowwise import Recast, RowFamily, divergence, log_peak
from .theta import ThetaProfile


@dataclass(frozen=True)
class NegativeBinomial(RowFamily):
    """Counts of variance mean + mean² / theta, with the log link. A weight multiplies a row's log likelihood.

    Without a `theta`, each model fits its own, which may be infinite: that is the Poisson.
    """

    theta: float | None = None
    name = "negative_binomial"
    has_counts, ends = True, (0.0,)

    def __post_init__(self) -> None:
        if self.theta is not None:
            object.__setattr__(self, "theta", number("theta", self.theta))

    @property
    def profiled(self) -> bool:
        return self.theta is None

    @property
    def extra_parameters(self) -> int:  # type: ignore[override]
        return int(self.profiled)

    @property
    def grounds(self) -> frozenset[Ground]:  # type: ignore[override]
        """A θ at the end of its range has no score equation, which a sandwich needs."""
        return RowFamily.grounds - {Ground.SCORES} if self.profiled else RowFamily.grounds

    @property
    def summary(self) -> tuple[str, ...]:  # type: ignore[override]
        source = "by maximum likelihood. Each deviance is at its own model's theta" if self.profiled else "as given"
        return (*RowFamily.summary, "theta = {theta:.6g}, " + source)

    @property
    def _theta(self) -> float:
        assert self.theta is not None, "ask the family of one model, from at()"
        return self.theta

    def at(self, theta: float) -> RowFamily:
        if not self.profiled:
            return self
        return Poisson() if theta == math.inf else NegativeBinomial(theta)

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        yield from count_faults(y, False, "negative binomial")
        if whole or self.profiled:  # whatever the weights: θ is fitted to the probabilities of the counts
            remedy = "Give counts, with the log of any exposure as `offset`, or use family='quasipoisson' for amounts."
            yield Fault(fractional(y), "The negative binomial response is not a whole number", remedy)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * (1 + self.mean(eta) / self._theta)

    def information(self, eta: Floats) -> Floats:
        return self._theta * Binomial().mean(eta - math.log(self._theta))

    def deviance(self, y: Floats, eta: Floats) -> Floats:
        trials, (success, failure) = y + self._theta, Binomial().logs(eta - math.log(self._theta))
        return 2 * trials * (divergence(y / trials, success) + divergence(self._theta / trials, failure))

    def log_saturated(self, y: Floats, weights: Floats) -> Floats:
        peaks = log_peak(y) + log_peak(np.array(self._theta)) - log_peak(y + self._theta)
        return weights * (peaks - np.log1p(y / self._theta))

    def recast(self, rows: Rows) -> Recast:
        """As a function of η, the likelihood is that of y successes and θ failures at log odds of η - log θ."""
        trials, offset = rows.y + self._theta, rows.offset - math.log(self._theta)
        return Recast(
            Binomial(), rows.y / trials, np.minimum(rows.y, self._theta) / trials, rows.weights * trials, offset
        )

    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        """A weight is the number of counts that a row is the mean of. A θ that is to be fitted is 1 / sigma² here.

        That fit needs whole counts, so each row then draws one.
        """
        if self.profiled:
            return draw_counts(rng.gamma(sigma**-2, mean * sigma**2) if sigma else mean, rng)
        return draw_counts(rng.gamma(self._theta * weights, mean / self._theta), rng) / weights

    def held_out_at(self, thetas: Floats, rows: Rows, eta: Floats) -> Floats:
        """Counted from the saturated Poisson model, like the deviance, so that different θ compare."""
        if not self.profiled:
            return self.held_out(rows, eta)
        errors = [self.at(theta).held_out(rows, row[None])[0] for theta, row in zip(thetas.tolist(), eta, strict=True)]
        return np.array(errors) + ThetaProfile(rows).saturated(1 / thetas)[0]

    def statsmodels_family(self, families: Any) -> Any:
        return families.NegativeBinomial(alpha=1 / self._theta)
