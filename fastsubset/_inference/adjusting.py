"""The choice of method for one model, and its p values and intervals by that method."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import limit
from fastsubset._core.problem import EXACT_FIT, Bools, Floats, Ints, Models
from fastsubset._criteria import Rule
from fastsubset._family.likelihood import KnownDispersion
from fastsubset._family.problem import family_of, likelihood_of, pearson_dispersion
from fastsubset._fitting.glm_fit import Kept
from fastsubset._fitting.linear import Fit
from fastsubset._fitting.rank import fit_alone, fit_largest

from .exploring import LineWalk, explore
from .hybrid import SHARE, Hybrid, Truncation
from .listing import is_listable, list_truncations
from .quadratic import doubt, stand_in
from .rivals import Contest
from .stretches import EVERYWHERE, NOWHERE, grown
from .tails import Simultaneous, Split, log_pairs, radius

BUDGET = 1e9  # of work, in the kernels' rough nanoseconds
_ON_EDGE = 1e-6  # standard errors


class Chosen(NamedTuple):
    """A model, and all that is known of how it was chosen."""

    fit: Fit
    model: Models  # a batch of one
    sizes: range  # no model outside them could have been chosen
    rule: Rule | None  # by which it is the proven winner, if it is
    dispersion: float  # its own
    df: float  # its residual degrees of freedom
    largest: Kept | None  # the fit of all the terms, for a family that needs the rows


@dataclass(frozen=True)
class Adjustment:
    """Its answers have an entry for the intercept, and then one for each design column. Those without a fit are NaN."""

    methods: list[str] | None  # None without an estimate of sigma
    places: Ints  # of the coefficients that have a fit
    estimates: Floats
    errors: Floats
    p: Floats
    simultaneous: Simultaneous | Split | None = None
    hybrid: Hybrid | None = None

    def bounds(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = np.full((2, len(self.p)), np.nan)
        if self.simultaneous is not None:
            alpha = 1 - level
            below, above = self.hybrid.reach(alpha) if self.hybrid else (self.simultaneous.constant(alpha),) * 2
            ends = self.estimates - below * self.errors, self.estimates + above * self.errors
            lower[self.places], upper[self.places] = _agreeing(*ends, self.p[self.places] < alpha)
        return lower, upper


def adjust(chosen: Chosen, sigma: float | None = None, time_limit: float | None = None) -> Adjustment:
    """Without a time limit, the searches get a fixed budget of work."""
    fit, problem = chosen.fit, chosen.fit.problem
    places = np.append(np.zeros(int(problem.intercept), np.int64), fit.basis + 1)
    estimates, p = fit.coefficients()[places], np.full(problem.columns + 1, np.nan)
    largest = fit_largest(problem)
    rank = int(largest.size[0])
    variance, df = _error_variance(chosen, largest) if sigma is None else (sigma**2, math.inf)
    errors = math.sqrt(variance) * fit.unit_errors()[places]
    if math.isnan(variance) or not len(places):
        return Adjustment(None, places, estimates, errors, p)

    t, simultaneous = estimates / errors, _simultaneous(chosen, places, rank, df)
    contest = _contest(chosen, variance, t) if np.isfinite(errors).all() else None
    methods, hybrid = np.full(len(p), "aliased", object), None
    if contest is None:
        p[places], methods[places] = simultaneous.chance(np.abs(t)), "simultaneous"
    else:
        truncations = _truncate(contest, simultaneous, time_limit)
        hybrid = Hybrid(truncations, t, simultaneous)
        p[places], methods[places] = hybrid.p, ["hybrid" + ", incomplete" * (not one.complete) for one in truncations]
    return Adjustment(methods.tolist(), places, estimates, errors, p, simultaneous, hybrid)


def adjust_effects(chosen: Chosen, sigma: float | None, estimates: Floats, own: Floats, borrowed: Floats) -> Adjustment:
    """For the levels of absorbed factors, which are too many for a search along each one's line.

    An estimate has its `own` unit variance, of a part that is the same in every model, and one `borrowed` from the
    slopes. The answers have an entry for each estimate.
    """
    places, largest = np.arange(len(estimates)), fit_largest(chosen.fit.problem)
    variance, df = _error_variance(chosen, largest) if sigma is None else (sigma**2, math.inf)
    errors = np.sqrt(variance * (own + borrowed))
    if math.isnan(variance):
        return Adjustment(None, places, estimates, errors, np.full(len(places), np.nan))
    slopes = _simultaneous(chosen, np.zeros(1, np.int64), int(largest.size[0]), df)  # as for an intercept
    split = Split(np.sqrt(own / (own + borrowed)), np.sqrt(borrowed / (own + borrowed)), slopes)
    p = split.chance(np.abs(estimates / errors))
    return Adjustment(["simultaneous"] * len(places), places, estimates, errors, p, split)


def _truncate(contest: Contest, simultaneous: Simultaneous, time_limit: float | None) -> list[Truncation]:
    if is_listable(contest):
        truncations = list_truncations(contest)
    else:
        with limit(time_limit):
            truncations = explore(contest, _walks(contest.t, simultaneous), BUDGET if time_limit is None else math.inf)
    if blur := contest.doubt:
        return [Truncation(grown(surely, -blur), grown(possibly, blur), done) for surely, possibly, done in truncations]
    # Only rounded data put an estimate right on an edge, where the inversion would give a short interval far from it.
    tied = Truncation(NOWHERE, EVERYWHERE, True)
    return [tied if (np.abs(one.possibly) < _ON_EDGE).any() else one for one in truncations]


def _error_variance(chosen: Chosen, largest: Models) -> tuple[float, float]:
    """From the model of all the terms, since the chosen one's is too small; and its degrees of freedom."""
    problem, df = chosen.fit.problem, chosen.df - float(largest.size[0] - chosen.model.size[0])
    if not family_of(problem).needs_rows:
        return (float(largest.deviance[0]) / df if df > 0 else math.nan), df
    if isinstance(likelihood_of(problem), KnownDispersion):  # then all the models have one dispersion
        estimated = chosen.dispersion != 1 and chosen.dispersion == pearson_dispersion(problem)
        return chosen.dispersion, df if estimated else math.inf
    return (math.nan if chosen.largest is None else chosen.largest.dispersion * problem.n / df), df


def _simultaneous(chosen: Chosen, places: Ints, rank: int, df: float) -> Simultaneous:
    """A free coefficient's direction is orthogonal to the forced columns. Any other adds one dimension of its own."""
    problem = chosen.fit.problem
    forced = np.append(True, np.repeat(problem.forced, np.diff(problem.starts)))
    fixed = fit_alone(problem, problem.forced).size[0] if problem.forced.any() else 0
    dimensions = np.maximum(rank - fixed + forced[places], 1.0)
    if len(chosen.fit.aliased):  # then a forced column's place in the basis can change
        dimensions[:] = rank + problem.intercept
    return Simultaneous(dimensions, log_pairs(problem, chosen.sizes[-1], fixed), df)


def _contest(chosen: Chosen, variance: float, t: Floats) -> Contest | None:
    problem, blur = chosen.fit.problem, 0.0
    if chosen.rule is None or variance <= EXACT_FIT * problem.total:
        return None
    if family_of(problem).needs_rows:
        if chosen.largest is None or chosen.largest.separated:
            return None
        problem = stand_in(problem, chosen.largest, variance)
        blur = doubt(chosen.fit.problem, problem, variance)
    return Contest(problem, chosen.model, chosen.fit.basis, chosen.rule, chosen.sizes, math.sqrt(variance), t, blur)


def _walks(t: Floats, simultaneous: Simultaneous) -> list[LineWalk]:
    """Each way from an estimate for its interval, and from 0 for its p value, until the rest has next to no weight."""
    end, negligible, slight = (float(radius(1.0, simultaneous.df, chance)) for chance in (0.02, 2e-6, 2e-4))
    walks = []
    for line, K in enumerate(simultaneous.constant(SHARE * 0.01).tolist()):
        for side in (1, -1):
            walks.append(LineWalk(line, 0.0, side, min(end + negligible, 2 * K)))
            walks.append(LineWalk(line, -float(t[line]), side, min(slight, K), handicap=end + 2))
    return walks


def _agreeing(lower: Floats, upper: Floats, rejected: Bools) -> tuple[Floats, Floats]:
    """Rounding, or the long tails of a truncated t, can leave 0 on the wrong side of an end. The p value decides."""
    tiny, inside = np.finfo(float).tiny, (lower <= 0) & (upper >= 0)
    raised, lowered = rejected & inside & (-lower < upper), rejected & inside & (-lower >= upper)
    lower = np.where(raised, tiny, np.where(rejected, lower, np.minimum(lower, 0.0)))
    upper = np.where(lowered, -tiny, np.where(rejected, upper, np.maximum(upper, 0.0)))
    return lower, upper
