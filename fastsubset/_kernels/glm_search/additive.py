"""The additive bound of least squares on a node's minorant, and when to make a new one. See docs/family-methods.md."""

import math

from fastsubset._kernels.linear.backward import visit_backward
from fastsubset._kernels.linear.bound import ascending, prepare
from fastsubset._kernels.linear.branching import is_bent
from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.linear.rating import branching_term
from fastsubset._kernels.linear.relax import relax
from fastsubset._kernels.linear.update import decouple_terms
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import halted
from fastsubset._kernels.tree.layout import AGAIN, DEAD, IN, SPLIT, Node
from fastsubset._kernels.tree.states import narrow, offer

from .finish import finish, is_countable
from .layout import COVERS, MINORANT, VOID, Context, Quadratic
from .members import find_members
from .ranges import SPREAD, measure
from .renewal import BOX_GROWTH, aim, cover, extent, margin_of, renew
from .sizes import end_sizes, stakes
from .view import claim, find_majorant, keep_guess, present, set_costs, set_directions

UNDECIDED = -9  # the plain rule is to choose the branch


@kernel
def is_promising(context: Context, node: Node, model: Quadratic) -> bool:
    head, note, tactics, member = node.head, model.note, context.tactics, context.spans.member
    enough, price = stakes(context.sample, node, context.limits)
    if head.free <= tactics.few or context.unit or enough >= 1.0:
        return False
    blanks, moves = find_members(context, node, model, price), 0.0
    for index in range(head.free):
        if member[index] >= 0:
            cost = model.value[member[index]] ** 2 / model.matrix[member[index] * (note.stride + 1)]
            moves += math.sqrt(min(cost, price))
    coverable = price * head.free * note.count < tactics.cover**2 * note.mass
    paid = head.low <= head.size + 1  # or columns can enter without lowering the limits, and the plain tree is deep
    if paid and enough - note.least < tactics.least * price and not coverable:
        slight = price < tactics.slight**2 * note.mass and enough - note.least > tactics.census_gap * price
        if not (slight and is_countable(context, node, model)):
            return False
    return blanks <= tactics.blanks * head.free and moves < tactics.reach * math.sqrt(note.mass)


@kernel
def visit_covered(context: Context, node: Node, model: Quadratic) -> int:
    """Visit the node as one of least squares."""
    blanks = find_members(context, node, model, node.head.price)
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
    gap = relax(terms, node, limits, scratch, context.relaxation, True, False)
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


@inline
def _give_up(node: Node, model: Quadratic) -> int:
    """Leave this node to the plain bound. Those below it may try again."""
    model.note.kind, model.note.failed = VOID, node.head.free
    return AGAIN


@kernel
def _certify(context: Context, node: Node, model: Quadratic, ended: bool) -> float:
    """Measure the ranges of the relaxation's bound, and raise the node's bounds if they allow. Returns the margin."""
    head, note, spans, width = node.head, model.note, context.spans, context.anchors.width
    majorised = find_majorant(node, context.relaxation)
    constant = _least_costs(context, node, ended)
    count = set_directions(node, model, spans, width, SPREAD)
    columns = aim(context, node, model, model.value)[0]
    measure(context.sample, context.newton, spans, width, columns, note.count, count, head.high - head.size)
    margin = margin_of(context, model) if note.kind == MINORANT else math.inf
    if majorised and margin < math.inf and not halted(node.halt):
        claim(node, context.scratch, constant - margin)
        narrow(context.terms.p, node, context.limits, context.scratch)
    return margin


@kernel
def _is_stale(context: Context, node: Node, model: Quadratic, price: float) -> bool:
    """Also sets the centre."""
    note, tactics = model.note, context.tactics
    set_costs(node, context.scratch, context.relaxation, context.spans, node.head.price)
    set_directions(node, model, context.spans, context.anchors.width, SPREAD)
    moved = aim(context, node, model, model.value)[1]
    return moved**3 > (tactics.stale * price) ** 2 * note.mass or extent(node) < tactics.shrunk * note.extent


@kernel
def visit_additive(context: Context, node: Node, model: Quadratic) -> int:
    head, note, tactics, scratch = node.head, model.note, context.tactics, context.scratch
    if head.high == note.rank and note.least < scratch.need[note.rank]:
        offer(context.terms, node, context.limits, context.hits, note.rank, head.floor, IN, (NONE, NONE, NONE))
        head.high -= 1
        return AGAIN
    unsound, may_cover = False, not note.relations  # least squares would take a contrast for a term
    for done in range(tactics.rounds + 1):
        enough, price = stakes(context.sample, node, context.limits)
        blanks = find_members(context, node, model, price)
        gap, ended = _rehearse(context, node, model, price)
        if head.price == 0.0:  # the relaxation diverged
            return UNDECIDED
        context.spans.length[0], settled = note.share, ended and note.kind == MINORANT
        stale = not settled and _is_stale(context, node, model, price) and done == 0
        bent = is_bent(node, scratch, context.strategy.bend)
        farthest = min(tactics.alike, tactics.cover) if bent else tactics.cover
        if may_cover and not settled and 0.0 < (enough - note.least) * note.count < farthest**2 * note.mass:
            if not cover(context, node, model, enough, price):
                return _give_up(node, model)
            if note.kind == COVERS:
                return AGAIN
            may_cover = False
            continue
        if bent and not ended:
            break
        if not (ended or blanks) and gap >= tactics.census_gap and is_countable(context, node, model):
            if finish(context, node, model, enough, price):
                return DEAD
            if note.kind == VOID:
                return _give_up(node, model)
            return AGAIN
        if not (ended or unsound or stale):
            break
        unsound = _certify(context, node, model, ended) > price
        if head.low > head.high or halted(node.halt):
            return DEAD
        if head.low == note.rank or head.high == head.size:
            return AGAIN
        if done == tactics.rounds and not unsound:
            break
        if done == tactics.rounds or note.least >= enough:
            return _give_up(node, model)
        if not renew(context, node, model, enough, tactics.room, BOX_GROWTH):
            return _give_up(node, model)
    else:
        return UNDECIDED
    kept = (head.low + head.high) // 2 - head.size
    narrower = note.share < tactics.thin and head.high - head.low > 2 and 4 * kept < head.free
    if narrower or is_bent(node, scratch, context.strategy.bend):
        return SPLIT
    return UNDECIDED if blanks or note.relations else branching_term(node, context.relaxation, gap)
