"""A criterion that the user writes, inverted by bisection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Ints
from fastsubset._family.base import Ground
from fastsubset._fitting.rank import least_rss

from .base import BaseCriterion, Rule, Setting

_PROBES = 200  # values of RSS at which each size is checked
_HALVINGS = 48  # of an interval at most 56 wide in log RSS, which leaves 2e-13
_TAKEN = {
    "terms",
    "size",
    "rss",
    "deviance",
    "separated",
    "r2",
    "action",
    "term",
    "guide",
    "best_by",
    "eic_se",
    "proven",
}  # the other columns of a table, its CSV and a path


@dataclass(frozen=True)
class Criterion(BaseCriterion):
    """Your own criterion f(rss, k, n), which must rise with RSS. Lower is better.

    k counts the coefficients, with the intercept, and n the rows. f may return inf to rule out a model. It is
    called with arrays if it accepts them, and otherwise once for each model. `name` heads its column in the table.
    For other families than the Gaussian, `rss` is the deviance.
    """

    f: Callable[[Any, Any, float], Any]
    name: str = "criterion"
    deviance_scale = False
    ground = Ground.DEVIANCE

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise UsageError(f"Criterion needs a function f(rss, k, n), not {self.f!r}.")
        if not isinstance(self.name, str) or not self.name.isidentifier() or self.name in _TAKEN:
            taken = ", ".join(sorted(_TAKEN))
            raise UsageError(f"A criterion's name must be an identifier other than {taken}; not {self.name!r}.")

    def bind(self, setting: Setting) -> Rule:
        problem = setting.problem
        # Every model's RSS lies between these, with room for rounding.
        least, most = least_rss(problem) / 2, problem.total * (1 + 1e-9)
        f = self.f if _takes_arrays(self.f, problem.total, setting) else _one_at_a_time(self.f)
        rule = _Bisected(f, setting.n, problem.base, setting.sizes, least, most)
        rule.check()
        return rule


def _takes_arrays(f: Callable[..., Any], rss: float, setting: Setting) -> bool:
    k = np.full(2, setting.k[setting.sizes[0]], dtype=np.int64)
    try:
        with np.errstate(all="ignore"):
            return np.shape(f(np.array([rss / 2, rss]), k, setting.n)) == (2,)
    except (TypeError, ValueError):
        return False


def _one_at_a_time(f: Callable[..., Any]) -> Callable[..., Any]:
    # The items of arrays, unlike Python's numbers, give inf when divided by zero.
    return lambda rss, k, n: [f(one, its, n) for one, its in zip(rss, k, strict=True)]


@dataclass(frozen=True)
class _Bisected:
    f: Callable[..., Any]
    n: float
    base: int  # k, less the size
    sizes: range
    least: float
    most: float
    surcharge = None

    def score(self, rss: Floats, size: Ints) -> Floats:
        rss, size = np.broadcast_arrays(rss, size)
        wanted = (size >= self.sizes.start) & (size < self.sizes.stop)  # f need not be defined for the other sizes
        scores = np.full(rss.shape, np.inf)
        if wanted.any():
            try:
                with np.errstate(all="ignore"):
                    scores[wanted] = self.f(rss[wanted], size[wanted].astype(np.int64) + self.base, self.n)
            except (TypeError, ValueError, ArithmeticError) as error:
                raise UsageError(
                    f"The criterion must be a function f(rss, k, n) that gives a number: {error}"
                ) from error
        undefined = ~(scores > -np.inf)
        if undefined.any():
            raise UsageError(
                f"The criterion gives {scores[undefined][0]} at rss={rss[undefined][0]:.6g}, "
                f"k={size[undefined][0] + self.base}. Return inf to rule a model out, or set max_size."
            )
        return scores

    def threshold(self, value: float, size: Ints) -> Floats:
        low, high = np.full(np.shape(size), self.least), np.full(np.shape(size), self.most)
        reachable = self.score(low, size) <= value
        for _ in range(_HALVINGS):
            middle = np.sqrt(low) * np.sqrt(high)
            within = self.score(middle, size) <= value
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return np.where(reachable, high, 0.0)  # the upper end, so that no model is lost

    def check(self) -> None:
        """Refuse a function that falls anywhere on a grid of RSS, or never rises."""
        rss = np.geomspace(self.least, self.most, _PROBES)
        scores = self.score(rss, np.array(self.sizes)[:, None])
        before, after = scores[:, :-1], scores[:, 1:]
        falls = (after < before) & ~np.isclose(after, before, rtol=1e-13, atol=0)
        flat = (scores[:, -1] == scores[:, 0]) & np.isfinite(scores[:, 0])
        faulty = np.flatnonzero(falls.any(axis=1) | flat)
        if len(faulty):
            raise UsageError(
                f"The criterion does not rise with RSS at k={self.sizes[faulty[0]] + self.base}, so the search "
                "could not be exact. Lower must be better: negate a measure of fit, or set max_size."
            )
