"""Allocation of all that the averaging kernels write to."""

from functools import cache

import numpy as np

from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._kernels.runtime.lanes import DOUBLES
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import HEAD, TALLY, Columns, Terms

from .layout import (
    LEAVES,
    NEVER,
    SCREENED,
    STATUS,
    TAIL_COLUMNS,
    TAIL_TERMS,
    TOTALS,
    Block,
    Chain,
    Costs,
    Draws,
    Inverses,
    Screen,
    Sums,
    SumStack,
    Swept,
    Tail,
)


def new_sums(terms: Terms, centre: Floats, capacity: int) -> Sums:
    count, totals = len(centre), np.zeros(1, TOTALS)
    totals["peak"], totals["bar"] = NEVER, -np.inf if capacity else np.inf
    sizes, first = np.zeros((2, count + 1))
    sample = np.zeros((capacity, terms.p), np.uint8), np.zeros(capacity), np.zeros(capacity)
    anchors = np.append(np.flatnonzero(centre), -1)
    return Sums(totals, np.zeros(terms.p), sizes, centre, anchors, first, np.zeros((count + 1,) * 2), capacity, *sample)


def new_tail(terms: Terms) -> Tail:
    side, widest = TAIL_COLUMNS + 1, min(int(np.diff(terms.starts).max(initial=1)), TAIL_COLUMNS)
    # At most: per bit, its rows times their entries times an entry's length; then the response's one entry.
    rows = [widest * min(widest * (TAIL_TERMS - bit) + 1, side) for bit in range(TAIL_TERMS)]
    room = sum(entries * (max(1 << bit, DOUBLES) + DOUBLES) for bit, entries in enumerate([*rows, 1]))
    term, bit, start, span = np.zeros((4, side), np.int64)
    gram, moments = aligned(room), aligned(room)
    per_model = aligned(LEAVES), aligned(LEAVES), np.zeros(LEAVES // DOUBLES, np.int64)
    tables = aligned(3 * DOUBLES * side), aligned(round_up(TAIL_TERMS)), aligned(DOUBLES * TAIL_TERMS)
    return Tail(term, bit, start, span, gram, moments, *per_model, *tables, *_constants())


def new_block(columns: Columns, largest: int) -> Block:
    """For models up to the size `largest`, with any tail."""
    stride, count = round_up(min(columns.p, largest + TAIL_COLUMNS) + 1), columns.p + 1
    squares = aligned(stride * stride), aligned(stride * stride)
    answer = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, np.uint8)
    return Block(stride, np.zeros(count), np.zeros(count, np.int64), *squares, np.zeros(count, np.uint8), *answer)


def new_walk(terms: Terms, order: Ints, first: Bools) -> SumStack:
    levels = terms.p + 2
    state = np.zeros((levels, terms.p), np.uint8)
    return SumStack(np.zeros(levels, HEAD), np.zeros(1, TALLY), state, order, first.astype(np.int64))


def new_bounds(terms: Terms, rank: int) -> tuple[Inverses, Costs]:
    """For nodes of up to `rank` free columns."""
    stride, levels = round_up(rank + 1), terms.p + 2
    squares = aligned(levels * stride * stride + 1), aligned(stride * stride)
    inverses = Inverses(stride, np.zeros(levels * stride, np.int64), *squares, aligned(stride), np.arange(stride + 0.0))
    lengths = [stride * stride] * 2 + [stride] * 8
    lanes = [aligned(DOUBLES * length) for length in (stride, stride, stride, stride * (stride + 1) // 2, 1)]
    return inverses, Costs._make([stride, *map(aligned, lengths), np.zeros(stride, np.int64), *lanes])


def new_chain(start: Bools, movable: Bools, thinning: int, random: np.uint64) -> Chain:
    members = np.concatenate([np.flatnonzero(movable & start), np.flatnonzero(movable & ~start)])
    place, flips = np.zeros((2, len(start) + 1), np.int64)
    place[members] = np.arange(len(members))
    status = np.zeros(1, STATUS)
    status["held"] = np.count_nonzero(movable & start)
    state = np.array([random], np.uint64), start.astype(np.uint8)
    return Chain(status, len(members), thinning, *state, members, place, flips)


def new_draws(terms: Terms, count: int) -> Draws:
    return Draws(count, np.zeros((count, terms.p), np.uint8), np.zeros(count, np.int64), np.zeros(count))


def new_swept(terms: Terms, columns: Columns, used: bool) -> Swept:
    stride = round_up(columns.p + 1) if used else 0
    squares = aligned(stride * stride), aligned(stride * stride)
    return Swept(used, stride, np.zeros(terms.p, np.uint8), np.zeros(columns.p + 1, np.int64), *squares)


def new_screen(columns: Columns, largest: int) -> Screen:
    stride, side = round_up(largest + 2), SCREENED + 1
    least = max(1e-8, 1e6 * float(columns.noise.max())) ** 2
    rows = (aligned(count * length) for count, length in [(stride, columns.stride), (stride, stride), (side, stride)])
    scratch = aligned(side * columns.stride), np.zeros(side * side), np.zeros(side), np.zeros(stride)
    return Screen._make([stride, least, np.zeros(columns.p + 1, np.int64), *rows, *scratch])


@cache
def _constants() -> tuple[Ints, Floats, Floats]:
    planes = np.arange(LEAVES) >> np.arange(TAIL_TERMS)[:, None] & 1
    return planes.sum(axis=0), planes.astype(float), np.random.default_rng(0).permutation(LEAVES) / LEAVES
