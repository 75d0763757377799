"""Lower bounds on the deviance, from flows that meet the score equations: their entropy, plus a linear part.

In place of a row's mean and variance, a fit keeps each fork's move by its last step, and its odds.
"""

from typing import Any

from fastsubset._kernels.glm.dual import dual_bound, keep_means, near_bound, overshoot
from fastsubset._kernels.glm.layout import Newton
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, larger, load, store, total, zeros
from fastsubset._kernels.runtime.maths import log
from fastsubset._kernels.runtime.memory import Pointer, at

from .flows import TINY, contrast, drawn, set_flows
from .layout import AFTER, BEFORE, CHANCE, LEAN, LINEAR, MOVE, REST, RiskRows, array


@kernel
def _route(sample: RiskRows, newton: Newton, move: Pointer, inward: Pointer) -> float:
    """What each fork and draw takes after these moves, and a span later what it passes on. Returns the linear part."""
    chance, rest, lean = array(sample, newton, CHANCE), array(sample, newton, REST), array(sample, newton, LEAN)
    onward, flow, linear = at(inward, sample.span), 0.0, 0.0
    for block in range(sample.blocks - 1, -1, -1):
        first = sample.starts[block]
        q, keep, z = chance[first], rest[first], move[first]
        flow += sample.inflow[first]
        inward[first] = inside = flow * q + lean[first] * z
        onward[first] = flow = flow * keep - lean[first] * z
        if sample.draws[block] < sample.draws[block + 1]:
            for draw in range(sample.draws[block], sample.draws[block + 1]):
                taken, left = drawn(sample, draw, q, keep)
                inward[draw] = sample.inflow[draw] * taken * (1.0 + left * z)
                onward[draw] = sample.inflow[draw] * left * (1.0 - taken * z)
                inside, flow = inside + inward[draw], flow + onward[draw]
                linear += inward[draw] * sample.tilt[draw]
            for row in range(sample.starts[block + 1] - 1, first, -1):
                inward[row] = inside * chance[row] + lean[row] * move[row]
                onward[row] = inside = inside * rest[row] - lean[row] * move[row]
                linear += inward[row] * sample.tilt[row]
        linear += inside * sample.tilt[first]
    newton.progress[0].work += 2.5 * sample.span
    return linear


@overshoot.on(RiskRows)
def _overshoot(sample: RiskRows, newton: Newton, moved: Pointer, odds: Pointer) -> tuple[float, float]:
    """It leaves the flows at both ends of the change, for `dual_bound`."""
    move, change, linear = array(sample, newton, MOVE), newton.change, array(sample, newton, LINEAR)
    before, after = array(sample, newton, BEFORE), array(sample, newton, AFTER)
    worst, curvature = zeros(move), zeros(move)
    set_flows(sample, newton, odds, 0.0)
    contrast(sample, newton, (change, change, change, change), (after, after, after, after))
    for row in range(0, sample.stride, DOUBLES):
        curvature += load(newton.weight, row) * load(after, row) * load(after, row)
        store(move, row, load(moved, row) + load(after, row))
    linear[0], linear[1] = _route(sample, newton, moved, before), _route(sample, newton, move, after)
    for place in range(0, 2 * sample.span, DOUBLES):  # 0/0 where nothing flows
        worst = larger((load(before, place) - load(after, place)) / larger(load(before, place), 0.0), worst)
    store(newton.first, 0, worst)
    largest = 0.0
    for lane in range(DOUBLES):
        largest = max(largest, newton.first[lane])
    return largest, total(curvature)


@inline
def _between(before: Pointer, after: Pointer, place: int, length: float) -> Any:
    return larger(load(before, place) + length * (load(after, place) - load(before, place)), TINY)


@dual_bound.on(RiskRows)
def _dual_bound(sample: RiskRows, newton: Newton, moved: Pointer, odds: Pointer, length: float) -> float:
    before, after = array(sample, newton, BEFORE), array(sample, newton, AFTER)
    linear, entropy = array(sample, newton, LINEAR), zeros(before)
    for place in range(0, sample.span, DOUBLES):
        taken, left = _between(before, after, place, length), _between(before, after, sample.span + place, length)
        inverse = 1.0 / (taken + left)
        entropy -= taken * log(taken * inverse) + left * log(left * inverse)
    newton.progress[0].work += 2.0 * sample.span
    return 2.0 * (total(entropy) + linear[0] + length * (linear[1] - linear[0]) - sample.constant)


@keep_means.on(RiskRows)
def _keep_moves(sample: RiskRows, newton: Newton, moved: Pointer) -> None:
    copy_lanes(moved, array(sample, newton, MOVE), sample.stride)


@near_bound.on(RiskRows)
def _near_bound(sample: RiskRows, newton: Newton) -> float:
    return 0.0
