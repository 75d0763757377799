"""The moves of a chain over models. They know nothing of how a model is fitted, so they serve every family."""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import at
from fastsubset._kernels.tree.layout import IN, Terms
from fastsubset._kernels.tree.states import is_settled

from .elementary import uniform
from .layout import Atlas, Chain

_FLIP, _SWAP = 0.55, 0.42  # the shares of these moves; the rest change any number of terms, so no model is out of reach
_TRIES = 4.0  # of each jump, between two draws
_MOST_JUMPS = 0.1  # of the steps


@inline
def _propose_jump(chain: Chain, atlas: Atlas) -> int:
    """Only from near either end of the jump, which is as true after it as before."""
    jump = int(uniform(chain.random) * atlas.jumps)
    count, agreeing = atlas.starts[jump + 1] - atlas.starts[jump], 0
    for index in range(count):
        change = atlas.changes[atlas.starts[jump] + index]
        chain.flips[index] = change >> 1
        agreeing += chain.which[change >> 1] == change & 1
    return count if 4 * min(agreeing, count - agreeing) <= count else 0


@inline
def propose(chain: Chain, atlas: Atlas) -> int:
    """Choose the terms to change, and return how many. Each move is as likely as its reverse."""
    if atlas.jumps and uniform(chain.random) < min(_TRIES * atlas.jumps / chain.thinning, _MOST_JUMPS):
        return _propose_jump(chain, atlas)
    kind, held = uniform(chain.random), chain.status[0].held
    if _FLIP <= kind < _FLIP + _SWAP:
        if held == 0 or held == chain.movable:
            return 0
        chain.flips[0] = chain.members[int(uniform(chain.random) * held)]
        chain.flips[1] = chain.members[held + int(uniform(chain.random) * (chain.movable - held))]
        return 2
    count = 0
    while count < chain.movable and (count == 0 or (kind >= _FLIP and (count == 1 or uniform(chain.random) < 0.5))):
        term = chain.members[int(uniform(chain.random) * chain.movable)]
        for earlier in range(count):
            if chain.flips[earlier] == term:
                return 0
        chain.flips[count] = term
        count += 1
    return count


@inline
def flip(chain: Chain, count: int) -> None:
    """Make the proposed changes to `which`, or take them back."""
    for index in range(count):
        chain.which[chain.flips[index]] ^= 1


@inline
def is_allowed(terms: Terms, chain: Chain, count: int) -> bool:
    for index in range(count):
        if not is_settled(terms, chain.which, chain.flips[index], chain.which[chain.flips[index]]):
            return False
    return True


@inline
def accept(chain: Chain, count: int) -> None:
    """Keep the changes that `flip` made."""
    status = chain.status[0]
    for index in range(count):
        term = chain.flips[index]
        edge = status.held - (chain.which[term] != IN)
        status.held += 2 * chain.which[term] - 1
        other, place = chain.members[edge], chain.place[term]
        chain.members[place], chain.members[edge] = other, term
        chain.place[other], chain.place[term] = place, edge


@inline
def _holds(terms: Terms, atlas: Atlas, model: int, term: int) -> int:
    return at(atlas.bits, model * ((terms.p + 8) >> 3))[term >> 3] >> (7 - (term & 7)) & 1


@kernel
def _is_known(terms: Terms, chain: Chain, atlas: Atlas) -> bool:
    low, high = 0, atlas.models
    while low < high:
        middle, term = (low + high) >> 1, 0
        while term < terms.p and _holds(terms, atlas, middle, term) == chain.which[term]:
            term += 1
        if term == terms.p:
            return True
        low, high = (middle + 1, high) if chain.which[term] == IN else (low, middle)
    return False


@kernel
def redraw(terms: Terms, chain: Chain, atlas: Atlas) -> bool:
    """A Gibbs step: from a known model, go to any known one by its exact weight. Returns whether the chain moved."""
    if not _is_known(terms, chain, atlas):
        return False
    low, high, share = 0, atlas.models - 1, uniform(chain.random)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if atlas.cumulative[middle] < share else (low, middle)
    count = 0
    for term in range(terms.p):
        chain.flips[count] = term
        count += _holds(terms, atlas, low, term) != chain.which[term]
    flip(chain, count)
    accept(chain, count)
    return count > 0
