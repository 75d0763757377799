"""Intervals and p values from where, along each coefficient's line, the model would still have won.

Given that it won, an estimate is a t variable truncated to those places. The hybrid of Andrews, Kitagawa and McCloskey
also truncates to within K of the hypothesised value, where K is the simultaneous constant at a tenth of the error rate.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats

from .stretches import onward
from .tails import Simultaneous, log_mass

SHARE = 0.1  # of the error rate, which goes to the simultaneous constant
_WIDENINGS = np.append(1.0, 1 + np.geomspace(1e-3, 1e6, 10))  # of K, among which that of a p value is first placed
_PRECISION = 1e-10
_MOST_STEPS = 100


class Truncation(NamedTuple):
    """Places on one line, in standard errors from the estimate. The two are the same where it has been explored."""

    surely: Floats  # the model wins
    possibly: Floats
    complete: bool  # what is unexplored is too far off to matter


class Hybrid:
    """Each coefficient has two one-sided tests: against values below its estimate and, mirrored, above it."""

    def __init__(self, truncations: Sequence[Truncation], t: Floats, simultaneous: Simultaneous) -> None:
        self._t, self._simultaneous = t, simultaneous
        # What is unexplored counts against the finding: as a win beyond the estimate, and as a loss on the near side.
        parts = [onward(one.possibly, 0.0, side) for side in (1, -1) for one in truncations]
        parts += [-onward(one.surely, 0.0, -side)[:, ::-1] for side in (1, -1) for one in truncations]
        edges = np.zeros((len(parts), max(map(len, parts)), 2))
        for row, part in zip(edges, parts, strict=True):
            row[: len(part)] = part
        self._edges = edges.T.reshape(2, -1, 2, 2, len(t))  # start or end; stretch; beyond or near; test; coefficient
        self.p = self._p_values()

    def reach(self, alpha: float) -> Floats:
        """How many standard errors the intervals go below the estimates, and above them."""
        K = np.tile(self._simultaneous.constant(SHARE * alpha), (2, 1))
        wanted, endless = _log_odds_at(np.array(alpha)), np.full_like(K, np.inf)
        return _root(lambda shift: wanted - self._log_odds(shift, K), -K, K, -endless, endless)

    def _log_odds(self, shift: Floats, K: Floats) -> Floats:
        """Of a larger estimate than that seen, if the true value is `shift` below it. Its axes end as in `reach`."""
        shift, K = shift[..., None, None, None, :, :], K[..., None, None, None, :, :]
        edges = np.minimum(np.maximum(self._edges + shift, -K), K)
        masses = log_mass(edges[..., 0, :, :, :, :], edges[..., 1, :, :, :, :], self._simultaneous.df)
        sums = np.logaddexp.reduce(masses, axis=-4)
        beyond, near = sums[..., 0, :, :], sums[..., 1, :, :]
        return np.subtract(beyond, near, out=np.full_like(near, np.inf), where=near > -np.inf)

    def _p_values(self) -> Floats:
        """The largest error rate at which 0 stands. It is sought through its K, which has no inverse to compute."""
        shift, simultaneous = np.array([self._t, -self._t]), self._simultaneous

        def standing(K: Floats) -> Floats:
            odds = self._log_odds(shift, K[..., None, :]).min(axis=-2)
            wanted = _log_odds_at(np.minimum(simultaneous.chance(K) / SHARE, 1.0))
            return np.subtract(odds, wanted, out=np.full_like(odds, np.inf), where=wanted > -np.inf)

        grid = np.maximum(simultaneous.constant(SHARE), np.abs(self._t)) * _WIDENINGS[:, None]
        values = standing(grid)
        values[-1] = np.inf
        high, each = (values > 0).argmax(axis=0), np.arange(len(self._t))
        low = np.maximum(high - 1, 0)
        K = _root(standing, grid[low, each], grid[high, each], values[low, each], values[high, each])
        return np.minimum(simultaneous.chance(K) / SHARE, 1.0)


def _log_odds_at(alpha: Floats) -> Floats:
    """Of what each one-sided test gets of an error rate."""
    tail = (1 - SHARE) * alpha / (1 - SHARE * alpha) / 2
    with np.errstate(divide="ignore"):
        return np.log(tail / (1 - tail))


def _root(f: Callable[[Floats], Floats], old: Floats, new: Floats, at_old: Floats, at_new: Floats) -> Floats:
    """Where each entry changes sign between two points, by the Illinois method, or by halving beside an infinity."""
    with np.errstate(invalid="ignore", divide="ignore"):
        for _ in range(_MOST_STEPS):
            going = (np.abs(new - old) > _PRECISION * (1 + np.abs(new))) & (np.abs(at_new) > _PRECISION)
            if not going.any():
                break
            share = at_new / (at_new - at_old)
            point = new + going * np.where((share > 0) & (share < 1), share, 0.5) * (old - new)
            value = f(point)
            crossed = (value > 0) != (at_new > 0)
            old, at_old = np.where(crossed, new, old), np.where(crossed, at_new, at_old / 2)
            new, at_new = point, value
    return new
