"""All that the kernels know of a family: a row's loss, which is half its deviance, as a convex function of η.

Under a canonical link, with b the cumulant function and A its convex conjugate, the loss is b(η) − yη + A(y). Those
parts cancel where counts are large, so it is computed from the distance of η from the link of y, which leaves an error
in proportion to the residual. A binomial row is counted in its rarer outcome.
"""

from typing import Any

from fastsubset._family.rowwise import LOGIT_LOSS, POISSON_LOSS
from fastsubset._kernels.runtime.compile import inline
from fastsubset._kernels.runtime.lanes import below, larger, load, smaller
from fastsubset._kernels.runtime.maths import exp, log

from .layout import FAR, GlmRows
from .links import exp_less_one, least_tilted, outcomes

_TINY = 1e-300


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
