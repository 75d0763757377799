"""The depth-first search: visit the top node, then end it, divide it, or visit it again."""

from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry, expanded, kernel, linked
from fastsubset._kernels.runtime.lanes import DOUBLES, SINGLES, copy_lanes, load, padded, store
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.tree.layout import (
    AGAIN,
    BACKWARD,
    DEAD,
    FINISH,
    FORWARD,
    IN,
    OUT,
    PLANES,
    SPLIT,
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
from fastsubset._kernels.tree.states import decide

from .backward import visit_backward
from .forward import turn_forward, visit_forward
from .guess import plane, start_guess
from .opening import open_node
from .update import settle

PATIENCE = 2e5  # work done after a hit before returning, since lower limits save more than a call costs


class Workspace(NamedTuple):
    """All that one thread writes to."""

    stack: Stack
    hits: Hits
    scratch: Scratch
    relaxation: Relaxation
    factor: Reflections


@expanded
def node_at(terms: Terms, stack: Stack, level: int) -> Node:
    head, row = stack.heads[level], level * stack.width
    return Node(
        head,
        stack.tally[0],
        stack.width,
        at(stack.state, level * terms.p),
        at(stack.term, row),
        at(stack.value, row),
        at(stack.growth, row),
        at(stack.guess, row * PLANES),
        at(stack.arena, head.offset),
        stack.halt,
    )


@kernel
def divide(terms: Terms, stack: Stack, node: Node, choice: int) -> None:
    """Push one half of the node and keep the other: with and without a term, or the lower and the upper sizes."""
    head, level = node.head, node.tally.level + 1
    stack.heads[level] = head
    if head.kind != UNOPENED:
        if head.offset + head.free * head.stride + stack.width**2 <= stack.capacity:
            stack.heads[level].offset += head.free * head.stride
            stack.heads[level].stride = padded(head.free, DOUBLES)
        else:  # the arena is full: the child takes over the matrix, and this node is rebuilt when its turn comes
            head.kind = UNOPENED
    child = node_at(terms, stack, level)
    child.head.until = 0
    copy(child.state, node.state, terms.p)
    if child.head.kind != UNOPENED:
        copy(child.term, node.term, head.free)
        for start in range(0, head.free, DOUBLES):
            store(child.value, start, load(node.value, start))
            store(child.growth, start, load(node.growth, start))
        for start in range(0, head.free, SINGLES):
            for row in range(PLANES if child.head.kind == BACKWARD else 1):
                store(plane(child, row), start, load(plane(node, row), start))
        for row in range(head.free if head.kind != UNOPENED else 0):
            if halted(node.halt):
                break
            copy_lanes(at(child.matrix, row * child.head.stride), at(node.matrix, row * head.stride), head.free)
        node.tally.work += 50.0 + 0.05 * head.free * head.free
    node.tally.level = level
    if choice == SPLIT:
        child.head.high = (head.low + head.high) // 2
        head.low, head.price, child.head.price = child.head.high + 1, 0.0, 0.0
        return
    if not decide(terms, child.state, choice, IN):
        child.head.high = -1
    if not decide(terms, node.state, choice, OUT):
        head.high = -1


@entry
def visit_top(terms_: Terms, columns: Columns, limits: Limits, workspace: Workspace, strategy: Strategy) -> int:
    """Visit the top node, if it has no inverse. As an entry of its own, this can be compiled on another core."""
    terms, factor, scratch = pointers(terms_), pointers(workspace.factor), pointers(workspace.scratch)
    node = node_at(terms, pointers(workspace.stack), workspace.stack.tally[0].level)
    if node.head.kind == FORWARD:
        return visit_forward(terms, node, pointers(limits), pointers(workspace.hits), scratch, strategy.ridge)
    if (strategy.ridge > 0.0 or node.head.until > 0) and not node.head.rough:
        return FINISH
    choice = open_node(terms, pointers(columns), factor, node, pointers(limits), scratch, strategy)
    if node.head.kind == BACKWARD:
        start_guess(node, pointers(workspace.relaxation))
    return choice


_visit_top = linked(visit_top)


@entry
def advance(
    terms_: Terms, columns_: Columns, limits_: Limits, workspace: Workspace, strategy: Strategy, budget: float
) -> None:
    """Search on until the stack is empty, the hits may fill up, or about `budget` nanoseconds of work are done."""
    terms, columns, limits, stack = pointers(terms_), pointers(columns_), pointers(limits_), pointers(workspace.stack)
    hits, scratch, factor = pointers(workspace.hits), pointers(workspace.scratch), pointers(workspace.factor)
    relaxation, tally = pointers(workspace.relaxation), stack.tally[0]
    stop = tally.work + budget
    while tally.level >= 0 and tally.work < stop and tally.hits + columns.p + DOUBLES <= hits.capacity:
        node = node_at(terms, stack, tally.level)
        head, choice = node.head, DEAD
        if head.low <= head.high:
            if head.kind != UNOPENED:
                settle(terms, node, scratch)
            if head.kind == BACKWARD:
                choice = visit_backward(terms, node, limits, hits, scratch, relaxation, strategy)
            else:
                choice = _visit_top(terms_, columns_, limits_, workspace, strategy)
            tally.work += 100.0
            tally.nodes += choice != AGAIN
        if halted(stack.halt):
            return
        if choice == DEAD:
            tally.level -= 1
        elif choice == FINISH and head.rough:
            head.kind, head.walking = UNOPENED, True
        elif choice == FINISH:
            turn_forward(terms, columns.gram, node, factor.source)
        elif choice != AGAIN:
            divide(terms, stack, node, choice)
        if tally.hits > 0:
            stop = min(stop, tally.work + PATIENCE)
