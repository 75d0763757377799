"""Each criterion's value for a node's own model, and its lower bound for the models that add to it."""

import math

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, padded, subtract
from fastsubset._kernels.runtime.memory import Pointer, at

from .layout import COMPLEXITY, RISK, SAFETY, SANDWICH, Root, ScoredNode, Scoring
from .minorant import least_value, own_value, score_of


@inline
def fit(recipe: Scoring, root: Root, node: ScoredNode, rss: float) -> float:
    """n log RSS + offset, rounded down."""
    length = math.sqrt(rss) - SAFETY * node.noise[root.p]
    return recipe.n * math.log(max(max(length, 0.0) ** 2, RSS_FLOOR)) + recipe.offset


@kernel
def row_bound(recipe: Scoring, root: Root, node: ScoredNode, least: float, most: float) -> float:
    """A bound on TIC, or n log PRESS, for the models with an RSS from `least` to the node's own, `most`."""
    head, base = node.head, fit(recipe, root, node, least)
    if least <= recipe.exact:
        return base + (2 * (recipe.parameters + head.size) if recipe.kind == SANDWICH and most <= recipe.exact else 0)
    if head.curvature == 0.0:
        return base
    value = own_value(root, node) if least == most else least_value(root, node, 0.0, least - head.lost)
    return max(base, score_of(recipe, root, node, value))


@kernel
def complexity(recipe: Scoring, root: Root, node: ScoredNode, rss: float) -> float:
    """ICOMP of the columns taken, if they had this RSS.

    That is also a bound: ICOMP rises with RSS, and at a given RSS a further column never lowers C1. It multiplies
    the determinant by some x and adds at least x to the trace, and the best x leaves the ratio of means as it was.
    """
    head = node.head
    variance, dimension = 2 * max(rss, RSS_FLOOR) * recipe.total / recipe.n**2, recipe.parameters + head.size
    penalty = dimension * math.log((head.spread + variance) / dimension) + head.volume - math.log(variance)
    return fit(recipe, root, node, rss) + penalty


@kernel
def risk(recipe: Scoring, root: Root, node: ScoredNode, least: float, most: float) -> float:
    """A bound on FIC for the models with an RSS from `least` to the node's own, `most`; exact if these are equal.

    Further columns that add v to the spread move the bias by at most sqrt(v (most - least)), by Cauchy-Schwarz.
    """
    head, bias, movable = node.head, 0.0, False
    for focus in range(root.foci):
        row = at(node.foci, focus * root.stride)
        bias += row[root.p] ** 2
        column = head.column
        while column < root.p and not movable:
            movable = row[column] != 0.0
            column += 1
    blur = SAFETY * node.noise[root.p]
    bias = recipe.total * max(math.sqrt(bias) - blur * math.sqrt(recipe.wide), 0.0) ** 2
    if movable:
        bias *= 2 * recipe.variance / (2 * recipe.variance + recipe.total * (most - least))
        bias = max(bias, recipe.total * recipe.least * (least - recipe.wide_rss - 2 * blur))
    return risk_with(recipe, node, bias)


@inline
def risk_with(recipe: Scoring, node: ScoredNode, bias: float) -> float:
    """FIC for the node's spread and this squared bias. It rises with both."""
    head = node.head
    added = recipe.variance * max(head.spread - recipe.narrow, 0.0)
    if recipe.truncated:
        return max(bias - recipe.variance * (recipe.wide - head.spread), 0.0) + added
    return bias + 2 * added


@kernel
def unreachable_risk(recipe: Scoring, root: Root, node: ScoredNode, scratch: Pointer) -> float:
    """A bound on FIC where the foci outnumber the undecided columns: no slopes can remove all of the bias."""
    free, stride = root.p - node.head.column, padded(root.foci, DOUBLES)
    for column in range(free + 1):
        for focus in range(stride):
            place = focus * root.stride + node.head.column + column
            scratch[column * stride + focus] = node.foci[place] if focus < root.foci else 0.0
    bias = at(scratch, free * stride)
    blur = 1e-6 * math.sqrt(dot(bias, bias, 0, stride)) + SAFETY * node.noise[root.p] * math.sqrt(recipe.wide)
    for column in range(free):
        pivot = at(scratch, column * stride)
        square = dot(pivot, pivot, 0, stride)
        for later in range(column + 1, free + 1 if square > 1e-300 else 0):
            other = at(scratch, later * stride)
            subtract(other, dot(pivot, other, 0, stride) / square, pivot, 0, stride)
    node.tally.work += free * (stride + 0.5 * free * (8.0 + 0.25 * stride))
    return risk_with(recipe, node, recipe.total * max(math.sqrt(dot(bias, bias, 0, stride)) - blur, 0.0) ** 2)


@inline
def bound(recipe: Scoring, root: Root, node: ScoredNode, least: float, most: float) -> float:
    """A score that no model in the node can beat, if it has an RSS from `least` to the node's own, `most`."""
    if recipe.kind == COMPLEXITY:
        return complexity(recipe, root, node, least)
    if recipe.kind == RISK:
        return risk(recipe, root, node, least, most)
    return row_bound(recipe, root, node, least, most)
