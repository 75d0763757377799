"""All that the kernels know of a family, for lanes of rows. The link is the canonical one.

With b the cumulant function and A its convex conjugate, a row's deviance is 2 (b(η) − yη + A(y)). Those parts cancel
where counts are large, so it is computed from the distance of η from the link of y, which leaves an error in
proportion to the residual. A binomial row is counted in its rarer outcome.
"""

import math
from typing import Any

from fastsubset._family.families import BINOMIAL
from fastsubset._kernels.runtime.compile import inline
from fastsubset._kernels.runtime.lanes import below, larger, load, magnitude, smaller
from fastsubset._kernels.runtime.maths import exp, log

from .layout import FAR, GlmRows

_BINOMIAL = BINOMIAL.code
_TINY = 1e-300


@inline
def _exp_less_one(x: Any, power: Any) -> Any:
    """`power` is exp(x). Near 0 the series takes over, whose next term is below rounding there."""
    near, square = below(magnitude(x), 2.0**-5), x * x
    late = 1 / 120 + x * (1 / 720) + square * (1 / 5040 + x * (1 / 40320))
    series = x + square * (1 / 2 + x * (1 / 6) + square * (1 / 24 + x * late))
    return near * series + (1.0 - near) * (power - 1.0)


@inline
def respond(sample: GlmRows, row: int, eta: Any) -> tuple[Any, Any, Any]:
    """Half the deviance, the residual y − μ and the variance. They keep their accuracy as μ nears y."""
    count, sign = load(sample.count, row), 1.0 - 2.0 * below(0.5 * ceiling(sample.family), load(sample.y, row))
    clipped = smaller(larger(sign * eta, -FAR), FAR)
    beyond, distance = sign * eta - clipped, clipped - load(sample.link, row)
    power, empty = exp(distance), 1.0 - below(0.0, count)
    excess, mean = count * _exp_less_one(distance, power) + empty * power, (count + empty) * power
    loss = 0.0 - count * (distance + beyond)
    if sample.family == _BINOMIAL:
        whole = 1.0 + excess
        inverse = 1.0 / whole
        rest, lost = (1.0 - count) * inverse, (excess - (whole - 1.0)) * inverse
        return loss + log(whole) + lost + larger(beyond, 0.0), 0.0 - sign * excess * rest, mean * inverse * rest
    return loss + excess + larger(beyond, 0.0) * mean, 0.0 - excess, mean


@inline
def conjugate(family: int, mean: Any) -> Any:
    """A(μ)."""
    mean = larger(mean, _TINY)
    if family == _BINOMIAL:
        rest = larger(1.0 - mean, _TINY)
        return mean * log(mean) + rest * log(rest)
    return mean * log(mean) - mean


@inline
def ceiling(family: int) -> float:
    """The upper end of the range of μ. The lower is 0."""
    return 1.0 if family == _BINOMIAL else math.inf
