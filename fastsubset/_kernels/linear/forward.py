"""The forward walk: score every way to add the last few columns. It finishes small nodes, and searches wide data."""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, magnitude, padded, root, store, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import (
    AGAIN,
    DEAD,
    FORWARD,
    FREE,
    IN,
    OUT,
    UNOPENED,
    Hits,
    Limits,
    Node,
    Scratch,
    Terms,
)
from fastsubset._kernels.tree.states import (
    decide,
    earliest_term,
    implied_by,
    is_constrained,
    links_from,
    narrow,
    offer,
    reach,
    start_sizes,
)

from .ridge import visit_with_ridge
from .update import GRAM_ERROR, TRUSTED, decouple_terms, is_trusted

NONE = -1
WORN = 1e-3  # a squared length below this, at a growth of 1, has lost three digits
LONGEST_VISIT = 1e5  # rough nanoseconds
RIDGE_BOUND_COST = 100.0  # rough nanoseconds per free column


@kernel
def walk_cost(free: int, room: int) -> float:
    """Rough nanoseconds to score every way to add up to `room` of `free` columns."""
    cost, ways = 0.0, 1.0
    for added in range(min(room, free) + 1):
        cost += ways * (0.15 if added == room else 4.0 if added == room - 1 else 200.0)
        ways *= (free - added) / (added + 1)
    return cost


@kernel
def turn_forward(terms: Terms, gram: Pointer, node: Node, source: Pointer) -> None:
    """Give the node the problem's Gram matrix over all its columns; settling then eliminates those that are IN."""
    head, count, full = node.head, 0, terms.starts[terms.p] + 1
    for state in range(FREE, OUT, -1):
        for term in range(terms.p - 1, -1, -1):
            if node.state[term] == state:
                for column in range(terms.starts[term], terms.starts[term + 1]):
                    source[count], node.term[count] = column, term
                    count += 1
    head.kind, head.size, head.free, head.stride = FORWARD, 0, count, padded(count, DOUBLES)
    head.rss, head.growth, head.cursor, head.walking = gram[full * full - 1], 1.0, 0, True
    for index in range(count):
        if halted(node.halt):
            return
        row, target = at(gram, source[index] * full), at(node.matrix, index * head.stride)
        node.value[index], node.growth[index] = row[full - 1], 1.0
        for other in range(count):
            target[other] = row[source[other]]
    node.tally.work += 0.3 * count * count


@kernel
def _offer_last_term(terms: Terms, node: Node, limits: Limits, hits: Hits, first: int) -> None:
    """Offer the model with one more term, whose decoupled columns start at `first` and fill the room."""
    head, term, rss, growth = node.head, node.term[first], node.head.rss, node.head.growth
    for index in range(first, head.free):
        if node.term[index] == term:
            factor = node.value[index] / node.matrix[index * (head.stride + 1)]
            rss, growth = rss - factor * node.value[index], growth + abs(factor) * node.growth[index]
    offer(terms, node, limits, hits, head.high, rss - GRAM_ERROR * growth * growth, OUT, (term, NONE, NONE))


@kernel
def _free_margins(terms: Terms, node: Node, place: Pointer, term: int) -> tuple[int, int]:
    """How many free terms this one needs, and the rank, up to 2, that they surely add. `place` has a column of each."""
    head, count, rank, first = node.head, 0, 0, 0
    for link in links_from(terms, term, IN):
        margin, implied = implied_by(terms, link)
        if implied == IN and node.state[margin] == FREE:
            count, index = count + 1, int(place[margin])
            if rank == 0 and is_trusted(node, index):
                rank, first = 1, index
            elif rank == 1 and head.high > head.size + 1:
                coupling = node.matrix[first * head.stride + index]
                factor = coupling / node.matrix[first * (head.stride + 1)]
                growth = node.growth[index] + abs(factor) * node.growth[first]
                rank += node.matrix[index * (head.stride + 1)] - factor * coupling > TRUSTED * growth * growth
    return count, rank


@kernel
def _term_to_branch_on(terms: Terms, node: Node, limits: Limits, hits: Hits, scratch: Scratch) -> int:
    """Rule out the terms that need more room than there is, and deal with the wide ones that need all of it.

    Returns AGAIN or DEAD if any was. Else a term that a finish could not count as one column beside one for each of
    its margins, else the number of terms.
    """
    head, rank, place, room = node.head, scratch.sums, scratch.third, node.head.high - node.head.size
    decouple_terms(node, scratch, terms.grouped)
    for index in range(head.free):
        rank[node.term[index]], place[node.term[index]] = 0.0, index
    for index in range(head.free):
        rank[node.term[index]] += is_trusted(node, index)
    answer = terms.p
    for index in range(head.free):
        term = node.term[index]
        if node.state[term] != FREE:
            continue
        margins, their_rank = _free_margins(terms, node, place, term)
        fills = margins == 0 and 1 < rank[term] == scratch.widths[term] == room
        if fills:
            _offer_last_term(terms, node, limits, hits, index)
        if fills or max(their_rank + 1, rank[term]) > room:
            if not decide(terms, node.state, term, OUT):
                return DEAD
            answer = AGAIN
        elif scratch.widths[term] > 1 or (room < 3 and margins > their_rank):
            answer = min(answer, term)
    return answer


# The rows of Scratch.pairs. Per column, given the leading one: its coupling to that, its product with the residual and
# its squared length. Then, for adding it: 1 / that length², its coefficient, the least RSS that it may leave, and the
# rounding error that the other columns' products and squared lengths then have.
LEAD, CROSS, SQUARE, INVERSE, FACTOR, LEFT, BLUR, SHRINK = range(8)


@inline
def _row(node: Node, scratch: Scratch, index: int) -> Pointer:
    return at(scratch.pairs, index * node.width)


@kernel
def _add_one(node: Node, scratch: Scratch, leading: bool) -> float:
    """Fill in Scratch.pairs, with the last column added first if `leading`. Returns the least RSS before any other."""
    head, matrix, stride = node.head, node.matrix, node.head.stride
    free, rss, y_growth, square = head.free - leading, head.rss, head.growth, _row(node, scratch, SQUARE)
    scale = lead_cross = lead_growth = 0.0
    last = at(matrix, free * stride if leading else 0)
    if leading:
        scale = 1.0 / math.sqrt(last[free])
        lead_cross, lead_growth = node.value[free] * scale, node.growth[free] * scale
        rss -= lead_cross * lead_cross
        y_growth += abs(lead_cross) * lead_growth
    x_growth = longest = 0.0
    for index in range(free):
        square[index] = matrix[index * (stride + 1)]
        x_growth = max(x_growth, node.growth[index] + abs(last[index]) * scale * lead_growth)
        longest = max(longest, square[index] - (last[index] * scale) ** 2)
    longest += GRAM_ERROR * x_growth * x_growth
    for start in range(0, free, DOUBLES):
        lead = load(last, start) * scale
        cross, rest = load(node.value, start) - lead * lead_cross, load(square, start) - lead * lead
        growth = load(node.growth, start) + magnitude(lead) * lead_growth
        sound = below(100.0 * GRAM_ERROR * growth * growth, rest)  # if not, QR has to judge the models with it
        inverse = sound / larger(rest, GRAM_ERROR)
        factor = cross * inverse
        y_after, x_after = y_growth + magnitude(factor) * growth, x_growth + root(longest * inverse) * growth
        store(_row(node, scratch, LEAD), start, lead)
        store(_row(node, scratch, CROSS), start, cross)
        store(square, start, rest)
        store(_row(node, scratch, INVERSE), start, inverse)
        store(_row(node, scratch, FACTOR), start, factor)
        store(_row(node, scratch, LEFT), start, (rss - factor * cross - GRAM_ERROR * y_after * y_after) * sound)
        store(_row(node, scratch, BLUR), start, GRAM_ERROR * x_after * y_after)
        store(_row(node, scratch, SHRINK), start, GRAM_ERROR * x_after * x_after)
    return rss - GRAM_ERROR * y_growth * y_growth


@inline
def _add_two(node: Node, scratch: Scratch, index: int, start: int) -> tuple[Any, Any]:
    """Once a column is added, each of those from `start` on lowers the RSS by at most the first over the second."""
    coupling = load(node.matrix, index * node.head.stride + start)
    coupling -= _row(node, scratch, LEAD)[index] * load(_row(node, scratch, LEAD), start)
    product = load(_row(node, scratch, CROSS), start) - coupling * _row(node, scratch, FACTOR)[index]
    product = magnitude(product) + _row(node, scratch, BLUR)[index]
    square = load(_row(node, scratch, SQUARE), start) - _row(node, scratch, SHRINK)[index]
    return product * product, larger(square - coupling * coupling * _row(node, scratch, INVERSE)[index], 0.0)


@kernel
def _finish(terms: Terms, node: Node, limits: Limits, hits: Hits, scratch: Scratch, leading: bool) -> bool:
    """Score the ways to add one or two columns, after the last column if `leading`. False if the hits filled up."""
    head, left, lanes = node.head, _row(node, scratch, LEFT), scratch.first
    free, size, first = head.free - leading, head.size + leading, node.term[head.free - 1] if leading else NONE
    rss = _add_one(node, scratch, leading)
    if head.cursor == 0:
        if leading:
            offer(terms, node, limits, hits, size, rss, OUT, (first, NONE, NONE))
        need = reach(head, limits.length[size + 1])
        for index in range(free if size + 1 >= head.low else 0):
            if left[index] < need:
                offer(terms, node, limits, hits, size + 1, left[index], OUT, (first, node.term[index], NONE))
    node.tally.work += 3.0 * free
    if size + 2 > head.high:
        return True
    need = reach(head, limits.length[size + 2])
    node.tally.work += 0.07 * free * free
    for lane in range(DOUBLES):
        lanes[lane] = lane
    for start in range(head.cursor // free * DOUBLES if head.cursor else 0, free - 1, DOUBLES):
        if halted(node.halt):
            return False
        excess = zeros(lanes)
        for index in range(start + 1, min(start + DOUBLES, free)):
            gain, square = _add_two(node, scratch, index, start)
            excess = larger((gain - (left[index] - need) * square) * below(load(lanes, 0), index - start), excess)
        for index in range(start + DOUBLES, free):
            gain, square = _add_two(node, scratch, index, start)
            excess = larger(gain - (left[index] - need) * square, excess)
        if total(excess) == 0.0:
            continue
        for index in range(max(start + 1, head.cursor - start // DOUBLES * free), free):
            if node.tally.hits + DOUBLES > hits.capacity:
                head.cursor = start // DOUBLES * free + index
                return False
            gain, square = _add_two(node, scratch, index, start)
            store(scratch.second, 0, larger(left[index] - gain / square, 0.0))
            for other in range(start, min(start + DOUBLES, index)):
                if scratch.second[other - start] < need:
                    flipped = first, node.term[index], node.term[other]
                    offer(terms, node, limits, hits, size + 2, scratch.second[other - start], OUT, flipped)
    head.cursor = 0
    return True


@inline
def _is_worn(node: Node) -> bool:
    """Whether most columns have lost so many digits that it is cheaper to rebuild here than all over the subtree."""
    worn = 0
    for index in range(node.head.free):
        worn += node.matrix[index * (node.head.stride + 1)] < WORN * node.growth[index] ** 2
    return 2 * worn > node.head.free


@kernel
def visit_forward(terms: Terms, node: Node, limits: Limits, hits: Hits, scratch: Scratch, ridge: float) -> int:
    head = node.head
    if head.cursor == 0:  # otherwise the node must stay as it is until its finish is through
        start_sizes(node, limits, scratch)
        narrow(terms.p, node, limits, scratch)
        offer(terms, node, limits, hits, head.size, head.rss - GRAM_ERROR * head.growth**2, OUT, (NONE, NONE, NONE))
        head.low = max(head.low, head.size + 1)
        if head.low > head.high or (head.until > 0 and earliest_term(node) >= head.until):
            return DEAD
        if terms.grouped or is_constrained(terms):
            term = _term_to_branch_on(terms, node, limits, hits, scratch)
            if term < terms.p:
                return term
        if (
            ridge > 0.0
            and not head.rough
            and walk_cost(head.free, head.high - head.size) > head.free * RIDGE_BOUND_COST
        ):
            choice = visit_with_ridge(terms, node, limits, scratch, ridge)
            if choice < 0 or head.high - head.size > 2:
                return choice
    room, last = head.high - head.size, head.free - 1
    if room > 3 or (room == 3 and (is_constrained(terms) or not is_trusted(node, last))):
        if room > 3 and _is_worn(node) and walk_cost(head.free, room) > 0.3 * node.width * head.free**2:
            head.kind, head.rough = UNOPENED, True
            return AGAIN
        return earliest_term(node)
    stop = node.tally.work + LONGEST_VISIT
    while _finish(terms, node, limits, hits, scratch, room == 3):
        if room < 3 or head.size + head.free <= head.low:
            return DEAD
        head.free -= 1
        node.state[node.term[head.free]] = OUT
        if node.tally.work > stop or node.tally.hits > 0 or head.free < 3 or not is_trusted(node, head.free - 1):
            break
    return AGAIN
