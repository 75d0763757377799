"""Which term a node deals with next, and moving its columns to the front. The choice never changes the answer."""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, load, padded, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import FREE, Terms

from .layout import OTHERS, Root, ScoredNode, Scoring
from .moves import rotate, term_at
from .rows import row_of

FEWEST = 5  # undecided columns for which a choice repays its cost
_DEPENDENT = 1e-10  # a pivot too small to invert
_STAND_IN = 0.5  # for such a pivot. The inverse then bounds nothing, but still tells which columns matter


@inline
def first_decided(root: Root, node: ScoredNode) -> int:
    """The first column whose term is decided, or -1."""
    for column in range(node.head.column, root.p):
        if node.state[term_at(root, node, column)] != FREE:
            return column
    return -1


@inline
def is_dependent(root: Root, node: ScoredNode, index: int) -> bool:
    """Whether an undecided column depends on those before it."""
    return abs(row_of(root, node, index)[node.head.column + index]) < _DEPENDENT


@inline
def is_invertible(root: Root, node: ScoredNode) -> bool:
    """Of a square triangle."""
    dependent = 0
    for index in range(root.p - node.head.column):
        dependent += is_dependent(root, node, index)
    return dependent == 0


@kernel
def invert(root: Root, node: ScoredNode, inverse: Pointer) -> None:
    """The square triangle of the undecided columns. A row of the inverse is set from the lanes of its diagonal on."""
    head = node.head
    free, first = root.p - head.column, at(node.matrix, head.size * root.stride + head.column)
    stride = padded(free, DOUBLES)
    for index in range(free - 1, -1, -1):
        if halted(node.halt):
            return
        row, own = at(first, index * root.stride), at(inverse, index * stride)
        scale = 1.0 / (_STAND_IN if is_dependent(root, node, index) else row[index])
        for lane in range(index & -DOUBLES, stride, DOUBLES):
            sums = zeros(own)
            for later in range(index + 1, min(lane + DOUBLES, free)):
                sums -= row[later] * load(inverse, later * stride + lane)
            store(own, lane, scale * sums)
        own[index] = scale
    node.tally.work += free * (20.0 + free * (0.5 + 0.01 * free))


@kernel
def weigh(root: Root, node: ScoredNode, inverse: Pointer) -> None:
    """Set each column's importance, the rise in RSS from dropping it alone. That lasts until a column is dropped."""
    head, free = node.head, root.p - node.head.column
    stride = padded(free, DOUBLES)
    response = at(inverse, free * stride)
    invert(root, node, inverse)
    for index in range(stride):
        response[index] = node.matrix[(head.size + index) * root.stride + root.p] if index < free else 0.0
    for index in range(free):
        own, start = at(inverse, index * stride), index & -DOUBLES
        node.importance[head.column + index] = dot(own, response, start, stride) ** 2 / dot(own, own, start, stride)
    head.weighed = 1


@inline
def heaviest(root: Root, node: ScoredNode) -> int:
    """The first column of the term whose importances have the largest sum."""
    head = node.head
    best, most, start, own = head.column, 0.0, head.column, 0.0
    for column in range(head.column, root.p):
        if term_at(root, node, column) != term_at(root, node, start):
            start, own = column, 0.0
        own += node.importance[column]
        if own > most:
            best, most = start, own
    return best


@inline
def most_important(recipe: Scoring, root: Root, node: ScoredNode, scratch: Pointer) -> int:
    """The first column of the term to divide on."""
    head, free = node.head, root.p - node.head.column
    if not recipe.reorders or free < FEWEST:
        return head.column
    if not head.weighed:
        if head.bottom - head.size < free:
            return head.column
        weigh(root, node, scratch)
    return heaviest(root, node)


@inline
def bring_forward(terms: Terms, root: Root, node: ScoredNode, first: int) -> None:
    """Move the term that starts at this column to the front, and make the matrix triangular again."""
    head, term = node.head, term_at(root, node, first)
    for offset in range(terms.starts[term + 1] - terms.starts[term] if first > head.column else 0):
        if halted(node.halt):
            return
        source, target = first + offset, head.column + offset
        last = min(head.size + source - head.column, head.bottom - 1)
        for index in range(head.size, last + 1):
            cycle(at(node.matrix, index * root.stride), target, source)
        for index in range(root.height + 1, root.height + OTHERS + root.foci):
            cycle(at(node.matrix, index * root.stride), target, source)
        for index in range(last - 1, head.size + offset - 1, -1):
            rotate(root, node, index, target)
        node.tally.work += 0.5 * (source - target) * (last - head.size + OTHERS + root.foci)


@inline
def cycle(row: Pointer, target: int, source: int) -> None:
    moved = row[source]
    for column in range(source, target, -1):
        row[column] = row[column - 1]
    row[target] = moved
