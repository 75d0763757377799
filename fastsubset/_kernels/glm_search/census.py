"""Every model of a node that has room for few more columns, under its quadratic model.

The census finds how far each coefficient ranges over all of them, and lists those that are under the limits. A model
counts as the node's IN columns plus its members, and the IN coefficients follow from those of the members.
"""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    below,
    copy_lanes,
    larger,
    load,
    padded,
    smaller,
    store,
    subtract,
    total,
)
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import Node

from .layout import MOST_ROOM, Census, Quadratic

GRADIENT, SQUARES, REGRESSIONS = range(3)  # the rows of one depth; there is a regression on each member
ORDER, SINGLE, CLOSING, LEAST, MOST = range(5)  # those of Census.marks
_MODEL_COST, _MEMBER_COST = 12.0, 4.0  # rough nanoseconds to extend one model by every later column


@inline
def row_at(census: Census, depth: int, row: int) -> Pointer:
    return at(census.rows, (depth * (MOST_ROOM + REGRESSIONS) + row) * census.width)


@inline
def mark(census: Census, row: int) -> Pointer:
    return at(census.marks, row * census.width)


@kernel
def census_cost(node: Node, widths: Pointer, counts: Pointer, room: int) -> float:
    """In rough nanoseconds. `counts` gets how many choices of the free terms have each number of columns."""
    cost, index = 0.0, 0
    for size in range(room):
        counts[size] = size == 0
    while index < node.head.free:
        width = widths[node.term[index]]
        for size in range(room - 1, width - 1, -1):
            counts[size] += counts[size - width]
        index += width
    for size in range(room):
        cost += counts[size] * (_MODEL_COST + _MEMBER_COST * size) * (1.0 + node.head.free / (DOUBLES * (size + 1)))
    return cost


@kernel
def turn(census: Census, node: Node, model: Quadratic, member: Pointer) -> bool:
    """Sweep the free columns out of a copy of the model. False if rounding does not allow it.

    Then a free column's row has minus its products with the others, and what it adds to each IN coefficient.
    """
    count, stride, free, value = model.note.count, model.note.stride, node.head.free, census.value
    copy_lanes(census.matrix, model.matrix, count * stride)
    copy_lanes(value, model.value, count)
    census.least[0] = model.note.least
    for index in range(free):
        place = member[index]
        own = at(census.matrix, place * stride)
        if not own[place] > 0.0 or halted(node.halt):
            return False
        inverse, coefficient = 1.0 / own[place], value[place]
        for other in range(count):
            if other != place:
                factor = own[other] * inverse
                subtract(at(census.matrix, other * stride), factor, own, 0, count)
                census.matrix[other * stride + place] = factor
                value[other] -= factor * coefficient
        for other in range(count):
            own[other] *= inverse
        own[place], value[place] = -inverse, coefficient * inverse
        census.least[0] += coefficient * coefficient * inverse
    clear(census.marks, MOST * census.width)
    clear(row_at(census, 0, GRADIENT), REGRESSIONS * census.width)
    for index in range(free):
        row = at(census.gram, index * census.width)
        clear(row, free)
        for other in range(free):
            row[other] = -census.matrix[member[index] * stride + member[other]]
        row_at(census, 0, GRADIENT)[index], row_at(census, 0, SQUARES)[index] = value[member[index]], row[index]
        closing = index == free - 1 or node.term[index + 1] != node.term[index]
        mark(census, ORDER)[index], mark(census, CLOSING)[index] = index, closing
        mark(census, SINGLE)[index] = closing and (index == 0 or node.term[index - 1] != node.term[index])
    node.tally.work += free * (50.0 + 0.2 * count * count)
    return True


@inline
def _add_member(census: Census, depth: int, column: int, free: int) -> None:
    """From the model of `depth` members, make that with this column too. Only the later columns are kept up."""
    gradient, squares = row_at(census, depth, GRADIENT), row_at(census, depth, SQUARES)
    inverse, coefficients = 1.0 / squares[column], at(census.coefficients, depth * MOST_ROOM)
    own = gradient[column] * inverse
    census.chosen[depth], census.least[depth + 1] = column, census.least[depth] - own * gradient[column]
    for index in range(depth):
        coefficients[MOST_ROOM + index] = coefficients[index] - own * row_at(census, depth, REGRESSIONS + index)[column]
    coefficients[MOST_ROOM + depth] = own
    for lane in range((column + 1) & -DOUBLES, free, DOUBLES):
        products = load(census.gram, column * census.width + lane)
        for index in range(depth):
            factor = row_at(census, depth, REGRESSIONS + index)[column]
            products -= factor * load(census.gram, census.chosen[index] * census.width + lane)
        regression = products * inverse
        store(row_at(census, depth + 1, GRADIENT), lane, load(gradient, lane) - products * own)
        store(row_at(census, depth + 1, SQUARES), lane, load(squares, lane) - products * regression)
        store(row_at(census, depth + 1, REGRESSIONS + depth), lane, regression)
        for index in range(depth):
            before, after = row_at(census, depth, REGRESSIONS + index), row_at(census, depth + 1, REGRESSIONS + index)
            store(after, lane, load(before, lane) - before[column] * regression)


@kernel
def _note_model(census: Census, depth: int, column: int, listed: int) -> None:
    members, values = at(census.members, listed * MOST_ROOM), at(census.values, listed * MOST_ROOM)
    gradient = row_at(census, depth, GRADIENT)[column]
    own = gradient / row_at(census, depth, SQUARES)[column]
    for index in range(depth):
        shift = own * row_at(census, depth, REGRESSIONS + index)[column]
        members[index], values[index] = census.chosen[index], census.coefficients[depth * MOST_ROOM + index] - shift
    members[depth], values[depth] = column, own
    census.sizes[listed], census.bounds[listed] = depth + 1, census.least[depth] - own * gradient


@inline
def _extend(census: Census, depth: int, free: int, limit: float, listed: int) -> int:
    """Count the models that one later column completes. Returns the new length of the list."""
    last = census.chosen[depth - 1] if depth else -1
    whole = depth == 0 or mark(census, CLOSING)[last] > 0.0
    allowed, stop = mark(census, SINGLE if whole else CLOSING), free if whole else last + 2
    for lane in range((last + 1) & -DOUBLES, stop, DOUBLES):
        order = load(mark(census, ORDER), lane)
        counted = load(allowed, lane) * below(1.0 * last, order) * below(order, 1.0 * stop)
        gradient = load(row_at(census, depth, GRADIENT), lane)
        own = counted * gradient / larger(load(row_at(census, depth, SQUARES), lane), 1e-300)
        store(mark(census, LEAST), lane, smaller(load(mark(census, LEAST), lane), own))
        store(mark(census, MOST), lane, larger(load(mark(census, MOST), lane), own))
        for index in range(depth):
            regression = row_at(census, depth, REGRESSIONS + index)
            ends = at(census.ends, 2 * DOUBLES * census.chosen[index])
            value = counted * census.coefficients[depth * MOST_ROOM + index] - own * load(regression, lane)
            store(ends, 0, smaller(load(ends, 0), value))
            store(ends, DOUBLES, larger(load(ends, DOUBLES), value))
        wanted = counted * (1.0 - below(limit, census.least[depth] - own * gradient))
        if total(wanted) > 0.0:
            store(census.lanes, 0, wanted)
            for index in range(DOUBLES):
                if census.lanes[index] > 0.0 and listed < census.capacity:
                    _note_model(census, depth, lane + index, listed)
                listed += census.lanes[index] > 0.0
    return listed


@kernel
def take_census(census: Census, node: Node, need: Pointer, room: int, allowance: float, most: int) -> int:
    """After `turn`: range over the models of live sizes and up to `room` members. Returns how many it lists.

    These are under their limits plus the allowance. With less room than the node has, none is listed and the ranges
    are an estimate, as they are once the list is longer than `most`.
    """
    head, free, depth, column, listed = node.head, node.head.free, 0, 0, 0
    listing, lowest = room == head.high - head.size, min(head.low - head.size, room)
    clear(mark(census, LEAST), 2 * census.width)
    clear(census.ends, 2 * DOUBLES * padded(free, DOUBLES))
    if listing and lowest == 0 and census.least[0] <= need[head.size] + allowance:
        census.sizes[0], census.bounds[0], listed = 0, census.least[0], 1
    while listed <= most and not halted(node.halt):
        size = head.size + depth + 1
        if depth + 1 >= lowest and (not listing or need[size] > 0.0):
            listed = _extend(census, depth, free, need[size] + allowance if listing else -1e300, listed)
        while depth >= 0:
            bound = depth > 0 and mark(census, CLOSING)[census.chosen[depth - 1]] == 0.0
            opening = column == 0 or column >= free or mark(census, CLOSING)[column - 1] > 0.0
            if depth + 1 >= room or column >= free - max(lowest - depth - 1, 1):
                depth -= 1
            elif column == census.chosen[depth - 1] + 1 if bound else opening:
                break
            elif bound:
                depth -= 1
            else:
                column += 1
                continue
            column = census.chosen[max(depth, 0)] + 1
        if depth < 0:
            break
        _add_member(census, depth, column, free)
        depth, column = depth + 1, column + 1
    for index in range(free):
        for lane in range(2 * DOUBLES * index, 2 * DOUBLES * (index + 1)):
            mark(census, LEAST)[index] = min(mark(census, LEAST)[index], census.ends[lane])
            mark(census, MOST)[index] = max(mark(census, MOST)[index], census.ends[lane])
    return listed


@kernel
def spell_out(census: Census, model: Quadratic, member: Pointer, listed: int, source: Pointer, beta: Pointer) -> int:
    """Give the columns and the coefficients of a listed model, and return their number."""
    count, size, stride = 0, census.sizes[listed], model.note.stride
    members, values = at(census.members, listed * MOST_ROOM), at(census.values, listed * MOST_ROOM)
    for place in range(model.note.count):
        if census.matrix[place * (stride + 1)] >= 0.0:  # it was not swept
            source[count], beta[count] = model.source[place], census.value[place]
            for index in range(size):
                beta[count] += values[index] * census.matrix[member[members[index]] * stride + place]
            count += 1
    for index in range(size):
        source[count + index], beta[count + index] = model.source[member[members[index]]], values[index]
    return count + size
