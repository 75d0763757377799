"""Decisions on terms, the sizes they leave alive, and the hand-over of single models."""

from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import Pointer, at

from .layout import FREE, IN, OUT, Hits, Limits, Node, Scratch, Terms


@inline
def links_from(terms: Terms, term: int, choice: int) -> range:
    """The links that putting a term IN or OUT sets off."""
    return range(terms.links[2 * term + choice], terms.links[2 * term + choice + 1])


@inline
def implied_by(terms: Terms, link: int) -> tuple[int, int]:
    """A term, and the choice that the link makes for it."""
    return terms.implied[link] >> 1, terms.implied[link] & 1


@inline
def is_linked(terms: Terms, term: int) -> bool:
    return terms.links[2 * term + 2] > terms.links[2 * term]


@inline
def is_constrained(terms: Terms) -> bool:
    return terms.links[2 * terms.p] > 0


@inline
def is_settled(terms: Terms, state: Pointer, term: int, choice: int) -> bool:
    """Whether all that follows from this decision already holds."""
    for link in links_from(terms, term, choice):
        other, implied = implied_by(terms, link)
        if state[other] != implied:
            return False
    return True


@kernel
def decide(terms: Terms, state: Pointer, term: int, choice: int) -> bool:
    """Put a term IN or OUT with all that follows from it; false if that contradicts an earlier decision."""
    if state[term] != FREE:
        return state[term] == choice
    state[term] = choice
    for link in links_from(terms, term, choice):
        other, implied = implied_by(terms, link)
        if state[other] == 1 - implied:
            return False
        state[other] = implied
    return True


@kernel
def is_required(terms: Terms, state: Pointer, term: int) -> bool:
    """Whether a term is forced, or is a margin of one that is not OUT. Such a term need not add rank."""
    return terms.forced[term] != 0 or not is_settled(terms, state, term, OUT)


@inline
def reach(head: Any, length: float) -> float:
    """The computed RSS from which the true residual is surely no shorter than `length`."""
    return (length + head.blur) ** 2 * (1.0 + head.slack) if length > 0.0 else 0.0


@kernel
def may_precede(state: Pointer, rival: Pointer, count: int) -> bool:
    """Whether a model with these states could win a tie: at the first term where they differ, it would hold it."""
    for term in range(count):
        if (state[term] == OUT) == (rival[term] == IN):
            return rival[term] == OUT
    return False


@inline
def earliest_term(node: Node) -> int:
    """Deciding the free terms in their own order lets the tie rule prune."""
    earliest = node.term[0]
    for index in range(node.head.free):
        earliest = min(earliest, node.term[index])
    return earliest


@kernel
def start_sizes(node: Node, limits: Limits, scratch: Scratch) -> None:
    """Set what each size needs, and its bound to what the node has inherited."""
    head = node.head
    head.low, head.high = max(head.low, head.size), min(head.high, head.size + head.free)
    for size in range(head.low, head.high + 1):
        scratch.need[size] = reach(head, limits.length[size])
        scratch.bound[size] = max(head.floor, head.base - head.slope * size)


@kernel
def narrow(count: int, node: Node, limits: Limits, scratch: Scratch) -> bool:
    """End the sizes that their bounds rule out. True if those left can at best tie with their rivals."""
    head, need, only_ties = node.head, scratch.need, True
    for size in range(head.low, head.high + 1):
        bound = scratch.bound[size]
        if bound >= need[size]:
            need[size] = 0.0
        elif not bound >= reach(head, limits.tied[size]):
            only_ties = False
        elif not may_precede(node.state, at(limits.rival, size * count), count):
            need[size] = 0.0
    while head.low <= head.high and need[head.low] == 0.0:
        head.low += 1
    while head.low <= head.high and need[head.high] == 0.0:
        head.high -= 1
    return only_ties


@kernel
def end_unreachable_sizes(terms: Terms, node: Node, scratch: Scratch) -> None:
    """End the sizes that no choice of the free terms adds up to, which no bound would ever do. Needs the widths."""
    head, widths, most, reachable = node.head, scratch.widths, scratch.sums, scratch.first
    capacity, singles, widest, room = 0.0, 0, 0, head.high - head.size
    for term in range(terms.p):
        most[term] = 0.0
        if node.state[term] == FREE:
            clique = terms.clique[term]
            capacity += max(widths[term] - most[clique], 0.0)
            most[clique] = max(most[clique], widths[term])
            singles += widths[term] == 1
            widest = max(widest, widths[term])
    for added in range(room + 1):
        reachable[added] = added <= singles or singles >= widest - 1
    if singles < widest - 1:
        for term in range(terms.p):
            if node.state[term] == FREE and widths[term] > 1:
                for added in range(room, widths[term] - 1, -1):
                    reachable[added] += reachable[added - widths[term]]
    for size in range(head.low, head.high + 1):
        if reachable[size - head.size] == 0.0 or size - head.size > capacity:
            scratch.need[size] = 0.0


@kernel
def offer(
    terms: Terms, node: Node, limits: Limits, hits: Hits, size: int, rss: float, rest: int, flipped: tuple[int, ...]
) -> None:
    """Hand over one model, if it is allowed and a lower bound `rss` leaves it a chance.

    Its free terms are `rest` (IN or OUT), but for the three in `flipped`, where -1 stands for none.
    """
    head, count, rss = node.head, terms.p, max(rss, 0.0)
    if size < head.low or size > head.high or rss >= reach(head, limits.length[size]):
        return
    which = at(hits.which, node.tally.hits * count)
    for term in range(count):
        which[term] = rest if node.state[term] == FREE else node.state[term]
    for term in flipped:
        if term >= 0:
            which[term] = 1 - rest
    node.tally.work += 20.0 + count
    if rss >= reach(head, limits.tied[size]) and not may_precede(which, at(limits.rival, size * count), count):
        return
    for term in range(count if is_constrained(terms) else 0):
        if which[term] == IN and not is_settled(terms, which, term, IN):
            return
    node.tally.hits += 1
