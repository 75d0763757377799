"""The search on deviance: the tree, the sizes and the rank rule of least squares, with bounds from the rows."""

from typing import NamedTuple

from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.linear.advance import PATIENCE, divide, node_at
from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.runtime.compile import entry, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES
from fastsubset._kernels.runtime.memory import halted, pointers
from fastsubset._kernels.tree.layout import (
    AGAIN,
    DEAD,
    FREE,
    IN,
    OUT,
    UNOPENED,
    Columns,
    Hits,
    Limits,
    Node,
    Reflections,
    Relaxation,
    Scratch,
    Stack,
    Strategy,
    Terms,
)
from fastsubset._kernels.tree.states import decide, offer

from .additive import UNDECIDED, is_promising, visit_additive, visit_covered
from .anchors import is_held
from .layout import (
    CLOSED,
    COVERS,
    FITTED,
    MINORANT,
    UNLIMITED,
    VOID,
    Anchors,
    Census,
    Context,
    Quadratic,
    Spans,
    Tactics,
)
from .opening import is_walked, open_model
from .plain import bound_from_anchor, refit
from .quadratic import drop_columns, hand_down, model_at
from .relations import break_circuits, rate_related
from .sizes import CLOSE, earliest_free, end_sizes, stakes
from .trace import penalised_bound


class GlmWorkspace(NamedTuple):
    """All that one thread writes to."""

    stack: Stack
    hits: Hits
    scratch: Scratch
    relaxation: Relaxation
    factor: Reflections
    newton: Newton
    anchors: Anchors
    spans: Spans
    census: Census


@kernel
def _bound(context: Context, node: Node, model: Quadratic) -> bool:
    """Bring the floor up to date, and deal with the largest model. True if the sizes left can at best tie."""
    terms, head, sample, limits, tactics = context.terms, node.head, context.sample, context.limits, context.tactics
    newton, anchors, note = context.newton, context.anchors, model.note
    enough, price = stakes(sample, node, limits)
    if note.kind == VOID or (
        note.moved and not bound_from_anchor(sample, newton, anchors, node, model, enough, price, tactics)
    ):
        refit(sample, newton, anchors, node, model, enough, tactics.settled * price, tactics)
    note.moved = False
    only_ties = end_sizes(terms, node, limits, context.scratch, True)
    if head.low <= head.high == note.rank and (head.low == head.high or not context.unit):
        if not note.tight and limits.length[note.rank] < 1.0:
            refit(sample, newton, anchors, node, model, enough, CLOSE * price, tactics)
        offer(terms, node, limits, context.hits, note.rank, head.floor, IN, (NONE, NONE, NONE))
        head.high, note.tight = head.high - 1, True
        only_ties = end_sizes(terms, node, limits, context.scratch, True)
    return only_ties


@kernel
def _is_penalised_out(context: Context, node: Node, model: Quadratic) -> bool:
    sample, newton, anchors, note, tactics = (
        context.sample,
        context.newton,
        context.anchors,
        model.note,
        context.tactics,
    )
    enough, price = stakes(sample, node, context.limits)
    hoped = 2.0 * tactics.hope * context.unit * (node.head.size + sample.intercept)
    if note.least + hoped < enough or enough >= UNLIMITED**2:
        return False
    if note.least > note.first:
        refit(sample, newton, anchors, node, model, enough, tactics.settled * price, tactics)
    if node.head.floor >= enough:
        return True
    if not is_held(anchors, note.anchor):
        return False
    return penalised_bound(sample, newton, anchors, context.spans, model, node.state, context.unit) >= enough


@kernel
def _force_terms(terms: Terms, node: Node, scratch: Scratch, rank: int) -> int:
    """Keep the terms too wide to drop, and drop those too wide to keep. Returns AGAIN or DEAD if it did, else 0."""
    head, answer = node.head, 0
    for term in range(terms.p):
        keep = rank - scratch.widths[term] < head.low
        if node.state[term] == FREE and (keep or head.size + scratch.widths[term] > head.high):
            if not decide(terms, node.state, term, IN if keep else OUT):
                return DEAD
            answer = AGAIN
    return answer


@kernel
def _dearest_term(context: Context, node: Node, model: Quadratic) -> int:
    """The free term of the largest Wald statistic; or AGAIN or DEAD, if a relation leaves no choice."""
    terms, note, sample, cost, best = context.terms, model.note, context.sample, context.scratch.sums, DEAD
    for term in range(terms.p + 1):
        cost[term] = 0.0
    for index in range(note.count):
        cost[sample.owner[model.source[index]]] += model.value[index] ** 2 / model.matrix[index * (note.stride + 1)]
    if note.relations:
        place, weight = context.spans.place, context.tactics.related
        term = rate_related(sample, context.anchors, model, node.state, context.scratch, place, weight)
        if term >= 0:
            return AGAIN if decide(terms, node.state, term, OUT) else DEAD
    for term in range(terms.p):
        if node.state[term] == FREE and (best == DEAD or cost[term] > cost[best]):
            best = term
    return best


@kernel
def _visit(context: Context, node: Node, model: Quadratic) -> int:
    terms, head, scratch, note, tactics = context.terms, node.head, context.scratch, model.note, context.tactics
    if not break_circuits(context.anchors, node.state):
        return DEAD
    drop_columns(terms, context.sample, context.anchors, model, node.state, scratch)
    head.free = 0
    for term in range(terms.p):
        head.free += scratch.widths[term] if node.state[term] == FREE else 0
    head.size, head.high = note.rank - head.free, min(head.high, note.rank - note.relations)
    if head.low == head.size == 0 and context.limits.length[0] >= 1.0 and not context.unit:  # no bound would end it
        offer(terms, node, context.limits, context.hits, 0, head.floor, OUT, (NONE, NONE, NONE))
        head.low = 1
    only_ties = end_sizes(terms, node, context.limits, scratch, True)
    if head.low > head.high:
        return DEAD
    if note.kind == COVERS:
        choice = visit_covered(context, node, model)
        return _dearest_term(context, node, model) if choice == UNDECIDED else choice
    if note.kind == MINORANT and (head.free <= tactics.few or only_ties or head.low == note.rank):
        note.kind = VOID
    if note.kind == VOID or (note.kind == FITTED and (note.moved or head.high == note.rank)):
        only_ties = _bound(context, node, model)
    if head.low > head.high or (context.unit and _is_penalised_out(context, node, model)) or halted(node.halt):
        return DEAD
    if note.kind == FITTED and is_walked(node, tactics) and not is_promising(context, node, model):
        note.kind, head.walking = CLOSED, True
        return AGAIN
    forced = _force_terms(terms, node, scratch, note.rank)
    if forced:
        return forced
    if only_ties:
        return earliest_free(terms, node)
    choice = UNDECIDED
    if note.kind == MINORANT or (head.free != note.failed and is_promising(context, node, model)):
        choice = visit_additive(context, node, model)
    return _dearest_term(context, node, model) if choice == UNDECIDED else choice


@entry
def advance(
    problem: tuple[Terms, Columns, GlmRows],
    limits: Limits,
    workspace: GlmWorkspace,
    strategy: Strategy,
    tactics: Tactics,
    unit: float,
    budget: float,
) -> None:
    """Search on until the stack is empty, the hits may fill up, or about `budget` nanoseconds of work are done."""
    terms, stack, hits = pointers(problem[0]), pointers(workspace.stack), pointers(workspace.hits)
    newton, anchors = pointers(workspace.newton), pointers(workspace.anchors)
    context = Context(
        terms,
        pointers(problem[1]),
        pointers(problem[2]),
        pointers(limits),
        hits,
        pointers(workspace.scratch),
        pointers(workspace.relaxation),
        pointers(workspace.factor),
        newton,
        anchors,
        pointers(workspace.spans),
        pointers(workspace.census),
        strategy,
        tactics,
        unit,
    )
    tally, progress = stack.tally[0], newton.progress[0]
    stop, room = tally.work + budget, hits.capacity - context.columns.p - DOUBLES
    while tally.level >= 0 and tally.work < stop and tally.hits <= room and not halted(newton.halt):
        node, model = node_at(terms, stack, tally.level), model_at(anchors, tally.level)
        choice, progress.work = DEAD, 100.0
        if node.head.low <= node.head.high:
            choice = open_model(context, node, model) if model.note.kind == CLOSED else _visit(context, node, model)
            tally.nodes += choice != AGAIN
        node.head.kind = UNOPENED  # the node's own matrix lasts for one visit
        if choice == DEAD:
            tally.level -= 1
        elif choice != AGAIN:
            hand_down(anchors, model, newton)
            divide(terms, stack, node, choice)
        tally.work += progress.work
        if tally.hits > 0:
            stop = min(stop, tally.work + PATIENCE)
