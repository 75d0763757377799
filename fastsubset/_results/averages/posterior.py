"""The distribution of one coefficient across the models."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsubset._core.checks import number
from fastsubset._core.problem import Floats
from fastsubset._results.show.display import figure
from fastsubset._stored import Storable

_NORMAL = 1e9  # degrees of freedom that stand in for more
_CELLS = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Storable):
    """A spike at zero, for the models without the coefficient, and a mixture of t densities for those with it."""

    name: Hashable
    spike: float  # the probability that the coefficient is exactly 0
    _weights: Floats  # they add up to 1 - spike
    _locations: Floats
    _scales: Floats
    _df: Floats

    def pdf(self, x: ArrayLike) -> Any:
        """The density away from the spike. Its area is 1 - spike."""
        from scipy.special import betaln

        df = np.minimum(self._df, _NORMAL)
        height = np.exp(-betaln(df / 2, 0.5)) / np.sqrt(df) / self._scales
        return self._mix(x, lambda t: height * np.exp(-(df + 1) / 2 * np.log1p(t * t / df)))

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of at most x, the spike included."""
        from scipy.special import stdtr

        return self._mix(x, lambda t: stdtr(self._df, t)) + self.spike * (np.asarray(x) >= 0)

    def quantile(self, probability: float) -> float:
        from scipy.optimize import brentq
        from scipy.special import stdtrit

        chance, at_zero = number("probability", probability, below=1), self.cdf(0.0)
        if at_zero - self.spike <= chance <= at_zero:
            return 0.0
        # A mixture's quantile lies among those of its parts.
        ends = np.append(self._locations + self._scales * stdtrit(self._df, chance), [0.0] * (self.spike > 0))
        low, high, width = ends.min(), ends.max(), self._scales.min()
        return float(brentq(lambda x: self.cdf(x) - chance, low - width, high + width, xtol=1e-10 * width, maxiter=500))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """With equal tails. An end that falls in the spike is 0."""
        tail = (1 - number("level", level, below=1)) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def __repr__(self) -> str:
        low, high = map(figure, self.interval())
        return f"<Posterior of {self.name!r}: 0 with probability {self.spike:.4g}, 95% within {low} to {high}>"

    def _mix(self, x: ArrayLike, part: Any) -> Any:
        points = np.asarray(x, dtype=np.float64)
        flat, step = points.ravel(), max(_CELLS // max(len(self._weights), 1), 1)
        chunks = np.split(flat, range(step, len(flat), step))
        values = [part((chunk[:, None] - self._locations) / self._scales) @ self._weights for chunk in chunks]
        return np.concatenate(values).reshape(points.shape)[()]
