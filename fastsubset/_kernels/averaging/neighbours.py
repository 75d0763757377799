"""The RSS of a model that differs from a chain's in a few columns, without fitting it.

Both ways fill in the few entries of the swept Gram matrix that the change depends on. A well-conditioned problem
keeps that whole matrix. Any other keeps an orthonormal basis of the model, and gets only a lower bound.
"""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, dot, load, store
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import IN, OUT, Columns, Terms

from .layout import SCREENED, Screen, Swept

_CANCELLED = 1e-6  # a pivot that shrinks to this share of itself has lost too many digits
_MARGIN = 1e-5  # of an RSS; far above the error that the limits on pivots allow


@kernel
def unsweep(terms: Terms, columns: Columns, swept: Swept) -> None:
    """Go back to the Gram matrix itself, and so shed the rounding errors."""
    side = columns.p + 1
    for row in range(side):
        for column in range(side):
            swept.matrix[row * swept.stride + column] = columns.gram[row * side + column]
    for term in range(terms.p):
        swept.terms[term] = OUT


@inline
def _eliminate(minor: Pointer, count: int) -> float:
    side = count + 1
    for pivot in range(count):
        for row in range(pivot + 1, side):
            ratio = minor[pivot * side + row] / minor[pivot * side + pivot]
            for column in range(row, side):
                minor[row * side + column] -= ratio * minor[pivot * side + column]
    return minor[side * side - 1]


@inline
def swept_rss(swept: Swept, count: int) -> float:
    """After changing the first `count` pivots."""
    side = count + 1
    for row in range(side):
        for column in range(row, side):
            swept.minor[row * side + column] = swept.matrix[swept.pivots[row] * swept.stride + swept.pivots[column]]
    return _eliminate(swept.minor, count)


@kernel
def _project(columns: Columns, screen: Screen, rank: int, rest: Pointer, along: Pointer) -> None:
    """Move the part of `rest` that lies in the basis to the coordinates `along`."""
    for place in range(rank):
        screen.shares[place] = dot(at(screen.basis, place * columns.stride), rest, 0, columns.stride)
        along[place] += screen.shares[place]
    for lane in range(0, columns.stride, DOUBLES):
        values = load(rest, lane)
        for place in range(rank):
            values -= screen.shares[place] * load(screen.basis, place * columns.stride + lane)
        store(rest, lane, values)


@inline
def _split(columns: Columns, screen: Screen, rank: int, column: int, rest: Pointer, along: Pointer) -> None:
    copy_lanes(rest, at(columns.values, column * columns.stride), columns.stride)
    clear(along, rank + 1)
    _project(columns, screen, rank, rest, along)


@kernel
def build_screen(terms: Terms, columns: Columns, screen: Screen, which: Pointer, halt: Pointer) -> int:
    """Gram-Schmidt, repeated where it cancels. Returns the model's rank, or -1 if it is too near dependence."""
    rank, along = 0, screen.along
    for term in range(terms.p):
        for column in range(terms.starts[term], terms.starts[term + 1]):
            screen.slot[column] = -1
            if which[term] != IN:
                continue
            vector = at(screen.basis, rank * columns.stride)
            _split(columns, screen, rank, column, vector, along)
            square = dot(vector, vector, 0, columns.stride)
            if square < 0.1:
                _project(columns, screen, rank, vector, along)
                square = dot(vector, vector, 0, columns.stride)
            if not square > screen.least or halted(halt):
                return -1
            scale = 1.0 / math.sqrt(square)
            for lane in range(0, columns.stride, DOUBLES):
                store(vector, lane, load(vector, lane) * scale)
            for place in range(rank):
                row = at(screen.inverse, place * screen.stride)
                row[rank] = -dot(row, along, 0, rank) * scale
            row = at(screen.inverse, rank * screen.stride)
            clear(row, screen.stride)
            row[rank], screen.slot[column] = scale, rank
            rank += 1
    rest = at(screen.rest, SCREENED * columns.stride)
    _split(columns, screen, rank, columns.p, rest, at(screen.along, SCREENED * screen.stride))
    return rank if dot(rest, rest, 0, columns.stride) > screen.least else -1


@kernel
def screened_rss(columns: Columns, screen: Screen, pivots: Pointer, count: int, rank: int) -> float:
    """A lower bound on the RSS after changing the pivots, or -1 where rounding allows none."""
    if rank < 0 or count > SCREENED:
        return -1.0
    side, minor = count + 1, screen.minor
    for row in range(count, -1, -1):
        own, slot = (row, screen.slot[pivots[row]]) if row < count else (SCREENED, -1)
        rest, along = at(screen.rest, own * columns.stride), at(screen.along, own * screen.stride)
        if slot >= 0:
            copy_lanes(along, at(screen.inverse, slot * screen.stride), rank)
        elif row < count:
            _split(columns, screen, rank, pivots[row], rest, along)
        for column in range(row, side):
            other, held = (column, screen.slot[pivots[column]] >= 0) if column < count else (SCREENED, False)
            if slot < 0 and not held:
                product = dot(rest, at(screen.rest, other * columns.stride), 0, columns.stride)
            else:
                product = dot(along, at(screen.along, other * screen.stride), 0, rank)
            minor[row * side + column] = -product if slot >= 0 and held else product
        screen.diagonal[row] = abs(minor[row * side + row])
    rss = _eliminate(minor, count)
    for row in range(count):
        if not abs(minor[row * side + row]) > max(_CANCELLED * screen.diagonal[row], screen.least):
            return -1.0
    return rss - _MARGIN * max(rss, screen.diagonal[count])
