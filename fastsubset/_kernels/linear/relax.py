"""How hard to try for the additive bound at one node, and at what price per column."""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import halted
from fastsubset._kernels.tree.layout import Limits, Node, Relaxation, Scratch, Terms
from fastsubset._kernels.tree.states import narrow

from .bound import fix_terms, raise_bounds
from .guess import start_guess
from .majorant import is_majorant
from .sweep import estimate, sweep

# These steer the effort only, and `python -m benchmarks.branching constants` fits them. Gaps and margins are in prices.
SWEEPS = 16  # at most, per node
ROOT_SWEEPS = 50  # where there is no parent's guess to start from
LEAST_SWEEPS = 3  # before a node that looks alive is given up
LEAST_ROOT_SWEEPS = 5
HOPELESS = 6.0  # a gap at which it is given up at once
CAUTION = 1.11  # overstates the coupling, so that W is a majorant before the sweeps have converged
MORE_CAUTION = 0.09  # after each W that fails
TRIM_MARGIN = 0.25  # by which the end of the size range must look dead to be worth a proof
FIX_GAP = 0.97  # under which a proof is likely to decide some columns
FIX_LAG = 0.12  # once the bound is this close to where it is heading
FIX_TRIES = 5
PRICE_RATE = 0.22
PRICE_DAMPING = 0.6
PRICE_FALL = 0.4  # at most, as a share of the price, to bring the size back in range
PRICE_RISE = 0.6
PESSIMISM = 0.95  # how far the gap is judged at the ends of the size range, rather than at the relaxation's size

DECIDED = -1.0  # in place of a gap: some terms were decided, and the node is to be visited again


@inline
def limit_slope(node: Node, scratch: Scratch) -> float:
    """By how much the limits fall per column across the live sizes."""
    return (scratch.need[node.head.low] - scratch.need[node.head.high]) / max(node.head.high - node.head.low, 1)


@kernel
def _priced_limits(node: Node, scratch: Scratch, wanted: float) -> tuple[float, float, float]:
    """Of need + price * (columns kept): the largest, that of the live size nearest `wanted`, and how near."""
    head, worst, nearest, distance = node.head, 0.0, 0.0, math.inf
    for size in range(head.low, head.high + 1):
        if scratch.need[size] > 0.0:
            priced = scratch.need[size] + head.price * (size - head.size)
            worst = max(worst, priced)
            if abs(size - wanted) < distance:
                nearest, distance = priced, abs(size - wanted)
    return worst, nearest, distance


@kernel
def relax(
    terms: Terms, node: Node, limits: Limits, scratch: Scratch, relaxation: Relaxation, proofs: bool, fixes: bool
) -> float:
    """Sweep until the node ends or looks sure to live, and return the gap that is left; or DECIDED, if it `fixes`."""
    head, need, caution, gap = node.head, scratch.need, CAUTION, 0.0
    fresh, tries = head.price == 0.0, FIX_TRIES if fixes else 0
    sweeps, least = (ROOT_SWEEPS, LEAST_ROOT_SWEEPS) if fresh else (SWEEPS, LEAST_SWEEPS)
    if fresh:
        mean_cost = (need[head.high] - head.rss) / (head.size + head.free - head.high)
        head.price = max(limit_slope(node, scratch), mean_cost, 1e-30)
    for done in range(1, sweeps + 1):
        drops, doubts = sweep(node, relaxation, caution, terms.grouped)
        proved, hoped = estimate(node, scratch, relaxation, terms.grouped)
        price, relaxed_size = head.price, head.size + head.free - drops
        if not abs(proved) + drops < math.inf:  # diverged: the children start afresh
            start_guess(node, relaxation)
            head.price = 0.0
            return 0.0
        worst, nearest, distance = _priced_limits(node, scratch, relaxed_size)
        easier_end = min(
            need[head.low] + price * (head.low - head.size), need[head.high] + price * (head.high - head.size)
        )
        gap, judged = (worst - hoped) / price, (nearest + PESSIMISM * (worst - nearest) - hoped) / price
        settled = done >= least and (not fresh or distance < 1.0 or head.high > head.low)
        stop = judged > (0.0 if settled else math.inf if fresh else HOPELESS)
        near = tries > 0 and gap < FIX_GAP and proved < worst
        fixing = near and (done == sweeps or (stop and hoped - proved < FIX_LAG * price))
        stop = done == sweeps or (stop and (fixing or not near))
        if proved > worst or fixing or (stop and (fresh or proved > easier_end + TRIM_MARGIN * price)):
            tries -= fixing
            if proofs and is_majorant(node, relaxation, fixing):
                proved = raise_bounds(node, scratch, relaxation, terms.grouped, fresh)
                narrow(terms.p, node, limits, scratch)
                left = (_priced_limits(node, scratch, 0.0)[0] - proved) / price
                if fixing and head.low <= head.high and fix_terms(terms, node, scratch, relaxation, left):
                    return DECIDED
            else:
                caution += MORE_CAUTION
                stop &= not (fixing and tries > 0)
                stop &= not (fresh and proofs)  # all below a fresh node inherit its bound, so it must have one
        if head.low > head.high or halted(node.halt):
            break
        # The price follows the limits' slope, as far as that leaves the relaxation's size among the live ones.
        rate, slope = PRICE_RATE / (doubts + PRICE_DAMPING), limit_slope(node, scratch)
        least_price = price * (1.0 + min(max(rate * (relaxed_size - head.high), -PRICE_FALL), PRICE_RISE))
        most_price = price * (1.0 + min(max(rate * (relaxed_size - head.low), -PRICE_FALL), PRICE_RISE))
        head.price = max(min(max(slope, least_price), most_price), 1e-30)
        if stop:  # only now, or the price would stand still all down a branch of nodes that take one sweep each
            break
    return max(gap, 0.0)
