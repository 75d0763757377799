"""Updates of a node's matrix.

The two directions mirror each other. Dropping a column from an inverse Gram matrix and adding one to a Gram matrix
are the same rank-one elimination; keeping it in the first and leaving it out of the second just remove its row.
"""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, magnitude, store, subtract
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import BACKWARD, FORWARD, FREE, IN, OUT, UNOPENED, Node, Scratch, Terms

from .guess import JOINED, plane
from .pairs import ALONE, GONE, arrange, pair_up

GRAM_ERROR = 4e-15  # of an entry of a Gram matrix of unit columns; eliminations multiply it by both columns' growth
TRUSTED = 1e6 * GRAM_ERROR  # the least pivot of a forward elimination, at a growth of 1
_BATCH = 4  # columns eliminated in one pass. Scratch.pairs holds their rows, and then those over their pivots


@inline
def is_trusted(node: Node, index: int) -> bool:
    return node.matrix[index * (node.head.stride + 1)] > TRUSTED * node.growth[index] ** 2


@inline
def is_quicker_afresh(node: Node, free: int, dropped: int, left: int) -> bool:
    """Whether a QR of the columns that are left would cost less than dropping the others from so large a matrix."""
    return dropped * free * free > 1e6 + 5.0 * node.width * left * left


@kernel
def _pivot_on(node: Node, panel: Pointer, index: int, earlier: int, stop: int) -> bool:
    """Put a column's row, after so many earlier pivots, into the panel, and eliminate it from all but the matrix.

    False if that would lose accuracy.
    """
    head, width = node.head, node.width
    row, scaled = at(panel, earlier * width), at(panel, (_BATCH + earlier) * width)
    copy_lanes(row, at(node.matrix, index * head.stride), stop)
    for other in range(earlier):
        subtract(row, panel[(_BATCH + other) * width + index], at(panel, other * width), 0, stop)
    inverse, value, growth = 1.0 / row[index], node.value[index], node.growth[index]
    if head.kind == BACKWARD:
        head.rss += value * value * inverse
    elif row[index] > TRUSTED * growth * growth:
        head.rss -= value * value * inverse
        head.growth += abs(value) * inverse * growth
        head.size += 1
    else:
        return False
    for start in range(0, stop, DOUBLES):
        lanes = load(row, start) * inverse
        store(scaled, start, lanes)
        store(node.value, start, load(node.value, start) - lanes * value)
        if head.kind == FORWARD:
            store(node.growth, start, load(node.growth, start) + magnitude(lanes) * growth)
    return True


@kernel
def _eliminate(node: Node, scratch: Scratch, kept: int, count: int) -> bool:
    """Scratch.widths lists so many columns that are kept, and then those to eliminate, each in ascending order."""
    listed, panel, width, stride = scratch.widths, scratch.pairs, node.width, node.head.stride
    while count > kept:
        batch, stop = min(count - kept, _BATCH), max(listed[count - 1], listed[max(kept - 1, 0)]) + 1
        for earlier in range(batch):
            count -= 1
            if halted(node.halt) or not _pivot_on(node, panel, listed[count], earlier, stop):
                return False
        for start in range(0, stop, DOUBLES):
            column, factors, p0 = at(node.matrix, start), at(panel, _BATCH * width), load(panel, start)
            if batch == 1:
                for place in range(count):
                    row = listed[place]
                    store(column, row * stride, load(column, row * stride) - p0 * factors[row])
                continue
            second, third, fourth = width, min(2, batch - 1) * width, (batch - 1) * width
            p1, p2 = load(panel, second + start), load(panel, third + start) * (1.0 if batch > 2 else 0.0)
            p3 = load(panel, fourth + start) * (1.0 if batch > 3 else 0.0)
            for place in range(count):
                row = listed[place]
                lanes = load(column, row * stride) - p0 * factors[row] - p1 * factors[second + row]
                store(column, row * stride, lanes - p2 * factors[third + row] - p3 * factors[fourth + row])
        node.tally.work += 25.0 * batch + count * stop * (0.07 if batch == 1 else 0.15)
    return True


@kernel
def settle(terms: Terms, node: Node, scratch: Scratch) -> None:
    """Bring the matrix in line with the states. Where that would lose accuracy, the node becomes UNOPENED."""
    head, listed, mates, kept = node.head, scratch.widths, scratch.mates, 0
    backward = head.kind == BACKWARD
    for index in range(head.free):
        stays = node.state[node.term[index]] == FREE
        listed[kept], mates[index] = index, ALONE if stays else GONE
        kept += stays
    count, eliminated, blank = kept, OUT if backward else IN, False
    for index in range(head.free if kept < head.free else 0):
        listed[count] = index
        goes = node.state[node.term[index]] == eliminated
        count, blank = count + goes, blank or (goes and node.growth[index] > 0.0)
    if backward and (blank or is_quicker_afresh(node, head.free, count - kept, head.size + head.free - count + kept)):
        head.kind = UNOPENED
        return
    head.size += head.free - count if backward else 0
    if not _eliminate(node, scratch, kept, count):
        head.kind, head.rough = UNOPENED, True
        return
    if backward:
        for one in range(0, head.free - 1, 2):
            if plane(node, JOINED)[one] > 0.0 and mates[one] == mates[one + 1] == ALONE:
                mates[one], mates[one + 1] = one + 1, one
        pair_up(terms, node, scratch)
    if backward or kept < head.free:
        arrange(node, mates)
    node.tally.work += 40.0 + 3.0 * count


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
