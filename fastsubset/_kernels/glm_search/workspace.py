"""Allocation of all that these kernels write to. Memory is committed only as far as it is used."""

import numpy as np

from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.linear.workspace import new_workspace as new_linear_workspace
from fastsubset._kernels.runtime.lanes import DOUBLES, SINGLES
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import PLANES, Columns, Reflections, Terms

from .advance import GlmWorkspace
from .layout import BLOCK, BLOCKS, MOST_RELATIONS, MOST_ROOM, NO_ANCHOR, NOTE, Anchors, Census, Spans
from .minorant import SCREENED
from .network import NETWORK

FEW_CELLS = 1 << 19  # of the anchors' rows, which may be kept whatever the size of the data
_COLUMNS_PER_SLOT = 32
_LISTED = 2048


def new_workspace(
    terms: Terms, columns: Columns, sample: GlmRows, largest: int, factor: Reflections, newton: Newton
) -> GlmWorkspace:
    """`factor` and `newton` hold nothing between two visits, so a fitter can lend them."""
    linear = new_linear_workspace(terms, columns, largest, factor)
    levels, width = len(linear.stack.heads), round_up(sample.p + 2, SINGLES) + SINGLES
    slots = min(levels, max(1 + sample.p // _COLUMNS_PER_SLOT, FEW_CELLS // sample.stride))
    anchors = Anchors(
        notes=np.zeros(levels, NOTE),
        width=width,
        capacity=linear.stack.capacity,
        slots=slots,
        source=np.zeros(levels * width, np.int64),
        value=aligned(levels * width),
        origin=aligned(levels * width),
        frozen=np.zeros(levels * width, np.uint8),
        guess=aligned(levels * width * PLANES, np.float32),
        arena=aligned(linear.stack.capacity + SINGLES),
        holders=np.full(slots, NO_ANCHOR),
        rows=aligned(2 * slots * sample.stride),
        beta=aligned(levels * width),
        score=aligned(levels * width),
        latest=aligned(width),
        relations=aligned(levels * MOST_RELATIONS * width),
        circuits=np.zeros(MOST_RELATIONS * (sample.p + 1) + 1, np.int64),
    )
    anchors.latest[sample.p] = sample.start
    newton.progress["surprise"] = 1.0
    spans = _new_spans(width, int(np.diff(terms.starts).max(initial=1)), sample)
    shared = linear.stack, linear.hits, linear.scratch, linear.relaxation._replace(network=NETWORK)
    return GlmWorkspace(*shared, factor, newton, anchors, spans, _new_census(width, sample))


def _new_spans(width: int, widest: int, sample: GlmRows) -> Spans:
    directions = 2 * min(width, sample.n + SINGLES)
    singles = directions * width, directions, width, width * BLOCK * BLOCKS, directions * BLOCK, 3 * BLOCK
    return Spans._make(
        [
            *np.zeros((4, width), np.int64),
            *aligned(4 * width).reshape(4, -1),
            aligned((widest + 1) * width),
            *(aligned(count, np.float32) for count in singles),
            *aligned(3 * sample.stride, np.float32).reshape(3, -1),
            *aligned(2 * sample.stride).reshape(2, -1),
            np.ones(1),
        ]
    )


def _new_census(width: int, sample: GlmRows) -> Census:
    square, depths = min(width, sample.n + SINGLES) * width, MOST_ROOM + 2
    rows = width * np.array([5, 2 * DOUBLES, 1, depths**2])
    return Census._make(
        [
            width,
            _LISTED,
            *map(aligned, [square, width, square, *rows, depths**2, 2 * depths]),
            np.empty(_LISTED * MOST_ROOM),
            np.empty(_LISTED * MOST_ROOM, np.int64),
            np.empty(_LISTED, np.int64),
            np.empty(_LISTED),
            np.empty(_LISTED, np.int64),
            np.zeros(depths, np.int64),
            aligned(5 * SCREENED),
            np.empty(len(sample.owner), np.uint8),
        ]
    )
