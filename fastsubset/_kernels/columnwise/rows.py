"""The sums over the rows of the data that TIC and PRESS need."""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, larger, load, padded, smaller, store, subtract, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted

from .layout import SAFETY, SANDWICH, Root, RowVectors, ScoredNode, ScoredStack, Scoring

BLOCK = 4 * DOUBLES  # the rows are padded to a multiple of this


@inline
def store_block(out: Pointer, a: object, b: object, c: object, d: object) -> None:
    store(out, 0, a)
    store(out, DOUBLES, b)
    store(out, 2 * DOUBLES, c)
    store(out, 3 * DOUBLES, d)


@kernel
def expand(sample: RowVectors, node: ScoredNode, coordinates: Pointer, out: Pointer) -> None:
    """The vector that has these coordinates."""
    charge(sample, node)
    for start in range(0, sample.length, BLOCK):
        if halted(node.halt):
            return
        a = b = c = d = zeros(out)
        for vector in range(node.head.vectors):
            values, weight = at(node.values, vector * sample.length + start), coordinates[vector]
            a, b = a + weight * load(values, 0), b + weight * load(values, DOUBLES)
            c, d = c + weight * load(values, 2 * DOUBLES), d + weight * load(values, 3 * DOUBLES)
        store_block(at(out, start), a, b, c, d)


@kernel
def project(sample: RowVectors, node: ScoredNode, vector: Pointer, coordinates: Pointer) -> None:
    """The coordinates of what lies of a vector within the span of the data."""
    charge(sample, node)
    for index in range(node.head.vectors):
        if halted(node.halt):
            return
        values = at(node.values, index * sample.length)
        a = b = c = d = zeros(values)
        for start in range(0, sample.length, BLOCK):
            own, other = at(values, start), at(vector, start)
            a, b = a + load(own, 0) * load(other, 0), b + load(own, DOUBLES) * load(other, DOUBLES)
            c += load(own, 2 * DOUBLES) * load(other, 2 * DOUBLES)
            d += load(own, 3 * DOUBLES) * load(other, 3 * DOUBLES)
        coordinates[index] = total((a + b) + (c + d))


@inline
def row_of(root: Root, node: ScoredNode, index: int) -> Pointer:
    """Of the node's matrix, counted from its first."""
    return at(node.matrix, (node.head.size + index) * root.stride)


@kernel
def residual_at(root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, column: int) -> None:
    """Set the residual to that of all the undecided columns, plus this column of the matrix."""
    width = padded(node.head.vectors, DOUBLES)
    copy(stack.coordinates, node.rest, width)
    for index in range(node.head.bottom - node.head.size):
        row = row_of(root, node, index)
        subtract(stack.coordinates, -row[column], at(row, root.basis), 0, width)
    expand(sample, node, stack.coordinates, stack.residual)


@inline
def charge(sample: RowVectors, node: ScoredNode) -> None:
    """Count one pass over the data."""
    node.tally.work += 0.04 * sample.length * (node.head.vectors + 8)


@kernel
def add_leverage(sample: RowVectors, stack: ScoredStack, node: ScoredNode, coordinates: Pointer) -> bool:
    """Add one direction to the model. False if a leverage becomes 1."""
    expand(sample, node, coordinates, stack.residual)
    whole = 0
    for row in range(sample.length):
        node.leverage[row] += sample.share[row] * stack.residual[row] ** 2
        whole += node.leverage[row] >= sample.whole[row]
    return whole == 0


@kernel
def own_penalty(
    recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, rss: float
) -> float:
    """What TIC, or n log PRESS, adds to n log RSS for the model of the columns taken."""
    residual_at(root, sample, stack, node, root.p)
    second = fourth = zeros(stack.residual)
    blur = SAFETY * node.noise[root.p]
    for row in range(0, sample.length, DOUBLES):
        residual, weight = load(stack.residual, row), load(node.leverage, row)
        if recipe.kind != SANDWICH:  # both rounded down, since 1 / (1 - h)^2 - 1 magnifies their errors
            residual -= larger(smaller(residual, blur), -blur)
            weight = larger(smaller(weight, 1.0) - recipe.rounding, 0.0)
            weight = weight * (2.0 - weight) / ((1.0 - weight) * (1.0 - weight))
        square = residual * residual
        second, fourth = second + weight * square, fourth + load(sample.share, row) * square * square
    if recipe.kind == SANDWICH:
        return 2 * recipe.n * total(second) / rss + max(recipe.n * total(fourth) / rss**2 - 1, 0.0)
    return recipe.n * math.log1p(total(second) / rss)
