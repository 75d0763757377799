"""Divide all the models into blocks, depth first, and skip the nodes that are proved light."""

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.tree.layout import BACKWARD, FREE, IN, OUT, UNOPENED, Columns, Reflections, Terms
from fastsubset._kernels.tree.states import decide

from .block import DEPENDENT, INVALID, add_block, factorise, has_wrong_sign
from .fan import add_fan
from .inverse import follow, inherit, open_node
from .layout import LEAVES, TAIL_COLUMNS, TAIL_TERMS, Block, Costs, Inverses, Skipping, Sums, SumStack, Tail, Weighting
from .skipping import ANY_TERM, SKIPPED, judge

_FAN = 4  # free terms beyond which a node with room for one column is summed as a fan
_BOUNDED = 3  # room for fewer columns leaves too few models to repay a bound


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
    skipping: Skipping,
    inverses: Inverses,
    costs: Costs,
    budget: float,
) -> None:
    """Work for about `budget` nanoseconds, or until the walk ends or the sample has no room for another block."""
    terms_, columns_, factor_, weighting_ = pointers(terms), pointers(columns), pointers(factor), pointers(weighting)
    tail_, block_, sums_, walk_ = pointers(tail), pointers(block), pointers(sums), pointers(walk)
    skipping_, inverses_, costs_ = pointers(skipping), pointers(inverses), pointers(costs)
    tally, totals = walk.tally[0], sums.totals[0]
    end = tally.work + budget
    while tally.level >= 0 and tally.work < end and totals.kept + max(LEAVES, terms.p) <= sums.capacity:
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
        tally.work += 20.0 + terms.p
        done, full = head.low > head.high or held + width < head.low, held >= head.high
        if not done and held == head.high - 1 and free > _FAN and not (head.cursor or signed):
            add_fan(terms_, columns_, factor_, weighting_, tail_, block_, sums_, state)
            head.cursor = 1  # what the fan has left is for the blocks
            tally.work += free * (50.0 + columns.stride + held * (10.0 + held + 0.2 * columns.stride))
            continue
        term, fitting = ANY_TERM, 200.0 + (held + width) ** 2 * (5.0 + 0.1 * columns.stride)
        if not done and free and held + min(width, _BOUNDED) <= head.high and held + width <= skipping.rank:
            if head.kind == UNOPENED:
                fixed = factorise(terms_, columns_, factor_, block_, state, width)
                if fixed >= 0 and not halted(factor_.halt):
                    open_node(columns_, factor_, weighting_, inverses_, head, tally.level, fixed, width)
                tally.work += fitting * (head.kind == UNOPENED)  # so that sharing tasks adds no work
            if head.kind == BACKWARD:
                follow(inverses_, head, tally.level, state)
                term = judge(terms_, weighting_, skipping_, inverses_, costs_, head, tally.level, state)
                tally.work += 200.0 + width**2 * (4.0 + 0.03 * width)
                done = term == SKIPPED
        # A tail that is long for the room that is left would mostly be models that are too large.
        longest = 0 if signed else min(TAIL_TERMS, 4 * (head.high - held))
        if not done and (full or (free <= longest and width <= TAIL_COLUMNS)):
            width *= not full
            tally.work += fitting + (3 << free if width else 0)
            if skipping.dry and head.kind == BACKWARD:
                tally.level -= 1
                continue
            fixed = factorise(terms_, columns_, factor_, block_, state, width)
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
        while term == ANY_TERM and state[walk_.order[place]] != FREE:
            place += 1
        term = walk_.order[place] if term == ANY_TERM else term
        child, below = at(state, terms.p), walk.heads[tally.level + 1]
        copy(child, state, terms.p)
        below.low, below.high, below.cursor = head.low, head.high, 0
        inherit(inverses_, head, below, tally.level)
        tally.level += decide(terms_, child, term, walk_.first[term])
        if not decide(terms_, state, term, 1 - walk_.first[term]):
            head.high = -1
    tally.nodes = totals.models + skipping.models[0]
