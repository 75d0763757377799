"""The depth-first walk: a node offers the model of the columns it has taken, and divides on one term."""

import math

from fastsubset._kernels.linear.workspace import Workspace
from fastsubset._kernels.runtime.compile import entry, expanded, inline, kernel
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, pointers
from fastsubset._kernels.tree.layout import AGAIN, DEAD, IN, OUT, Hits, Limits, Terms
from fastsubset._kernels.tree.states import decide, may_precede

from .additive import Additive
from .bounds import bound, fit, unreachable_risk
from .finish import FEWEST, least_risk
from .layout import GUESSES, OTHERS, RISK, Root, RowVectors, ScoredNode, ScoredStack, ScoreLimits, Scoring
from .minorant import is_stale, renew_minorant
from .moves import largest_gain, own_rss, settle, term_at
from .order import bring_forward, first_decided, most_important
from .priced import visit_priced
from .rows import own_penalty

PATIENCE = 5e5  # work done after a hit before returning for lower limits


@expanded
def node_at(terms: Terms, root: Root, sample: RowVectors, stack: ScoredStack, level: int) -> ScoredNode:
    matrix = at(stack.matrices, level * (root.height + OTHERS + root.foci) * root.stride)
    head, rest = stack.heads[level], at(matrix, root.height * root.stride)
    return ScoredNode(
        head,
        stack.tally[0],
        at(stack.state, level * terms.p),
        matrix,
        rest,
        at(rest, root.basis),
        at(rest, root.stride),
        at(rest, 2 * root.stride),
        at(rest, 3 * root.stride),
        at(rest, OTHERS * root.stride),
        at(stack.leverages, level * sample.length),
        at(stack.guesses, level * GUESSES * root.p),
        at(stack.bases, head.used - head.vectors * sample.length) if head.used else sample.values,
        stack.halt,
    )


@kernel
def open_node(recipe: Scoring, root: Root, sample: RowVectors, node: ScoredNode) -> None:
    head = node.head
    copy(node.matrix, root.matrix, (root.height + OTHERS + root.foci) * root.stride)
    copy(node.leverage, sample.leverage, sample.length)
    head.opened, head.fresh, head.bottom, head.lost = 1, 1, root.height, root.lost
    head.spread, head.volume, head.vectors = recipe.spread, recipe.volume, sample.vectors


@inline
def matters(terms: Terms, limits: ScoreLimits, state: Pointer, size: int, score: float) -> bool:
    """Whether a model with these states, and at least this size and score, could be wanted."""
    if score > limits.score[size] or score == math.inf:
        return False
    return not score >= limits.tied[size] or may_precede(state, at(limits.rival, size * terms.p), terms.p)


@inline
def offer(
    terms: Terms,
    recipe: Scoring,
    root: Root,
    sample: RowVectors,
    stack: ScoredStack,
    node: ScoredNode,
    limits: ScoreLimits,
    hits: Hits,
) -> None:
    """Hand over the model of the columns taken, if it is allowed and may matter."""
    head, rss = node.head, own_rss(root, node)
    limit = limits.score[head.size]
    score = bound(recipe, root, node, rss, rss)
    if head.size < head.low or score > limit:
        return
    for column in range(head.column, root.p):
        if node.state[term_at(root, node, column)] == IN:
            return
    if sample.length > 0 and rss > recipe.exact:
        score = fit(recipe, root, node, rss) + own_penalty(recipe, root, sample, stack, node, rss)
    which = at(hits.which, node.tally.hits * terms.p)
    for term in range(terms.p):
        which[term] = node.state[term] == IN
    node.tally.hits += matters(terms, limits, which, head.size, score)


@inline
def is_alive(
    terms: Terms,
    recipe: Scoring,
    root: Root,
    sample: RowVectors,
    stack: ScoredStack,
    node: ScoredNode,
    limits: ScoreLimits,
) -> bool:
    """Whether a model that adds to the columns taken may matter."""
    head = node.head
    size = max(head.size + 1, head.low)
    if size > min(head.high, head.bottom):
        return False
    least, most, limit = head.lost, own_rss(root, node), limits.score[size]
    if head.size + 1 == head.high:
        least = max(least, most * (1 - 1e-12) - largest_gain(root, node))
    score = bound(recipe, root, node, least, most)
    if sample.length > 0 and score <= limit and is_stale(recipe, node):
        renew_minorant(recipe, root, sample, stack, node, limit)
        score = bound(recipe, root, node, least, most)
    elif recipe.kind == RISK and score <= limit and head.size + 2 < head.high:
        if FEWEST <= root.p - head.column < root.foci:
            score = max(score, unreachable_risk(recipe, root, node, stack.table))
        if score <= limit:
            score = max(score, least_risk(recipe, root, node, stack.table, most))
    head.floor = max(head.floor, min(score, limit))
    return matters(terms, limits, node.state, size, score)


@inline
def divide(terms: Terms, root: Root, sample: RowVectors, stack: ScoredStack, node: ScoredNode) -> None:
    """Push the half with the first term, and keep the half without."""
    head, level, term = node.head, node.tally.level + 1, term_at(root, node, node.head.column)
    stack.heads[level] = head
    child = node_at(terms, root, sample, stack, level)
    first, rows, others = head.size * root.stride, head.bottom - head.size, root.height * root.stride
    copy(child.state, node.state, terms.p)
    copy(at(child.matrix, first), at(node.matrix, first), rows * root.stride)
    copy(at(child.matrix, others), at(node.matrix, others), (OTHERS + root.foci) * root.stride)
    copy(child.leverage, node.leverage, sample.length)
    copy(child.guess, node.guess, GUESSES * root.p if head.curvature > 0.0 else 0)
    node.tally.work += 0.15 * ((rows + root.foci) * root.stride + sample.length)
    node.tally.level = level
    if not decide(terms, child.state, term, IN):
        child.head.high = -1
    if not decide(terms, node.state, term, OUT):
        head.high = -1


@entry
def walk(
    terms_: Terms,
    recipe: Scoring,
    root_: Root,
    sample_: RowVectors,
    stack_: ScoredStack,
    limits_: ScoreLimits,
    hits_: Hits,
    workspace: Workspace,
    untied: Limits,
    budget: float,
) -> None:
    """Search on until the stack is empty, the hits are full, or about `budget` nanoseconds of work are done."""
    terms, root, sample, stack = pointers(terms_), pointers(root_), pointers(sample_), pointers(stack_)
    limits, hits, tally = pointers(limits_), pointers(hits_), stack.tally[0]
    additive = Additive(
        pointers(workspace.stack), pointers(workspace.scratch), pointers(workspace.relaxation), pointers(untied)
    )
    stop = tally.work + budget
    while tally.level >= 0 and tally.work < stop and tally.hits < hits.capacity and not halted(stack.halt):
        node = node_at(terms, root, sample, stack, tally.level)
        head = node.head
        alive = head.low <= head.high
        if alive:
            if not head.opened:
                open_node(recipe, root, sample, node)
            if head.fresh:
                offer(terms, recipe, root, sample, stack, node, limits, hits)
                head.fresh = 0
            decided = first_decided(root, node)
            if decided >= 0:
                bring_forward(terms, root, node, decided)
                alive = settle(terms, recipe, root, sample, stack, node)
            else:
                tally.nodes += 1
                alive = is_alive(terms, recipe, root, sample, stack, node, limits)
                if alive:
                    if head.curvature > 0.0:
                        limit = limits.score[max(head.size + 1, head.low)]
                        choice = visit_priced(terms, recipe, root, sample, stack, node, additive, limit)
                    else:
                        choice = most_important(recipe, root, node, stack.table)
                    alive = choice != DEAD
                    if alive and choice != AGAIN:
                        bring_forward(terms, root, node, choice)
                        divide(terms, root, sample, stack, node)
        tally.level -= not alive
        tally.work += 60.0
        if tally.hits > 0:
            stop = min(stop, tally.work + PATIENCE)
