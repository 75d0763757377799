"""Whether a node that its bounds have not ended should halve its sizes or finish forward, rather than branch."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.tree.layout import Node, Scratch

from .forward import walk_cost
from .relax import limit_slope

# Rough nanoseconds, once or for each entry of a matrix. `python -m benchmarks.branching constants` fits them.
COPY_ENTRY_COST = 0.3  # to turn forward: copy the Gram matrix,
PIVOT_COST = 40.0  # and eliminate each column that is in
PIVOT_ENTRY_COST = 0.08
QR_COST = 3000.0  # or, if that would be inaccurate, factorise afresh
QR_ENTRY_COST = 0.03
NODE_COST = 700.0  # of a backward node
NODE_ENTRY_COST = 1.3


@kernel
def is_bent(node: Node, scratch: Scratch, bend: float) -> bool:
    """Whether the limits are too far from a straight line for one price to serve all the live sizes."""
    head, slope, above, under = node.head, limit_slope(node, scratch), 0.0, 0.0
    for size in range(head.low + 1, head.high):
        if scratch.need[size] > 0.0:
            deviation = scratch.need[size] - scratch.need[head.low] + slope * (size - head.low)
            above, under = max(above, deviation), min(under, deviation)
    return head.high > head.low and (slope <= 0.0 or above - under > bend * slope)


@kernel
def finish_cost(node: Node) -> float:
    """What a forward finish would cost, in nodes of this size."""
    size, free, room = node.head.size, node.head.free, node.head.high - node.head.size
    if room > 8:
        return math.inf
    turning = COPY_ENTRY_COST * (size + free) ** 2 + size * (PIVOT_COST + PIVOT_ENTRY_COST * (free + 0.5 * size) ** 2)
    if node.head.rough:
        turning = QR_COST + QR_ENTRY_COST * node.width * (size + free) * (free + 4 * size)
    return (turning + walk_cost(free, room)) / (NODE_COST + NODE_ENTRY_COST * free * free)
