"""The models that have room for one more column. They share the QR of the others, and are summed a few at a time."""

import math

import numpy as np

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, halted
from fastsubset._kernels.tree import qr
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Reflections, Terms
from fastsubset._kernels.tree.states import implied_by, is_required, links_from

from .block import add_moments, keep, key_of, raise_peak
from .elementary import UNDERFLOW, fraction, scramble
from .layout import NEVER, Block, Sums, Tail, Weighting
from .tail import arrange, entry, terms_held

_BLADES = 8  # models summed at once


@inline
def _needs_more(terms: Terms, state: Pointer, term: int) -> bool:
    for link in links_from(terms, term, IN):
        other, implied = implied_by(terms, link)
        if other == term or (implied == IN) != (state[other] == IN):
            return True
    return False


@kernel
def _add_blades(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    tail: Tail,
    block: Block,
    sums: Sums,
    state: Pointer,
    y: Pointer,
    fixed: int,
    width: int,
) -> None:
    """Their columns follow the fixed ones in the basis. `tail` has their log weights, and `block` their fits."""
    totals, key, peak = sums.totals[0], key_of(factor, fixed), NEVER
    for blade in range(width):
        block.column[blade] = factor.owner[factor.basis[fixed + blade]]
        peak = max(peak, tail.log_weight[blade])
    block.column[width] = -1
    arrange(tail, block.column, width)
    raise_peak(terms, columns, sums, peak)
    for row in range(width + 1):
        for column in range(row, width + 1):
            store(entry(tail, tail.moments, row, column), 0, zeros(y))
    variance, bar = 0.0, math.exp(totals.bar - totals.peak)
    for blade in range(width):
        log_weight, coefficient = tail.log_weight[blade], block.mean[blade]
        weight = math.exp(log_weight - totals.peak) if log_weight - totals.peak > UNDERFLOW else 0.0
        entry(tail, tail.moments, blade, blade)[0] = weight * (coefficient * coefficient + block.scaled[blade])
        entry(tail, tail.moments, blade, width)[0] = -weight * coefficient
        entry(tail, tail.moments, width, width)[0] += weight
        tail.shares[blade] = weight
        sums.sizes[fixed + 1] += weight
        variance += weight * tail.variance[blade]
        chance = fraction(scramble(~key + np.uint64(tail.term[blade])))
        if chance * bar < weight:
            keep(terms, sums, state, log_weight, chance)
            sums.which[(totals.kept - 1) * terms.p + tail.term[blade]] = 1
    store(tail.variance, 0, zeros(y))
    tail.variance[0] = variance
    totals.models += width
    add_moments(columns, factor, tail, block, sums, y, fixed, fixed, width)


@kernel
def add_fan(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    tail: Tail,
    block: Block,
    sums: Sums,
    state: Pointer,
) -> None:
    """Add the model of each free single column, and put that OUT. One whose RSS would cancel is left free."""
    fixed = qr.take(terms, columns, factor, state, IN, 0)
    count = qr.take(terms, columns, factor, state, FREE, fixed)
    if qr.span(columns, factor, fixed, count) < fixed or halted(factor.halt):
        return
    for index in range(fixed, count if terms.margins else 0):  # a margin that adds no rank needs no room
        if is_required(terms, state, factor.owner[index]) and qr.adds_rank(columns, factor, index, fixed) <= 0.0:
            return
    y, most, width = qr.column(columns, factor, count), qr.tail(columns, factor, count, fixed) ** 2, 0
    level = weighting.level[fixed + 1] + weighting.prior[terms_held(terms, state) + 1]
    for index in range(fixed, count):
        term = factor.owner[index]
        if terms.starts[term + 1] - terms.starts[term] == 1:
            allowed = level > NEVER / 2 and not _needs_more(terms, state, term)
            length = qr.adds_rank(columns, factor, index, fixed) if allowed else 0.0
            if length > 0.0:
                along = dot(factor.reflector, y, fixed & -DOUBLES, factor.height[index]) / length
                shifted = max(most - along * along, RSS_FLOOR) + weighting.shift
                if most > weighting.amplification * shifted:
                    continue
                tail.log_weight[width] = level - weighting.power * math.log(shifted)
                tail.variance[width] = shifted * weighting.spread[fixed + 1]
                block.mean[width], block.scaled[width] = along / length, tail.variance[width] / (length * length)
                factor.basis[fixed + width] = index
                width += 1
            state[term] = OUT
        if width == _BLADES:
            _add_blades(terms, columns, factor, tail, block, sums, state, y, fixed, width)
            width = 0
            if halted(factor.halt):
                break
    if width:
        _add_blades(terms, columns, factor, tail, block, sums, state, y, fixed, width)
