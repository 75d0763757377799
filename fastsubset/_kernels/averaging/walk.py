"""Divide all the models into blocks, depth first."""

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Reflections, Terms
from fastsubset._kernels.tree.states import decide

from .block import DEPENDENT, INVALID, add_block, factorise, has_wrong_sign
from .fan import add_fan
from .layout import LEAVES, TAIL_COLUMNS, TAIL_TERMS, Block, Sums, SumStack, Tail, Weighting

_FAN = 4  # free terms beyond which a node with room for one column is summed as a fan


@entry
def enumerate_models(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    tail: Tail,
    block: Block,
    sums: Sums,
    walk: SumStack,
    budget: float,
) -> None:
    """Work for about `budget` nanoseconds, or until the walk ends or the sample has no room for another block."""
    terms_, columns_, factor_, weighting_ = pointers(terms), pointers(columns), pointers(factor), pointers(weighting)
    tail_, block_, sums_, walk_ = pointers(tail), pointers(block), pointers(sums), pointers(walk)
    tally, totals = walk.tally[0], sums.totals[0]
    while tally.level >= 0 and budget > 0.0 and totals.kept + max(LEAVES, terms.p) <= sums.capacity:
        if halted(factor_.halt):  # the sums are sound, but the stack is void
            break
        head, state = walk.heads[tally.level], at(walk_.state, tally.level * terms.p)
        held = width = free = 0
        for term in range(terms.p):
            wide = terms_.starts[term + 1] - terms_.starts[term]
            held += wide * (state[term] == IN)
            width += wide * (state[term] == FREE)
            free += state[term] == FREE
        signed = False  # then each model needs a fit of its own
        for term in range(terms.p if weighting.signed else 0):
            for column in range(terms_.starts[term], terms_.starts[term + 1]):
                signed |= weighting_.signs[column] != 0 and state[term] != OUT
        budget -= 20.0 + terms.p
        done, full = head.low > head.high or held + width < head.low, held >= head.high
        if not done and held == head.high - 1 and free > _FAN and not (head.cursor or signed):
            add_fan(terms_, columns_, factor_, weighting_, tail_, block_, sums_, state)
            head.cursor = 1  # what the fan has left is for the blocks
            budget -= free * (50.0 + columns.stride + held * (10.0 + held + 0.2 * columns.stride))
            continue
        # A tail that is long for the room that is left would mostly be models that are too large.
        longest = 0 if signed else min(TAIL_TERMS, 4 * (head.high - held))
        if not done and (full or (free <= longest and width <= TAIL_COLUMNS)):
            width *= not full
            fixed = factorise(terms_, columns_, factor_, block_, state, width)
            budget -= 200.0 + (held + width) ** 2 * (5.0 + 0.1 * columns.stride) + (3 << free if width else 0)
            if fixed == INVALID or fixed > head.high or full and fixed == DEPENDENT and block_.size[0] > head.high:
                done = True
            elif fixed >= 0 and (not full or not free or fixed == head.high):
                done = signed and has_wrong_sign(columns_, factor_, weighting_, fixed)
                done = done or add_block(
                    terms_, columns_, factor_, weighting_, tail_, block_, sums_, state, fixed, width
                )
        if done:
            tally.level -= 1
            continue
        place = 0
        while state[walk_.order[place]] != FREE:
            place += 1
        child, below = at(state, terms.p), walk.heads[tally.level + 1]
        copy(child, state, terms.p)
        below.low, below.high, below.cursor = head.low, head.high, 0
        term = walk_.order[place]
        tally.level += decide(terms_, child, term, walk_.first[term])
        if not decide(terms_, state, term, 1 - walk_.first[term]):
            head.high = -1
    tally.nodes = totals.models
