"""A quadratic that lies under TIC, or under PRESS, for every model in a node. See docs/methods.md.

Both scores are at least n log Σ (w + w'a) e² plus a constant, where the weights w and w' follow from the leverages of
the columns taken, and a is the leverage that a model adds. Its residual e is that of all the undecided columns plus a
vector v in their span. Replacing each weight's excess over the least by its tangent at some centre leaves

    Σ w e² ≥ level + 2 gradient'v + curvature |v|².

The gradient and the centre are columns of the node's matrix, so the rotations keep this true in all its descendants.
"""

import math
from typing import Any

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, dot, larger, load, smaller, store, subtract, total, zeros
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted

from .layout import ANCHOR, CENTRE, GRADIENT, SAFETY, SANDWICH, Root, RowVectors, ScoredNode, ScoredStack, Scoring
from .rows import expand, project, residual_at, row_of

ROUNDING = 1e-11  # of a sum, as a share of its terms
_MOST_LEVERAGE = 0.999  # that PRESS's weights count
_LEAST_WEIGHT = 0.05  # of TIC's

# These steer the effort only. A unit is the residual variance.
_MOST_MOVE = 1.5  # units that drops may add to the RSS before the tangent is taken again
_STEPS = 12  # at most, towards the best centre
_FALL = 0.3  # units that a centre may lose,
_FALL_PER_GAP = 0.1  # and more for each unit of the node's gap,
_WIDE = 5.0  # up to so many


@inline
def score_of(recipe: Scoring, root: Root, node: ScoredNode, value: float) -> float:
    """The score for a value of the minorant, rounded down."""
    length = math.sqrt(max(value, 0.0)) - SAFETY * node.noise[root.p] * node.head.stretch
    return recipe.n * math.log(max(max(length, 0.0) ** 2, RSS_FLOOR**2)) + recipe.offset + node.head.scale


@inline
def value_for(recipe: Scoring, root: Root, node: ScoredNode, score: float) -> float:
    """The inverse of `score_of`."""
    power = (score - recipe.offset - node.head.scale) / (2 * recipe.n)
    return (math.exp(power) + SAFETY * node.noise[root.p] * node.head.stretch) ** 2 if power < 20.0 else math.inf


@kernel
def own_value(root: Root, node: ScoredNode) -> float:
    """The minorant at the model of the columns taken."""
    value = node.head.level
    for index in range(node.head.bottom - node.head.size):
        row = at(row_of(root, node, index), root.p)
        value += row[0] * (2.0 * row[GRADIENT] + node.head.curvature * (1.0 - ROUNDING) * row[0])
    return value


@kernel
def least_value(root: Root, node: ScoredNode, toll: float, rise: float) -> float:
    """The least of the minorant less this toll, over the v whose squared length is `rise` or more."""
    head, curvature, square, away = node.head, node.head.curvature - toll, 0.0, node.head.moved
    for index in range(head.bottom - head.size):
        row = at(row_of(root, node, index), root.p)
        square, away = square + (row[GRADIENT] + toll * row[ANCHOR]) ** 2, away + row[ANCHOR] ** 2
    beyond = max(math.sqrt(max(rise - ROUNDING * (head.lost + rise), 0.0)) - math.sqrt(square) / curvature, 0.0)
    return head.level - (1.0 + ROUNDING) * (square / curvature + toll * away) + curvature * beyond**2


@kernel
def set_response(root: Root, node: ScoredNode, toll: float, response: Pointer) -> None:
    """Above that least, a model pays the curvature that is left times what its drops cost for this response."""
    count = node.head.bottom - node.head.size
    clear(response, count)
    for index in range(count):
        row = at(row_of(root, node, index), root.p)
        response[index] = row[0] + (row[GRADIENT] + toll * row[ANCHOR]) / (node.head.curvature - toll)


@inline
def unit_of(recipe: Scoring, node: ScoredNode) -> float:
    """About the residual variance, or what moves the score by 1."""
    return node.head.curvature * node.head.lost / recipe.n


@inline
def is_stale(recipe: Scoring, node: ScoredNode) -> bool:
    head = node.head
    moved = recipe.n * (head.lost - head.centred) > _MOST_MOVE * head.lost
    return head.lost > recipe.exact and (head.curvature == 0.0 or head.size > head.held or moved)


@inline
def inflation(recipe: Scoring, leverage: Any) -> Any:
    """1 / (1 - h), rounded down. PRESS's w is its square."""
    return 1.0 / (1.0 + recipe.rounding - smaller(leverage, _MOST_LEVERAGE))


@kernel
def set_weights(recipe: Scoring, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> None:
    """Set the curvature to the least weight, and each row's weight to its excess. TIC's are exact at the residual."""
    head, common = node.head, 0.0
    if recipe.kind == SANDWICH:
        unit = 1.0 / dot(stack.residual, stack.residual, 0, sample.length)
        second = fourth = zeros(stack.weight)
        for row in range(0, sample.length, DOUBLES):
            part, leverage = load(stack.residual, row) * load(stack.residual, row) * unit, load(node.leverage, row)
            copy_part = part * load(sample.share, row)
            second, fourth = second + leverage * part, fourth + copy_part * part
            store(stack.weight, row, 2.0 * (leverage + copy_part))
        common = 1.0 - 1.0 / recipe.n - total(fourth)
        penalty = min(2.0 * total(second) + total(fourth) - 1.0 / recipe.n, common - _LEAST_WEIGHT)
        head.scale, common = recipe.n * penalty, common - penalty
    else:
        for row in range(0, sample.length, DOUBLES):
            factor = inflation(recipe, load(node.leverage, row))
            store(stack.weight, row, factor * factor)
    least, most = zeros(stack.weight) + 1e9, zeros(stack.weight)
    for row in range(0, sample.length, DOUBLES):
        weight = load(stack.weight, row)
        least, most = smaller(least, weight + 1e9 * below(load(sample.share, row), 1e-300)), larger(most, weight)
    store(stack.product, 0, least)
    store(stack.product, DOUBLES, most)
    lowest, highest = math.inf, 1.0
    for lane in range(DOUBLES):
        lowest, highest = min(lowest, stack.product[lane]), max(highest, stack.product[DOUBLES + lane])
    for row in range(0, sample.length, DOUBLES):
        store(stack.weight, row, load(stack.weight, row) - lowest)
    head.curvature, head.stretch = common + lowest, 2.0 * (common + highest)  # over the root of any w + w'


@kernel
def weighted(sample: RowVectors, stack: ScoredStack, vector: Pointer, out: Pointer) -> float:
    """Multiply a vector by the weights, and return its weighted sum of squares."""
    sums = zeros(out)
    for row in range(0, sample.length, DOUBLES):
        own = load(vector, row)
        store(out, row, load(stack.weight, row) * own)
        sums += load(out, row) * own
    return total(sums)


@kernel
def take_tangent(root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> float:
    """At the residual, which is the centre's. Returns how far the minorant falls from there to its least."""
    head, width, fall = node.head, node.head.vectors, 0.0
    square = weighted(sample, stack, stack.residual, stack.product)
    project(sample, node, stack.product, stack.coordinates)
    cross, plain = 2.0 * dot(node.rest, stack.coordinates, 0, width), head.curvature * head.lost
    head.level = plain + cross - square - ROUNDING * (plain + abs(cross) + square)
    for index in range(head.bottom - head.size):
        row = row_of(root, node, index)
        row[root.p + GRADIENT] = dot(at(row, root.basis), stack.coordinates, 0, width)
        fall += (row[root.p + GRADIENT] + head.curvature * row[root.p + CENTRE]) ** 2
    return fall / head.curvature


@kernel
def move_centre(root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, memory: float) -> None:
    """One step of conjugate gradients towards the least of Σ w e². The last step's direction is in the table."""
    head, width, direction = node.head, node.head.vectors, stack.table
    slope = square = 0.0
    clear(stack.coordinates, width)
    for index in range(head.bottom - head.size):
        row = row_of(root, node, index)
        own = row[root.p + GRADIENT] + head.curvature * row[root.p + CENTRE]
        direction[index] = own + memory * direction[index] if memory > 0.0 else own
        slope, square = slope + own * direction[index], square + direction[index] ** 2
        subtract(stack.coordinates, -direction[index], at(row, root.basis), 0, width)
    expand(sample, node, stack.coordinates, stack.change)
    step = slope / (head.curvature * square + weighted(sample, stack, stack.change, stack.product))
    subtract(stack.residual, step, stack.change, 0, sample.length)
    for index in range(head.bottom - head.size):
        row_of(root, node, index)[root.p + CENTRE] -= step * direction[index]


@kernel
def renew_minorant(
    recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, limit: float
) -> None:
    """For the node's own leverages. Any centre is valid, so it moves only while that may matter under the limit."""
    head, before = node.head, math.inf
    residual_at(root, sample, stack, node, root.p + CENTRE)
    if halted(node.halt):
        return
    set_weights(recipe, sample, stack, node)
    head.held, head.centred = head.size, head.lost
    need = value_for(recipe, root, node, limit)
    for step in range(_STEPS + 1):
        fall = take_tangent(root, sample, stack, node)
        gap = need - least_value(root, node, 0.0, 0.0)
        enough = _FALL * need / recipe.n + _FALL_PER_GAP * min(gap, _WIDE * need / recipe.n)
        if step == _STEPS or gap < 0.0 or not fall > enough or halted(node.halt):
            return
        move_centre(root, sample, stack, node, fall / before)
        before = fall
