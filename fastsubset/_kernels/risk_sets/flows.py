"""The passes over the forks. An event's weight flows back from its place, and each fork takes its chance of that."""

import math
from typing import Any

from fastsubset._kernels.glm.layout import FAR, Newton
from fastsubset._kernels.glm.newton import RECALLED
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, store, total, zeros
from fastsubset._kernels.runtime.maths import exp, log
from fastsubset._kernels.runtime.memory import Pointer

from .layout import CHANCE, DECAY, EXPECTED, LEAN, REST, RISK, SUMS, THROUGH, RiskRows, array

TINY = 1e-300
_LEAST_CURVATURE = 1e-6  # over the score; limits the step at a fork that is fitted very badly


@kernel
def set_risks(sample: RiskRows, newton: Newton, eta: Pointer, change: Pointer, length: float) -> float:
    """Each risk at eta + length * change, over the largest so far. Returns the events' part of the loss."""
    risk, decay, tops = array(sample, newton, RISK), array(sample, newton, DECAY), array(sample, newton, SUMS)
    top, loss = 0.0, zeros(risk)
    for row in range(sample.n):
        risk[row] = eta[row] + length * change[row]
        tops[row + 1] = top = max(top + sample.barrier[row], risk[row])
    for block in range(sample.blocks if sample.blocks < sample.n else 0):
        stop = sample.starts[block + 1]
        for row in range(sample.starts[block] + 1, stop):
            tops[row] = tops[stop]
    for row in range(sample.n, sample.stride):
        risk[row] = tops[row + 1] = top
    for row in range(0, sample.stride, DOUBLES):
        here, weight = load(tops, row + 1), load(sample.weight, row)
        level, drop = load(risk, row) - here, load(tops, row) + load(sample.barrier, row) - here
        loss -= weight * load(sample.y, row) * level
        store(risk, row, weight * exp(larger(level, -FAR)))
        store(decay, row, below(-FAR, drop) * exp(larger(drop, -FAR)))
    newton.progress[0].work += 3.0 * sample.stride
    return total(loss)


@kernel
def sum_risks(sample: RiskRows, newton: Newton, odds: Pointer) -> float:
    """Set each fork's odds. Returns the risk sets' part of the loss."""
    risk, decay, sums = array(sample, newton, RISK), array(sample, newton, DECAY), array(sample, newton, SUMS)
    whole, loss = 0.0, zeros(risk)
    for block in range(sample.blocks):
        first = sample.starts[block]
        inside, others = risk[first], whole * decay[first]
        if sample.draws[block] < sample.draws[block + 1]:
            for row in range(first + 1, sample.starts[block + 1]):
                odds[row] = risk[row] / inside
                inside += risk[row]
            for draw in range(sample.draws[block], sample.draws[block + 1]):
                sums[draw] = others / sample.fraction[draw] + inside
        odds[first] = inside / others
        sums[first] = whole = others + inside
    for place in range(0, sample.span, DOUBLES):
        loss += load(sample.inflow, place) * log(larger(load(sums, place) * load(sample.scale, place), TINY))
    newton.progress[0].work += 3.0 * sample.span
    return total(loss)


@inline
def drawn(sample: RiskRows, draw: int, chance: float, rest: float) -> tuple[float, float]:
    """A draw's chances of the block and of the rows before it, given those of the block's fork."""
    own = sample.fraction[draw] * chance
    inverse = 1.0 / (own + rest)
    return own * inverse, rest * inverse


@kernel
def all_drawn(sample: RiskRows, block: int, chance: float, rest: float) -> tuple[float, float, float]:
    """What the draws send into the block and past it, and their curvature."""
    taken = left = bend = 0.0
    for draw in range(sample.draws[block], sample.draws[block + 1]):
        inward, onward = drawn(sample, draw, chance, rest)
        taken += sample.inflow[draw] * inward
        left += sample.inflow[draw] * onward
        bend += sample.inflow[draw] * inward * onward
    return taken, left, bend


@kernel
def set_flows(sample: RiskRows, newton: Newton, odds: Pointer, least: float) -> int:
    """Set the forks up for a step. One that sends under `least` some way sends nothing. Returns how many did."""
    chance, rest, lean = array(sample, newton, CHANCE), array(sample, newton, REST), array(sample, newton, LEAN)
    through, expected = array(sample, newton, THROUGH), array(sample, newton, EXPECTED)
    score, weight, flow, changed = newton.working, newton.weight, 0.0, 0
    for row in range(0, sample.stride, DOUBLES):
        store(chance, row, 1.0 / (1.0 + 1.0 / load(odds, row)))
        store(rest, row, 1.0 / (1.0 + load(odds, row)))
        store(score, row, zeros(score))
        store(weight, row, zeros(score))
    for block in range(sample.blocks - 1, -1, -1):
        first = sample.starts[block]
        tied, q, keep = sample.draws[block] < sample.draws[block + 1], chance[first], rest[first]
        through[first] = flow = flow + sample.inflow[first]
        taken, left, bend = all_drawn(sample, block, q, keep) if tied else (0.0, 0.0, 0.0)
        bar = least * (1.0 - newton.recalled[first] + RECALLED) * (flow + taken + left > 0.0)
        if flow * keep + left < bar:
            changed += keep > 0.0
            q, keep, taken, left, bend = 1.0, 0.0, taken + left, 0.0, 0.0
            odds[first], chance[first], rest[first] = math.inf, q, keep
        elif flow * q + sample.y[first] < bar:
            changed, q, keep = changed + 1, 0.0, 1.0
            odds[first], chance[first], rest[first] = 0.0, q, keep
        score[first], weight[first] = sample.inflow[first] * keep + left, bend
        inside, flow = flow * q + taken, flow * keep + left
        for row in range(sample.starts[block + 1] - 1, first, -1):
            score[row] = sample.weight[row] * rest[row] - sample.earlier[row] * chance[row]
            through[row], expected[row] = inside, inside * chance[row]
            inside *= rest[row]
        expected[first] = inside
    for row in range(0, sample.stride, DOUBLES):
        own, pull = load(weight, row), load(score, row)
        passing = load(through, row) * load(chance, row) * load(rest, row)
        passing = larger(_LEAST_CURVATURE * larger(pull, 0.0 - pull) - own, passing)
        store(lean, row, passing)
        store(weight, row, own + passing)
        store(score, row, pull / (own + passing + TINY))
    newton.progress[0].work += 4.0 * sample.span
    return changed


@inline
def _read(columns: Any, row: int) -> Any:
    return columns[0][row], columns[1][row], columns[2][row], columns[3][row]


@inline
def _fork(targets: Any, row: int, means: Any, x: Any, chance: float) -> Any:
    """Write the contrasts of four values with their means so far, and return the new means. A constant stays exact."""
    a, b, c, d = x[0] - means[0], x[1] - means[1], x[2] - means[2], x[3] - means[3]
    targets[0][row], targets[1][row], targets[2][row], targets[3][row] = a, b, c, d
    return means[0] + chance * a, means[1] + chance * b, means[2] + chance * c, means[3] + chance * d


@kernel
def contrast(sample: RiskRows, newton: Newton, columns: Any, targets: Any) -> None:
    """For four columns at once: at each fork, the mean of the side that it takes less that of the other."""
    chance, means, block = array(sample, newton, CHANCE), (0.0, 0.0, 0.0, 0.0), 0
    while block < sample.blocks:
        inside = means
        while block < sample.blocks:
            first, block = sample.starts[block], block + 1
            inside = _read(columns, first)
            for row in range(first + 1, sample.starts[block]):
                inside = _fork(targets, row, inside, _read(columns, row), chance[row])
            means = _fork(targets, first, means, inside, chance[first])
            if chance[first] == 1.0:
                break
        means = inside  # a fork that takes all leaves no rounding behind
    newton.progress[0].work += 3.0 * sample.stride


@kernel
def accumulate(sample: RiskRows, newton: Newton, contrasts: Pointer, column: Pointer) -> None:
    """The column that has these contrasts."""
    chance, mean = array(sample, newton, CHANCE), 0.0
    for block in range(sample.blocks):
        first, stop = sample.starts[block], sample.starts[block + 1]
        inside = mean + contrasts[first]
        for row in range(stop - 1, first, -1):
            inside -= chance[row] * contrasts[row]
            column[row] = inside + contrasts[row]
        column[first], mean = inside, mean + chance[first] * contrasts[first]
    newton.progress[0].work += 2.0 * sample.stride
