"""The sizes that are alive at a node, and what is at stake in them."""

from fastsubset._kernels.glm.layout import GlmRows
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.tree.layout import DEAD, FREE, Limits, Node, Scratch, Terms
from fastsubset._kernels.tree.states import end_unreachable_sizes, is_constrained, narrow, reach, start_sizes

CLOSE = 0.01  # of a price: how near a bound comes to a model's deviance before the model is handed over


@kernel
def end_sizes(terms: Terms, node: Node, limits: Limits, scratch: Scratch, widths: bool) -> bool:
    """End the sizes that the inherited bounds rule out, or the terms' `widths` if those are known.

    True if those left can at best tie.
    """
    start_sizes(node, limits, scratch)
    if widths and node.head.low <= node.head.high and (terms.grouped or is_constrained(terms)):
        end_unreachable_sizes(terms, node, scratch)
    return narrow(terms.p, node, limits, scratch)


@kernel
def stakes(sample: GlmRows, node: Node, limits: Limits) -> tuple[float, float]:
    """The bound that ends the node, and the deviance that a column is worth there."""
    head, longest = node.head, 0.0
    for size in range(head.low, head.high + 1):
        longest = max(longest, limits.length[size])
    low = max(min(head.low, head.high - 1), 0)
    slope = (limits.length[low] ** 2 - limits.length[head.high] ** 2) / max(head.high - low, 1)
    return reach(head, longest), max(slope, 0.2 * sample.unit / sample.n)


@inline
def earliest_free(terms: Terms, node: Node) -> int:
    for term in range(terms.p):
        if node.state[term] == FREE:
            return term
    return DEAD
