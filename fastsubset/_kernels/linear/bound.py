"""The additive lower bound on what dropping columns costs.

With H the inverse Gram matrix of the free columns and β their coefficients, dropping the set D raises the RSS by
max (2u'β − u'Hu) over u supported on D. Take any vector a, and any W ⪰ H that is diagonal but for an entry between each
column and its mate. With z = β − Ha + Wa,

    2u'β − u'Hu = a'(β − z) + (2u'z − u'Wu) + (u − a)'(W − H)(u − a).

The middle part is a sum over pairs, and the last is not negative. The best W and a solve a semidefinite program, which
sweep.py approaches. None of that needs to be right: majorant.py proves W ⪰ H, and the bound is evaluated here in double
precision. A poor sweep costs time, never the winner.
"""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    SINGLES,
    across,
    below,
    combine,
    either,
    load,
    magnitude,
    padded,
    root,
    smaller,
    store,
    total,
    widened,
    woven,
    zeros,
)
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import IN, OUT, Node, Relaxation, Scratch, Terms
from fastsubset._kernels.tree.states import decide

from .guess import IF_DROPPED, IF_KEPT, JOINED, JOINT, LINK, MIXED, SPREAD, TARGET, TILT, A, line, plane
from .update import pool

_A, _Z, _WEIGHT, _JOINT = range(4)  # the rows of Scratch.pairs: a, z and W, in the units of the node's matrix


@kernel
def prepare(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool) -> float:
    """Set up the correlation form. Returns a bound on the norm of its off-diagonal part, if that is tiny; else 1."""
    free, stride, scale, coupling = node.head.free, node.head.stride, scratch.first, relaxation.coupling
    width, links = padded(free, SINGLES), line(node, relaxation, LINK)
    store(scale, width - SINGLES, zeros(scale))
    store(scale, width - DOUBLES, zeros(scale))
    for index in range(free):
        scale[index] = node.matrix[index * (stride + 1)]
    for start in range(0, width, DOUBLES):
        square = load(scale, start)
        store(scale, start, either(square, 1.0 / root(square), 0.0))
        store(line(node, relaxation, TARGET), start, either(square, load(node.value, start) / root(square), 0.0))
        store(relaxation.share, start, below(0.0, square))
        store(links, start, zeros(scale))
    for index in range(free if grouped else 0):
        relaxation.share[index] = 1.0 / scratch.widths[node.term[index]]
    for start in range(0, width, SINGLES):
        low, high = load(scale, start), load(scale, start + DOUBLES)
        for index in range(0 if halted(node.halt) else free):
            row, target = at(node.matrix, index * stride + start), at(coupling, start * width + index * SINGLES)
            store(target, 0, load(row, 0) * (low * scale[index]))
            store(target, DOUBLES, load(row, DOUBLES) * (high * scale[index]))
        for index in range(free, padded(free, 4)):  # the proof takes four rows at a time
            store(coupling, start * width + index * SINGLES, zeros(coupling))
        store(line(node, relaxation, IF_KEPT), start, zeros(coupling))
        store(line(node, relaxation, IF_DROPPED), start, zeros(coupling))
    squares = 0.0
    for one in range(0, free, 2):
        here = at(coupling, (one & -SINGLES) * width + one * SINGLES + one % SINGLES)
        here[0] = here[SINGLES + 1] = 0.0
        if plane(node, JOINED)[one] > 0.0 and plane(node, TILT)[one] == plane(node, TILT)[one + 1]:
            links[one] = links[one + 1] = here[1]
            squares += 2.0 * here[1] * here[1]
            here[1] = here[SINGLES] = 0.0
    for index in range(free if squares < 1e-6 else 0):
        for start in range(index * SINGLES, width * width, width * SINGLES):
            squares += total(load(coupling, start) * load(coupling, start))
        if squares > 1e-6:
            break
    node.tally.work += 80.0 + free * (1.5 + 0.045 * width)
    return 1.001 * math.sqrt(squares) if squares < 1e-6 else 1.0


@kernel
def ascending(values: Pointer, count: int, ranks: Pointer, ordered: Pointer) -> None:
    """Sort non-negative values by counting the smaller ones, which needs no branches."""
    for start in range(0, count, DOUBLES):
        lanes, smaller_ones = load(values, start), zeros(values)
        store(ordered, start, smaller_ones)
        for index in range(count):
            smaller_ones += below(values[index], lanes)
        store(ranks, start, smaller_ones)
    for index in range(count):
        ordered[int(ranks[index])] = values[index]
    for index in range(1, count):  # equal values landed on one place
        ordered[index] = max(ordered[index], ordered[index - 1])


@kernel
def add_smallest(node: Node, scratch: Scratch, bound: float) -> None:
    """Raise the bound of each size to `bound` plus the smallest costs, one for each column that the size lacks."""
    top = node.head.size + node.head.free
    ascending(scratch.cost, node.head.free, scratch.second, scratch.third)
    for size in range(top - 1, node.head.low - 1, -1):
        bound += scratch.third[top - size - 1]
        scratch.bound[size] = max(bound, scratch.bound[size])
    node.tally.work += node.head.free * (2.0 + 0.07 * node.head.free)


@inline
def _patterns(z: Any, weight: Any, joint: Any, tilt: Any) -> tuple[Any, Any]:
    """What dropping each column costs alone, and with its mate."""
    ratio, own = z / weight, z + tilt * across(z)
    alone, rest = own * own / (weight + tilt * (2.0 * joint + tilt * across(weight))), across(z) - joint * ratio
    return alone, z * ratio + rest * rest / (across(weight) - joint * joint / weight)


@inline
def _row(node: Node, scratch: Scratch, index: int) -> Pointer:
    return at(scratch.pairs, index * node.width)


@kernel
def raise_bounds(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool, sort: bool) -> float:
    """After `is_majorant`: raise the bound of each size, and the line that the node's descendants inherit.

    Returns the bound on RSS + price * (columns kept). To `sort` the costs helps the sizes far from the relaxation's.
    """
    head, scale, cost = node.head, scratch.first, scratch.cost
    a, joints = _row(node, scratch, _A), _row(node, scratch, _JOINT)
    free, unit, stride, sums = head.free, math.sqrt(head.price), head.stride, zeros(a)
    for start in range(0, free, DOUBLES):
        store(a, start, widened(plane(node, A), start) * unit * load(scale, start))
    for one in range(0, free, 2):
        joints[one] = joints[one + 1] = node.matrix[one * (stride + 1) + 1]
    for start in range(0, free, DOUBLES):
        product = combine(a, 1, at(node.matrix, start), stride, 0, free)
        own, live, linked = load(a, start), load(scale, start), magnitude(widened(line(node, relaxation, LINK), start))
        weight = either(live, widened(relaxation.weight, start) / (live * live), 1.0)
        joint = widened(line(node, relaxation, JOINT), start) / (live * across(live))
        joint = either(linked, load(joints, start) + woven(joint, across(joint)), 0.0)
        shift = either(live, weight * own + joint * across(own) - product, 0.0)
        z = either(live, load(node.value, start) + shift, 0.0)
        sums -= own * shift
        alone, together = _patterns(z, weight, joint, either(live, widened(plane(node, TILT), start), 0.0))
        least = smaller(smaller(alone, across(alone)), 0.5 * together)  # so that the first of two drops is the cheaper
        shared = alone * widened(relaxation.share, start)
        paired = live * widened(plane(node, JOINED), start)
        store(cost, start, either(paired, woven(least, across(together - least)), shared))
        store(_row(node, scratch, _Z), start, z)
        store(_row(node, scratch, _WEIGHT), start, weight)
        store(joints, start, joint)
    if grouped:
        pool(node, scratch, cost)
    bound, sums = head.rss + total(sums) - 1e-9 * head.price * free, zeros(a)  # that covers the rounding of the sums
    for start in range(0, free, DOUBLES):
        sums += smaller(load(cost, start), head.price)
    priced, middle = bound + total(sums), 0.5 * (head.low + head.high)
    base = priced + head.price * head.size - head.slack - 2.0 * head.blur
    if base - head.price * middle > head.base - head.slope * middle:
        head.floor = max(head.floor, head.base - head.slope * head.high)
        head.base, head.slope = base, head.price
    for size in range(head.low, head.high + 1):
        scratch.bound[size] = max(scratch.bound[size], priced - head.price * (size - head.size))
    if sort:
        add_smallest(node, scratch, bound)
    node.tally.work += 80.0 + free * (2.5 + 0.04 * free)
    return priced


@kernel
def fix_terms(terms: Terms, node: Node, scratch: Scratch, relaxation: Relaxation, gap: float) -> bool:
    """After `raise_bounds`: decide each column whose other choice would raise the bound by more than `gap` prices.

    For any pair, (u − a)'(W − H)(u − a) is at least the same form over that pair alone, in the inverse of its block of
    (W − H)⁻¹. True if any was, or if no choice is left and the node has ended.
    """
    free, price, decided = node.head.free, node.head.price, False
    if_kept, if_dropped = line(node, relaxation, IF_KEPT), line(node, relaxation, IF_DROPPED)
    for start in range(0, free, DOUBLES):
        a, joint = load(_row(node, scratch, _A), start), load(_row(node, scratch, _JOINT), start)
        live = load(scratch.first, start)
        paired, tilt = live * widened(plane(node, JOINED), start), widened(plane(node, TILT), start)
        spread = widened(line(node, relaxation, SPREAD), start) * 1.002  # for the rounding of both
        mixed = either(paired, widened(line(node, relaxation, MIXED), start), 0.0)
        mixed, single = woven(mixed, across(mixed)), below(0.75, widened(relaxation.share, start))
        room = either(live, 1.0 / ((spread - either(paired, mixed * mixed / across(spread), 0.0)) * live * live), 0.0)
        shared = either(paired, (0.0 - mixed) * room * live / across(spread * live), 0.0)
        moved, weight = room * a + shared * across(a), load(_row(node, scratch, _WEIGHT), start)
        alone, together = _patterns(load(_row(node, scratch, _Z), start) - moved, weight - room, joint - shared, tilt)
        gain = a * moved - smaller(load(scratch.cost, start), price)
        kept = either(paired, across(gain) + smaller(across(alone), price), 0.0) + price
        dropped = either(paired, across(gain) + smaller(alone + price, together), alone)
        store(if_kept, start, either(single, (gain + kept) / price, 0.0))
        store(if_dropped, start, either(single, (gain + dropped) / price, 0.0))
    node.tally.work += 40.0 + 2.5 * free
    gap += 1e-5 * (1.0 + gap)  # the gains are stored in single precision
    for index in range(free):
        keep, drop = if_dropped[index] > gap, if_kept[index] > gap
        if keep or drop:
            if (keep and drop) or not decide(terms, node.state, node.term[index], IN if keep else OUT):
                node.head.high = -1
            decided = True
    return decided
