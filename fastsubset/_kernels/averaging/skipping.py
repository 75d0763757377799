"""An upper bound on the summed weight of a node's models, and the account of the nodes that a sum skips.

A power of the RSS is at most a sum of exponentials, one in each lane. With costs that add up, each exponential is a
product over the terms, and so is its sum over the models. docs/methods.md derives this.
"""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, magnitude, smaller, store, total, zeros
from fastsubset._kernels.runtime.maths import exp
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Terms
from fastsubset._kernels.tree.states import implied_by, links_from

from .costs import choose_term, find_costs
from .elementary import UNDERFLOW
from .inverse import owners, row_of
from .layout import NEVER, TAIL_TERMS, Costs, Inverses, Skipping, Weighting
from .tail import terms_held

SKIPPED, ANY_TERM = -1, -2
_DIVISIBLE = 2.5  # a node above the blocks must be so much lighter, since it costs little to bound its parts
_LOST = 1e-200  # more than underflow can take from a sum of products


@inline
def _width(terms: Terms, term: int) -> int:
    return terms.starts[term + 1] - terms.starts[term]


@kernel
def _set_levels(terms: Terms, weighting: Weighting, costs: Costs, head: Any, state: Pointer) -> tuple[int, int]:
    """By the columns kept, the most that size and prior add to a log weight. Returns the least and most allowed."""
    least, most, held, free, widest = head.free + 1, -1, 0, 0, 1
    if weighting.by_terms:
        held = terms_held(terms, state)
        for term in range(terms.p):
            if state[term] == FREE:
                free, widest = free + 1, max(widest, _width(terms, term))
    for kept in range(head.free + 1):
        level = weighting.level[head.size + kept]
        if weighting.by_terms:
            prior = NEVER
            for added in range(max((kept + widest - 1) // widest, free - head.free + kept), min(kept, free) + 1):
                prior = max(prior, weighting.prior[held + added])
            level += prior
        costs.level[kept] = level
        if level > NEVER / 2:
            least, most = min(least, kept), kept
    return least, most


@kernel
def _looks_heavy(weighting: Weighting, inverses: Inverses, costs: Costs, head: Any, level: int, bar: float) -> bool:
    """A guess, from dropping each column alone."""
    kept, rss = head.free, head.rss + weighting.shift
    price = (costs.level[kept - 1] - costs.level[kept]) * rss / weighting.power
    for column in range(head.free):
        cost = row_of(inverses, level, -1)[column] ** 2 / row_of(inverses, level, column)[column]
        if cost < price:
            kept, rss = kept - 1, rss + cost
    return costs.level[kept] - weighting.power * math.log(rss) > bar


@kernel
def _has_free_links(terms: Terms, state: Pointer) -> bool:
    """Whether the constraints rule out some choice of the free terms."""
    for term in range(terms.p):
        for link in links_from(terms, term, IN):
            other, wanted = implied_by(terms, link)
            if state[term] == FREE and state[other] != wanted:
                return True
    return False


@kernel
def _count(terms: Terms, costs: Costs, head: Any, state: Pointer) -> int:
    """The node's models, if any choice of its free terms is allowed."""
    ways, models = costs.ways, 0
    for kept in range(head.free + 1):
        ways[kept] = kept == 0
    for term in range(terms.p):
        for kept in range(head.free if state[term] == FREE else -1, _width(terms, term) - 1, -1):
            ways[kept] += ways[kept - _width(terms, term)]
    for kept in range(head.free + 1):
        models += ways[kept] * (costs.level[kept] > NEVER / 2)
    return models


@inline
def _later(costs: Costs, column: int) -> Pointer:
    """By the columns kept before this one, lanes of the sum over the choices from it on."""
    return at(costs.later, column * (column + 1) // 2 * DOUBLES)


@kernel
def _weigh(
    terms: Terms,
    weighting: Weighting,
    skipping: Skipping,
    costs: Costs,
    head: Any,
    term: Pointer,
    constant: float,
    price: float,
) -> float:
    """The bound, over the weight of the threshold. Each lane's factor is left in `costs.scale`."""
    width, rss, top = head.free, head.rss + weighting.shift, NEVER
    for kept in range(width + 1):
        costs.level[kept] += price * kept
        top = max(top, costs.level[kept])
    for lane in range(0, width + 1, DOUBLES):
        store(costs.level, lane, exp(smaller(larger(load(costs.level, lane) - top, UNDERFLOW), 0.0)))
    for kept in range(width + 1):
        store(_later(costs, width), kept * DOUBLES, zeros(costs.later) + costs.level[kept])
    rates = load(skipping.rates, 0) / rss
    logs = load(skipping.heights, 0) - rates * constant
    end = width
    while end:
        wide = _width(terms, term[end - 1])
        start = end - wide
        lead = (price - rates * costs.cost[start]) * float(wide)  # of dropping the term, over keeping it
        ratio, drops = exp(larger(0.0 - magnitude(lead), UNDERFLOW)), below(0.0, lead)
        keep, drop = larger(ratio, 1.0 - drops), larger(ratio, drops)
        store(costs.keep, start * DOUBLES, keep)
        store(costs.drop, start * DOUBLES, drop)
        logs += larger(lead, 0.0)
        before, after = _later(costs, start), _later(costs, end)
        for kept in range(0, (start + 1) * DOUBLES, DOUBLES):
            store(before, kept, drop * load(after, kept) + keep * load(after, kept + wide * DOUBLES))
        end = start
    logs += top - price * width - weighting.power * math.log(rss) + head.slack - skipping.threshold
    scale = exp(smaller(-UNDERFLOW, larger(UNDERFLOW, logs)))
    store(costs.scale, 0, scale)
    return total(scale * (load(costs.later, 0) + _LOST))


@kernel
def _record(
    terms: Terms, skipping: Skipping, costs: Costs, term: Pointer, width: int, state: Pointer, weight: float
) -> None:
    """After `_weigh`: add the bounds on the weight of the models that hold each term, and of those that lack it."""
    skipping.weight[0] += weight
    for other in range(terms.p):
        skipping.holding[other] += weight * (state[other] == IN)
        skipping.lacking[other] += weight * (state[other] == OUT)
    earlier, scale, start = costs.earlier, load(costs.scale, 0), 0
    store(earlier, 0, zeros(earlier) + 1.0)
    while start < width:
        wide = _width(terms, term[start])
        keep, drop = load(costs.keep, start * DOUBLES), load(costs.drop, start * DOUBLES)
        after, holding, lacking = _later(costs, start + wide), zeros(earlier), zeros(earlier)
        for kept in range((start + 1) * DOUBLES, (start + wide + 1) * DOUBLES, DOUBLES):
            store(earlier, kept, zeros(earlier))
        for kept in range(start * DOUBLES, -1, -DOUBLES):
            sums, further = load(earlier, kept), kept + wide * DOUBLES
            holding += sums * load(after, further)
            lacking += sums * load(after, kept)
            store(earlier, further, load(earlier, further) + keep * sums)
            store(earlier, kept, drop * sums)
        skipping.holding[term[start]] += total(scale * (keep * holding + _LOST))
        skipping.lacking[term[start]] += total(scale * (drop * lacking + _LOST))
        start += wide


@kernel
def judge(
    terms: Terms,
    weighting: Weighting,
    skipping: Skipping,
    inverses: Inverses,
    costs: Costs,
    head: Any,
    level: int,
    state: Pointer,
) -> int:
    """Skip an opened node if it is light enough. Otherwise name the term on which to divide it."""
    least, most = _set_levels(terms, weighting, costs, head, state)
    if least > most:
        return SKIPPED
    models, term = 0, owners(inverses, level)
    if skipping.counted:
        if _looks_heavy(weighting, inverses, costs, head, level, skipping.threshold) or _has_free_links(terms, state):
            return ANY_TERM
        models = _count(terms, costs, head, state)
    constant, price = find_costs(terms, weighting, inverses, costs, head, level, least, most)
    weight = _weigh(terms, weighting, skipping, costs, head, term, constant, price)
    if not weight * (1.0 if head.free <= TAIL_TERMS else _DIVISIBLE) <= 1.0:
        return ANY_TERM if skipping.counted else choose_term(inverses, costs, level, head.free)
    _record(terms, skipping, costs, term, head.free, state, weight)
    skipping.models[0] += models
    return SKIPPED
