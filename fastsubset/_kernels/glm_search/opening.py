"""A node without a quadratic model: give it one by the rank rule of least squares, or else walk or branch."""

from fastsubset._kernels.glm.fit import take_basis
from fastsubset._kernels.linear.forward import NONE
from fastsubset._kernels.linear.opening import invert_node, project_node
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import halted
from fastsubset._kernels.tree.layout import AGAIN, DEAD, IN, OUT, Node
from fastsubset._kernels.tree.states import offer, reach

from .layout import VOID, Context, Quadratic, Tactics
from .plain import bound_by_fit, remember
from .relations import find_relations, note_circuits
from .sizes import CLOSE, earliest_free, end_sizes, stakes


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
        _bound_afresh(context, node, head.size + sample.intercept, enough, CLOSE * sample.unit / sample.n)
        offer(terms, node, limits, context.hits, head.size, head.floor, OUT, (NONE, NONE, NONE))
    head.floor, head.low = floor, max(head.low, head.size + 1)
    end_sizes(terms, node, limits, context.scratch, False)
    return DEAD if head.low > head.high else earliest_free(terms, node)


@inline
def is_walked(node: Node, tactics: Tactics) -> bool:
    return node.head.high <= node.head.size + 1 and node.head.free > 2 * node.head.size + tactics.walk


@kernel
def open_model(context: Context, node: Node, model: Quadratic) -> int:
    """Give the model its columns and return AGAIN; or DEAD, or a term to branch on first."""
    terms, head, sample, newton, scratch = context.terms, node.head, context.sample, context.newton, context.scratch
    note, live, head.size = model.note, 0, 0
    for term in range(terms.p):
        live += (node.state[term] != OUT) * (terms.starts[term + 1] - terms.starts[term])
        head.size += node.state[term] == IN
    head.free = live - head.size
    if head.walking or live + sample.intercept > sample.n or is_walked(node, context.tactics):
        return _walk(context, node)
    choice, fixed, count = project_node(terms, context.columns, context.factor, node)
    if choice == AGAIN:
        choice = invert_node(terms, context.columns, context.factor, node, fixed, count, context.strategy.only_first)[0]
    head.slack = head.blur = head.price = 0.0  # the bounds here have margins of their own
    if choice == DEAD or halted(newton.halt):
        return DEAD
    rank, count = head.size + head.free, int(sample.intercept)
    newton.source[0] = sample.p
    for source in range(sample.p):
        if node.state[sample.owner[source]] != OUT:
            newton.source[count] = source
            count += 1
    note.relations = 0
    if choice == AGAIN:
        for index in range(head.free):
            scratch.widths[node.term[index]] = 0
        for index in range(head.free):
            scratch.widths[node.term[index]] += 1
        for index in range(count):
            model.source[index] = newton.source[index]
        note.count = count
    elif not terms.grouped and not terms.margins and context.tactics.related > 0.0:
        note.relations = find_relations(
            terms, context.columns, context.factor, sample, context.anchors, model, node.state
        )
        if note.relations:
            choice, rank = AGAIN, count - sample.intercept
            for term in range(terms.p):
                scratch.widths[term] = 1
            if context.strategy.only_first:
                note_circuits(terms, sample, context.anchors, model.level)
    if choice == AGAIN:
        for index in range(note.count):
            model.value[index], model.frozen[index] = context.anchors.latest[model.source[index]], True
        note.kind, note.stride, note.rank, note.failed, note.tight = VOID, 0, rank, -1, False
        return AGAIN
    end_sizes(terms, node, context.limits, scratch, False)
    if head.low <= head.high and (rank != note.rank or head.floor == 0.0):
        enough, price = stakes(sample, node, context.limits)
        _bound_afresh(context, node, count, enough, context.tactics.settled * price)
        end_sizes(terms, node, context.limits, scratch, False)
    note.rank = rank
    return DEAD if head.low > head.high else choice
