"""The search on deviance: the tree, the sizes and the rank rule of least squares, with bounds from the rows."""

from typing import NamedTuple

from fastsubset._kernels.glm.fit import take_basis
from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.linear.advance import PATIENCE, divide, node_at
from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.linear.opening import open_node
from fastsubset._kernels.runtime.compile import entry, inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, padded
from fastsubset._kernels.runtime.memory import copy, halted, pointers
from fastsubset._kernels.tree.layout import (
    AGAIN,
    BACKWARD,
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
    Scratch,
    Stack,
    Strategy,
    Terms,
)
from fastsubset._kernels.tree.states import (
    decide,
    end_unreachable_sizes,
    is_constrained,
    narrow,
    offer,
    reach,
    start_sizes,
)

from .layout import Anchors, Tactics
from .quadratic import bound_by_fit, bound_from_anchor, drop_columns, refit, remember
from .relations import break_circuits, find_relations, note_circuits, rate_related, relation

_CLOSE = 0.01  # of a price: how near a bound comes to a model's deviance before the model is handed over


class GlmWorkspace(NamedTuple):
    """All that one thread writes to."""

    stack: Stack
    hits: Hits
    scratch: Scratch
    factor: Reflections
    newton: Newton
    anchors: Anchors


class Context(NamedTuple):
    """What every visit needs."""

    terms: Terms
    columns: Columns
    sample: GlmRows
    limits: Limits
    no_limits: Limits
    hits: Hits
    scratch: Scratch
    factor: Reflections
    newton: Newton
    anchors: Anchors
    strategy: Strategy
    tactics: Tactics


@kernel
def _narrow(terms: Terms, node: Node, limits: Limits, scratch: Scratch) -> bool:
    """End the sizes that the floor or the constraints rule out. True if those left can at best tie."""
    free, node.head.free = node.head.free, terms.starts[terms.p]  # which does not count the free columns here
    start_sizes(node, limits, scratch)
    node.head.free = free
    if node.head.kind == BACKWARD and node.head.low <= node.head.high and (terms.grouped or is_constrained(terms)):
        end_unreachable_sizes(terms, node, scratch)
    return narrow(terms.p, node, limits, scratch)


@kernel
def _stakes(sample: GlmRows, node: Node, limits: Limits) -> tuple[float, float]:
    """The bound that ends the node, and the deviance that a column is worth there."""
    head, longest = node.head, 0.0
    for size in range(head.low, head.high + 1):
        longest = max(longest, limits.length[size])
    low = max(min(head.low, head.high - 1), 0)
    slope = (limits.length[low] ** 2 - limits.length[head.high] ** 2) / max(head.high - low, 1)
    return reach(head, longest), max(slope, 0.2 * sample.unit / sample.n)


@inline
def _earliest_free(terms: Terms, node: Node) -> int:
    for term in range(terms.p):
        if node.state[term] == FREE:
            return term
    return DEAD


@kernel
def _bound_afresh(context: Context, node: Node, count: int, enough: float, settled: float) -> None:
    """Raise the floor by a fit of the first `count` of `source` that starts from the latest one."""
    newton = context.newton
    for index in range(count):
        newton.beta[index] = context.anchors.latest[newton.source[index]]
    bound_by_fit(context.sample, newton, node, count, enough, settled, context.tactics)
    remember(newton, context.anchors.latest)


@kernel
def _walk(context: Context, node: Node) -> int:
    """Try the model of the terms that are IN, and go on to add the others one by one."""
    terms, head, limits, sample = context.terms, node.head, context.limits, context.sample
    head.size, idle = take_basis(terms, context.columns, context.factor, sample, context.newton, node.state)
    if idle or head.size > head.high:
        return DEAD
    floor, enough = head.floor, reach(head, limits.length[head.size])
    if head.size >= head.low and floor < enough:
        _bound_afresh(context, node, head.size + sample.intercept, enough, _CLOSE * sample.unit / sample.n)
        offer(terms, node, limits, context.hits, head.size, head.floor, OUT, (NONE, NONE, NONE))
    head.floor, head.low = floor, max(head.low, head.size + 1)
    _narrow(terms, node, limits, context.scratch)
    return DEAD if head.low > head.high else _earliest_free(terms, node)


@inline
def _is_walked(node: Node, free: int, tactics: Tactics) -> bool:
    return node.head.high <= node.head.size + 1 and free > 2 * node.head.size + tactics.walk


@kernel
def _open(context: Context, node: Node) -> int:
    """Open the node by the rank rule of least squares and return AGAIN; or DEAD, or a term to branch on first."""
    terms, head, sample, newton, scratch = context.terms, node.head, context.sample, context.newton, context.scratch
    note, live, head.size = context.anchors.notes[node.tally.level], 0, 0
    for term in range(terms.p):
        live += (node.state[term] != OUT) * (terms.starts[term + 1] - terms.starts[term])
        head.size += node.state[term] == IN
    if head.walking or live + sample.intercept > sample.n or _is_walked(node, live - head.size, context.tactics):
        return _walk(context, node)
    low, high, floor = head.low, head.high, head.floor
    head.low, head.high, head.floor = 0, sample.p + 3, 0.0  # so that least squares neither prunes nor walks forward
    choice = open_node(terms, context.columns, context.factor, node, context.no_limits, scratch, context.strategy)
    head.low, head.high, head.floor, head.base, head.slope, head.slack, head.blur = low, high, floor, 0, 0, 0, 0
    if choice == DEAD or halted(newton.halt):
        return DEAD
    rank, count = head.size + head.free, int(sample.intercept)
    newton.source[0] = sample.p
    for source in range(sample.p):
        if node.state[sample.owner[source]] != OUT:
            newton.source[count] = source
            count += 1
    note.relations = 0
    if head.kind == BACKWARD:
        for index in range(head.free):
            scratch.widths[node.term[index]] = 0
        for index in range(head.free):
            scratch.widths[node.term[index]] += 1
        copy(node.term, newton.source, count)
        head.free = count
    elif not terms.grouped and not terms.margins and context.tactics.related > 0.0:
        note.relations = find_relations(terms, context.columns, context.factor, sample, context.anchors, node)
        if note.relations:
            head.kind, rank = BACKWARD, count - sample.intercept
            for term in range(terms.p):
                scratch.widths[term] = 1
            if context.strategy.only_first:
                note_circuits(terms, sample, context.anchors, node.tally.level)
    if head.kind == BACKWARD:
        for index in range(head.free):
            node.value[index], node.growth[index] = context.anchors.latest[node.term[index]], True
        head.stride, note.rank, note.void, note.tight = 0, rank, True, False
        return AGAIN
    head.high = min(head.high, rank)
    _narrow(terms, node, context.limits, scratch)
    if head.low <= head.high and (rank != note.rank or floor == 0.0):
        enough, price = _stakes(sample, node, context.limits)
        _bound_afresh(context, node, count, enough, context.tactics.settled * price)
        _narrow(terms, node, context.limits, scratch)
    note.rank = rank
    return DEAD if head.low > head.high else choice


@kernel
def _bound(context: Context, node: Node) -> bool:
    """Bring the floor up to date, and deal with the largest model. True if the sizes left can at best tie."""
    terms, head, sample, limits, tactics = context.terms, node.head, context.sample, context.limits, context.tactics
    newton, anchors, note = context.newton, context.anchors, context.anchors.notes[node.tally.level]
    enough, price = _stakes(sample, node, limits)
    if note.void or (note.moved and not bound_from_anchor(sample, newton, anchors, node, enough, price, tactics)):
        refit(sample, newton, anchors, node, enough, tactics.settled * price, tactics)
    note.moved = False
    only_ties = _narrow(terms, node, limits, context.scratch)
    if head.low <= head.high == note.rank:
        if not note.tight and limits.length[note.rank] < 1.0:
            refit(sample, newton, anchors, node, enough, _CLOSE * price, tactics)
        offer(terms, node, limits, context.hits, note.rank, head.floor, IN, (NONE, NONE, NONE))
        head.high, note.tight = head.high - 1, True
        only_ties = _narrow(terms, node, limits, context.scratch)
    return only_ties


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
def _dearest_term(context: Context, node: Node) -> int:
    """The free term of the largest Wald statistic; or AGAIN or DEAD, if a relation leaves no choice."""
    terms, head, sample, cost, best = context.terms, node.head, context.sample, context.scratch.sums, DEAD
    for term in range(terms.p + 1):
        cost[term] = 0.0
    for index in range(head.free):
        cost[sample.owner[node.term[index]]] += node.value[index] ** 2 / node.matrix[index * (head.stride + 1)]
    if context.anchors.notes[node.tally.level].relations:
        term = rate_related(
            sample, context.anchors, node, context.scratch, context.newton.source, context.tactics.related
        )
        if term >= 0:
            return AGAIN if decide(terms, node.state, term, OUT) else DEAD
    for term in range(terms.p):
        if node.state[term] == FREE and (best == DEAD or cost[term] > cost[best]):
            best = term
    return best


@kernel
def _visit(context: Context, node: Node) -> int:
    terms, head, scratch, note = context.terms, node.head, context.scratch, context.anchors.notes[node.tally.level]
    if not break_circuits(context.anchors, node.state):
        return DEAD
    drop_columns(terms, context.sample, context.anchors, node, scratch)
    free = 0
    for term in range(terms.p):
        free += scratch.widths[term] if node.state[term] == FREE else 0
    head.size, head.high = note.rank - free, min(head.high, note.rank - note.relations)
    only_ties = _narrow(terms, node, context.limits, scratch)
    if head.low <= head.high and (note.void or note.moved or head.high == note.rank):
        only_ties = _bound(context, node)
    if head.low > head.high or halted(context.newton.halt):
        return DEAD
    if _is_walked(node, free, context.tactics):
        head.kind, head.walking = UNOPENED, True
        return AGAIN
    forced = _force_terms(terms, node, scratch, note.rank)
    if forced:
        return forced
    return _earliest_free(terms, node) if only_ties else _dearest_term(context, node)


@entry
def advance(
    problem: tuple[Terms, Columns, GlmRows],
    limits: tuple[Limits, Limits],
    workspace: GlmWorkspace,
    strategy: Strategy,
    tactics: Tactics,
    budget: float,
) -> None:
    """Search on until the stack is empty, the hits fill up, or about `budget` nanoseconds of work are done."""
    terms, stack, hits = pointers(problem[0]), pointers(workspace.stack), pointers(workspace.hits)
    newton, anchors = pointers(workspace.newton), pointers(workspace.anchors)
    context = Context(
        terms,
        pointers(problem[1]),
        pointers(problem[2]),
        pointers(limits[0]),
        pointers(limits[1]),
        hits,
        pointers(workspace.scratch),
        pointers(workspace.factor),
        newton,
        anchors,
        strategy,
        tactics,
    )
    tally, progress = stack.tally[0], newton.progress[0]
    stop = tally.work + budget
    while tally.level >= 0 and tally.work < stop and tally.hits < hits.capacity and not halted(newton.halt):
        node, choice, progress.work = node_at(terms, stack, tally.level), DEAD, 100.0
        if node.head.low <= node.head.high:
            choice = _open(context, node) if node.head.kind == UNOPENED else _visit(context, node)
            tally.nodes += choice != AGAIN
        tally.work += progress.work
        if choice == DEAD:
            tally.level -= 1
        elif choice != AGAIN:
            anchors.notes[tally.level + 1] = anchors.notes[tally.level]
            count = anchors.notes[tally.level].relations * padded(context.sample.p + 2, DOUBLES)
            first = relation(context.sample, anchors, tally.level, 0)
            copy_lanes(relation(context.sample, anchors, tally.level + 1, 0), first, count)
            divide(terms, stack, node, choice)
        if tally.hits > 0:
            stop = min(stop, tally.work + PATIENCE)
