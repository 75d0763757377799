"""End a node that has room for few more columns by one minorant for all its models. See docs/family-methods.md."""

import math

from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes
from fastsubset._kernels.runtime.memory import at, copy, halted
from fastsubset._kernels.tree.layout import IN, OUT, Node
from fastsubset._kernels.tree.states import offer

from .anchors import rows_of
from .census import LEAST, MOST, SQUARES, census_cost, mark, row_at, spell_out, take_census, turn
from .layout import MINORANT, MOST_ROOM, VOID, Context, Quadratic
from .members import find_members
from .minorant import SCREENED, prepare_gains, row_gains
from .plain import bound_by_fit
from .ranges import SPREAD, measure
from .renewal import BOX_GROWTH, aim, margin_of, renew
from .sizes import CLOSE

_ALLOWANCE = 0.1  # of a price: the most margin that a census is listed for
_ATTEMPTS = 2
_MANY_ROWS = 50_000  # with fewer, only small censuses are affordable, and a wide one saves little


@kernel
def is_countable(context: Context, node: Node, model: Quadratic) -> bool:
    """Whether a census costs no more than a few passes over the rows, and none has failed on much the same models."""
    note, room = model.note, node.head.high - node.head.size
    if not 0 < room <= MOST_ROOM or note.relations:
        return False
    cost = census_cost(node, context.scratch.widths, context.census.least, room)
    passes = context.tactics.census * context.sample.stride * (15.0 + 0.035 * note.count**2)
    return cost < passes and not 0.0 < note.uncounted * context.tactics.again <= cost


@kernel
def _typical_range(context: Context, node: Node, model: Quadratic) -> float:
    census, squares = context.census, 0.0
    for index in range(node.head.free):
        squares += max(mark(census, MOST)[index], -mark(census, LEAST)[index]) ** 2 * row_at(census, 0, SQUARES)[index]
    room = node.head.high - node.head.size
    return room * math.sqrt(squares / (node.head.free * model.note.mass) * math.log(1.0 + node.head.free / room))


@kernel
def _measure(context: Context, node: Node, model: Quadratic) -> None:
    """The ranges of all the models: each member adds up to its least or its greatest coefficient."""
    census, spans, note, width, count = context.census, context.spans, model.note, context.anchors.width, SPREAD
    start, direction = census.lanes, spans.rows
    for place in range(note.count):
        start[place] = census.value[place] * (census.matrix[place * (note.stride + 1)] >= 0.0)
    for index in range(node.head.free):
        copy_lanes(direction, at(census.matrix, spans.member[index] * note.stride), note.count)
        for other in range(node.head.free):
            direction[spans.member[other]] = other == index
        for end in range(LEAST, MOST + 1):
            value = mark(census, end)[index]
            if value != 0.0:
                for place in range(note.count):
                    spans.directions[count * width + place] = -value * direction[place]
                    start[place] += value * direction[place]
                spans.widths[count], count = 1.0, count + 1
    columns = aim(context, node, model, start)[0]
    measure(context.sample, context.newton, spans, width, columns, note.count, count, node.head.high - node.head.size)


@kernel
def _screen(context: Context, node: Node, model: Quadratic, listed: int) -> int:
    """Raise the listed models' bounds by what each row truly gains over its parabola. Returns how many stay alive."""
    census, sample, newton, need = context.census, context.sample, context.newton, context.scratch.need
    eta, taken = rows_of(context.anchors, model.note.anchor, sample.stride)
    for index in range(listed):
        census.alive[index] = index
    for first in range(0, sample.stride, SCREENED):
        alive, stop = 0, min(first + SCREENED, sample.stride)
        gaining = prepare_gains(sample, context.spans, eta, taken, first, stop, census.gains)
        for position in range(listed):
            index = census.alive[position]
            if gaining:
                count = spell_out(census, model, context.spans.member, index, newton.source, newton.beta)
                census.bounds[index] += row_gains(sample, newton, count, first, stop, census.gains)
            if not census.bounds[index] >= need[node.head.size + census.sizes[index]]:
                census.alive[alive], alive = index, alive + 1
        listed = alive
        if not (listed and gaining) or halted(node.halt):
            break
    return listed


@kernel
def _try_model(context: Context, node: Node, model: Quadratic, index: int) -> None:
    terms, head, census, sample, newton = context.terms, node.head, context.census, context.sample, context.newton
    count = spell_out(census, model, context.spans.member, index, newton.source, newton.beta)
    size, floor = head.size + census.sizes[index], head.floor
    head.floor = max(floor, census.bounds[index])
    settled = CLOSE * sample.unit / sample.n
    bound_by_fit(sample, newton, node, count, context.scratch.need[size], settled, context.tactics)
    copy(census.state, node.state, terms.p)
    for member in range(census.sizes[index]):
        node.state[node.term[census.members[index * MOST_ROOM + member]]] = IN
    offer(terms, node, context.limits, context.hits, size, head.floor, OUT, (NONE, NONE, NONE))
    copy(node.state, census.state, terms.p)
    head.floor = floor


@kernel
def finish(context: Context, node: Node, model: Quadratic, enough: float, price: float) -> bool:
    """With the centre set and no blanks: deal with all the node's models, or else leave a new minorant, or VOID."""
    head, note, census, spans, tactics = node.head, model.note, context.census, context.spans, context.tactics
    room, need, listed, margin = head.high - head.size, context.scratch.need, 0, math.inf
    note.uncounted = census_cost(node, context.scratch.widths, census.least, room)
    if not turn(census, node, model, spans.member):
        return False
    take_census(census, node, need, min(max(room - 2, 2), room), 0.0, census.capacity)
    firm = note.kind == MINORANT and note.share > tactics.firm and context.sample.n > _MANY_ROWS
    if not _typical_range(context, node, model) < tactics.census_reach * (1.6 if firm else 1.0):
        return False
    _measure(context, node, model)
    for _ in range(_ATTEMPTS):
        if not renew(context, node, model, enough, tactics.census_room, BOX_GROWTH):
            note.kind = VOID
        if note.kind != MINORANT or find_members(context, node, model, price):  # a column may separate rows by now
            return False
        if not turn(census, node, model, spans.member):
            return False
        allowance, most = note.margin + _ALLOWANCE * price, min(tactics.listed, census.capacity)
        listed = take_census(census, node, need, room, allowance, most)
        node.tally.work += note.uncounted
        if listed > most:
            return False
        copy_lanes(spans.centre, model.origin, note.count)
        _measure(context, node, model)
        margin = margin_of(context, model)
        if margin <= allowance:
            break
    else:
        return False
    for index in range(listed):
        census.bounds[index] -= margin
    listed = _screen(context, node, model, listed)
    if listed > min(tactics.fitted, context.hits.capacity - DOUBLES - node.tally.hits):
        return False
    for position in range(listed):
        _try_model(context, node, model, census.alive[position])
    return True
