"""One node of the branch and bound: rule out what its bounds allow, then choose how to divide the rest."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.memory import halted
from fastsubset._kernels.tree.layout import (
    AGAIN,
    DEAD,
    FINISH,
    IN,
    OUT,
    SPLIT,
    Hits,
    Limits,
    Node,
    Relaxation,
    Scratch,
    Strategy,
    Terms,
)
from fastsubset._kernels.tree.states import (
    decide,
    earliest_term,
    end_unreachable_sizes,
    is_constrained,
    narrow,
    offer,
    start_sizes,
)

from .bound import add_smallest, ascending, prepare
from .branching import finish_cost, is_bent
from .circuits import next_blank
from .forward import NONE
from .rating import branching_term
from .relax import DECIDED, relax
from .shear import set_tilts, shear
from .update import decouple_terms, pool

# `python -m benchmarks.branching constants` fits these.
FINISH_BEFORE = 2.0  # a forward finish is taken if it costs fewer nodes than this
FINISH_AFTER = 9.0  # or, once the bound has failed, than this
FINISH_PER_GAP = 0.1  # and more, for each free column and unit of gap


@kernel
def _order_statistic(terms: Terms, node: Node, limits: Limits, hits: Hits, scratch: Scratch) -> None:
    """Deal with the two largest sizes. Bound the others: t drops cost at least the t-th smallest single drop."""
    head, cost, top = node.head, scratch.cost, node.head.size + node.head.free
    for index in range(head.free):
        cost[index] = node.value[index] ** 2 / node.matrix[index * (head.stride + 1)]
    if terms.grouped:
        pool(node, scratch, cost)
    node.tally.work += 2.0 * head.free
    if head.high >= top - 1:
        offer(terms, node, limits, hits, top, head.rss, IN, (NONE, NONE, NONE))
        for index in range(head.free if head.low < top else 0):
            rss, term = head.rss + cost[index], node.term[index]
            if rss < scratch.need[top - 1] and (not terms.grouped or scratch.widths[term] == 1):
                offer(terms, node, limits, hits, top - 1, rss, IN, (term, NONE, NONE))
        head.high = top - 2
    if head.price > 0.0:  # the additive bound has taken over
        return
    node.tally.work += head.free * (2.0 + 0.07 * head.free)
    ascending(cost, head.free, scratch.second, scratch.third)
    for size in range(head.low, head.high + 1):
        scratch.bound[size] = max(scratch.bound[size], head.rss + scratch.third[top - size - 1])


@kernel
def _force_terms(terms: Terms, node: Node, scratch: Scratch) -> int:
    """Keep the terms too dear to drop, and drop those too wide to keep. Returns AGAIN or DEAD if it did, else 0."""
    head, loosest, answer = node.head, 0.0, 0
    for size in range(head.low, head.high + 1):
        loosest = max(loosest, scratch.need[size])
    for index in range(head.free):
        term = node.term[index]
        width = scratch.widths[term] if terms.grouped else 1
        keep = head.rss + scratch.cost[index] >= loosest or head.size + head.free - width < head.low
        if keep or head.size + width > head.high:
            if not decide(terms, node.state, term, IN if keep else OUT):
                return DEAD
            answer = AGAIN
    return answer


@kernel
def _visit_orthogonal(
    terms: Terms, node: Node, limits: Limits, scratch: Scratch, relaxation: Relaxation, coupling: float
) -> int:
    """Where the columns are orthogonal their costs add up, and only so sharp a bound can tell a tie."""
    dearest = 0
    for index in range(node.head.free):
        scratch.cost[index] *= relaxation.share[index] / (1.0 + coupling)
        dearest = index if scratch.cost[index] > scratch.cost[dearest] else dearest
    add_smallest(node, scratch, node.head.rss)
    only_ties = narrow(terms.p, node, limits, scratch)
    if node.head.low > node.head.high:
        return DEAD
    return earliest_term(node) if only_ties else node.term[dearest]


@kernel
def visit_backward(
    terms: Terms, node: Node, limits: Limits, hits: Hits, scratch: Scratch, relaxation: Relaxation, strategy: Strategy
) -> int:
    head, plain_terms = node.head, not terms.grouped and not is_constrained(terms)
    head.floor = max(head.floor, max(math.sqrt(head.rss * (1.0 - head.slack)) - head.blur, 0.0) ** 2)
    head.high = min(head.high, head.size + head.free - head.nullity)
    start_sizes(node, limits, scratch)
    if head.low > head.high:
        return DEAD
    if not plain_terms:
        decouple_terms(node, scratch, terms.grouped)
        if halted(node.halt):
            return DEAD
        end_unreachable_sizes(terms, node, scratch)
    _order_statistic(terms, node, limits, hits, scratch)
    only_ties = narrow(terms.p, node, limits, scratch)
    if head.low > head.high:
        return DEAD
    forced = _force_terms(terms, node, scratch)
    if forced:
        return forced
    if finish_cost(node) < strategy.finish * FINISH_BEFORE:
        return FINISH

    tight = not only_ties and set_tilts(node)
    if tight:
        shear(node, 1.0)
    coupling = prepare(node, scratch, relaxation, terms.grouped)
    if coupling < 1.0 and not head.nullity and not tight:
        return _visit_orthogonal(terms, node, limits, scratch, relaxation, coupling)
    if only_ties:
        return earliest_term(node)
    gap = relax(terms, node, limits, scratch, relaxation, strategy.proofs, strategy.proofs)
    if head.low > head.high or halted(node.halt):
        return DEAD
    if tight:
        shear(node, -1.0)
    if gap == DECIDED:
        return AGAIN
    if not head.nullity and is_bent(node, scratch, strategy.bend):
        return SPLIT
    if finish_cost(node) < strategy.finish * (FINISH_AFTER + FINISH_PER_GAP * gap * head.free):
        return FINISH
    return next_blank(node) if head.nullity else branching_term(node, relaxation, gap)
