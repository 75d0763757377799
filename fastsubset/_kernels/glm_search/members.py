"""Which of the quadratic model's columns stand for a node's free ones in the additive bound.

A free column that the model cannot drop on its own is a blank: it costs nothing, and is coupled to no other. Either of
two columns of one relation can go for nothing, but dropping both sets a contrast to 0. So they count as a blank and
that contrast.
"""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, subtract
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import FREE, Node

from .layout import Context, Quadratic, Spans
from .relations import ZERO, relation

_OUTSIDE, _FROZEN = -1, -2  # places


@inline
def load_row(model: Quadratic, spans: Spans, index: int, row: Pointer) -> None:
    """The covariances of a free column's coefficient, or contrast, with all the model's."""
    stride, count = model.note.stride, model.note.count
    copy_lanes(row, at(model.matrix, spans.member[index] * stride), count)
    if spans.partner[index] >= 0:
        subtract(row, spans.ratio[index], at(model.matrix, spans.partner[index] * stride), 0, count)


@inline
def _merit(model: Quadratic, place: int, partner: int, ratio: float, price: float) -> float:
    """Of a contrast. One that costs more than the price gains nothing by it, and may use up better partners."""
    row, other = at(model.matrix, place * model.note.stride), at(model.matrix, partner * model.note.stride)
    variance = row[place] + ratio * (ratio * other[partner] - 2.0 * row[partner])
    cost = (model.value[place] - ratio * model.value[partner]) ** 2 / variance
    return -1.0 if not variance > 0.0 else cost if cost < price else price * (1.0 + price / cost)


@kernel
def _pair_up(context: Context, node: Node, model: Quadratic, entries: Pointer, price: float) -> int:
    """Pair the free columns that only this relation holds, best first. Returns how many were paired."""
    spans, uses, loose, count = context.spans, context.scratch.sums, context.scratch.first, 0
    for index in range(node.head.free):  # where there are relations, each term is one column
        source = node.term[index]
        if abs(entries[source]) > ZERO and uses[source] == 1.0 and spans.place[source] != _FROZEN:
            loose[count], count = index, count + 1
    members = count
    while count > 1:
        best, first, second, chosen = -1.0, 0, 0, 0.0
        for one in range(count):
            own = node.term[int(loose[one])]
            for other in range(count if spans.place[own] >= 0 else 0):
                source = node.term[int(loose[other])]
                ratio = entries[own] / entries[source] * (spans.place[source] >= 0)
                merit = _merit(model, spans.place[own], max(spans.place[source], 0), ratio, price)
                if one != other and merit > best:
                    best, first, second, chosen = merit, one, other, ratio
        if best < 0.0:
            break
        index = int(loose[first])
        spans.member[index], spans.ratio[index] = spans.place[node.term[index]], chosen
        spans.partner[index] = spans.place[node.term[int(loose[second])]]
        loose[max(first, second)] = loose[count - 1]
        loose[min(first, second)], count = loose[count - 2], count - 2
    node.tally.work += 2.0 * members**3
    return members - count


@kernel
def find_members(context: Context, node: Node, model: Quadratic, price: float) -> int:
    """Give the node its free columns, term by term. Returns how many are blanks without a contrast."""
    terms, spans, widths, uses, free = context.terms, context.spans, context.scratch.widths, context.scratch.sums, 0
    for source in range(context.sample.p + 1):
        spans.place[source], uses[source] = _OUTSIDE, 0.0
    for index in range(model.note.count):
        spans.place[model.source[index]] = _FROZEN if model.frozen[index] else index
    for number in range(model.note.relations):
        entries = relation(context.anchors, model.level, number)
        for source in range(context.sample.p):
            uses[source] += abs(entries[source]) > ZERO
    for term in range(terms.p):
        if node.state[term] == FREE:
            first, usable = terms.starts[term], widths[term] == terms.starts[term + 1] - terms.starts[term]
            for source in range(first, first + widths[term]):
                usable &= spans.place[source] >= 0 and uses[source] == 0.0
            for source in range(first, first + widths[term]):
                node.term[free], spans.member[free] = term, spans.place[source] if usable else -1
                spans.partner[free], spans.ratio[free], free = -1, 0.0, free + 1
    blanks = 0
    for index in range(free):
        blanks += spans.member[index] < 0
    for number in range(model.note.relations):
        blanks -= _pair_up(context, node, model, relation(context.anchors, model.level, number), price)
    return blanks
