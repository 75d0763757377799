"""From rows to their unit triangular factor, through the Gram matrix. It gives up where that is inaccurate."""

import math
from typing import NamedTuple

import numpy as np

from fastsubset._kernels.runtime.compile import entry, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, load, padded, store, subtract, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, pointers, round_up
from fastsubset._kernels.runtime.plain import note_primitive

EPS = float(np.finfo(np.float64).eps)
CONSTANT = 4 * EPS  # a column is constant if its centred length is under this share of its raw length
MAX_INFLATION = 1e3  # the Gram matrix loses about this many eps in an RSS, per column
SQUARES = (1e-250, 1e250)  # sums of squares in this range lost nothing to underflow or overflow
MEANS, SCALES, NOISE = range(3)  # the rows of the answer that follow the factor
_TILE = 6  # rows of the Gram matrix whose sums stay in registers, even in those of AVX2
_CACHED = 4096  # numbers in a block of rows
_SAMPLE = 32  # rows that give a rough mean


class FewRows(NamedTuple):
    p: int  # columns, without y
    n: int
    centre: bool
    weighted: bool
    weight: float  # of all the rows
    X: Pointer  # rows by columns
    y: Pointer
    weights: Pointer


def work_size(p: int) -> int:
    """The origin, the sums, the Gram matrix, and a block of rows."""
    return round_up(p + 1) * (p + 3 + _TILE) + _CACHED + DOUBLES


@kernel
def _add_rows(rows: FewRows, origin: Pointer, sums: Pointer, gram: Pointer, block: Pointer) -> None:
    """Add up the weighted rows less the origin, and the upper triangle of their products."""
    p, stride = rows.p, padded(rows.p + 1, DOUBLES)
    for first in range(0, rows.n, _CACHED // stride):
        count = min(_CACHED // stride, rows.n - first)
        for row in range(count):
            copy(at(block, row * stride), at(rows.X, (first + row) * p), p)
            block[row * stride + p] = rows.y[first + row]
        for start in range(0, stride, DOUBLES):
            shift, added = load(origin, start), load(sums, start)
            for row in range(count):
                root = math.sqrt(rows.weights[first + row]) if rows.weighted else 1.0
                values = (load(block, row * stride + start) - shift) * root
                store(block, row * stride + start, values)
                added += values * root
            store(sums, start, added)
        for top in range(0, p + 1, _TILE):
            for start in range(top & -DOUBLES, stride, DOUBLES):
                _add_tile(at(block, top), at(block, start), count, stride, at(gram, top * stride + start))


@kernel
def _add_tile(left: Pointer, right: Pointer, count: int, stride: int, tile: Pointer) -> None:
    a = b = c = d = e = f = zeros(right)
    for row in range(count):
        own, lanes = at(left, row * stride), load(right, row * stride)
        a, b, c = a + own[0] * lanes, b + own[1] * lanes, c + own[2] * lanes
        d, e, f = d + own[3] * lanes, e + own[4] * lanes, f + own[5] * lanes
    for row, lanes in enumerate((a, b, c, d, e, f)):
        store(tile, row * stride, load(tile, row * stride) + lanes)


def _plain_add_rows(rows: FewRows, origin: Pointer, sums: Pointer, gram: Pointer, _: Pointer) -> None:
    p, n, stride = rows.p, rows.n, round_up(rows.p + 1)
    values = np.column_stack([rows.X.view(0, n * p).reshape(n, p), rows.y.view(0, n)]) - origin.view(0, p + 1)
    weighted = values.T * (rows.weights.view(0, n) if rows.weighted else 1.0)
    sums.view(0, p + 1)[:] = weighted.sum(axis=1)
    gram.view(0, (p + 1) * stride).reshape(-1, stride)[:, : p + 1] = weighted @ values


note_primitive(_add_rows, _plain_add_rows)  # plain Python would take seconds over the rows


@kernel
def _factor(gram: Pointer, side: int, stride: int, inflation: Pointer, factor: Pointer) -> bool:
    """Cholesky's method, on a unit diagonal. Up to its diagonal, each row becomes that of the factor's inverse."""
    for pivot in range(side):
        own, out = at(gram, pivot * stride), at(factor, pivot * side)
        if not own[pivot] > 1.0 / MAX_INFLATION:
            return False
        diagonal = math.sqrt(own[pivot])
        own[pivot], inflation[pivot] = 1.0, 0.0
        for start in range(0, stride, DOUBLES):
            store(own, start, load(own, start) * (1.0 / diagonal))
        for later in range(pivot + 1, side):
            subtract(at(gram, later * stride), own[later], own, 0, stride)
            gram[later * stride + pivot] = -own[later] * own[pivot]
        for column in range(pivot + 1):
            out[column], inflation[column] = 0.0, inflation[column] + own[column] ** 2
        copy(at(out, pivot), at(own, pivot), side - pivot)
        out[pivot] = diagonal
    sound = True
    for column in range(side):
        sound &= inflation[column] < MAX_INFLATION
    return sound


class Room(NamedTuple):
    work: Pointer
    answer: Pointer  # the square factor of [X y], and three rows more


@entry
def reduce_gram(rows_: FewRows, room_: Room) -> bool:
    """False if a value is not finite, or a column is constant, extreme, or nearly explained by the others."""
    rows, (origin, answer) = pointers(rows_), pointers(room_)
    p, side, stride = rows.p, rows.p + 1, padded(rows.p + 1, DOUBLES)
    sums, gram, block = at(origin, stride), at(origin, 2 * stride), at(origin, (p + 3 + _TILE) * stride)
    means, scales = at(answer, (side + MEANS) * side), at(answer, (side + SCALES) * side)
    for start in range(0, (p + 3 + _TILE) * stride, DOUBLES):
        store(origin, start, zeros(origin))
    seen = 0.0
    for row in range(0, rows.n if rows.centre else 0, rows.n // _SAMPLE + 1):
        weight, values = rows.weights[row] if rows.weighted else 1.0, at(rows.X, row * p)
        for column in range(p):
            origin[column] += weight * values[column]
        origin[p], seen = origin[p] + weight * rows.y[row], seen + weight
    for column in range(side if rows.centre else 0):
        origin[column] /= seen
    _add_rows(rows, origin, sums, gram, block)

    for column in range(side):
        drift = sums[column] / rows.weight if rows.centre else 0.0
        shifted = gram[column * (stride + 1)]
        squares = shifted - drift * sums[column]
        means[column], scales[column] = origin[column] + drift, math.sqrt(squares)
        raw = math.sqrt(squares + means[column] ** 2 * rows.weight)
        if not (SQUARES[0] < squares < SQUARES[1] and 4.0 * squares > shifted and scales[column] > CONSTANT * raw):
            return False
        answer[(side + NOISE) * side + column] = EPS * max(raw / scales[column], 1.0)
        origin[column], block[column] = drift, 1.0 / scales[column]
    for row in range(side):
        own = at(gram, row * stride)
        for start in range(row & -DOUBLES, stride, DOUBLES):
            store(own, start, (load(own, start) - sums[row] * load(origin, start)) * block[row] * load(block, start))
    return _factor(gram, side, stride, sums, answer)
