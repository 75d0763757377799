"""The inverse Gram matrix of a node's free columns: from their QR, or as a copy of the problem's."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, combine, padded, store, zeros
from fastsubset._kernels.runtime.memory import at, copy, halted
from fastsubset._kernels.tree.layout import (
    BACKWARD,
    OUT,
    Columns,
    Node,
    Reflections,
    Terms,
)
from fastsubset._kernels.tree.qr import column, solve

from .update import is_quicker_afresh

EPSILON = 2.0**-52
WORST_CONDITION = 1e9  # the largest trace of the inverse correlation matrix that a node may work with


@kernel
def open_backward(columns: Columns, factor: Reflections, node: Node, count: int, rank: int, free: int) -> int:
    """Fill in the inverse Gram matrix of the free columns. Returns -1, or a term to branch on if it is too large."""
    head, size, stride = node.head, node.head.size, padded(free, DOUBLES)
    head.free, head.stride, head.nullity = rank - size, stride, 0
    for start in range(0, head.free * head.stride, DOUBLES):
        if halted(factor.halt):
            return 0
        store(node.matrix, start, zeros(node.matrix))
    for last in range(head.free):  # each column of R⁻¹, as a row
        index, target = factor.basis[size + last], at(node.matrix, last * stride)
        above = at(column(columns, factor, index), size)
        for start in range(0, 0 if halted(factor.halt) else last, DOUBLES):
            store(target, start, combine(above, 1, at(node.matrix, start), stride, start, last) * (-1.0 / above[last]))
        target[last] = factor.length[index] / above[last]
    for first in range(head.free):  # and the sum of their outer products, in their place
        weights, target = at(node.matrix, first), at(node.matrix, first * stride)
        if halted(factor.halt):
            return 0
        for start in range(0, first + 1, DOUBLES):
            store(target, start, combine(weights, stride, at(node.matrix, start), stride, first, head.free))
        for other in range(first):
            weights[other * stride] = target[other]
    solve(columns, factor, count, size, rank)
    condition, raw_condition, worst = 0.0, 0.0, 0
    for position in range(head.free):
        index, inflation = factor.basis[size + position], node.matrix[position * (head.stride + 1)]
        node.term[position], node.growth[position] = factor.owner[index], 0.0
        node.value[position] = factor.solution[size + position] * factor.length[index]
        condition += inflation
        raw_condition += inflation / factor.length[index] ** 2
        if inflation > node.matrix[worst * (head.stride + 1)]:
            worst = position
    node.tally.work += head.free * head.free * (2.0 + 0.02 * head.free)
    if not condition < WORST_CONDITION:
        return node.term[worst]
    head.kind, head.price, head.slack = BACKWARD, 0.0, 8.0 * EPSILON * condition
    head.blur += 8.0 * EPSILON * math.sqrt(raw_condition)
    return -1


@kernel
def copy_inverse(terms: Terms, columns: Columns, node: Node) -> bool:
    """Give the node the problem's inverse, to be settled; unless so many columns are OUT that QR is quicker."""
    head, count, dropped, condition = node.head, columns.p, 0, 1.0
    for term in range(terms.p):
        for index in range(terms.starts[term], terms.starts[term + 1]):
            node.term[index], node.growth[index] = term, 0.0
            dropped, condition = dropped + (node.state[term] == OUT), condition + columns.inverse[index * (count + 2)]
    if not condition < WORST_CONDITION or is_quicker_afresh(node, count, dropped, count - dropped):
        return False
    head.kind, head.size, head.free, head.stride, head.nullity = BACKWARD, 0, count, padded(count, DOUBLES), 0
    for index in range(count + 1):
        if not halted(node.halt):
            target = at(node.matrix, index * head.stride) if index < count else node.value
            store(target, head.stride - DOUBLES, zeros(target))
            copy(target, at(columns.inverse, index * (count + 1)), count)
    head.rss, head.price = columns.inverse[count * (count + 2)], 0.0
    head.slack, head.blur = 8.0 * EPSILON * condition, 16.0 * EPSILON * math.sqrt(condition)
    head.rough |= condition > 1e6 or head.rss < 1e-9
    node.tally.work += 0.2 * count * count
    return True
