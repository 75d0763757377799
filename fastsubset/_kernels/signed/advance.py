"""The depth-first search of least squares, which takes over at the nodes whose largest model has a wrong sign."""

from fastsubset._kernels.linear.advance import PATIENCE, Workspace, advance, divide, node_at
from fastsubset._kernels.linear.backward import visit_backward
from fastsubset._kernels.linear.update import settle
from fastsubset._kernels.runtime.compile import entry, kernel, linked
from fastsubset._kernels.runtime.lanes import DOUBLES
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.tree.layout import (
    AGAIN,
    BACKWARD,
    DEAD,
    FREE,
    Columns,
    Hits,
    Limits,
    Node,
    Relaxation,
    Scratch,
    Stack,
    Strategy,
    Terms,
)

from .ledger import LARGEST, Ledger, error_of, follow, has_wrong_sign, is_hopeless, row_of, tilt

_advance = linked(advance)


@kernel
def _copy_tilted(terms: Terms, ledger: Ledger, node: Node, scratch: Scratch) -> bool:
    """Give the ledger the node's matrix and coefficients under the multipliers. False if their columns differ."""
    free, following = node.head.free, scratch.widths
    for index in range(free):
        following[node.term[index]] = terms.starts[node.term[index]]
    for index in range(free):
        term = node.term[index]
        while following[term] < terms.starts[term + 1] and not ledger.swept[following[term]]:
            following[term] += 1
        if following[term] == terms.starts[term + 1]:
            return False
        ledger.source[index], ledger.value[index] = following[term], ledger.tilted[following[term]]
        following[term] += 1
    for index in range(free):
        row, target = row_of(ledger, LARGEST, ledger.source[index]), at(ledger.matrix, index * node.head.stride)
        for other in range(free):
            target[other] = -row[ledger.source[other]]
    node.tally.work += 0.4 * free * free
    swept = 0
    for column in range(terms.starts[terms.p]):
        swept += ledger.swept[column]
    return swept == node.head.size + free


@kernel
def _most_opposed(ledger: Ledger, node: Node, least: float) -> int:
    """The free term whose sign costs most RSS, if that is above `least`; else DEAD."""
    best = DEAD
    for place in range(ledger.signed_count):
        column = ledger.signed[place]
        cost = -(ledger.multiplier[place] ** 2) * row_of(ledger, LARGEST, column)[column]
        if cost > least and node.state[ledger.owner[column]] == FREE:
            best, least = ledger.owner[column], cost
    return best


@kernel
def _visit_tilted(
    terms: Terms,
    columns: Columns,
    ledger: Ledger,
    node: Node,
    limits: Limits,
    hits: Hits,
    scratch: Scratch,
    relaxation: Relaxation,
    strategy: Strategy,
    gain: float,
) -> int:
    """An ordinary visit, with lower bounds that hold only for the models with the right signs."""
    head, tally, error = node.head, node.tally, error_of(ledger, LARGEST)
    rss, slack, first = head.rss, head.slack, tally.hits
    head.rss, head.slack = max(rss + gain - error, 0.0), slack + error
    tilted = Node(
        head, tally, node.width, node.state, node.term, ledger.value, ledger.row, node.guess, ledger.matrix, node.halt
    )
    choice = visit_backward(terms, tilted, limits, hits, scratch, relaxation, strategy)
    head.rss, head.slack = rss, slack
    for hit in range(tally.hits - 1, first - 1, -1):
        if has_wrong_sign(columns, ledger, at(hits.which, hit * terms.p)):
            tally.hits -= 1
            if hit < tally.hits:
                copy(at(hits.which, hit * terms.p), at(hits.which, tally.hits * terms.p), terms.p)
    return choice


@kernel
def _swap_halves(terms: Terms, stack: Stack, node: Node) -> None:
    """After `divide`, so that the half without the term is searched first."""
    child = node_at(terms, stack, node.tally.level)
    node.head.high, child.head.high = child.head.high, node.head.high
    for term in range(terms.p):
        node.state[term], child.state[term] = child.state[term], node.state[term]


@entry
def advance_signed(
    terms_: Terms,
    columns_: Columns,
    limits_: Limits,
    workspace: Workspace,
    ledger_: Ledger,
    strategies: tuple[Strategy, Strategy],
    strong: float,
    budget: float,
) -> None:
    """Like `advance`. The second strategy is for the tilted nodes, and never finishes forward.

    A free term is decided first if its sign costs more than the share `strong` of the RSS.
    """
    terms, columns, limits, stack = pointers(terms_), pointers(columns_), pointers(limits_), pointers(workspace.stack)
    hits, scratch, relaxation = pointers(workspace.hits), pointers(workspace.scratch), pointers(workspace.relaxation)
    ledger, tally = pointers(ledger_), stack.tally[0]
    stop = tally.work + budget
    while tally.level >= 0 and tally.work < stop and tally.hits + columns.p + DOUBLES <= hits.capacity:
        node, gain = node_at(terms, stack, tally.level), 0.0
        head = node.head
        if head.low > head.high:
            tally.level -= 1
            continue
        if head.kind == BACKWARD:
            settle(terms, node, scratch)
        if head.kind == BACKWARD and follow(columns, ledger, node, LARGEST):
            gain = tilt(columns, ledger)
        if gain > 0.0 and _copy_tilted(terms, ledger, node, scratch):
            choice = opposed = DEAD
            if not is_hopeless(columns, ledger, node):
                choice = _visit_tilted(
                    terms, columns, ledger, node, limits, hits, scratch, relaxation, strategies[1], gain
                )
                opposed = _most_opposed(ledger, node, strong * head.rss)
            tally.work += 300.0
            tally.nodes += choice != AGAIN
            if choice == DEAD:
                tally.level -= 1
            elif choice != AGAIN and not halted(stack.halt):
                divide(terms, stack, node, opposed if opposed >= 0 else choice)
                if opposed >= 0:
                    _swap_halves(terms, stack, node)
        else:
            _advance(terms_, columns_, limits_, workspace, strategies[0], 1.0)
        if halted(stack.halt):
            return
        if tally.hits > 0:
            stop = min(stop, tally.work + PATIENCE)
