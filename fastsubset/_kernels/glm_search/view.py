"""A quadratic model as a node of least squares, and the additive bound of that node as a claim on the rows."""

import math

from fastsubset._kernels.linear.bound import add_smallest
from fastsubset._kernels.linear.guess import A, plane, start_guess
from fastsubset._kernels.linear.majorant import is_majorant
from fastsubset._kernels.linear.relax import CAUTION, MORE_CAUTION
from fastsubset._kernels.linear.sweep import sweep
from fastsubset._kernels.linear.update import pool
from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import SINGLES, copy_lanes, dot, padded, subtract
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import at
from fastsubset._kernels.tree.layout import BACKWARD, PLANES, Node, Relaxation, Scratch

from .layout import Context, Quadratic, Spans
from .members import load_row

_ATTEMPTS = 5  # to find a majorant


@kernel
def present(context: Context, node: Node, model: Quadratic) -> None:
    """After `find_members`: fill in the node's matrix, and its guess."""
    head, spans, member, row, note = node.head, context.spans, context.spans.member, context.spans.rows, model.note
    head.kind, head.stride, head.rss = BACKWARD, padded(head.free, SINGLES), note.least
    clear(node.value, head.stride)
    for index in range(head.free):
        target, place = at(node.matrix, index * head.stride), member[index]
        clear(target, head.stride)
        if place < 0:
            target[index] = 1.0
            continue
        load_row(model, spans, index, row)
        node.value[index] = model.value[place] - spans.ratio[index] * model.value[max(spans.partner[index], 0)]
        for other in range(head.free):
            target[other] = row[max(member[other], 0)] if member[other] >= 0 else 0.0
        for other in range(head.free if note.relations else 0):
            target[other] -= spans.ratio[other] * row[max(spans.partner[other], 0)]
    start_guess(node, context.relaxation)
    for number in range(PLANES if head.price > 0.0 else 0):
        guess = at(model.guess, number * context.anchors.width)
        for index in range(head.free):
            if member[index] >= 0:
                plane(node, number)[index] = guess[model.source[member[index]]]
    node.tally.work += 100.0 + 0.3 * head.free**2


@kernel
def keep_guess(context: Context, node: Node, model: Quadratic) -> None:
    member = context.spans.member
    for row in range(PLANES):
        guess = at(model.guess, row * context.anchors.width)
        for index in range(node.head.free):
            if member[index] >= 0:
                guess[model.source[member[index]]] = plane(node, row)[index]


@kernel
def find_majorant(node: Node, relaxation: Relaxation) -> bool:
    for attempt in range(1, _ATTEMPTS + 1):
        if is_majorant(node, relaxation, False):
            return True
        sweep(node, relaxation, CAUTION + MORE_CAUTION * attempt * attempt, True)
    return False


@kernel
def set_costs(node: Node, scratch: Scratch, relaxation: Relaxation, spans: Spans, cap: float) -> float:
    """Set the least u that earns each column `cap`, or all that it can, and its cost. Returns the constant."""
    head, a, cost, constant = node.head, spans.a, scratch.cost, 0.0
    clear(a, head.stride)
    for index in range(head.free):
        a[index] = plane(node, A)[index] * math.sqrt(head.price / node.matrix[index * (head.stride + 1)])
    for index in range(head.free):
        row = at(node.matrix, index * head.stride)
        weight = relaxation.weight[index] * row[index]
        z = node.value[index] - dot(row, a, 0, head.free) + weight * a[index]
        spans.u[index], cost[index] = z / weight, z * z / weight * relaxation.share[index]
        constant += a[index] * (node.value[index] - z)
    pool(node, scratch, cost)
    for index in range(head.free):
        if cost[index] > cap:
            spans.u[index] *= cap / cost[index] / (1.0 + math.sqrt(1.0 - cap / cost[index]))
            cost[index] = cap
    node.tally.work += 100.0 + 0.15 * head.free**2
    return head.rss + constant - 1e-9 * head.price * head.free


@kernel
def claim(node: Node, scratch: Scratch, constant: float) -> None:
    """Raise the bound of each size by the costs, and the line that the node's descendants inherit."""
    head = node.head
    base, middle = constant + head.price * head.size, 0.5 * (head.low + head.high)
    for index in range(head.free):
        base += min(scratch.cost[index], head.price)
    if base - head.price * middle > head.base - head.slope * middle:
        head.floor = max(head.floor, head.base - head.slope * head.high)
        head.base, head.slope = base, head.price
    scratch.bound[head.size + head.free] = max(scratch.bound[head.size + head.free], constant)
    add_smallest(node, scratch, constant)


@kernel
def set_directions(node: Node, model: Quadratic, spans: Spans, width: int, first: int) -> int:
    """Set the centre, and from direction `first` on what dropping each term adds to the coefficients. Returns the end.

    A term's columns are recombined as `decouple_terms` does it.
    """
    count, start, rows = model.note.count, 0, at(spans.rows, width)
    copy_lanes(spans.centre, model.value, count)
    while start < node.head.free:
        stop = start + 1
        while stop < node.head.free and node.term[stop] == node.term[start]:
            stop += 1
        if spans.member[start] >= 0:
            clear(spans.rows, count)
            for index in range(start, stop):
                row = at(rows, (index - start) * width)
                load_row(model, spans, index, row)
                for earlier in range(start, index):
                    pivot = at(rows, (earlier - start) * width)
                    subtract(row, pivot[spans.member[index]] / pivot[spans.member[earlier]], pivot, 0, count)
                subtract(spans.rows, spans.u[index], row, 0, count)
                subtract(spans.centre, spans.a[index], row, 0, count)
            for column in range(count):
                spans.directions[first * width + column] = spans.rows[column]
            spans.widths[first] = stop - start
            first += 1
        start = stop
    return first
