"""All that the kernels know of a family: a row's loss, which is half its deviance, as a convex function of η.

Under a canonical link, with b the cumulant function and A its convex conjugate, the loss is b(η) − yη + A(y). Those
parts cancel where counts are large, so it is computed from the distance of η from the link of y, which leaves an error
in proportion to the residual. A binomial row is counted in its rarer outcome.
"""

from typing import Any

from fastsubset._family.rowwise import LOGIT_LOSS, POISSON_LOSS, PROBIT_LOSS
from fastsubset._kernels.runtime.compile import inline
from fastsubset._kernels.runtime.lanes import below, larger, load, smaller
from fastsubset._kernels.runtime.maths import exp, log

from .layout import FAR, GlmRows
from .links import exp_less_one, least_tilted, outcomes

_TINY = 1e-300
_SLOWEST = 1e-30


@inline
def is_canonical(code: int) -> bool:
    """Whether y plus the loss's slope is the mean, and its curvature the variance."""
    return code <= POISSON_LOSS


@inline
def respond(sample: GlmRows, row: int, eta: Any) -> tuple[Any, Any, Any]:
    """The loss, minus its slope (the residual), and its curvature. They keep their accuracy as μ nears y."""
    y = load(sample.y, row)
    if not is_canonical(sample.family):
        loss, up, up_bend, down, down_bend = outcomes(sample.family, sample.series, y, eta)
        return loss + load(sample.saturated, row), up - down, up_bend + down_bend
    count, sign = load(sample.count, row), 1.0 - 2.0 * (sample.family == LOGIT_LOSS) * below(0.5, y)
    clipped = smaller(larger(sign * eta, -FAR), FAR)
    beyond, distance = sign * eta - clipped, clipped - load(sample.link, row)
    power, empty = exp(distance), 1.0 - below(0.0, count)
    excess, mean = count * exp_less_one(distance, power) + empty * power, (count + empty) * power
    loss = 0.0 - count * (distance + beyond)
    if sample.family == LOGIT_LOSS:
        whole = 1.0 + excess
        inverse = 1.0 / whole
        rest, lost = (1.0 - count) * inverse, (excess - (whole - 1.0)) * inverse
        return loss + log(whole) + lost + larger(beyond, 0.0), 0.0 - sign * excess * rest, mean * inverse * rest
    return loss + excess + larger(beyond, 0.0) * mean, 0.0 - excess, mean


@inline
def fading(sample: GlmRows, row: int, eta: Any) -> tuple[Any, Any, float]:
    """Positive rates `down` and `up` at which the curvature v can fade as η falls and rises; and `linked`, 0 or 1.

    Where the slope has risen by v m, the curvature is at least v (1 − up m)(1 + linked down m), and likewise for a
    fall. A sum of losses may give the mean of their rates, weighted by their curvatures, if it is not `linked`.
    """
    if sample.family == POISSON_LOSS:
        return 0.0 * eta + 1.0, 0.0 * eta + _SLOWEST, 1.0
    if sample.family == LOGIT_LOSS:
        odds = exp(smaller(larger(eta, -FAR), FAR))
        return 1.0 / (1.0 + odds), odds / (1.0 + odds), 1.0
    y = load(sample.y, row)
    _, up, up_bend, down, down_bend = outcomes(sample.family, sample.series, y, eta)
    falling, whole = down_bend * (down_bend / (down + _TINY)), up_bend + down_bend + _TINY
    if sample.family != PROBIT_LOSS:  # the successes' slope is bounded
        falling += up_bend * smaller(up_bend / larger(y - up, _TINY), 1.0)
    return falling / whole + _SLOWEST, up_bend * (up_bend / (up + _TINY)) / whole + _SLOWEST, 0.0


@inline
def variance_at(sample: GlmRows, mean: Any) -> tuple[Any, Any, float]:
    """Under a canonical link: the variance, which is concave in the mean; its slope; and its greatest value."""
    bend = 1.0 * (sample.family == LOGIT_LOSS)
    return larger(mean * (1.0 - bend * mean), 0.0), 1.0 - 2.0 * bend * mean, 0.25 if bend else 1.0 / _TINY


@inline
def conjugate(sample: GlmRows, row: int, mean: Any) -> Any:
    """At least the convex conjugate of the loss less its constant, at the slope mean − y. If canonical, A(mean)."""
    if not is_canonical(sample.family):
        y = load(sample.y, row)
        return 0.0 - least_tilted(sample.family, sample.series, y, mean - y)
    mean = larger(mean, _TINY)
    if sample.family == LOGIT_LOSS:
        rest = larger(1.0 - mean, _TINY)
        return mean * log(mean) + rest * log(rest)
    return mean * log(mean) - mean
