"""Add one block of models to the sums. Each block starts from its own QR, so no error carries over to the next."""

import math

import numpy as np

from fastsubset._core.problem import RSS_FLOOR, ZERO_SLOPE
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, dot, load, store, subtract, total, zeros
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree import qr
from fastsubset._kernels.tree.fit import Fits, fit
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Reflections, Terms
from fastsubset._kernels.tree.states import implied_by, links_from

from .elementary import fraction, scramble
from .layout import LEAVES, NEVER, Block, Sums, Tail, Weighting
from .tail import arrange, ascend, descend, entry, score, weigh

INVALID, DEPENDENT = -1, -2  # a fixed term is idle; a free column adds no rank, or a free term decides validity
_HEADROOM = 30.0  # a new peak is set this much too high, so that the sums are seldom rescaled

_fit = kernel(fit.py_func)


@kernel
def fit_one(terms: Terms, columns: Columns, factor: Reflections, block: Block, state: Pointer) -> bool:
    """Whether the model of the IN terms is valid. Its size and residual length go to `block`."""
    block.valid[0] = 1
    _fit(terms, columns, factor, Fits(1, state, block.size, block.length, block.valid, 0, block.length))
    return block.valid[0] != 0


@inline
def fit_cost(terms: Terms, columns: Columns, size: int) -> float:
    """In rough nanoseconds."""
    return 100.0 + terms.p + (size + 4.0) ** 2 * (2.0 + 0.1 * columns.stride)


@kernel
def _has_free_dependent(terms: Terms, state: Pointer) -> bool:
    """Whether a FREE term needs one that is IN, which may be idle in the models without the former."""
    for term in range(terms.p):
        for link in links_from(terms, term, OUT):
            if state[term] == IN and state[implied_by(terms, link)[0]] == FREE:
                return True
    return False


@kernel
def factorise(terms: Terms, columns: Columns, factor: Reflections, block: Block, state: Pointer, width: int) -> int:
    """The QR of the IN columns and, unless `width` is 0, the FREE ones. Returns the rank of the former, or a fault."""
    fixed = 0
    for checked in range(2):
        held = qr.take(terms, columns, factor, state, IN, 0)
        count = qr.take(terms, columns, factor, state, FREE, held) if width else held
        rank = fixed = qr.span(columns, factor, count, count)
        while fixed and factor.basis[fixed - 1] >= held:
            fixed -= 1
        if fixed < held and not checked:
            if not fit_one(terms, columns, factor, block, state):
                return INVALID
            if _has_free_dependent(terms, state):
                return DEPENDENT
        if rank - fixed < width:
            return DEPENDENT
        if fixed == held:  # otherwise the check has overwritten the QR
            break
    return fixed


@kernel
def has_wrong_sign(columns: Columns, factor: Reflections, weighting: Weighting, rank: int) -> bool:
    """Of the model whose QR, of this rank, has just been made."""
    count = rank
    while factor.owner[count] >= 0:
        count += 1
    qr.solve(columns, factor, count, 0, rank)
    wrong = False
    for row in range(rank):
        wrong |= weighting.signs[factor.source[factor.basis[row]]] * factor.solution[row] < -ZERO_SLOPE
    return wrong


@inline
def _basis(columns: Columns, factor: Reflections, place: int) -> Pointer:
    return qr.column(columns, factor, factor.basis[place])


@kernel
def invert(columns: Columns, factor: Reflections, rows: Pointer, stride: int, fixed: int, width: int) -> None:
    """The inverse of the free columns' triangle."""
    for row in range(width - 1, -1, -1):
        inverse = at(rows, row * stride)
        clear(inverse, width)
        inverse[row] = 1.0
        for later in range(row + 1, width):
            subtract(inverse, _basis(columns, factor, fixed + later)[fixed + row], at(rows, later * stride), 0, width)
        scale = 1.0 / _basis(columns, factor, fixed + row)[fixed + row]
        for lane in range(0, width, DOUBLES):
            store(inverse, lane, load(inverse, lane) * scale)


@kernel
def _inflation(columns: Columns, factor: Reflections, tail: Tail, block: Block, fixed: int, width: int) -> float:
    """The sum of the free columns' variance inflation factors, given the fixed columns."""
    invert(columns, factor, block.response, block.stride, fixed, width)
    inflation = 0.0
    for row in range(width):
        inverse = at(block.response, row * block.stride)
        inflation += dot(inverse, inverse, 0, width) * entry(tail, tail.gram, row, row)[0]
    return inflation


@inline
def _products(columns: Columns, sums: Sums, column: int) -> Pointer:
    return at(sums.second, (column + 1) * (columns.p + 1) + 1)


@kernel
def raise_peak(terms: Terms, columns: Columns, sums: Sums, peak: float) -> None:
    """Rescale the sums, if need be, so that this log weight counts as at most 1."""
    totals = sums.totals[0]
    if peak <= totals.peak:
        return
    peak += _HEADROOM * (totals.weight > 0.0)
    scale, totals.peak = math.exp(totals.peak - peak), peak
    if totals.weight == 0.0:
        return
    totals.weight *= scale
    totals.variance *= scale
    for index in range(columns.p + 1):
        sums.sizes[index] *= scale
        sums.first[index] *= scale
    for term in range(terms.p):
        for column in range(terms.starts[term], terms.starts[term + 1]):
            for other in range(columns.p if sums.inclusion[term] or sums.centre[column] else 0):
                _products(columns, sums, column)[other] *= scale
        sums.inclusion[term] *= scale


@inline
def key_of(factor: Reflections, fixed: int) -> np.uint64:
    """Random bits that depend on the fixed columns alone."""
    key = np.uint64(0)
    for place in range(fixed):
        key = scramble(key + np.uint64(factor.source[factor.basis[place]]))
    return key


@kernel
def keep(terms: Terms, sums: Sums, state: Pointer, log_weight: float, chance: float) -> None:
    """Start a row of the sample, with the IN terms."""
    totals = sums.totals[0]
    for term in range(terms.p):
        sums.which[totals.kept * terms.p + term] = state[term] == IN
    sums.log_weight[totals.kept], sums.priority[totals.kept] = log_weight, log_weight - math.log(chance)
    totals.kept += 1


@kernel
def _sample(
    terms: Terms, factor: Reflections, tail: Tail, sums: Sums, state: Pointer, fixed: int, width: int, peak: float
) -> None:
    """Keep the models whose weight over a uniform number passes the bar. That number depends on the block alone."""
    totals, weights = sums.totals[0], entry(tail, tail.moments, width, width)
    turn, bar = fraction(key_of(factor, fixed)), math.exp(totals.bar - totals.peak)
    if math.exp(peak - totals.bar) * LEAVES < turn * LEAVES - int(turn * LEAVES):  # the least of those numbers
        return
    for lane in range(0, tail.span[width], DOUBLES):
        turned = load(tail.jitter, lane) + turn
        if total(below((turned - below(1.0, turned)) * bar, load(weights, lane))) == 0.0:
            continue
        for model in range(lane, lane + DOUBLES):
            chance = tail.jitter[model] + turn
            chance -= chance > 1.0
            if chance * bar < weights[model]:
                keep(terms, sums, state, tail.log_weight[model], chance)
                for bit in range(tail.bit[width]):
                    sums.which[(totals.kept - 1) * terms.p + tail.term[bit]] = model >> bit & 1


@kernel
def _solve(columns: Columns, factor: Reflections, tail: Tail, block: Block, y: Pointer, fixed: int, width: int) -> None:
    """From the tail's moments to the mean and the two factors of the covariance of all the block's coefficients."""
    rank, share = fixed + width, 1.0 / total(load(entry(tail, tail.moments, width, width), 0))
    variance = total(load(tail.variance, 0)) * share
    for index in range(width):
        block.mean[fixed + index] = -total(load(entry(tail, tail.moments, index, width), 0)) * share
    for row in range(rank - 1, -1, -1):
        response, scaled = at(block.response, row * block.stride), at(block.scaled, row * block.stride)
        clear(response, rank)
        clear(scaled, rank)
        response[row] = 1.0
        if row >= fixed:
            for other in range(fixed, rank):
                moment = entry(tail, tail.moments, min(row, other) - fixed, max(row, other) - fixed)
                scaled[other] = total(load(moment, 0)) * share - block.mean[row] * block.mean[other]
            continue
        scaled[row], mean, scale = variance, y[row], 1.0 / _basis(columns, factor, row)[row]
        for later in range(row + 1, rank):
            mean -= _basis(columns, factor, later)[row] * block.mean[later]
        block.mean[row] = mean * scale
        for lane in range(row & -DOUBLES, rank, DOUBLES):
            one, two = load(response, lane), load(scaled, lane)
            for later in range(row + 1, rank):
                coupling = _basis(columns, factor, later)[row]
                one -= coupling * load(block.response, later * block.stride + lane)
                two -= coupling * load(block.scaled, later * block.stride + lane)
            store(response, lane, one * scale)
            store(scaled, lane, two * scale)


@kernel
def _add_coefficients(
    columns: Columns, factor: Reflections, block: Block, sums: Sums, rank: int, weight: float
) -> None:
    for place in range(rank):
        column = factor.source[factor.basis[place]]
        block.column[place] = column
        block.mean[place] -= sums.centre[column]
        block.present[column] = 1
    count, anchor = rank, 0
    while sums.anchors[anchor] >= 0:
        column = sums.anchors[anchor]
        if not block.present[column]:
            block.column[count], block.mean[count] = column, -sums.centre[column]
            count += 1
        anchor += 1
    for place in range(count):
        column, deviation = block.column[place], block.mean[place]
        block.present[column] = 0
        sums.first[column] += weight * deviation
        second, scaled = _products(columns, sums, column), at(block.scaled, place * block.stride)
        for other in range(place + 1):
            shared = dot(scaled, at(block.response, other * block.stride), 0, rank) if place < rank else 0.0
            second[block.column[other]] += weight * (shared + deviation * block.mean[other])


@kernel
def add_moments(
    columns: Columns,
    factor: Reflections,
    tail: Tail,
    block: Block,
    sums: Sums,
    y: Pointer,
    held: int,
    fixed: int,
    width: int,
) -> None:
    """Add a tail that has been summed. The `held` columns before it have the rank `fixed`."""
    totals, weight = sums.totals[0], total(load(entry(tail, tail.moments, width, width), 0))
    if weight == 0.0:
        return
    totals.weight += weight
    totals.variance += total(load(tail.variance, 0))
    for index in range(held):
        if index == 0 or factor.owner[index] != factor.owner[index - 1]:
            sums.inclusion[factor.owner[index]] += weight
    for bit in range(tail.bit[width]):
        sums.inclusion[tail.term[bit]] += tail.shares[bit]
    _solve(columns, factor, tail, block, y, fixed, width)
    _add_coefficients(columns, factor, block, sums, fixed + width, weight)


@kernel
def add_block(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    tail: Tail,
    block: Block,
    sums: Sums,
    state: Pointer,
    fixed: int,
    width: int,
) -> bool:
    """Add the block that has just been factorised. False if its tail is too ill-conditioned, and must be split."""
    if halted(factor.halt):
        return True
    rank = count = fixed + width
    while factor.owner[count] >= 0:
        count += 1
    y, least = qr.column(columns, factor, count), qr.tail(columns, factor, count, rank) ** 2
    arrange(tail, at(factor.owner, count - width), width)
    for row in range(width + 1):
        left = qr.column(columns, factor, count - width + row)
        for column in range(row, width + 1):
            right, product = qr.column(columns, factor, count - width + column), least if row == width else 0.0
            for index in range(fixed, min(fixed + row + 1, rank)):
                product += left[index] * right[index]
            store(entry(tail, tail.gram, row, column), 0, zeros(y) + product)
    most = max(entry(tail, tail.gram, width, width)[0], RSS_FLOOR) + weighting.shift
    allowed = weighting.amplification * (max(least, RSS_FLOOR) + weighting.shift)
    if not _inflation(columns, factor, tail, block, fixed, width) * most <= allowed:
        return False

    descend(tail, width)
    peak = score(terms, weighting, tail, state, fixed, width)
    if peak < NEVER / 2:
        return True
    raise_peak(terms, columns, sums, peak)
    weigh(terms, tail, sums, fixed, width)
    _sample(terms, factor, tail, sums, state, fixed, width, peak)
    ascend(tail, width)
    add_moments(columns, factor, tail, block, sums, y, count - width, fixed, width)
    return True
