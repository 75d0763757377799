"""Mates that are nearly copies of each other, which single precision could not tell apart.

While the relaxation runs, the second of such a pair stands for what it adds to the first. Dropping the first alone, or
both, is then as for any two columns. Dropping the second alone is a `tilt` of the first away from that.
"""

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import subtract
from fastsubset._kernels.runtime.memory import at
from fastsubset._kernels.tree.layout import Node

from .guess import HEARD, JOINED, NEXT_SLACK, TILT, plane

TIGHT = 0.25  # 1 less the squared coupling, under which a pair is sheared


@kernel
def shear(node: Node, sign: float) -> None:
    """Take from each column its tilt times its mate; or, with a sign of -1, put that back."""
    free, stride = node.head.free, node.head.stride
    for index in range(free):
        tilt, mate = sign * plane(node, TILT)[index], index ^ 1
        if tilt != 0.0:
            row = at(node.matrix, index * stride)
            subtract(row, tilt, at(node.matrix, mate * stride), 0, free)
            row[index] -= tilt * row[mate]
            for other in range(free):
                node.matrix[other * stride + index] = row[other]
            node.value[index] -= tilt * node.value[mate]
            node.tally.work += 15.0 + 0.5 * free


@kernel
def set_tilts(node: Node) -> bool:
    """The first of a pair is the one that is cheaper to drop alone. False if no pair is tight."""
    tilts, heard, stride, tight = plane(node, TILT), plane(node, HEARD), node.head.stride, False
    for first in range(0, node.head.free, 2):
        second, here = first + 1, at(node.matrix, first * (stride + 1))
        before = tilts[first], tilts[second]
        tilts[first] = tilts[second] = 0.0
        if plane(node, JOINED)[first] == 0.0 or here[1] * here[1] < (1.0 - TIGHT) * here[0] * here[stride + 1]:
            continue
        if before[0] == before[1]:
            swapped = node.value[first] ** 2 * here[stride + 1] > node.value[second] ** 2 * here[0]
        else:
            swapped = before[0] != 0.0
            if here[1] * heard[first] * heard[second] < 0.0:  # they change roles, and so what was known of each
                swapped, sign = not swapped, 1.0 if (here[1] > 0.0) == swapped else -1.0
                for row in range(NEXT_SLACK + 1):
                    known = plane(node, row)
                    known[first], known[second] = sign * known[second], -sign * known[first]
        tilts[first if swapped else second] = here[1] / here[stride + 1 if swapped else 0]
        tight = True
    return tight
