"""The order of a node's columns: each lies beside the one that it is most closely coupled to."""

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import PLANES, Node, Scratch, Terms

from .guess import JOINED, NEXT_TWIST, plane

ALONE, GONE = -1, -2  # in Scratch.mates, in place of a column
LOYALTY = 1.1  # how much closer a column must be to take another's mate
_BARRED = 1e300


@kernel
def _closest(node: Node, index: int, inverse: Pointer, held: Pointer, scores: Pointer) -> int:
    """The column that this one is closest to, among those that would leave their mates for it; or ALONE."""
    row, most, lanes = at(node.matrix, index * node.head.stride), zeros(held), at(scores, node.width)
    for start in range(0, node.head.free, DOUBLES):
        score = load(row, start) * load(row, start) * load(inverse, start) * inverse[index]
        score *= below(load(held, start), score)
        store(scores, start, score)
        most = larger(score, most)
    store(lanes, 0, most)
    lane, highest, best = 0, 0.0, ALONE
    for other in range(DOUBLES):
        lane, highest = other if lanes[other] > highest else lane, max(highest, lanes[other])
    for other in range(lane, node.head.free if highest > 0.0 else 0, DOUBLES):
        best = other if scores[other] == highest else best
    node.tally.work += 25.0 + 0.1 * node.head.free
    return best


@kernel
def pair_up(terms: Terms, node: Node, scratch: Scratch) -> None:
    """Each column that is ALONE takes the closest that will have it, whose own mate then looks in turn.

    Only terms of one column have mates.
    """
    free, stride, mates, scores = node.head.free, node.head.stride, scratch.mates, scratch.pairs
    inverse, held, waiting, count = scratch.first, scratch.second, scratch.widths, 0
    for index in range(free):
        term, gone = node.term[index], mates[index] == GONE
        gone |= terms.grouped and terms.starts[term + 1] > terms.starts[term] + 1
        inverse[index] = 0.0 if gone else 1.0 / node.matrix[index * (stride + 1)]
        waiting[count], held[index] = index, 0.0
        count += mates[index] == ALONE and not gone
    store(inverse, free, zeros(inverse))
    for one in range(0, free - 1, 2):
        closeness = node.matrix[one * (stride + 1) + 1] ** 2 * inverse[one] * inverse[one + 1]
        held[one] = held[one + 1] = LOYALTY * closeness * (mates[one] >= 0)
    while count > 0 and not halted(node.halt):
        count -= 1
        index = waiting[count]
        own = held[index]
        held[index] = _BARRED
        best = _closest(node, index, inverse, held, scores)
        held[index] = own
        if best == ALONE or scores[best] <= own:
            continue
        for one in (index, best):
            left = mates[one]
            if left >= 0:
                mates[left], held[left], waiting[count] = ALONE, 0.0, left
                count = min(count + 1, free)
            mates[one], held[one], plane(node, NEXT_TWIST)[one] = index + best - one, LOYALTY * scores[best], 0.0
    node.tally.work += 10.0 + 1.5 * free


@kernel
def _bring(node: Node, mates: Pointer, place: int, source: int) -> None:
    """Move a column to this place, and the one that was there, unless it is GONE, to the place that it leaves."""
    matrix, stride, free, mate = node.matrix, node.head.stride, node.head.free, mates[place]
    target, row = at(matrix, place * stride), at(matrix, source * stride)
    for start in range(0, free, DOUBLES):
        lanes = load(target, start)
        store(target, start, load(row, start))
        store(row, start, lanes)
    if mate == GONE:
        for start in range(0, free * stride, stride):
            matrix[start + place] = matrix[start + source]
    else:
        for start in range(0, free * stride, stride):
            matrix[start + place], matrix[start + source] = matrix[start + source], matrix[start + place]
    for start in range(0, PLANES * node.width, node.width):
        node.guess[start + place], node.guess[start + source] = node.guess[start + source], node.guess[start + place]
    node.term[place], node.term[source] = node.term[source], node.term[place]
    node.value[place], node.value[source] = node.value[source], node.value[place]
    node.growth[place], node.growth[source] = node.growth[source], node.growth[place]
    mates[place], mates[source] = mates[source], mate
    if mates[place] >= 0:
        mates[mates[place]] = place
    if mate >= 0:
        mates[mate] = source
    node.tally.work += 25.0 + 0.6 * free


@kernel
def arrange(node: Node, mates: Pointer) -> None:
    """Close the gaps that the columns which are GONE leave, and bring mates side by side, in few moves."""
    head, even = node.head, 0
    while not halted(node.halt):
        while head.free > 0 and mates[head.free - 1] == GONE:
            head.free -= 1
        while even < head.free - 1 and (mates[even] == even + 1 or mates[even] == mates[even + 1] == ALONE):
            even += 2
        if even >= head.free - 1:
            break
        if mates[even] >= 0:
            place, source = even + 1, mates[even]
        elif mates[even + 1] >= 0:
            place, source = even, mates[even + 1]
        else:
            place, source = even + (mates[even] != GONE), head.free - 1
        _bring(node, mates, place, source)
    for index in range(head.free):
        plane(node, JOINED)[index] = mates[index] >= 0
