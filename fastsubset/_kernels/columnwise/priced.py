"""One node of TIC or PRESS that its minorant has left alive: rule out what prices and drops allow, then divide."""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, padded
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import AGAIN, DEAD, IN, Scratch, Terms
from fastsubset._kernels.tree.states import decide

from .additive import Additive, add_relaxed_move, relax_priced
from .layout import Root, RowVectors, ScoredNode, ScoredStack, Scoring
from .minorant import least_value, set_response, unit_of, value_for
from .moves import largest_gain, term_at
from .order import FEWEST, heaviest, invert, is_invertible
from .prices import renew_prices
from .rating import add_relaxation, rate_columns

_ROUNDING = 2e-15  # of the cost of a drop, for each column and each unit of their summed variance inflation
_MOST_ERROR = 0.1  # beyond which that first-order estimate is not trusted

# These steer the effort only. Gaps are in units of the residual variance.
FEWEST_RELAXED = 8  # undecided columns
FEWEST_PRICED = 10
MOST_INVERTED = 48  # where there is room for only two more: beyond that it is cheaper to try the pairs
LEAST_GAP = 4.0  # under which the subtree is too small to repay new prices
MOST_PAID = 1.0  # in tolls, before the prices are renewed
SHRUNK = 0.85  # or when only this share of their columns is left


@kernel
def end_dear_sizes(root: Root, node: ScoredNode, need: float) -> bool:
    """End the sizes whose prices alone are too much. False if none is left."""
    head = node.head
    if head.toll > 0.75 * head.curvature:  # TIC's can fall
        head.toll, head.priced = 0.0, 0
        clear(node.prices, head.bottom - head.size + 1)
    head.low, head.high = max(head.low, head.size + 1), min(head.high, head.bottom)
    room = need - least_value(root, node, head.toll, 0.0)
    while head.high >= head.low and node.prices[head.high - head.size] > room:
        head.high -= 1
    return head.low <= head.high


@kernel
def single_costs(root: Root, node: ScoredNode, inverse: Pointer, costs: Pointer, variances: Pointer) -> float:
    """What dropping each column alone adds to the minorant's least. Returns the relative error of any drop's cost."""
    head, free, condition = node.head, root.p - node.head.column, 0.0
    stride = padded(free, DOUBLES)
    response = at(inverse, free * stride)
    set_response(root, node, 0.0, response)
    clear(variances, stride)
    for index in range(free):
        own, start = at(inverse, index * stride), index & -DOUBLES
        variances[index] = dot(own, own, start, stride)
        costs[index] = head.curvature * dot(own, response, start, stride) ** 2 / variances[index]
        condition += variances[index]
    error = _ROUNDING * condition * free + 1e-9
    return error if error < _MOST_ERROR else math.inf


@kernel
def force_terms(terms: Terms, root: Root, node: ScoredNode, scratch: Scratch, most: float) -> int:
    """Keep the terms that cost more than this to drop. Returns AGAIN or DEAD if it did, else 0."""
    answer = 0
    for index in range(root.p - node.head.column):
        if scratch.first[index] > most:
            if not decide(terms, node.state, term_at(root, node, node.head.column + index), IN):
                return DEAD
            answer = AGAIN
    return answer


@inline
def needs_prices(node: ScoredNode, gap: float, unit: float) -> bool:
    head, count = node.head, node.head.bottom - node.head.size
    worn = head.priced == 0 or head.toll * head.moved > MOST_PAID * unit or count < SHRUNK * head.priced
    return worn and count >= FEWEST_PRICED and LEAST_GAP * unit < gap < math.inf


@kernel
def visit_priced(
    terms: Terms,
    recipe: Scoring,
    root: Root,
    sample: RowVectors,
    stack: ScoredStack,
    node: ScoredNode,
    additive: Additive,
    limit: float,
) -> int:
    """The node's own model is dealt with. Returns DEAD, AGAIN, or the first column of the term to divide on."""
    head, scratch, free = node.head, additive.scratch, root.p - node.head.column
    need, unit = value_for(recipe, root, node, limit), unit_of(recipe, node)
    if not end_dear_sizes(root, node, need):
        return DEAD
    if free < FEWEST:
        return head.column
    if head.high == head.size + 1 or (head.high == head.size + 2 and free > MOST_INVERTED):
        largest_gain(root, node)
        return heaviest(root, node)
    gap, square, relaxed = need - least_value(root, node, 0.0, 0.0), head.bottom - head.size == free, False
    if square:
        invert(root, node, stack.table)
        if halted(node.halt):
            return DEAD
        error = single_costs(root, node, stack.table, scratch.first, scratch.second)
        error = error if is_invertible(root, node) else math.inf
        forced = force_terms(terms, root, node, scratch, max(gap, 1e-9 * unit) * (1.0 + error))
        if forced:
            return forced
        rate_columns(root, node, unit, scratch.first, scratch.second)
        relaxed = error + gap < math.inf and free >= FEWEST_RELAXED and head.high < head.bottom
        if relaxed and not relax_priced(terms, recipe, root, node, stack.table, additive, need, error):
            return DEAD
    if needs_prices(node, gap, unit):
        clear(scratch.first, head.bottom - head.size)
        if relaxed:
            add_relaxed_move(terms, stack.table, additive, scratch.first)
        renew_prices(recipe, root, sample, stack, node, scratch.first)
        return AGAIN
    if not square:
        return head.column
    if relaxed:
        add_relaxation(root, node, additive.relaxation)
    return heaviest(root, node)
