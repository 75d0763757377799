"""The term that a node of TIC or PRESS divides on. The choice never changes the answer.

A good column raises the bound in both halves. So its importance is a product of what it costs to drop and of what it
costs to keep, with smaller powers of how much it interacts with the others.
"""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, load, store, zeros
from fastsubset._kernels.runtime.lanes import root as square_root
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import PLANES, Relaxation

from .layout import Root, ScoredNode
from .moves import place_of
from .rows import row_of

# Each is added to a factor, so that no small one counts for much. They are in units of the residual variance.
_COST, _GAIN, _PRICE, _PULL, _TANGLE = 0.5, 0.5, 0.7, 0.3, 0.1


@kernel
def rate_columns(root: Root, node: ScoredNode, unit: float, costs: Pointer, variances: Pointer) -> None:
    """From what each costs to drop and to keep, what it would gain alone, and its variance inflation."""
    head, free = node.head, root.p - node.head.column
    for start in range(0, free, DOUBLES):
        squares, products = zeros(costs) + 1e-100, zeros(costs)
        for index in range(min(start + DOUBLES, free)):
            row = row_of(root, node, index)
            own = load(at(row, head.column), start)
            squares, products = squares + own * own, products + row[root.p] * own
        spread = (products * products + _GAIN * unit / head.curvature * squares) * load(variances, start)
        store(costs, start, (load(costs, start) + _COST * unit) * square_root(square_root(spread)))
    for index in range(free):
        price = node.guess[PLANES * root.p + place_of(node, head.column + index)] if head.priced else 1.0
        node.importance[head.column + index] = costs[index] * (price + _PRICE)


@kernel
def add_relaxation(root: Root, node: ScoredNode, relaxation: Relaxation) -> None:
    """How much the relaxation wants each column, and how much that depends on the others."""
    for index in range(root.p - node.head.column):
        pull, tangle = relaxation.pull[index] + _PULL, relaxation.tangle[index] + _TANGLE
        node.importance[node.head.column + index] *= math.sqrt(pull * math.sqrt(tangle))
