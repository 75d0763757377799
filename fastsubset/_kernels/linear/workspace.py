"""Allocation of all that the kernels write to."""

from functools import cache

import numpy as np

from fastsubset._core.clock import halt_flag
from fastsubset._core.problem import Floats, States
from fastsubset._kernels.runtime.lanes import SINGLES
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import (
    HEAD,
    PLANES,
    TALLY,
    Columns,
    Hits,
    Reflections,
    Relaxation,
    Scratch,
    Stack,
    Terms,
    most_terms,
)

from .advance import Workspace
from .guess import LINES
from .majorant import ONE_AT
from .network import NETWORK
from .rating import TRAITS
from .warm import Climb

ARENA = 2**23  # numbers; the matrices of deeper nodes than fit are rebuilt instead of kept
SPARE_HITS = 128  # beyond the most that one visit can add
_UNSET = np.zeros(1, np.uint8)  # whoever wants to halt a kernel puts the clock's flag in its place


def new_factor(columns: Columns) -> Reflections:
    count = columns.p + 1
    height, source, owner, basis = np.zeros((4, count), np.int64)
    noise, reflector, solution, length = _rows(4, max(count, columns.stride))
    values = aligned(count * columns.stride)
    return Reflections(values, height, noise, source, owner, basis, reflector, solution, length, _UNSET)


def new_workspace(terms: Terms, columns: Columns, largest: int, factor: Reflections) -> Workspace:
    """For a search up to the size `largest`. Memory is committed only as deep as the search goes."""
    width = round_up(columns.p + 1, SINGLES)
    levels = most_terms(terms, largest) + largest.bit_length() + 3  # each level adds a term or halves the sizes
    capacity = width * width * min(levels, max(ARENA // width**2, 3))
    stack = Stack(
        np.zeros(levels, HEAD),
        np.zeros(1, TALLY),
        width,
        capacity,
        np.zeros((levels, terms.p), np.uint8),
        np.zeros(levels * width, np.int64),
        aligned(levels * width),
        aligned(levels * width),
        aligned(levels * width * PLANES, np.float32),
        aligned(capacity + SINGLES),
        _UNSET,
    )
    hits = Hits(width + SPARE_HITS, np.zeros((width + SPARE_HITS, terms.p), np.uint8))
    scratch = Scratch._make([*_rows(7, width), aligned(8 * width), *np.zeros((2, width), np.int64)])
    side = min(width, round_up(columns.stride, SINGLES))  # a node with an inverse has no more columns than rows
    squares = aligned(2 * side * (side + 16), np.float32).reshape(2, -1)
    traits = aligned(TRAITS * width, np.float32)
    lines, unit = aligned(LINES * width + SINGLES, np.float32), np.eye(1, 3 * SINGLES, ONE_AT, np.float32)[0]
    relaxation = Relaxation._make([*squares, *_rows(4, width, np.float32), lines, unit, _seeds(width), traits, NETWORK])
    return Workspace(stack, hits, scratch, relaxation, factor)


def haltable(workspace: Workspace) -> Workspace:
    """The same memory, under the present halt flag."""
    halt = halt_flag()
    if workspace.stack.halt is halt:
        return workspace
    return workspace._replace(stack=workspace.stack._replace(halt=halt), factor=workspace.factor._replace(halt=halt))


def new_climb(terms: Terms, gram: Floats, given: States, largest: int) -> Climb:
    side, stride = len(gram), round_up(len(gram))
    swept, members, state = np.zeros(side, np.uint8), np.zeros(side, np.int64), np.zeros(terms.p, np.uint8)
    diagonal, loose, gain, row = _rows(4, stride)
    shape = largest + 1, terms.p
    best = np.full(largest + 1, np.inf), np.zeros(shape, np.uint8), np.zeros(shape)
    model = np.ascontiguousarray(gram), aligned(side * stride), np.zeros(1, np.uint8), diagonal, swept, members, loose
    return Climb(side - 1, stride, *model, given, state, gain, row, largest, *best, _UNSET)


def _rows(count: int, length: int, dtype: type = np.float64) -> Floats:
    """Aligned rows, each with a spare line at its end."""
    return aligned(count * (round_up(length, SINGLES) + SINGLES), dtype).reshape(count, -1)


@cache
def _seeds(width: int) -> Floats:
    return np.random.default_rng(0).uniform(-1, 1, 3 * width).astype(np.float32)
