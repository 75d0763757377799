"""The additive bound of least squares on a node's minorant, and when to make a new one. See docs/glm-bounds.md."""

import math

from fastsubset._kernels.glm.newton import EPSILON, rounding
from fastsubset._kernels.linear.backward import visit_backward
from fastsubset._kernels.linear.bound import ascending, prepare
from fastsubset._kernels.linear.branching import is_bent
from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.linear.rating import branching_term
from fastsubset._kernels.linear.relax import relax
from fastsubset._kernels.linear.update import decouple_terms
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, dot
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import at, halted
from fastsubset._kernels.tree.layout import AGAIN, DEAD, IN, SPLIT, Node
from fastsubset._kernels.tree.states import narrow, offer

from .layout import COVERS, MINORANT, VOID, Context, Quadratic
from .minorant import expand, shortfall
from .quadratic import adopt
from .ranges import CENTRE, SPREAD, START, measure
from .sizes import end_sizes, stakes
from .view import claim, find_majorant, find_members, keep_guess, present, set_costs, set_directions

UNDECIDED = -9  # the plain rule is to choose the branch
_WORST_CONDITION = 1e8
_SLACK = 0.1  # of a price: how far above the limits a cover reaches


@kernel
def is_promising(context: Context, node: Node, model: Quadratic) -> bool:
    head, note, tactics, member = node.head, model.note, context.tactics, context.spans.member
    enough, price = stakes(context.sample, node, context.limits)
    if head.free <= tactics.few or enough >= 1.0:
        return False
    blanks, moves = find_members(context, node, model), 0.0
    for index in range(head.free):
        if member[index] >= 0:
            cost = model.value[member[index]] ** 2 / model.matrix[member[index] * (note.stride + 1)]
            moves += math.sqrt(min(cost, price))
    return blanks <= tactics.blanks * head.free and moves < tactics.reach * math.sqrt(note.mass)


@kernel
def visit_covered(context: Context, node: Node, model: Quadratic) -> int:
    """Visit the node as one of least squares."""
    blanks = find_members(context, node, model)
    present(context, node, model)
    node.head.rss = max(node.head.rss - model.note.margin, 0.0)
    choice = visit_backward(
        context.terms, node, context.limits, context.hits, context.scratch, context.relaxation, context.strategy
    )
    keep_guess(context, node, model)
    return UNDECIDED if blanks and choice >= 0 else choice


@kernel
def _rehearse(context: Context, node: Node, model: Quadratic, price: float) -> tuple[float, bool]:
    """Relax the node as if its model were the deviance. Returns the gap, and whether that would end it."""
    terms, head, limits, scratch = context.terms, node.head, context.limits, context.scratch
    present(context, node, model)
    if terms.grouped:
        decouple_terms(node, scratch, True)
    prepare(node, scratch, context.relaxation, terms.grouped)
    before = head.low, head.high, head.floor, head.base, head.slope
    head.high = min(head.high, model.note.rank - 1)
    if head.price == 0.0 and head.rss >= scratch.need[head.high]:
        head.price = price
    gap = relax(terms, node, limits, scratch, context.relaxation, True)
    ended = head.low > head.high
    head.low, head.high, head.floor, head.base, head.slope = before
    end_sizes(terms, node, limits, scratch, True)
    keep_guess(context, node, model)
    return gap, ended


@kernel
def _least_costs(context: Context, node: Node, ended: bool) -> float:
    """Set costs up to the price; or higher, if only those end the node. Returns the constant."""
    head, scratch = node.head, context.scratch
    constant = base = set_costs(node, scratch, context.relaxation, context.spans, head.price)
    for index in range(head.free):
        base += scratch.cost[index]
    for size in range(head.low, head.high + 1 if ended else 0):
        if base < scratch.need[size] + head.price * (size - head.size):
            set_costs(node, scratch, context.relaxation, context.spans, math.inf)
            ascending(scratch.cost, head.free, scratch.second, scratch.third)
            cap = max(scratch.third[head.size + head.free - head.low - 1], head.price)
            return set_costs(node, scratch, context.relaxation, context.spans, cap)
    return constant


@kernel
def _aim(context: Context, node: Node, model: Quadratic) -> tuple[int, float]:
    """Set the directions START and CENTRE. Returns how many columns they involve, and the latter's squared length."""
    anchors, spans, note, width = context.anchors, context.spans, model.note, context.anchors.width
    beta, score, columns = at(anchors.beta, note.anchor * width), at(anchors.score, note.anchor * width), note.count
    start, centre, along = at(spans.directions, START * width), at(spans.directions, CENTRE * width), 0.0
    for source in range(context.sample.p + 1):
        spans.place[source] = -1
    for index in range(note.count):
        source = spans.source[index] = model.source[index]
        origin, spans.place[source] = beta[source] if note.kind == MINORANT else model.value[index], index
        start[index], centre[index] = model.value[index] - origin, spans.centre[index] - origin
    if note.kind != MINORANT:
        return columns, math.inf
    for source in range(context.sample.p + 1):
        if spans.place[source] < 0 and beta[source] != 0.0:
            spans.source[columns], start[columns], centre[columns] = source, -beta[source], -beta[source]
            columns += 1
    for index in range(columns):
        along += score[spans.source[index]] * centre[index]
    for index in range(node.head.free):
        along += 0.5 * spans.a[index] * dot(at(node.matrix, index * node.head.stride), spans.a, 0, node.head.free)
    return columns, abs(note.least - note.deviance + 2.0 * along)


@inline
def _extent(node: Node) -> float:
    return min(node.head.free, 4.0 * (node.head.high - node.head.size))


@kernel
def _renew(context: Context, node: Node, model: Quadratic, enough: float, scale: float, power: float) -> bool:
    """Make a minorant near the centre, for the ranges times `scale`. False if it is of no use."""
    sample, newton, anchors, note = context.sample, context.newton, context.anchors, model.note
    progress, row, size = newton.progress[0], model.level * anchors.width, 0.0
    beta, score, before = at(anchors.beta, row), at(anchors.score, row), at(anchors.beta, note.anchor * anchors.width)
    for index in range(note.count):  # under a lowered curvature the step to the centre is too long
        centre, newton.source[index] = context.spans.centre[index], model.source[index]
        back = before[model.source[index]] - centre if note.kind == MINORANT and not note.relations else 0.0
        newton.beta[index] = centre + (1.0 - note.share) * back
    note.share = expand(sample, newton, context.spans, note.count, scale, note.share, power, context.tactics)
    if not (progress.condition < _WORST_CONDITION and progress.decrement < 1.0 and note.share > 0.0):
        return False
    clear(beta, sample.p + 1)
    clear(score, sample.p + 1)
    for index in range(note.count):
        beta[model.source[index]] = newton.beta[index]
        score[model.source[index]] = newton.hessian[note.count * progress.stride + index]
        size += (abs(newton.beta[index]) + abs(newton.step[index])) ** 2 * newton.hessian[index * (progress.stride + 1)]
    copy_lanes(at(anchors.eta, model.level * sample.stride), newton.eta, sample.stride)
    most = max(enough, progress.deviance) + progress.decrement
    equations = EPSILON * progress.condition * (most + math.sqrt(most * size))
    note.margin = 16.0 * (rounding(sample, most) + equations) + sample.exact
    note.kind, note.deviance, note.extent, note.tight = MINORANT, progress.deviance, _extent(node), False
    return adopt(sample, newton, anchors, model, 1.0)


@kernel
def _shortfall(context: Context, model: Quadratic) -> float:
    sample, anchors, row = context.sample, context.anchors, model.note.anchor * context.sample.stride
    return model.note.margin + shortfall(
        sample, context.newton, context.spans, at(anchors.eta, row), at(anchors.variance, row)
    )


@kernel
def _cover(context: Context, node: Node, model: Quadratic, enough: float, price: float) -> bool:
    """Make minorants until one holds on the whole ellipsoid where it is under the limits, or none is of use.

    The point of expansion is inside, and the deviance is convex. So it is over the limits everywhere outside.
    """
    newton, spans, note, width = context.newton, context.spans, model.note, context.anchors.width
    for attempt in range(3):
        if not _renew(context, node, model, enough, context.tactics.room if attempt else 0.0, 0.5):
            return False
        radius = math.sqrt(max(enough, note.deviance) + _SLACK * price - note.least)
        for index in range(note.count):
            spans.source[index] = model.source[index]
            spans.directions[START * width + index] = newton.step[index]
            spans.directions[CENTRE * width + index] = 0.0
            spans.centre[index] = newton.beta[index]
            for column in range(note.count):
                entry = newton.root[index * newton.progress[0].stride + column]
                spans.directions[(SPREAD + index) * width + column] = radius * entry
        measure(context.sample, newton, spans, width, note.count, note.count, SPREAD + note.count, -1)
        margin = _shortfall(context, model)
        if margin < _SLACK * price:
            note.kind, note.margin = COVERS, margin
            break
    return True


@kernel
def visit_additive(context: Context, node: Node, model: Quadratic) -> int:
    terms, head, note, tactics, spans = context.terms, node.head, model.note, context.tactics, context.spans
    sample, limits, scratch, width = context.sample, context.limits, context.scratch, context.anchors.width
    if head.high == note.rank and note.least < scratch.need[note.rank]:
        offer(terms, node, limits, context.hits, note.rank, head.floor, IN, (NONE, NONE, NONE))
        head.high -= 1
        return AGAIN
    unsound, may_cover = False, True
    for done in range(tactics.rounds + 1):
        enough, price = stakes(sample, node, limits)
        blanks = find_members(context, node, model)
        gap, ended = _rehearse(context, node, model, price)
        if head.price == 0.0:
            return UNDECIDED
        sound = not ended or find_majorant(node, context.relaxation)
        constant = _least_costs(context, node, ended)
        count = set_directions(node, model, spans, width, SPREAD)
        columns, moved = _aim(context, node, model)
        room = enough - note.least
        if (
            may_cover
            and not (ended and note.kind == MINORANT)
            and 0.0 < room * note.count < tactics.cover**2 * note.mass
        ):
            may_cover = False
            if not _cover(context, node, model, enough, price):
                note.kind, note.retry = VOID, note.rank - tactics.pause
                return AGAIN
            if note.kind == COVERS:
                return AGAIN
            continue
        if not ended:
            stale = moved**3 > (tactics.stale * price) ** 2 * note.mass or _extent(node) < tactics.shrunk * note.extent
            if not (unsound or (stale and done == 0 and gap < tactics.near)) or is_bent(
                node, scratch, context.strategy.bend
            ):
                break
            sound = note.kind == MINORANT and find_majorant(node, context.relaxation)
            constant = _least_costs(context, node, ended)
            set_directions(node, model, spans, width, SPREAD)
        measure(sample, context.newton, spans, width, columns, note.count, count, head.high - head.size)
        margin = _shortfall(context, model) if note.kind == MINORANT else math.inf
        unsound = note.kind != MINORANT or margin > price
        if sound and margin < math.inf and not halted(node.halt):
            claim(node, scratch, constant - margin)
            narrow(terms.p, node, limits, scratch)
            if head.low > head.high or head.low == note.rank or head.high == head.size:
                return AGAIN if head.low <= head.high else DEAD
        if (done == tactics.rounds and not unsound) or halted(node.halt):
            break
        hopeless = done == tactics.rounds or note.least >= enough
        if hopeless or not _renew(context, node, model, enough, tactics.room, tactics.power):
            note.kind, note.retry = VOID, note.rank - tactics.pause
            return AGAIN
    if halted(node.halt):
        return DEAD
    middle = (head.low + head.high) // 2 - head.size
    narrower = note.share < tactics.thin and head.high - head.low > 2 and 4 * middle < head.free
    if narrower or is_bent(node, scratch, context.strategy.bend):
        return SPLIT
    return UNDECIDED if blanks else branching_term(node, context.relaxation, gap)
