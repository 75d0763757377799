"""FIC of every subset of a node's last few columns, eight subsets at a time.

Biases of either sign can cancel, so FIC's bounds are weak near the leaves. There the least FIC is found outright, by
doubling: each entry of the Gram matrix is a row with one slot for each subset of the columns passed. The subsets
without the next column keep their slots, and those with it fill as many new ones. Constraints are ignored, so the
result is only a bound, and the walk goes on where that does not end it.
"""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, larger, load, smaller, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, at

from .layout import SAFETY, Root, ScoredNode, Scoring

FEWEST, MOST = 4, 11  # columns
MOST_FOCI = 64
SLOTS = 2**MOST + DOUBLES
_ROUNDING = 1e-13  # over the determinant of the columns' correlations, which is at most e times their least eigenvalue


def table_size(foci: int) -> int:
    """It also has room for `unreachable_risk`."""
    return (MOST + 1 + foci) * (MOST + 1) * SLOTS if foci <= MOST_FOCI else foci * (foci + DOUBLES)


@inline
def cell(table: Pointer, row: int, column: int) -> Pointer:
    """The rows are the columns, one of scratch, and the foci. The last column is y; the scratch row's is the spread."""
    return at(table, (row * (MOST + 1) + column) * SLOTS)


@kernel
def eliminate(target: Pointer, weight: Pointer, source: Pointer, count: int) -> None:
    for slot in range(0, count, DOUBLES):
        store(target, count + slot, load(target, slot) - load(weight, slot) * load(source, slot))


@kernel
def fill_table(root: Root, node: ScoredNode, table: Pointer, free: int) -> float:
    """Put the node in the first slots. Returns the determinant of the correlations."""
    first, determinant = at(node.matrix, node.head.size * root.stride + node.head.column), 1.0
    for row in range(free):
        for column in range(row, free + 1):
            product = 0.0
            for index in range(row + 1):
                product += first[index * root.stride + row] * first[index * root.stride + column]
            cell(table, row, column)[0] = product
        determinant *= first[row * root.stride + row] ** 2 / cell(table, row, row)[0]
    cell(table, free, free)[0] = node.head.spread
    for focus in range(root.foci):
        for column in range(free + 1):
            cell(table, free + 1 + focus, column)[0] = node.foci[focus * root.stride + node.head.column + column]
    return determinant


@kernel
def double(table: Pointer, foci: int, free: int, pivot: int) -> None:
    count, inverse, spread, weight = (
        1 << pivot,
        cell(table, pivot, pivot),
        cell(table, free, free),
        cell(table, free, 0),
    )
    for slot in range(0, count, DOUBLES):
        store(inverse, slot, 1.0 / load(inverse, slot))
        store(spread, count + slot, load(spread, slot))
    for row in range(pivot + 1, free + 1 + foci):
        if row == free:
            continue
        source = cell(table, pivot, row) if row < free else cell(table, row, pivot)
        for slot in range(0, count, DOUBLES):
            store(weight, slot, load(source, slot) * load(inverse, slot))
            if row > free:
                store(spread, count + slot, load(spread, count + slot) + load(weight, slot) * load(source, slot))
        for column in range(row if row < free else pivot + 1, free + 1):
            eliminate(cell(table, row, column), weight, cell(table, pivot, column), count)


@kernel
def least_risk(recipe: Scoring, root: Root, node: ScoredNode, table: Pointer, rss: float) -> float:
    """The least FIC in the node, rounded down; or 0 if the node is not one for this method."""
    free = root.p - node.head.column
    if not (FEWEST <= free <= MOST and root.foci <= MOST_FOCI and node.head.bottom - node.head.size == free):
        return 0.0
    error = _ROUNDING / fill_table(root, node, table, free)
    if not error < 1e-4:
        return 0.0
    for pivot in range(free):
        double(table, root.foci, free, pivot)
    least = zeros(table) + math.inf
    for slot in range(0, 1 << free, DOUBLES):
        bias, variance = zeros(table), recipe.variance * load(cell(table, free, free), slot)
        for focus in range(root.foci):
            own = load(cell(table, free + 1 + focus, free), slot)
            bias += own * own
        excess = recipe.total * bias + variance
        least = smaller(
            least, variance + (larger(excess, recipe.variance * recipe.wide) if recipe.truncated else excess)
        )
    store(table, 0, least)
    value = table[0]
    for lane in range(DOUBLES):
        value = min(value, table[lane])
    node.tally.work += 1000.0 + (0.5 + 0.5 * root.foci) * (1 << free)
    blur = (error * math.sqrt(rss) + SAFETY * node.noise[root.p]) * math.sqrt(recipe.total * recipe.wide)  # of the bias
    value -= 2 * blur * math.sqrt(value) + 2 * error * recipe.variance * recipe.wide
    return value - recipe.variance * (recipe.narrow + (recipe.wide if recipe.truncated else recipe.narrow))
