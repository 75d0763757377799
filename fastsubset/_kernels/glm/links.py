"""The binomial losses whose links are not canonical, for lanes of rows.

With F the link's distribution function, a row's loss is −y log F − (1 − y) log (1 − F), plus a constant. Each of the
two logs is concave, so the loss is convex. Its conjugate has no closed form, and is bounded by solving for η.
"""

import math
from typing import Any

from fastsubset._family.links import MILLS_CENTRE, MILLS_TERMS
from fastsubset._family.rowwise import PROBIT_LOSS
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import below, larger, magnitude, smaller, total
from fastsubset._kernels.runtime.maths import exp, log
from fastsubset._kernels.runtime.memory import Pointer

from .layout import FAR

_LOG_ROOT = 0.5 * math.log(2.0 * math.pi)
_TINY = 1e-150
_FLAT = 1e-15  # a slope whose conjugate is 0 to rounding
_SOLVED = 1e-5  # a step so short that the curvature is constant along it
_STEPS = 24


@inline
def exp_less_one(x: Any, power: Any) -> Any:
    """`power` is exp(x). Near 0 the series takes over, whose next term is below rounding there."""
    near, square = below(magnitude(x), 2.0**-5), x * x
    late = 1 / 120 + x * (1 / 720) + square * (1 / 5040 + x * (1 / 40320))
    series = x + square * (1 / 2 + x * (1 / 6) + square * (1 / 24 + x * late))
    return near * series + (1.0 - near) * (power - 1.0)


@kernel
def outcomes(code: int, series: Pointer, y: Any, eta: Any) -> tuple[Any, Any, Any, Any, Any]:
    """The loss less its constant; and the size of the slope and the curvature of its successes and of its failures."""
    if code == PROBIT_LOSS:
        size, right = magnitude(eta), below(0.0, eta)
        inverse = 1.0 / (size + MILLS_CENTRE)
        ratio, mills = (size - MILLS_CENTRE) * inverse, 0.0 * inverse
        square, odd = ratio * ratio, mills
        for power in range(0, MILLS_TERMS, 2):
            odd, mills = odd * square + series[power], mills * square + series[power + 1]
        mills = (mills + odd * ratio) * inverse
        exponent = 0.5 * size * size + _LOG_ROOT
        density = exp(0.0 - smaller(exponent, FAR))
        tail = density * mills
        bulk = 1.0 - tail
        likely, unlikely, tail_loss = density / bulk, 1.0 / mills, exponent - log(mills)
        likely_bend, unlikely_bend = likely * (likely + size), smaller(larger(unlikely * (unlikely - size), 0.6), 1.0)
    else:
        clipped = smaller(larger(eta, -FAR), FAR)
        unlikely = unlikely_bend = exp(clipped)
        rate = smaller(unlikely, FAR)
        tail = exp(0.0 - rate)
        bulk, right = 0.0 - exp_less_one(0.0 - rate, tail), 0.0 * rate + 1.0
        likely, tail_loss = rate * tail / bulk, unlikely * (1.0 + larger(eta - clipped, 0.0))
        likely_bend = larger(likely * (likely + rate - 1.0), _TINY)
    # So far the successes were taken to be the bulk. `right` is 0 where they are the tail.
    left = 1.0 - right
    bulk_loss = tail - (1.0 - bulk) - log(bulk) + right * larger(0.0 - eta - FAR, 0.0)
    share, rest = right * y + left * (1.0 - y), right * (1.0 - y) + left * y
    likely, likely_bend, unlikely, unlikely_bend = (
        share * likely,
        share * likely_bend,
        rest * unlikely,
        rest * unlikely_bend,
    )
    return (
        share * bulk_loss + rest * tail_loss,
        right * likely + left * unlikely,
        right * likely_bend + left * unlikely_bend,
        right * unlikely + left * likely,
        right * unlikely_bend + left * likely_bend,
    )


@kernel
def least_tilted(code: int, series: Pointer, y: Any, slope: Any) -> Any:
    """A lower bound, over all η, on the loss less its constant, less slope * η.

    Newton's method balances the logs of what pulls η up and down, which are nearly straight in both tails. After a
    short step the least lies within two more, so the tangent bounds it. A row that is not solved spoils the bound.
    """
    flat = (1.0 - below(0.0, y)) * below(slope, _FLAT) + (1.0 - below(y, 1.0)) * below(-_FLAT, slope)
    eta = step = value = 0.0 * slope
    for _ in range(_STEPS):
        loss, up, up_bend, down, down_bend = outcomes(code, series, y, eta)
        up, down = up + larger(slope, _TINY), down + larger(0.0 - slope, _TINY)
        step = (1.0 - flat) * log(up / down) / (up_bend / up + down_bend / down)
        value = loss - slope * eta - 2.0 * magnitude((up - down) * step)
        if total(magnitude(step)) < _SOLVED:
            break
        longest = 2.0 + 0.5 * magnitude(eta)
        eta += smaller(larger(step, 0.0 - longest), longest)
    return (1.0 - flat) * value - (1.0 - below(magnitude(step), _SOLVED)) / _TINY
