"""The moves of a chain whose models are fitted outside the kernels."""

from fastsubset._kernels.averaging.layout import Atlas, Chain, Draws
from fastsubset._kernels.averaging.moves import accept, flip, is_allowed, propose, redraw
from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import Pointer, at, copy, pointers
from fastsubset._kernels.tree.layout import Terms


@entry
def suggest(terms_: Terms, chain_: Chain, atlas_: Atlas, start: Pointer, gibbs: bool, draws_: Draws) -> None:
    """Go to `start`, and take the atlas's Gibbs step if asked. Then fill `draws` with independent proposals from there.

    A proposal's size is 0 if it changes nothing or breaks a constraint, and otherwise 1.
    """
    terms, chain, atlas, draws = pointers(terms_), pointers(chain_), pointers(atlas_), pointers(draws_)
    count = 0
    for term in range(terms.p):
        chain.flips[count] = term
        count += start[term] != chain.which[term]
    flip(chain, count)
    accept(chain, count)
    if gibbs:
        redraw(terms, chain, atlas)
    for model in range(draws.models):
        count = propose(chain, atlas)
        flip(chain, count)
        draws.size[model] = count > 0 and is_allowed(terms, chain, count)
        copy(at(draws.which, model * terms.p), chain.which, terms.p)
        flip(chain, count)
