"""How far some directions among the coefficients take each row's η: in single precision, with room for its rounding.

Direction START leads from the point of expansion to the model's least value, and CENTRE to the relaxation's solution.
Those from SPREAD on are added to START: any choice of them for a box, any combination of length 1 for a ball.
"""

import math
from typing import Any

from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, SINGLES, larger, load, magnitude, root, smaller, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted

from .layout import BLOCK, BLOCKS, Spans

START, CENTRE, SPREAD = 0, 1, 2
_ROUNDING = 2.0**-23  # twice that of one operation


@inline
def _add(sums: Any, factor: float, lanes: Any) -> Any:
    return (
        sums[0] + lanes[0] * factor,
        sums[1] + lanes[1] * factor,
        sums[2] + lanes[2] * factor,
        sums[3] + lanes[3] * factor,
    )


@inline
def _put(target: Pointer, sums: Any) -> None:
    store(target, 0, sums[0])
    store(target, SINGLES, sums[1])
    store(target, 2 * SINGLES, sums[2])
    store(target, 3 * SINGLES, sums[3])


@kernel
def _multiply(spans: Spans, block: Pointer, width: int, top: int, columns: int) -> None:
    """The block's moves along four directions."""
    zero, direction = zeros(spans.block), at(spans.directions, top * width)
    s0 = s1 = s2 = s3 = zero, zero, zero, zero
    for column in range(columns):
        x = at(block, column * BLOCK)
        lanes = load(x, 0), load(x, SINGLES), load(x, 2 * SINGLES), load(x, 3 * SINGLES)
        s0, s1 = _add(s0, direction[column], lanes), _add(s1, direction[width + column], lanes)
        s2, s3 = _add(s2, direction[2 * width + column], lanes), _add(s3, direction[3 * width + column], lanes)
    _put(at(spans.moves, top * BLOCK), s0)
    _put(at(spans.moves, (top + 1) * BLOCK), s1)
    _put(at(spans.moves, (top + 2) * BLOCK), s2)
    _put(at(spans.moves, (top + 3) * BLOCK), s3)


@kernel
def _box(spans: Spans, lane: int, count: int, columns: float, kept: float) -> None:
    """The ends over every choice of directions that leaves out at most `kept` of their `columns`.

    For any τ ≥ 0, what is left out moves a row by at most τ · kept + Σ (move − τ · width)⁺.
    """
    moves = at(spans.moves, lane)
    whole = size = zeros(moves)
    for index in range(SPREAD, count):
        whole += load(moves, index * BLOCK)
        size += magnitude(load(moves, index * BLOCK))
    down, up = (size + whole) * 0.5, (size - whole) * 0.5
    for attempt in range(2 if 2.5 * kept < columns else 0):  # near the quantile of a Laplace law
        level = size * ((0.8 + 0.4 * attempt) * math.log(0.5 * columns / max(kept, 0.5)) / columns)
        above = under = level * kept
        for index in range(SPREAD, count):
            move, bar = load(moves, index * BLOCK), level * spans.widths[index]
            above += larger(move - bar, 0.0)
            under -= smaller(move + bar, 0.0)
        down, up = smaller(above, down), smaller(under, up)
    error = size * (8.0 * _ROUNDING * count)
    store(spans.ends, lane, whole - down - error)
    store(spans.ends, BLOCK + lane, whole + up + error)


@kernel
def _ball(spans: Spans, lane: int, count: int) -> None:
    squares = zeros(spans.moves)
    for index in range(SPREAD, count):
        move = load(spans.moves, index * BLOCK + lane)
        squares += move * move
    radius = root(squares) * (1.0 + 2.0 * _ROUNDING * count)
    store(spans.ends, lane, 0.0 - radius)
    store(spans.ends, BLOCK + lane, radius)


@kernel
def measure(
    sample: GlmRows, newton: Newton, spans: Spans, width: int, columns: int, own: int, count: int, kept: int
) -> None:
    """Set `low`, `high` and `middle`: for a box with up to `kept` columns left out, or for a ball if that is negative.

    START and CENTRE involve `columns` of `source`, the others only the first `own`. Those of a ball form a triangle.
    """
    free = 0.0
    for index in range(SPREAD, count):
        free += spans.widths[index]
        for column in range(own, columns):
            spans.directions[index * width + column] = 0.0
    for column in range(columns):
        spans.sizes[column] = 0.0
    for index in range(count):
        for column in range(columns):
            spans.sizes[column] += abs(spans.directions[index * width + column])
    for first in range(0, sample.stride, BLOCK):
        if halted(newton.halt):
            return
        rows, turn = min(BLOCK, sample.stride - first), first // BLOCK % BLOCKS
        block = at(spans.block, turn * columns * BLOCK)
        for column in range(0 if turn else columns):
            values = at(sample.values, spans.source[column] * sample.stride + first)
            for row in range(0, min(BLOCKS * BLOCK, sample.stride - first), DOUBLES):
                store(spans.block, (row & -BLOCK) * columns + column * BLOCK + (row & (BLOCK - 1)), load(values, row))
        for top in range(0, count, 4):
            _multiply(
                spans, block, width, top, columns if top == 0 else own if kept >= 0 else min(own, top + 4 - SPREAD)
            )
        for lane in range(0, rows, SINGLES):
            if kept >= 0:
                _box(spans, lane, count, free, 1.0 * kept)
            else:
                _ball(spans, lane, count)
            error, start = zeros(spans.block), load(spans.moves, START * BLOCK + lane)
            for column in range(columns):
                error += magnitude(load(block, column * BLOCK + lane)) * spans.sizes[column]
            error *= _ROUNDING * (columns + 4)
            store(spans.ends, lane, start + load(spans.ends, lane) - error)
            store(spans.ends, BLOCK + lane, start + load(spans.ends, BLOCK + lane) + error)
        for row in range(rows):
            spans.low[first + row], spans.high[first + row] = spans.ends[row], spans.ends[BLOCK + row]
            spans.middle[first + row] = spans.moves[CENTRE * BLOCK + row]
    newton.progress[0].work += 200.0 + sample.stride * (2.0 + columns * (0.3 + 0.012 * count))
