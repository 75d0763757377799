"""The quadratic under the partial likelihood that the additive bound needs.

A risk set is a Poisson model with an intercept of its own. Each row keeps one share of its curvature in all its sets,
which must serve for as far as its η can fall below any of their means. `Newton.variance` holds those shares.
"""

import math
from typing import Any

from fastsubset._kernels.glm.layout import Newton
from fastsubset._kernels.glm.newton import begin, find_step
from fastsubset._kernels.glm_search.layout import Anchors, Quadratic, Spans, Tactics
from fastsubset._kernels.glm_search.minorant import expand, prepare_gains, shortfall
from fastsubset._kernels.glm_search.trace import penalised_bound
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
from fastsubset._kernels.runtime.memory import Pointer

from .flows import TINY, drawn, set_flows, set_risks, sum_risks
from .layout import CHANCE, DECAY, EXPECTED, FALL, MOVE, ODDS, REST, RISK, THROUGH, RiskRows, array

_NEGLIGIBLE = 1e-4  # of a typical row's deviance
_FARTHEST = 1e10
_GONE = 0.9999  # of a row's chance: if it can lose more, rounding could hide an overshoot
_SPENT = 0.75  # as much as it may be expected to lose
_MISS = 0.3  # of the step to the centre: by so much it may miss


@inline
def _divergence(loss: Any) -> Any:
    """At least that of a chance which loses this share of itself, over its value at constant curvature."""
    return 1.0 + loss * (1 / 3 + loss * (1 / 6 + loss * (1 / 10 + loss * (1 / 15 + loss * (1 / 3)))))


@inline
def _share_for(fall: Any) -> Any:
    """One that has no shortfall. The guess is near the root of share * divergence(share * fall) = 1."""
    guess = smaller(1.0 / (1.0 + fall * (1 / 3 + fall * 0.08)), _SPENT / larger(fall, _SPENT))
    return smaller(1.0 / _divergence(guess * fall), guess)


@kernel
def _thin(sample: RiskRows, newton: Newton, eta: Pointer) -> float:
    """Set the flows, with negligible rows taken from the risk sets. Returns that deviance, which is lower at any η."""
    odds, risk, decay = array(sample, newton, ODDS), array(sample, newton, RISK), array(sample, newton, DECAY)
    own = set_risks(sample, newton, eta, eta, 0.0)
    others = sum_risks(sample, newton, odds)
    if set_flows(sample, newton, odds, _NEGLIGIBLE * sample.unit / sample.n):
        for row in range(sample.n):
            risk[row] *= odds[row] > 0.0
            decay[row] *= odds[row] < math.inf
        others = sum_risks(sample, newton, odds)
        set_flows(sample, newton, odds, 0.0)
    return 2.0 * (own + others)


@inline
def _refork(chance: Pointer, rest: Pointer, row: int, own: float, others: float) -> tuple[float, float]:
    """Weigh a fork's sides by their mean shares. Returns their joint mean, and the curvature of a unit of flow."""
    q, keep = chance[row] * own, rest[row] * others
    joint = q + keep
    chance[row], rest[row] = q / joint, keep / joint
    return joint, q * rest[row]


@kernel
def _share_out(sample: RiskRows, newton: Newton, share: Pointer) -> None:
    """Set the forks up for a step under these shares, with the same gradient."""
    chance, rest, through = array(sample, newton, CHANCE), array(sample, newton, REST), array(sample, newton, THROUGH)
    working, expected = newton.working, array(sample, newton, EXPECTED)
    mean, residuals = 1.0, 0.0
    for block in range(sample.blocks):
        first = sample.starts[block]
        inside, own, bend = share[first], sample.weight[first] * sample.y[first] - expected[first], 0.0
        for row in range(first + 1, sample.starts[block + 1]):
            inside, curvature = _refork(chance, rest, row, share[row], inside)
            residual, weight = sample.weight[row] - expected[row], through[row] * curvature
            newton.weight[row], working[row] = weight, (residual * rest[row] - own * chance[row]) / (weight + TINY)
            own += residual
        for draw in range(sample.draws[block], sample.draws[block + 1]):
            taken, left = drawn(sample, draw, chance[first], rest[first])
            bend += sample.inflow[draw] * taken * inside * left * mean / (taken * inside + left * mean)
        mean, curvature = _refork(chance, rest, first, inside, mean)
        weight, residuals = bend + through[first] * curvature, residuals * (rest[first] > 0.0)
        newton.weight[first] = weight
        working[first] = (own * rest[first] - residuals * chance[first]) / weight if weight > 0.0 else 0.0
        residuals += own
    newton.progress[0].work += 6.0 * sample.span


@kernel
def _highest_means(sample: RiskRows, newton: Newton, values: Pointer, highest: Pointer) -> None:
    """For each row, at least the mean of `values` in any risk set that holds it."""
    chance, rest, mean, most = array(sample, newton, CHANCE), array(sample, newton, REST), 0.0, -math.inf
    for block in range(sample.blocks):
        first = sample.starts[block]
        inside, before = values[first], mean
        for row in range(first + 1, sample.starts[block + 1]):
            inside = rest[row] * inside + chance[row] * values[row]
        highest[first] = mean = rest[first] * mean + chance[first] * inside
        if sample.draws[block] < sample.draws[block + 1] and rest[first] > 0.0:
            highest[first] = max(mean, before)  # those of the draws lie between
    for block in range(sample.blocks - 1, -1, -1):
        first = sample.starts[block]
        highest[first] = most = max(most, highest[first])
        for row in range(first + 1, sample.starts[block + 1]):
            highest[row] = most
        most = most if rest[first] > 0.0 else -math.inf
    newton.progress[0].work += 3.0 * sample.stride


@expand.on(RiskRows)
def _expand(
    sample: RiskRows,
    newton: Newton,
    spans: Spans,
    count: int,
    scale: float,
    share: float,
    power: float,
    tactics: Tactics,
) -> float:
    begin(sample, newton, count, tactics.negligible, 0.0)
    newton.progress[0].deviance = _thin(sample, newton, newton.eta)
    rise, highest, expected = array(sample, newton, MOVE), array(sample, newton, FALL), array(sample, newton, EXPECTED)
    for row in range(0, sample.stride, DOUBLES):
        store(rise, row, smaller(larger(widened(spans.high, row) - widened(spans.middle, row), 0.0), _FARTHEST))
    _highest_means(sample, newton, rise, highest)
    growth = kept = 1.0
    for _ in range(3):
        mass = whole = zeros(rise)
        for row in range(0, sample.stride, DOUBLES):
            fall = (widened(spans.middle, row) - widened(spans.low, row) + load(highest, row)) * (scale * growth)
            fall += magnitude(widened(spans.middle, row)) * _MISS
            own = _share_for(smaller(larger(fall, 0.0), _FARTHEST))
            store(newton.variance, row, own)
            mass, whole = mass + own * load(expected, row), whole + load(expected, row)
        kept = total(mass) / total(whole)
        growth = min(share / kept, 4.0) ** power
    newton.progress[0].work += 6.0 * sample.stride
    _share_out(sample, newton, newton.variance)
    find_step(sample, newton)
    return kept


@shortfall.on(RiskRows)
def _shortfall(sample: RiskRows, newton: Newton, spans: Spans, eta: Pointer, shares: Pointer) -> float:
    highest, expected = array(sample, newton, FALL), array(sample, newton, EXPECTED)
    _thin(sample, newton, eta)
    _share_out(sample, newton, shares)
    _highest_means(sample, newton, spans.high, highest)
    excess = faults = soft = firm = zeros(eta)
    for row in range(0, sample.stride, DOUBLES):
        share, mean = load(shares, row), load(expected, row)
        fall = larger(0.0, load(highest, row) - widened(spans.low, row)) * below(0.0, mean)
        faults += 1.0 - below(share * fall, _GONE) + widened(spans.high, row) * 0.0  # NaN if some range is not finite
        excess += mean * share * fall * fall * larger(0.0, share * _divergence(share * fall) - 1.0)
        square = mean * widened(spans.middle, row) * widened(spans.middle, row)
        soft, firm = soft + square * share, firm + square
    spans.length[0] = (total(soft) + TINY) / (total(firm) + TINY)
    newton.progress[0].work += sample.stride
    return total(excess) if total(faults) == 0.0 and total(excess) >= 0.0 else math.inf


@prepare_gains.on(RiskRows)
def _no_gains(
    sample: RiskRows, spans: Spans, eta: Pointer, shares: Pointer, first: int, stop: int, gains: Pointer
) -> bool:
    return False


@penalised_bound.on(RiskRows)
def _no_bound(
    sample: RiskRows, newton: Newton, anchors: Anchors, spans: Spans, model: Quadratic, state: Pointer, unit: float
) -> float:
    return 0.0
