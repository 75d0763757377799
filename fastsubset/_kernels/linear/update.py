"""Updates of a node's matrix.

The two directions mirror each other. Dropping a column from an inverse Gram matrix and adding one to a Gram matrix
are the same rank-one elimination; keeping it in the first and leaving it out of the second just remove its row.
"""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, load, magnitude, store, subtract, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted
from fastsubset._kernels.tree.layout import BACKWARD, FORWARD, IN, OUT, PLANES, UNOPENED, Node, Scratch

GRAM_ERROR = 4e-15  # of an entry of a Gram matrix of unit columns; eliminations multiply it by both columns' growth
TRUSTED = 1e6 * GRAM_ERROR  # the least pivot of a forward elimination, at a growth of 1


@inline
def is_trusted(node: Node, index: int) -> bool:
    return node.matrix[index * (node.head.stride + 1)] > TRUSTED * node.growth[index] ** 2


@inline
def _move_column(node: Node, index: int, source: int) -> None:
    node.term[index], node.value[index], node.growth[index] = node.term[source], node.value[source], node.growth[source]
    for plane in range(PLANES):
        node.guess[plane * node.width + index] = node.guess[plane * node.width + source]


@kernel
def remove(node: Node, index: int) -> None:
    """Take a column out of the node; the last one takes its place."""
    head, matrix, stride = node.head, node.matrix, node.head.stride
    head.free = last = head.free - 1
    if index == last:
        return
    row = at(matrix, index * stride)
    copy(row, at(matrix, last * stride), last + 1)
    row[index] = row[last]
    for other in range(last):
        matrix[other * stride + index] = row[other]
    _move_column(node, index, last)


@kernel
def eliminate(node: Node, index: int, row: Pointer) -> None:
    head, stride, last = node.head, node.head.stride, node.head.free - 1
    copy(row, at(node.matrix, index * stride), last + 1)
    inverse, value, growth = 1.0 / row[index], node.value[index], node.growth[index]
    row[index] = row[last]
    store(row, last, zeros(row))
    remove(node, index)
    subtract(node.value, value * inverse, row, 0, last)
    for other in range(last):
        subtract(at(node.matrix, other * stride), row[other] * inverse, row, 0, last)
    if head.kind == BACKWARD:
        head.rss += value * value * inverse
    else:
        head.rss -= value * value * inverse
        head.growth += abs(value) * inverse * growth
        for start in range(0, last, DOUBLES):
            store(node.growth, start, load(node.growth, start) + magnitude(load(row, start)) * (inverse * growth))
    node.tally.work += 30.0 + last * (1.5 + 0.06 * last)


@kernel
def _keep(node: Node, kept: Pointer, count: int) -> None:
    """Take all but these columns, given in ascending order, out of the node."""
    for index in range(count):
        target, source = at(node.matrix, index * node.head.stride), at(node.matrix, kept[index] * node.head.stride)
        for other in range(count):
            target[other] = source[kept[other]]
        _move_column(node, index, kept[index])
    node.head.free = count


@kernel
def settle(node: Node, scratch: Scratch) -> None:
    """Bring the matrix in line with the states. Where that would lose accuracy, the node becomes UNOPENED."""
    head, kept, count = node.head, scratch.widths, 0
    removed, eliminated = (IN, OUT) if head.kind == BACKWARD else (OUT, IN)
    for index in range(head.free):
        kept[count] = index
        count += node.state[node.term[index]] != removed
    head.size += head.free - count if removed == IN else 0
    if head.free - count > 2 + count // 8:
        _keep(node, kept, count)
    for index in range(head.free - 1 if count < head.free else -1, -1, -1):
        if node.state[node.term[index]] == removed and not halted(node.halt):
            remove(node, index)
    for index in range(head.free - 1, -1, -1):
        if node.state[node.term[index]] == eliminated:
            if halted(node.halt) or (head.kind != BACKWARD and not is_trusted(node, index)):
                head.kind, head.rough = UNOPENED, True
                return
            eliminate(node, index, scratch.first)
            head.size += eliminated == IN


@kernel
def decouple_terms(node: Node, scratch: Scratch, grouped: bool) -> None:
    """Count each term's columns, and recombine them so that the term's own block of the matrix is diagonal.

    A term's cost is then the sum of its columns' costs.
    """
    head, matrix, stride, free = node.head, node.matrix, node.head.stride, node.head.free
    for index in range(free):
        scratch.widths[node.term[index]] = 0
    for index in range(free):
        scratch.widths[node.term[index]] += 1
    for index in range(free if grouped else 0):
        if scratch.widths[node.term[index]] == 1 or (head.kind == FORWARD and not is_trusted(node, index)):
            continue
        pivot = at(matrix, index * stride)
        for later in range(index + 1, free):
            if halted(node.halt):
                return
            if node.term[later] == node.term[index] and pivot[later] ** 2 > 1e-32 * pivot[index] ** 2:
                row, factor = at(matrix, later * stride), pivot[later] / pivot[index]
                subtract(row, factor, pivot, 0, free)
                row[index] = 0.0
                for other in range(free):
                    matrix[other * stride + later] = row[other]
                node.value[later] -= factor * node.value[index]
                node.growth[later] += abs(factor) * node.growth[index]
                node.tally.work += 20.0 + free


@kernel
def pool(node: Node, scratch: Scratch, values: Pointer) -> None:
    """Replace each column's value by the sum over its term."""
    for index in range(node.head.free):
        scratch.sums[node.term[index]] = 0.0
    for index in range(node.head.free):
        scratch.sums[node.term[index]] += values[index]
    for index in range(node.head.free):
        values[index] = scratch.sums[node.term[index]]
