"""Parabolas under the rows' losses. This file is all that the additive bound asks of a family's rows.

Give a row the curvature w in place of its own v. The parabola serves for a change r of η if the loss has a tangent of
slope l' + w r that is no lower there than the parabola. By how much it can be lower follows from `fading`.
"""

import math
from typing import Any

from fastsubset._kernels.glm.families import fading, respond
from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.glm.newton import begin, find_step
from fastsubset._kernels.glm.versions import replaceable
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    below,
    larger,
    load,
    magnitude,
    smaller,
    store,
    total,
    widened,
    zeros,
)
from fastsubset._kernels.runtime.memory import Pointer, at

from .layout import Spans, Tactics

_EDGE = 0.9999  # of the way to the end of the slopes' range: nearer, rounding could hide an overshoot
_SAFE = 0.75  # of that way: as far as the expected range may go
_LEAD = 0.3  # of the step to the centre: by so much it may miss
SCREENED = 1024  # rows whose columns stay in the cache while every listed model reads them
_SAMPLED = 12  # lanes of rows that foretell the mass


@inline
def _strain(move: Any, ahead: Any, behind: Any) -> Any:
    """At least 1, and at least the divergence of a change of slope v · move, over its value at constant curvature.

    With s = ahead · move ≤ 1 and t = behind · move, that ratio is a mean of g(s) and g(−t), where
    g(s) = 2 ((1 − s) log(1 − s) + s)/s² = Σ 2 sᵏ/((k + 1)(k + 2)).
    """
    s, t = ahead * move, behind * move
    forward = 1.0 + s * (1 / 3 + s * (1 / 6 + s * (1 / 10 + s * (1 / 15 + s * (1 / 3)))))
    late = 6.0 + 3.0 * t
    return larger((ahead * forward * late + behind * (6.0 + t)) / ((ahead + behind) * late), 1.0)


@inline
def _worst_strain(share: Any, fall: Any, rise: Any, rates: Any) -> Any:
    down, up, linked = rates
    return larger(_strain(share * fall, down, up * linked), _strain(share * rise, up, down * linked))


@kernel
def _lower(
    sample: GlmRows, newton: Newton, spans: Spans, scale: float, skip: int, final: bool
) -> tuple[float, float, float]:
    """Weigh one in `skip` lanes of rows for the ranges about `middle` times `scale`. If `final`, set up the step.

    Returns the deviance of the rows that count, the sum of their weights, and that of their curvatures.
    """
    deviance = mass = whole = zeros(newton.eta)
    for row in range(0, sample.stride, DOUBLES * skip):
        eta, middle, active = load(newton.eta, row), widened(spans.middle, row), below(0.0, load(newton.variance, row))
        loss, residual, variance = respond(sample, row, eta)
        rates, weight = fading(sample, row, eta), load(sample.weight, row) * active
        fall = smaller(larger((middle - widened(spans.low, row)) * scale, 0.0) + magnitude(middle) * _LEAD, 1e30)
        rise = smaller(larger((widened(spans.high, row) - middle) * scale, 0.0) + magnitude(middle) * _LEAD, 1e30)
        most = _SAFE / larger(larger(rates[0] * fall, rates[1] * rise), _SAFE)
        share = smaller(1.0 / _worst_strain(most, fall, rise, rates), most)
        share = smaller(0.4 * share + 0.6 / _worst_strain(share, fall, rise, rates), most)
        share = smaller(1.0 / _worst_strain(share, fall, rise, rates), share)
        taken = larger(share * variance, 1e-200)
        deviance, mass, whole = deviance + weight * loss, mass + weight * taken, whole + weight * variance
        if final:
            store(newton.working, row, active * residual / taken)
            store(newton.variance, row, active * taken)
            store(newton.weight, row, weight * taken)
    newton.progress[0].work += 5.0 * sample.stride / skip
    return 2.0 * total(deviance), total(mass), total(whole)


@replaceable
def expand(
    sample: GlmRows,
    newton: Newton,
    spans: Spans,
    count: int,
    scale: float,
    share: float,
    power: float,
    tactics: Tactics,
) -> float:
    """Find the step from `beta` under curvatures that should serve the ranges times `scale`. Returns their share.

    The ranges were found under another `share` of the curvature, and widen by this `power` as it falls.
    """
    begin(sample, newton, count, tactics.negligible, 0.0)
    growth, skip = 1.0, max(sample.stride // (DOUBLES * _SAMPLED), 1)
    for attempt in range(3):
        deviance, mass, whole = _lower(sample, newton, spans, scale * growth, skip if attempt < 2 else 1, attempt == 2)
        growth = min(share * whole / mass, 4.0) ** power if mass > 0.0 else 1.0
    newton.progress[0].deviance = deviance
    find_step(sample, newton)
    return mass / whole


@replaceable
def shortfall(sample: GlmRows, newton: Newton, spans: Spans, eta: Pointer, taken: Pointer) -> float:
    """By how much the deviance can be under the parabolas of curvatures `taken` at `eta`, within the ranges.

    Also sets `length`, to their curvature along the way to the centre over the true one.
    """
    excess = faults = soft = firm = zeros(eta)
    for row in range(0, sample.stride, DOUBLES):
        here, curvature = load(eta, row), load(taken, row)
        share = curvature / larger(respond(sample, row, here)[2], 1e-300)
        down, up, linked = fading(sample, row, here)
        fall, rise = larger(0.0, 0.0 - widened(spans.low, row)), larger(0.0, widened(spans.high, row))
        faults += 1.0 - below(down * share * fall, _EDGE) * below(up * share * rise, _EDGE)
        under = fall * fall * (share * _strain(share * fall, down, up * linked) - 1.0)
        over = rise * rise * (share * _strain(share * rise, up, down * linked) - 1.0)
        excess += load(sample.weight, row) * curvature * larger(0.0, larger(under, over))
        square = load(sample.weight, row) * curvature * widened(spans.middle, row) * widened(spans.middle, row)
        soft, firm = soft + square, firm + square / larger(share, 1e-30)
    spans.length[0] = (total(soft) + 1e-300) / (total(firm) + 1e-300)
    newton.progress[0].work += 3.0 * sample.stride
    return total(excess) if total(faults) == 0.0 and total(excess) >= 0.0 else math.inf


@inline
def _bend(s: Any) -> Any:
    """At least (g(s) − 1 − s/3)/s², here and at every lower s."""
    return 1 / 6 + s * (1 / 10 + s * (1 / 15 + s * (1 / 3)))


@replaceable
def prepare_gains(
    sample: GlmRows, spans: Spans, eta: Pointer, taken: Pointer, first: int, stop: int, gains: Pointer
) -> bool:
    """Within its range, a row's tangent is r² (a − b⁺ r⁺ − b⁻ r⁻ − c r²) or more above its parabola.

    For each lane of these rows, set its offset less η, and a, b⁺, b⁻ and c. False if the rows have no such parts.
    """
    for row in range(first, stop, DOUBLES):
        here, target = load(eta, row), at(gains, 5 * (row - first))
        share = load(taken, row) / larger(respond(sample, row, here)[2], 1e-300)
        down, up, linked = fading(sample, row, here)
        down, up, curvature = down * share, up * share, load(sample.weight, row) * load(taken, row)
        fall, rise = larger(0.0, 0.0 - widened(spans.low, row)), larger(0.0, widened(spans.high, row))
        bend = larger(down * down * _bend(down * fall), up * up * _bend(up * rise))
        store(target, 0, load(sample.offset, row) - here)
        store(target, DOUBLES, curvature * (1.0 - share))
        store(target, 2 * DOUBLES, curvature * share * (up - linked * down) * (1 / 3))
        store(target, 3 * DOUBLES, curvature * share * (down - linked * up) * (1 / 3))
        store(target, 4 * DOUBLES, curvature * share * bend)
    return True


@inline
def _gain(parts: Pointer, r: Any) -> Any:
    lean = load(parts, 2 * DOUBLES) * larger(r, 0.0) - load(parts, 3 * DOUBLES) * smaller(r, 0.0)
    return r * r * (load(parts, DOUBLES) - lean - load(parts, 4 * DOUBLES) * (r * r))


@kernel
def row_gains(sample: GlmRows, newton: Newton, count: int, first: int, stop: int, gains: Pointer) -> float:
    """What these rows add to the bound at the first `count` of `source` and `beta`."""
    sums = zeros(gains)
    for row in range(first, stop, 2 * DOUBLES):
        other = min(row + DOUBLES, stop - DOUBLES)
        one, two = at(gains, 5 * (row - first)), at(gains, 5 * (other - first))
        r, s = load(one, 0), load(two, 0)
        for index in range(count):
            values = at(sample.values, newton.source[index] * sample.stride)
            r, s = r + newton.beta[index] * load(values, row), s + newton.beta[index] * load(values, other)
        sums += _gain(one, r) + _gain(two, s) * (1.0 * (other > row))
    newton.progress[0].work += 50.0 + (stop - first) * (0.2 + 0.04 * count)
    return total(sums)
