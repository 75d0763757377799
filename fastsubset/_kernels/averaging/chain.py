"""MC³ (Madigan and York, 1995) for least squares: a Metropolis chain over the valid models."""

import math

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._kernels.runtime.compile import entry, inline, kernel
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.tree.layout import Columns, Reflections, Terms
from fastsubset._kernels.tree.sweep import sweep_column

from .block import factorise, fit_cost, fit_one, has_wrong_sign
from .elementary import uniform
from .layout import NEVER, Atlas, Block, Chain, Draws, Screen, Swept, Weighting
from .moves import accept, flip, is_allowed, propose, redraw
from .neighbours import build_screen, screened_rss, swept_rss, unsweep
from .tail import terms_held

_REFRESH = 16  # draws between rebuilds of the swept matrix


@inline
def _log_weight(weighting: Weighting, size: int, held: int, rss: float) -> float:
    fit = weighting.power * math.log(max(rss, RSS_FLOOR) + weighting.shift)
    return weighting.level[size] + weighting.prior[held] - fit


@kernel
def _refit(
    terms: Terms, columns: Columns, factor: Reflections, weighting: Weighting, block: Block, chain: Chain
) -> None:
    status = chain.status[0]
    fit_one(terms, columns, factor, block, chain.which)
    status.size = block.size[0]
    status.log_weight = _log_weight(weighting, status.size, terms_held(terms, chain.which), block.length[0] ** 2)
    status.work += fit_cost(terms, columns, status.size)


@inline
def _follow(terms: Terms, columns: Columns, swept: Swept, chain: Chain, term: int) -> None:
    """Sweep on a term in which the matrix differs from the chain's model."""
    for column in range(terms.starts[term], terms.starts[term + 1]):
        sweep_column(swept.matrix, swept.stride, columns.p + 1, column, swept.minor)
        chain.status[0].work += 20.0 + 0.3 * swept.stride * swept.stride
    swept.terms[term] = chain.which[term]


@kernel
def _move(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    block: Block,
    screen: Screen,
    swept: Swept,
    chain: Chain,
    atlas: Atlas,
    heat: float,
    limit: float,
) -> None:
    """Step towards the weights raised to the power 1 / heat, until a draw is due or the work reaches the limit."""
    status, held = chain.status[0], terms_held(terms, chain.which)
    for term in range(terms.p if swept.used else 0):
        if swept.terms[term] != chain.which[term] and status.work < limit:
            _follow(terms, columns, swept, chain, term)
    rank = -1 if swept.used else build_screen(terms, columns, screen, chain.which, factor.halt)
    while status.due and status.work < limit and not halted(factor.halt):
        count = propose(chain, atlas)
        flip(chain, count)
        status.due -= 1
        status.work += 40.0
        new, size, new_held, pivots = NEVER, status.size, held, 0
        bar = status.log_weight + heat * math.log(uniform(chain.random))
        if count and is_allowed(terms, chain, count):
            for index in range(count):
                term = chain.flips[index]
                new_held += 2 * chain.which[term] - 1
                for column in range(terms.starts[term], terms.starts[term + 1]):
                    swept.pivots[pivots] = column
                    pivots += 1
                    size += 2 * chain.which[term] - 1
            swept.pivots[pivots] = columns.p
            rss = swept_rss(swept, pivots) if swept.used else screened_rss(columns, screen, swept.pivots, pivots, rank)
            status.work += pivots * 0.3 * (pivots * pivots if swept.used else columns.stride * (status.size + 4))
            new = _log_weight(weighting, size, new_held, rss) if swept.used or rss > 0.0 else math.inf
            if new > bar and not swept.used:  # the screen only rejects; the QR decides the rest
                valid = fit_one(terms, columns, factor, block, chain.which)
                size = block.size[0]
                new = _log_weight(weighting, size, new_held, block.length[0] ** 2) if valid else NEVER
                status.work += 2.0 * fit_cost(terms, columns, size)
            if new > bar and weighting.signed:
                size = factorise(terms, columns, factor, block, chain.which, 0)
                new = NEVER if size < 0 or has_wrong_sign(columns, factor, weighting, size) else new
                status.work += fit_cost(terms, columns, size)
        if not new > bar:
            flip(chain, count)
            continue
        accept(chain, count)
        status.log_weight, status.size, held = new, size, new_held
        if swept.used:
            for index in range(count):
                _follow(terms, columns, swept, chain, chain.flips[index])
        else:
            rank = build_screen(terms, columns, screen, chain.which, factor.halt)


@entry
def run_chain(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    weighting: Weighting,
    block: Block,
    screen: Screen,
    swept: Swept,
    chain: Chain,
    atlas: Atlas,
    draws: Draws,
    heat: float,
    budget: float,
) -> int:
    """Work for about `budget` nanoseconds, or until `draws` is full. Returns how many were drawn."""
    terms_, columns_, factor_, weighting_ = pointers(terms), pointers(columns), pointers(factor), pointers(weighting)
    block_, screen_, swept_, chain_ = pointers(block), pointers(screen), pointers(swept), pointers(chain)
    atlas_, draws_, status = pointers(atlas), pointers(draws), chain.status[0]
    made, limit = 0, status.work + budget
    while made < draws.models and status.work < limit:
        if not status.due:
            status.due = chain.thinning
            if redraw(terms_, chain_, atlas_) or not status.draws:
                _refit(terms_, columns_, factor_, weighting_, block_, chain_)
            if swept.used and status.draws % _REFRESH == 0:
                unsweep(terms_, columns_, swept_)
        _move(terms_, columns_, factor_, weighting_, block_, screen_, swept_, chain_, atlas_, heat, limit)
        if not status.due:
            _refit(terms_, columns_, factor_, weighting_, block_, chain_)
        if halted(factor_.halt):  # the chain is void
            break
        if not status.due:
            copy(at(draws_.which, made * terms.p), chain_.which, terms.p)
            draws_.size[made], draws_.rss[made] = status.size, max(block_.length[0] ** 2, RSS_FLOOR)
            status.draws += 1
            made += 1
    return made
