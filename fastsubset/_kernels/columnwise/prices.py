"""The least that k more columns add to TIC or PRESS through their own leverages. See docs/methods.md.

Take any anchor c and any toll > 0. Let r be the residual at v = c, and l the leverage of the undecided columns. Since
a ≤ l, each row has

    w'a (r + v - c)² ≥ a d - toll (v - c)²,   where d = w' r² toll / (toll + w' l).

For an orthonormal basis V of those columns, Σ a d is at least the sum of the k least eigenvalues of V' diag(d) V. That
holds in every part of their span, so descendants keep the prices, and pay the toll as they move from the anchor.
"""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, load, padded, store, total, zeros
from fastsubset._kernels.runtime.lanes import root as square_root
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, round_up
from fastsubset._kernels.tree.layout import PLANES

from .layout import ANCHOR, SANDWICH, Root, RowVectors, ScoredNode, ScoredStack, Scoring
from .minorant import inflation, unit_of
from .moves import place_of
from .rows import BLOCK, row_of, store_block
from .spectrum import least_sums, scratch_size

STRIPE = 4 * BLOCK  # rows of V that exist at one time
_LEVERAGE = 1.2  # stands for w' l in the choice of the toll, per column and over the rows
_FEWER = 0.85  # the share of the vectors under which V replaces them


def table_size(height: int) -> int:
    return (height + 1) * round_up(height) + max((height + 2) * STRIPE, scratch_size(height))


@inline
def coordinates_of(root: Root, node: ScoredNode, index: int) -> Pointer:
    """Of V's vectors, and after them the residual's."""
    return at(row_of(root, node, index), root.basis) if index < node.head.bottom - node.head.size else node.rest


@kernel
def expand_stripe(root: Root, sample: RowVectors, node: ScoredNode, stripe: Pointer, first: int, rows: int) -> None:
    """Two vectors at a time share each load."""
    for start in range(0, rows, BLOCK):
        for index in range(0, node.head.bottom - node.head.size + 1, 2):
            if halted(node.halt):
                return
            even, odd = coordinates_of(root, node, index), coordinates_of(root, node, index + 1)
            a = b = c = d = e = f = g = h = zeros(stripe)
            for vector in range(node.head.vectors):
                values, x, y = at(node.values, vector * sample.length + first + start), even[vector], odd[vector]
                s, t = load(values, 0), load(values, DOUBLES)
                u, v = load(values, 2 * DOUBLES), load(values, 3 * DOUBLES)
                a, b, c, d = a + x * s, b + x * t, c + x * u, d + x * v
                e, f, g, h = e + y * s, f + y * t, g + y * u, h + y * v
            store_block(at(stripe, index * STRIPE + start), a, b, c, d)
            store_block(at(stripe, (index + 1) * STRIPE + start), e, f, g, h)


@kernel
def add_products(gram: Pointer, stripe: Pointer, count: int, rows: int, halt: Pointer) -> None:
    """To the lower triangle, in squares of two by two."""
    stride = padded(count, DOUBLES)
    for index in range(0, count, 2):
        if halted(halt):
            return
        for other in range(0, index + 1, 2):
            left, right, out = at(stripe, index * STRIPE), at(stripe, other * STRIPE), at(gram, index * stride + other)
            a = b = c = d = zeros(stripe)
            for start in range(0, rows, DOUBLES):
                s, t = load(left, start), load(left, STRIPE + start)
                u, v = load(right, start), load(right, STRIPE + start)
                a, b, c, d = a + s * u, b + s * v, c + t * u, d + t * v
            out[0], out[1] = out[0] + total(a), out[1] + total(b)
            out[stride], out[stride + 1] = out[stride] + total(c), out[stride + 1] + total(d)


@kernel
def adopt_basis(root: Root, sample: RowVectors, node: ScoredNode) -> None:
    """V and the residual have been written after the bases in use. They span all that the node still needs."""
    head = node.head
    head.vectors = head.bottom - head.size + 1
    head.used += head.vectors * sample.length
    for index in range(head.vectors):
        coordinates = coordinates_of(root, node, index)
        clear(coordinates, head.vectors)
        coordinates[index] = 1.0


@kernel
def weigh_stripe(
    recipe: Scoring, sample: RowVectors, node: ScoredNode, stripe: Pointer, anchor: Pointer, first: int, rows: int
) -> None:
    """Multiply each row of V by the root of its d. The residual at v = 0 comes after V's vectors."""
    toll, count = node.head.toll, node.head.bottom - node.head.size
    for start in range(0, rows, DOUBLES):
        leverage, residual = zeros(stripe), load(stripe, count * STRIPE + start)
        for index in range(count):
            own = load(stripe, index * STRIPE + start)
            leverage, residual = leverage + own * own, residual + anchor[index] * own
        weight = 2.0 * load(sample.share, first + start)
        if recipe.kind != SANDWICH:
            factor = inflation(recipe, load(node.leverage, first + start))
            weight *= factor * factor * factor
        scale = residual * square_root(weight * toll / (toll + weight * leverage))
        for index in range(count):
            store(stripe, index * STRIPE + start, load(stripe, index * STRIPE + start) * scale)


@kernel
def price_columns(root: Root, node: ScoredNode, gram: Pointer, column: Pointer, unit: float) -> None:
    """Keep with the guess what each column would cost as the only one added. That steers the branching."""
    head, count = node.head, node.head.bottom - node.head.size
    for place in range(head.column, root.p):
        if halted(node.halt):
            return
        height, price = min(place - head.column + 1, count), 0.0
        clear(column, height)
        for index in range(height):
            column[index] = row_of(root, node, index)[place]
        for index in range(height):
            price += column[index] * dot(at(gram, index * padded(count, DOUBLES)), column, 0, height)
        price /= unit * (dot(column, column, 0, height) + 1e-100)
        node.guess[PLANES * root.p + place_of(node, place)] = min(max(price, 0.0), 1e9)


@kernel
def renew_prices(
    recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode, anchor: Pointer
) -> None:
    head, count = node.head, node.head.bottom - node.head.size
    stride, typical = padded(count, DOUBLES), _LEVERAGE * count / recipe.n
    gram, stripe = stack.table, at(stack.table, (count + 1) * stride)
    # The prices keep toll / (toll + w' l) of their worth, and the costs of drops 1 - toll. This balances the two.
    head.toll = head.curvature * (math.sqrt(typical * (1.0 + typical)) - typical)
    head.moved, head.priced = 0.0, count
    for index in range(count):
        row_of(root, node, index)[root.p + ANCHOR] = anchor[index]
    adopts = count + 1 <= _FEWER * head.vectors and head.used + (count + 1) * sample.length <= stack.capacity
    clear(gram, (count + 1) * stride)
    for first in range(0, sample.length, STRIPE):
        rows = min(STRIPE, sample.length - first)
        expand_stripe(root, sample, node, stripe, first, rows)
        if halted(node.halt):
            return
        for index in range(count + 1 if adopts else 0):
            copy(at(stack.bases, head.used + index * sample.length + first), at(stripe, index * STRIPE), rows)
        weigh_stripe(recipe, sample, node, stripe, anchor, first, rows)
        add_products(gram, stripe, count, rows, node.halt)
    for index in range(count):
        for other in range(index):
            gram[other * stride + index] = gram[index * stride + other]
    price_columns(root, node, gram, stripe, unit_of(recipe, node))
    least_sums(gram, count, stripe, node.halt, node.prices)
    node.tally.work += count * (0.02 * sample.length * (head.vectors + count) + 100.0 + 0.05 * count * count)
    if adopts:
        adopt_basis(root, sample, node)
