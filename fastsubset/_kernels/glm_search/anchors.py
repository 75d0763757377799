"""The numbers for each row that a quadratic model needs to give bounds. With many rows, few levels can keep them."""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import Pointer, at

from .layout import NO_ANCHOR, Anchors


@kernel
def _slot_of(anchors: Anchors, level: int) -> int:
    for slot in range(anchors.slots):
        if anchors.holders[slot] == level:
            return slot
    return -1


@inline
def is_held(anchors: Anchors, level: int) -> bool:
    return level != NO_ANCHOR and _slot_of(anchors, level) >= 0


@inline
def rows_of(anchors: Anchors, level: int, stride: int) -> tuple[Pointer, Pointer]:
    """Of a level that is held: a fit's means, which meet its score equations, or a minorant's η; and the curvatures."""
    point = at(anchors.rows, 2 * stride * _slot_of(anchors, level))
    return point, at(point, stride)


@kernel
def hold(anchors: Anchors, level: int) -> None:
    """Give the top level a slot: the first that is free, or else that of the level which is needed last."""
    best = 0
    for slot in range(anchors.slots):
        if anchors.holders[slot] >= level:
            anchors.holders[slot] = NO_ANCHOR
        best = slot if anchors.holders[slot] < anchors.holders[best] else best
    anchors.holders[best] = level
