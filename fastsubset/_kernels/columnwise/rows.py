"""The sums over the rows of the data that TIC and PRESS need."""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, larger, load, smaller, store, subtract, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted

from .layout import SAFETY, SANDWICH, Root, RowVectors, ScoredNode, ScoredStack, Scoring

BLOCK = 4 * DOUBLES  # the rows are padded to a multiple of this


@kernel
def expand(sample: RowVectors, coordinates: Pointer, out: Pointer, halt: Pointer) -> None:
    """The vector that has these coordinates."""
    for start in range(0, sample.length, BLOCK):
        if halted(halt):
            return
        a = b = c = d = zeros(out)
        for vector in range(sample.vectors):
            values, weight = at(sample.values, vector * sample.length + start), coordinates[vector]
            a, b = a + weight * load(values, 0), b + weight * load(values, DOUBLES)
            c, d = c + weight * load(values, 2 * DOUBLES), d + weight * load(values, 3 * DOUBLES)
        store(out, start, a)
        store(out, start + DOUBLES, b)
        store(out, start + 2 * DOUBLES, c)
        store(out, start + 3 * DOUBLES, d)


@inline
def charge(sample: RowVectors, node: ScoredNode) -> None:
    """Count one pass over the data."""
    node.tally.work += 0.1 * sample.length * (sample.vectors + 4)


@kernel
def add_leverage(sample: RowVectors, stack: ScoredStack, node: ScoredNode, coordinates: Pointer) -> bool:
    """Add one direction to the model. False if a leverage becomes 1."""
    expand(sample, coordinates, stack.residual, stack.halt)
    charge(sample, node)
    whole = 0
    for row in range(sample.length):
        node.leverage[row] += sample.share[row] * stack.residual[row] ** 2
        whole += node.leverage[row] >= sample.whole[row]
    return whole == 0


@kernel
def moments(
    recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, coordinates: Pointer
) -> tuple[float, float]:
    """The two sums of HEAD for the residual with these coordinates. Their gradients, over 2 and 4, stay in `stack`."""
    expand(sample, coordinates, stack.residual, stack.halt)
    charge(sample, node)
    second = fourth = zeros(coordinates)
    blur = SAFETY * node.noise[root.p]
    for row in range(0, sample.length, DOUBLES):
        residual, weight = load(stack.residual, row), load(node.leverage, row)
        if recipe.kind != SANDWICH:  # both rounded down, since 1 / (1 - h)^2 - 1 magnifies their errors
            residual -= larger(smaller(residual, blur), -blur)
            weight = larger(smaller(weight, 1.0) - recipe.rounding, 0.0)
            weight = weight * (2.0 - weight) / ((1.0 - weight) * (1.0 - weight))
        weighted, cubed = weight * residual, load(sample.share, row) * residual * residual * residual
        store(stack.second, row, weighted)
        store(stack.fourth, row, cubed)
        second, fourth = second + weighted * residual, fourth + cubed * residual
    return total(second), total(fourth)


@kernel
def own_moments(
    recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode
) -> tuple[float, float]:
    """Those of the model of the columns taken."""
    coordinates, width = stack.first_coordinates, root.stride - root.basis
    copy(coordinates, node.rest, width)
    for index in range(node.head.size, node.head.bottom):
        row = at(node.matrix, index * root.stride)
        subtract(coordinates, -row[root.p], at(row, root.basis), 0, width)
    return moments(recipe, root, sample, stack, node, coordinates)


@kernel
def renew_tangents(recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> None:
    """Bound both sums for every model in the node.

    Leverages only grow, so the node's own are safe weights. Such a model's residual is that of all the undecided
    columns plus a vector in their span, whose squared length is the rise in RSS. The sums are convex in the residual,
    so they fall no faster than the lengths of their gradients within that span.
    """
    head = node.head
    head.second, head.fourth = moments(recipe, root, sample, stack, node, node.rest)
    for vector in range(sample.vectors):
        if halted(stack.halt):
            return
        values = at(sample.values, vector * sample.length)
        a = b = c = d = zeros(values)
        for start in range(0, sample.length, 2 * DOUBLES):
            early, late = load(values, start), load(values, start + DOUBLES)
            a, b = a + early * load(stack.second, start), b + late * load(stack.second, start + DOUBLES)
            c, d = c + early * load(stack.fourth, start), d + late * load(stack.fourth, start + DOUBLES)
        stack.first_coordinates[vector], stack.second_coordinates[vector] = total(a + b), total(c + d)
    charge(sample, node)
    second = fourth = 0.0
    for index in range(head.size, head.bottom):
        direction = at(node.matrix, index * root.stride + root.basis)
        second += dot(direction, stack.first_coordinates, 0, sample.vectors) ** 2
        fourth += dot(direction, stack.second_coordinates, 0, sample.vectors) ** 2
    head.anchor, head.second_fall, head.fourth_fall = head.lost, 2 * math.sqrt(second), 4 * math.sqrt(fourth)
