"""Sums over every subset of a block's tail, breadth first, so that each step is one vector loop over models.

Going down, each term doubles the models: the new half has the term's columns eliminated from the Gram matrix. Coming
back, the moments of the later coefficients give those of the term's own, and the halves are added. An entry is only
as long as the models that precede its row, so the whole costs a few operations a model. The first three terms vary
across the lanes instead of doubling anything.
"""

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, store, total, zeros
from fastsubset._kernels.runtime.maths import log
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import IN, Terms
from fastsubset._kernels.tree.states import implied_by, links_from

from .elementary import weight_of
from .layout import LEAVES, NEVER, Sums, Tail, Weighting

LANE_BITS = 3
_TABLE = 3 * DOUBLES


@inline
def entry(tail: Tail, triangle: Pointer, row: int, column: int) -> Pointer:
    return at(triangle, tail.start[row] + (column - row) * (tail.span[row] + DOUBLES))


@inline
def terms_held(terms: Terms, state: Pointer) -> int:
    held = 0
    for term in range(terms.p):
        held += state[term] == IN
    return held


@inline
def _half(tail: Tail, pivot: int, row: int) -> int:
    """Where, in an entry of this row, the models that hold the pivot's term begin."""
    return tail.span[pivot] if tail.bit[row] > tail.bit[pivot] >= LANE_BITS else 0


@inline
def _leads(tail: Tail, column: int) -> bool:
    return column == 0 or tail.bit[column - 1] != tail.bit[column]


@inline
def _lane_size(terms: Terms, tail: Tail, bits: int, lane: int) -> int:
    size = 0
    for bit in range(min(bits, LANE_BITS)):
        size += (lane >> bit & 1) * (terms.starts[tail.term[bit] + 1] - terms.starts[tail.term[bit]])
    return size


@kernel
def arrange(tail: Tail, owner: Pointer, width: int) -> int:
    """Lay out the triangles for columns of these terms, and return the number of terms."""
    bits = start = 0
    for column in range(width + 1):
        if column == 0 or owner[column] != owner[column - 1]:
            tail.term[bits] = owner[column]
            bits += 1
        tail.bit[column], tail.start[column], tail.span[column] = bits - 1, start, max(1 << (bits - 1), DOUBLES)
        start += (width + 1 - column) * (tail.span[column] + DOUBLES)
    return bits - 1


@kernel
def descend(tail: Tail, width: int) -> None:
    """Leave each model's RSS in the Gram triangle's last entry, and invert the pivots."""
    for pivot in range(width):
        span, inverse, bit = tail.span[pivot], entry(tail, tail.gram, pivot, pivot), tail.bit[pivot]
        gate = load(tail.planes, bit * LEAVES) if bit < LANE_BITS else zeros(inverse) + 1.0
        for lane in range(0, span, DOUBLES):
            store(inverse, lane, gate / load(inverse, lane))
        step = span + DOUBLES
        for row in range(pivot + 1, width + 1):
            left, half, count = at(inverse, (row - pivot) * step), _half(tail, pivot, row), width + 1 - row
            values, stride = entry(tail, tail.gram, row, row), tail.span[row] + DOUBLES
            origin = 0 if _leads(tail, pivot) else half
            for column in range(count):
                right, old = at(left, column * step), at(values, column * stride + origin)
                new, lane = at(values, column * stride + half), 0
                while lane < span:
                    store(new, lane, load(old, lane) - load(left, lane) * load(inverse, lane) * load(right, lane))
                    lane += DOUBLES


@kernel
def _bar_violations(terms: Terms, tail: Tail, bits: int, leaves: int) -> None:
    for bit in range(bits):
        for link in links_from(terms, tail.term[bit], IN):
            term, wanted = implied_by(terms, link)
            for other in range(bits):
                if tail.term[other] == term:
                    for lane in range(0, leaves, DOUBLES):
                        wrong = load(tail.planes, other * LEAVES + lane) - float(wanted)
                        barred = load(tail.planes, bit * LEAVES + lane) * wrong * wrong
                        store(tail.log_weight, lane, load(tail.log_weight, lane) + barred * NEVER)


@kernel
def _add_prior(weighting: Weighting, tail: Tail, held: int, leaves: int) -> None:
    for added in range(tail.ones[leaves - DOUBLES] + 1):
        for lane in range(DOUBLES):
            tail.priors[added * DOUBLES + lane] = weighting.prior[held + added + tail.ones[lane]]
    for lane in range(0, leaves, DOUBLES):
        store(tail.log_weight, lane, load(tail.log_weight, lane) + load(tail.priors, tail.ones[lane] * DOUBLES))


@kernel
def score(terms: Terms, weighting: Weighting, tail: Tail, state: Pointer, fixed: int, width: int) -> float:
    """Give each model its log weight and its variance. Returns the highest log weight."""
    bits, leaves, rss = tail.bit[width], tail.span[width], entry(tail, tail.gram, width, width)
    tail.added[0] = 0
    for bit in range(LANE_BITS, bits):
        half, term = 1 << (bit - LANE_BITS), tail.term[bit]
        for index in range(half):
            tail.added[half + index] = tail.added[index] + terms.starts[term + 1] - terms.starts[term]
    for lane in range(DOUBLES):
        size = fixed + _lane_size(terms, tail, bits, lane)
        for added in range(tail.added[leaves // DOUBLES - 1] + 1):
            table = at(tail.tables, added * _TABLE + lane)
            table[0] = weighting.level[size + added] if lane < 1 << bits else NEVER
            table[DOUBLES], table[2 * DOUBLES] = weighting.spread[size + added], 0.0
    for lane in range(0, leaves, DOUBLES):
        table = at(tail.tables, tail.added[lane >> LANE_BITS] * _TABLE)
        shifted = larger(load(rss, lane), RSS_FLOOR) + weighting.shift
        store(tail.log_weight, lane, load(table, 0) - weighting.power * log(shifted))
        store(tail.variance, lane, shifted * load(table, DOUBLES))
    if weighting.by_terms:
        _add_prior(weighting, tail, terms_held(terms, state), leaves)
    _bar_violations(terms, tail, bits, leaves)
    highest = load(tail.log_weight, 0)
    for lane in range(DOUBLES, leaves, DOUBLES):
        highest = larger(load(tail.log_weight, lane), highest)
    store(tail.shares, 0, highest)
    peak = NEVER
    for lane in range(DOUBLES):
        peak = max(peak, tail.shares[lane])
    return peak


@kernel
def weigh(terms: Terms, tail: Tail, sums: Sums, fixed: int, width: int) -> None:
    """Leave each model's weight in the moments' last entry, count the models, and add their weights by size."""
    leaves, weights, totals = tail.span[width], entry(tail, tail.moments, width, width), sums.totals[0]
    peak, allowed = totals.peak, zeros(weights)
    for lane in range(0, leaves, DOUBLES):
        table, log_weight = at(tail.tables, tail.added[lane >> LANE_BITS] * _TABLE), load(tail.log_weight, lane)
        weight = weight_of(log_weight - peak)
        allowed += below(NEVER / 2, log_weight)
        store(weights, lane, weight)
        store(tail.variance, lane, weight * load(tail.variance, lane))
        store(table, 2 * DOUBLES, load(table, 2 * DOUBLES) + weight)
    totals.models += int(total(allowed))
    for lane in range(DOUBLES):
        size = fixed + _lane_size(terms, tail, tail.bit[width], lane)
        for added in range(tail.added[leaves // DOUBLES - 1] + 1):
            sums.sizes[size + added] += tail.tables[added * _TABLE + 2 * DOUBLES + lane]


@inline
def _regress(tail: Tail, pivot: int, width: int) -> None:
    """The pivot's moments. Its coefficient is minus its row of the Gram matrix times (later coefficients, -1), over
    its diagonal. A term's first column comes last, and also adds the halves of the later moments."""
    span, step = tail.span[pivot], tail.span[pivot] + DOUBLES
    gram, own = entry(tail, tail.gram, pivot, pivot), entry(tail, tail.moments, pivot, pivot)
    for row in range(width, pivot, -1):  # each entry of the later triangle serves its row and its column
        lower, half, stride = entry(tail, tail.moments, row, row), _half(tail, pivot, row), tail.span[row] + DOUBLES
        moments, folds = at(lower, half), half > 0 and _leads(tail, pivot)
        slopes, products = at(gram, (row - pivot) * step), at(own, (row - pivot) * step)
        for column in range(width + 1 - row):
            other, into, place = at(slopes, column * step), at(products, column * step), column * stride
            lane = 0
            while lane < span:
                moment = load(moments, place + lane)
                if column:
                    store(into, lane, load(into, lane) + load(slopes, lane) * moment)
                    store(products, lane, load(products, lane) + load(other, lane) * moment)
                else:
                    store(products, lane, load(slopes, lane) * moment)
                if folds:
                    store(lower, place + lane, load(lower, place + lane) + moment)
                lane += DOUBLES
    variance = at(tail.variance, _half(tail, pivot, width))
    for column in range(1, width + 1 - pivot):
        products, slopes, lane = at(own, column * step), at(gram, column * step), 0
        while lane < span:
            scale = load(gram, lane)
            product = (0.0 - scale) * load(products, lane)
            store(products, lane, product)
            square = load(own, lane) if column > 1 else load(variance, lane) * scale
            store(own, lane, square - load(slopes, lane) * product * scale)
            lane += DOUBLES


@kernel
def ascend(tail: Tail, width: int) -> None:
    """Leave the sums over all the models in the first lanes of the moments and of the variance."""
    weights = entry(tail, tail.moments, width, width)
    for pivot in range(width - 1, -1, -1):
        span, bit = tail.span[pivot], tail.bit[pivot]
        _regress(tail, pivot, width)
        if not _leads(tail, pivot):
            continue
        if bit < LANE_BITS:
            tail.shares[bit] = total(load(weights, 0) * load(tail.planes, bit * LEAVES))
            continue
        share = zeros(weights)
        for lane in range(span, 2 * span, DOUBLES):
            share += load(weights, lane)
            store(tail.variance, lane - span, load(tail.variance, lane - span) + load(tail.variance, lane))
        tail.shares[bit] = total(share)
