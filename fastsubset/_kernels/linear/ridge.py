"""The bound that a ridge gives a forward node, where there are too many columns for the rows to bound anything.

The node's Gram matrix is A + λI with A ⪰ 0, and c holds its columns' products with the residual. For any vector x,
b'Ab ≥ 2x'Ab − x'Ax, so adding the set S lowers the RSS by at most

    x'Ax + Σ_{j in S} (c − Ax)_j² / λ.

The best x solves the perspective relaxation, a lasso-like problem in which few columns are active.
"""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, subtract
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import AGAIN, DEAD, OUT, SPLIT, Limits, Node, Scratch, Terms
from fastsubset._kernels.tree.states import decide, narrow

from .guess import A, plane

PASSES = 200
PRICE_RATE = 0.3
STALLED = 20.0  # the passes stop when so many more, at the present rate, would not close the gap


@kernel
def _move(node: Node, ridge: float, residual: Pointer, index: int, change: float) -> None:
    subtract(residual, change, at(node.matrix, index * node.head.stride), 0, node.head.free)
    residual[index] += ridge * change
    node.tally.work += 10.0 + 0.1 * node.head.free


@kernel
def _descend(node: Node, ridge: float, residual: Pointer) -> float:
    """One pass of coordinate descent on x. Returns how many columns the relaxation holds."""
    x, threshold, held = plane(node, A), math.sqrt(ridge * node.head.price), 0.0
    for index in range(node.head.free):
        before = x[index]
        if before == 0.0 and abs(residual[index]) <= threshold:
            continue
        square = max(node.matrix[index * (node.head.stride + 1)] - ridge, 1e-12)
        pull = residual[index] + square * before
        x[index] = math.copysign(min(max(abs(pull) - threshold, 0.0) / square, abs(pull) / (square + ridge)), pull)
        _move(node, ridge, residual, index, 1.0 * x[index] - before)
        held += min(abs(x[index]) * ridge / threshold, 1.0)
    return held


@kernel
def _lowest_rss(node: Node, ridge: float, residual: Pointer, largest: Pointer, room: int) -> float:
    """The bound for adding `room` columns. Leaves their gains in `largest`, in descending order."""
    bound, x = node.head.rss * (1.0 - 1e-9) - 1e-12 / ridge, plane(node, A)
    for place in range(room):
        largest[place] = 0.0
    for index in range(node.head.free):
        bound -= x[index] * (node.value[index] - residual[index])
        gain, place = residual[index] * residual[index] * (1.0 / ridge), room
        while place > 0 and gain > largest[place - 1]:
            largest[place], place = largest[place - 1], place - 1
        largest[place] = gain
    for place in range(room):
        bound -= largest[place]
    node.tally.work += 2.0 * node.head.free
    return bound


@kernel
def visit_with_ridge(terms: Terms, node: Node, limits: Limits, scratch: Scratch, ridge: float) -> int:
    """Bound a forward node whose sizes have been started, and say how to go on."""
    head, x, residual, largest = node.head, plane(node, A), scratch.first, scratch.second
    if head.low < head.high:
        return SPLIT
    room, need = head.high - head.size, scratch.need[head.high]
    if head.price == 0.0:
        head.price = max(head.rss - need, 1e-3 * need) / room
        for index in range(head.free):
            x[index] = 0.0
    copy_lanes(residual, node.value, head.free)
    for index in range(head.free):
        if x[index] != 0.0:
            _move(node, ridge, residual, index, 1.0 * x[index])
    bound = earlier = -math.inf
    for done in range(PASSES):
        held = _descend(node, ridge, residual)
        bound = _lowest_rss(node, ridge, residual, largest, room)
        if bound >= need or halted(node.halt) or (done % 4 == 3 and (bound - earlier) * STALLED < 4.0 * (need - bound)):
            break
        earlier = bound if done % 4 == 3 else earlier
        head.price *= 1.0 + PRICE_RATE * min(held / room - 1.0, 1.0)
    scratch.bound[head.high], head.floor = bound, max(head.floor, bound)
    narrow(terms.p, node, limits, scratch)
    if head.low > head.high:
        return DEAD
    best, answer = 0, 0
    for index in range(head.free):
        if bound + largest[room - 1] - residual[index] ** 2 / ridge >= need:  # no model with this column can matter
            answer = AGAIN if decide(terms, node.state, node.term[index], OUT) and answer != DEAD else DEAD
        best = index if abs(x[index]) > abs(x[best]) else best
    return answer if answer else node.term[best]
