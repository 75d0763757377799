"""Taking and dropping a node's first column."""

import math

from fastsubset._core.problem import NOISE_FACTOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, larger, load, magnitude, store, subtract, zeros
from fastsubset._kernels.runtime.memory import at, halted
from fastsubset._kernels.tree.layout import IN, Terms
from fastsubset._kernels.tree.states import is_required

from .layout import ANCHOR, COMPLEXITY, GRADIENT, LEAVE_ONE_OUT, Root, RowVectors, ScoredNode, ScoredStack, Scoring
from .rows import add_leverage, row_of


@inline
def place_of(node: ScoredNode, column: int) -> int:
    """Where a column was in the first node."""
    return int(node.place[column])


@inline
def term_at(root: Root, node: ScoredNode, column: int) -> int:
    return root.term[place_of(node, column)]


@inline
def rotate(root: Root, node: ScoredNode, index: int, column: int) -> None:
    """Rotate a row and the next, which start at this column, so that the next has a zero there."""
    upper, lower = at(node.matrix, index * root.stride), at(node.matrix, (index + 1) * root.stride)
    length = math.sqrt(upper[column] ** 2 + lower[column] ** 2)
    if length > 1e-150:
        cosine, sine = upper[column] / length, lower[column] / length
        for start in range(column & -DOUBLES, root.basis + node.head.vectors, DOUBLES):
            a, b = load(upper, start), load(lower, start)
            store(upper, start, cosine * a + sine * b)
            store(lower, start, cosine * b - sine * a)
    lower[column] = 0.0
    node.tally.work += 15.0 + 0.2 * (root.basis + node.head.vectors)


@inline
def drop_column(root: Root, node: ScoredNode) -> None:
    head = node.head
    head.column, head.weighed = head.column + 1, 0
    for index in range(head.size, head.bottom - 1):
        rotate(root, node, index, head.column + index - head.size)
    if head.bottom - head.size > root.p - head.column:
        head.bottom -= 1
        last = at(node.matrix, head.bottom * root.stride)
        head.lost += last[root.p] ** 2
        if head.curvature > 0.0:
            head.level += last[root.p] * (2.0 * last[root.p + GRADIENT] + head.curvature * last[root.p])
            head.moved += (last[root.p] - last[root.p + ANCHOR]) ** 2
        subtract(node.rest, -last[root.p], at(last, root.basis), 0, head.vectors)


@inline
def take_column(recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> bool:
    """False if the criterion is infinite from here on."""
    head = node.head
    row, start = at(node.matrix, head.size * root.stride), head.column & -DOUBLES
    pivot = row[head.column]
    for index in range(root.foci):
        focus = at(node.foci, index * root.stride)
        weight = focus[head.column] / pivot
        if weight != 0.0:
            head.spread += weight**2
            subtract(focus, weight, row, start, root.basis)
    growth = node.noise[head.column] / abs(pivot)
    for column in range(start, root.basis, DOUBLES):
        store(node.noise, column, load(node.noise, column) + growth * magnitude(load(row, column)))
    if recipe.kind == COMPLEXITY:
        head.volume += math.log(pivot**2) + root.volume[place_of(node, head.column)]
    node.tally.work += 20.0 + 0.1 * root.foci * root.basis
    if head.curvature > 0.0:
        head.moved += row[root.p + ANCHOR] ** 2
    head.size += 1
    head.column += 1
    if sample.length > 0 and not add_leverage(sample, stack, node, at(row, root.basis)):
        return recipe.kind != LEAVE_ONE_OUT
    return True


@inline
def settle(terms: Terms, recipe: Scoring, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> bool:
    """Take or drop the first term, as its state says. False if that leaves no model."""
    head = node.head
    term, size = term_at(root, node, head.column), head.size
    width, required = terms.starts[term + 1] - terms.starts[term], is_required(terms, node.state, term)
    for _ in range(width):
        if halted(node.halt):
            return False
        # A lone column that is wrongly taken as independent only leads to models that are refused when refitted.
        own = root.matrix[(root.height + 1) * root.stride + place_of(node, head.column)]
        noise = node.noise[head.column] if width > 1 or terms.margins else own
        pivot = node.matrix[head.size * root.stride + head.column] if head.size < head.bottom else 0.0
        if node.state[term] != IN or abs(pivot) <= NOISE_FACTOR * noise:
            drop_column(root, node)
        elif not take_column(recipe, root, sample, stack, node):
            return False
    if node.state[term] != IN:
        return True
    head.fresh = 1
    least = width if recipe.kind == COMPLEXITY else 0 if required else 1
    return size + least <= head.size <= head.high


@inline
def own_rss(root: Root, node: ScoredNode) -> float:
    rss = node.head.lost
    for index in range(node.head.size, node.head.bottom):
        rss += node.matrix[index * root.stride + root.p] ** 2
    return rss


@kernel
def largest_gain(root: Root, node: ScoredNode) -> float:
    """The most by which one undecided column lowers the RSS. Each one's gain becomes its importance."""
    head, best, free = node.head, 0.0, root.p - node.head.column
    for start in range(head.column & -DOUBLES, root.p, DOUBLES):
        products = squares = zeros(node.matrix)
        for index in range(min(start + DOUBLES - head.column, head.bottom - head.size)):
            row = row_of(root, node, index)
            own = load(row, start)
            products, squares = products + row[root.p] * own, squares + own * own
        store(node.importance, start, products * products / larger(squares, 1e-300))
    for column in range(head.column, root.p):
        best = max(best, node.importance[column])
    head.weighed = 1
    node.tally.work += 0.1 * free * (10.0 + head.bottom - head.size)
    return best
