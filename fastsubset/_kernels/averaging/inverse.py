"""A node's largest model: its RSS, and the coefficients and inverse Gram matrix of its free columns.

The columns stay in their own order, so what a node holds does not depend on the path to it, beyond rounding.
"""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, copy_lanes, dot, load, padded, store, subtract
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, copy
from fastsubset._kernels.tree import qr
from fastsubset._kernels.tree.layout import BACKWARD, FREE, IN, Columns, Reflections

from .block import invert
from .layout import Inverses, Weighting

_ROUNDING = 1e-15
_MOST_SLACK = 0.05  # in log weight


@inline
def row_of(inverses: Inverses, level: int, row: int) -> Pointer:
    """Row -1 has the coefficients."""
    return at(inverses.matrix, (level * inverses.stride + row + 1) * inverses.stride)


@inline
def owners(inverses: Inverses, level: int) -> Pointer:
    return at(inverses.term, level * inverses.stride)


@kernel
def open_node(
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    inverses: Inverses,
    head: Any,
    level: int,
    fixed: int,
    width: int,
) -> None:
    """From the QR that has just been made. A node stays unopened if rounding could move its weights by much."""
    count, stride, roots = fixed + width, inverses.stride, inverses.spare
    while factor.owner[count] >= 0:
        count += 1
    rss, y = qr.tail(columns, factor, count, fixed + width) ** 2, inverses.pivot
    clear(y, width)
    copy(y, at(qr.column(columns, factor, count), fixed), width)
    invert(columns, factor, roots, stride, fixed, width)
    trace = length = 0.0
    for row in range(width):
        trace += dot(at(roots, row * stride), at(roots, row * stride), 0, width)
        length += abs(dot(at(roots, row * stride), y, 0, width))
    error = _ROUNDING * count * (width * trace + (1.0 + length) / math.sqrt(rss + weighting.shift + 1e-300))
    if not max(weighting.power, 1.0) * error < _MOST_SLACK:
        return
    head.kind, head.size, head.free, head.rss, head.slack = BACKWARD, fixed, width, rss, weighting.power * error
    clear(row_of(inverses, level, -1), width)
    for row in range(width):
        owners(inverses, level)[row] = factor.owner[count - width + row]
        row_of(inverses, level, -1)[row] = dot(at(roots, row * stride), y, 0, width)
        clear(row_of(inverses, level, row), width)
        for other in range(row + 1):
            product = dot(at(roots, row * stride), at(roots, other * stride), row & -DOUBLES, width)
            row_of(inverses, level, row)[other] = row_of(inverses, level, other)[row] = product


@inline
def inherit(inverses: Inverses, head: Any, child: Any, level: int) -> None:
    """Give the next level this one's matrix."""
    child.kind, child.size, child.free, child.rss, child.slack = head.kind, head.size, head.free, head.rss, head.slack
    if head.kind == BACKWARD:
        copy(owners(inverses, level + 1), owners(inverses, level), head.free)
        for row in range(-1, head.free):
            copy_lanes(row_of(inverses, level + 1, row), row_of(inverses, level, row), head.free)


@kernel
def follow(inverses: Inverses, head: Any, level: int, state: Pointer) -> None:
    """Take out the columns that have been decided since the matrix was made."""
    term, beta, pivot = owners(inverses, level), row_of(inverses, level, -1), inverses.pivot
    for place in range(head.free - 1, -1, -1):
        if state[term[place]] == FREE:
            continue
        width = head.free - 1
        if state[term[place]] == IN:
            head.size += 1
        else:
            copy_lanes(pivot, row_of(inverses, level, place), width + 1)
            scale = 1.0 / pivot[place]
            head.rss += beta[place] * beta[place] * scale
            for row in range(-1, width + 1):
                values = row_of(inverses, level, row)
                subtract(values, values[place] * scale, pivot, 0, width + 1)
        for lane in range(0, padded(width), DOUBLES):
            before = below(load(inverses.places, lane), float(place))
            after = below(load(inverses.places, lane), float(width)) - before
            for row in range(-1, width):
                source = row_of(inverses, level, row + (row >= place))
                store(row_of(inverses, level, row), lane, load(source, lane) * before + load(source, lane + 1) * after)
        for column in range(place, width):
            term[column] = term[column + 1]
        head.free = width
