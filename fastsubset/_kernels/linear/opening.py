"""Build a node's matrix afresh by QR, so that no rounding carries over from its ancestors.

A node whose free columns are dependent, or nearly so, has no usable inverse. It is walked forward if that is cheap, or
else gets the blanks of circuits.py. Failing that it stays unopened and branches on a term of the dependence: each
branch either leaves that term out or projects it out of the others, and a few such steps leave a well-conditioned rest.
"""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, padded, subtract
from fastsubset._kernels.runtime.memory import halted
from fastsubset._kernels.tree.layout import (
    AGAIN,
    DEAD,
    FORWARD,
    FREE,
    IN,
    OUT,
    UNOPENED,
    Columns,
    Limits,
    Node,
    Reflections,
    Scratch,
    Strategy,
    Terms,
)
from fastsubset._kernels.tree.qr import adds_rank, column, has_idle_term, reflect, solve, span, tail, take
from fastsubset._kernels.tree.states import decide, is_linked, is_required, narrow, start_sizes

from .circuits import blank_out
from .forward import walk_cost
from .inverse import EPSILON, copy_inverse, open_backward

WITH_BLANKS = 3.0  # the openings that a node with blanks is expected to need, at most


@kernel
def _product(columns: Columns, factor: Reflections, one: int, other: int, size: int) -> float:
    """The product of what the first `size` basis columns leave of two columns."""
    a, b, whole = column(columns, factor, one), column(columns, factor, other), padded(size, DOUBLES)
    product = dot(a, b, whole, min(factor.height[one], factor.height[other]))
    for row in range(size, whole):
        product += a[row] * b[row]
    return product


@kernel
def _project(columns: Columns, factor: Reflections, index: int, other: int, size: int) -> None:
    """Take from a column its part along another, beyond the first `size` basis columns."""
    coefficient = _product(columns, factor, index, other, size) / factor.length[other] ** 2
    subtract(column(columns, factor, index), coefficient, column(columns, factor, other), 0, factor.height[other])
    factor.height[index] = max(factor.height[index], factor.height[other])
    factor.noise[index] += abs(coefficient) * factor.noise[other]


@kernel
def _measure_free(terms: Terms, columns: Columns, factor: Reflections, node: Node, fixed: int, count: int) -> int:
    """Make each free term's columns orthogonal and find their lengths, 0 for those that add no rank.

    A term that adds none goes OUT, unless it is a margin. Returns such a margin to branch on, or else AGAIN or DEAD.
    """
    first, size, answer = fixed, node.head.size, AGAIN
    while first < count:
        term, stop, useful = factor.owner[first], first, False
        while factor.owner[stop] == term:
            if halted(factor.halt):
                return DEAD
            for earlier in range(first, stop):
                if factor.length[earlier] > 0.0:
                    _project(columns, factor, stop, earlier, size)
            factor.length[stop] = max(adds_rank(columns, factor, stop, size), 0.0)
            useful |= factor.length[stop] > 0.0
            stop += 1
        if not useful and is_required(terms, node.state, term):
            answer = term
        elif not useful and not decide(terms, node.state, term, OUT):
            return DEAD
        first = stop
    for index in range(fixed, count):
        if node.state[factor.owner[index]] != FREE:
            factor.length[index] = 0.0
        elif factor.length[index] == 0.0:
            node.head.rough = True
    return answer


@kernel
def _is_later_copy(
    terms: Terms, columns: Columns, factor: Reflections, index: int, other: int, size: int, noise: float
) -> bool:
    """Whether a term could always be exchanged for an earlier one that wins the tie."""
    for term in (factor.owner[index], factor.owner[other]):
        if is_linked(terms, term) or terms.starts[term + 1] - terms.starts[term] > 1:
            return False
    coefficient = _product(columns, factor, index, other, size) / factor.length[other] ** 2
    a, b, squares = column(columns, factor, index), column(columns, factor, other), 0.0
    for row in range(size, factor.height[index]):
        squares += (a[row] - coefficient * b[row]) ** 2
    return math.sqrt(squares) < noise


@kernel
def _span_free(
    terms: Terms, columns: Columns, factor: Reflections, node: Node, fixed: int, count: int, only_first: bool
) -> tuple[int, int, float]:
    """Extend the basis by the free columns.

    Returns the rank, the least useful column of the first dependence (or -1), and about how many nodes it would take
    to branch on all the dependences.
    """
    size, room = node.head.size, node.head.high - node.head.size
    rank, weakest, nullity, by_members, by_room = size, -1, 0, 1.0, 1.0
    for index in range(fixed, count):
        if factor.length[index] == 0.0 or halted(factor.halt):
            continue
        length = adds_rank(columns, factor, index, rank)
        if length > 0.0:
            reflect(columns, factor, index, rank, count, length)
            rank += 1
            continue
        members, partner = 1, index
        for row in range(size, rank):
            if abs(factor.solution[row]) * factor.length[factor.basis[row]] > 1e-6 * factor.length[index]:
                members, partner = members + 1, factor.basis[row]
        if only_first and members == 2 and _is_later_copy(terms, columns, factor, index, partner, size, -length):
            node.state[factor.owner[index]], factor.length[index] = OUT, 0.0
            continue
        nullity += 1
        by_members, by_room = by_members * max(members, 2), by_room * (room + nullity) / nullity
        if weakest < 0:
            weakest, least = index, abs(_product(columns, factor, index, count, size)) / factor.length[index]
            for row in range(size, rank):
                member = factor.basis[row]
                if abs(factor.solution[row]) * factor.length[member] > 1e-6 * factor.length[index]:
                    use = abs(_product(columns, factor, member, count, size)) / factor.length[member]
                    if use < least:
                        weakest, least = member, use
    return rank, weakest, min(by_members, by_room)


@kernel
def _open_forward(terms: Terms, columns: Columns, factor: Reflections, node: Node, fixed: int, count: int) -> None:
    """Fill in the Gram matrix of the free columns, at unit length, with the earliest last."""
    head, size, free, raw_condition = node.head, node.head.size, 0, 0.0
    for index in range(count - 1, fixed - 1, -1):
        if factor.length[index] > 0.0:
            factor.basis[free], node.term[free] = index, factor.owner[index]
            raw_condition += 1.0 / factor.length[index] ** 2
            free += 1
    head.kind, head.free, head.stride, head.cursor = FORWARD, free, padded(free, DOUBLES), 0
    head.rss = _product(columns, factor, count, count, size)
    head.growth = math.sqrt(head.rss)
    head.blur += 8.0 * EPSILON * math.sqrt(raw_condition)
    for position in range(free):
        if halted(factor.halt):
            return
        index = factor.basis[position]
        node.value[position] = _product(columns, factor, index, count, size) / factor.length[index]
        node.growth[position] = node.matrix[position * (head.stride + 1)] = 1.0
        for other in range(position if head.high > size + 1 or terms.grouped else 0):
            partner = factor.basis[other]
            product = _product(columns, factor, index, partner, size) / (factor.length[index] * factor.length[partner])
            node.matrix[position * head.stride + other] = node.matrix[other * head.stride + position] = product


@inline
def _cost(columns: Columns, count: int) -> float:
    return 1500.0 + 0.05 * count * columns.stride * min(count, columns.stride)


@kernel
def project_node(terms: Terms, columns: Columns, factor: Reflections, node: Node) -> tuple[int, int, int]:
    """Take the IN columns out of the free ones, and set the size.

    Returns AGAIN, DEAD or a term to branch on first; then how many columns are IN, and how many are not OUT.
    """
    head = node.head
    fixed = take(terms, columns, factor, node.state, IN, 0)
    count = take(terms, columns, factor, node.state, FREE, fixed)
    head.size = size = span(columns, factor, fixed, count)
    node.tally.work += _cost(columns, count)
    raw_condition = 1.0
    for row in range(size):
        raw_condition += 1.0 / column(columns, factor, factor.basis[row])[row] ** 2
    head.rough |= size < fixed or raw_condition > 1e6
    head.slack, head.blur = 0.0, 8.0 * EPSILON * math.sqrt(raw_condition)
    if halted(factor.halt) or size > head.high or has_idle_term(terms, factor, node.state, fixed, size):
        return DEAD, fixed, count
    head.free = count - fixed
    return _measure_free(terms, columns, factor, node, fixed, count), fixed, count


@kernel
def invert_node(
    terms: Terms, columns: Columns, factor: Reflections, node: Node, fixed: int, count: int, only_first: bool
) -> tuple[int, float]:
    """After `project_node`: open the node BACKWARD and return AGAIN; or DEAD, or a term of a dependence.

    With that term comes about how many nodes it would take to branch on all the dependences.
    """
    head = node.head
    rank, weakest, nodes = _span_free(terms, columns, factor, node, fixed, count, only_first)
    if halted(factor.halt):
        return DEAD, nodes
    head.free, head.rss = rank - head.size, tail(columns, factor, count, rank) ** 2
    head.rough |= head.rss < 1e-9
    if weakest >= 0:
        return factor.owner[weakest], nodes
    term = open_backward(columns, factor, node, count, rank, head.free)
    return term if term >= 0 else AGAIN, 8.0


@kernel
def open_node(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    node: Node,
    limits: Limits,
    scratch: Scratch,
    strategy: Strategy,
) -> int:
    """Open the node and return AGAIN; or DEAD, or a term to branch on first."""
    head = node.head
    if columns.inverted and not head.walking and copy_inverse(terms, columns, node):
        return AGAIN
    choice, fixed, count = project_node(terms, columns, factor, node)
    if choice != AGAIN:
        return choice
    if head.high - head.size > 2 and not head.walking:
        choice, nodes = invert_node(terms, columns, factor, node, fixed, count, strategy.only_first)
        if choice < 0:
            return choice
        noise = solve(columns, factor, count, 0, head.size + head.free)
        head.floor = max(head.floor, max(math.sqrt(head.rss) - noise, 0.0) ** 2)
        start_sizes(node, limits, scratch)
        narrow(terms.p, node, limits, scratch)
        if head.low > head.high:
            return DEAD
        free = 0
        for index in range(fixed, count):
            free += factor.length[index] > 0.0
        blanks = head.free < free <= min(columns.stride, 2 * head.free) and not terms.margins and strategy.proofs
        nodes = min(nodes, WITH_BLANKS) if blanks else nodes
        if walk_cost(free, head.high - head.size) > strategy.finish * 3.0 * nodes * _cost(columns, count):
            if blanks and open_backward(columns, factor, node, count, head.size + head.free, free) < 0:
                if blank_out(terms, columns, factor, node, scratch, fixed, count):
                    head.blur += noise
                    return AGAIN
                head.kind = UNOPENED
            return choice
    _open_forward(terms, columns, factor, node, fixed, count)
    return AGAIN
