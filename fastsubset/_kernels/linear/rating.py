"""The term to branch on: a small network rates each free column by what the relaxation says of it.

The choice changes the size of the tree, and never the answer. `benchmarks.branching` fits the network.
"""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    SINGLES,
    across,
    below,
    larger,
    load,
    magnitude,
    padded,
    root,
    rough_log,
    store,
    total,
    zeros,
)
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import Node, Relaxation

from . import guess
from .guess import line

TRAITS = 21  # of a column; in Relaxation.traits, each group of lanes has this many lines
UNITS = 16  # each is a row of Relaxation.network: a weight for each trait, a bias, and the weight of its output


@inline
def _put_log(traits: Pointer, line: int, lanes: object) -> None:
    store(traits, line * SINGLES, rough_log(zeros(traits) + lanes))


@kernel
def _describe(node: Node, relaxation: Relaxation, gap: float) -> None:
    head, doubts, width = node.head, line(node, relaxation, guess.SPARE), padded(node.head.free, SINGLES)
    all_doubts = all_logs = zeros(doubts)
    inflation = line(node, relaxation, guess.MEAN)
    for index in range(width):
        inflation[index] = node.matrix[index * (head.stride + 1)] if index < head.free else 1.0
    for start in range(0, width, SINGLES):
        all_logs += rough_log(load(inflation, start))
        dropped = load(line(node, relaxation, guess.DROPPED), start)
        store(doubts, start, dropped * (1.0 - dropped))
        all_doubts += load(doubts, start)
    for start in range(0, width, SINGLES):
        closest = to_doubtful = to_dropped = zeros(doubts)  # squared couplings to the other columns
        for index in range(head.free):
            coupling = load(relaxation.coupling, start * width + index * SINGLES)
            square = coupling * coupling
            closest = larger(square, closest)
            to_doubtful += square * doubts[index]
            to_dropped += square * line(node, relaxation, guess.DROPPED)[index]
        lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
        share, weight = larger(load(relaxation.share, start), 1e-3), load(relaxation.weight, start)
        dropped, target = load(lines, guess.DROPPED * step), load(lines, guess.TARGET * step)
        link = load(lines, guess.LINK * step)
        alone = load(planes, guess.HEARD * step) - link * across(load(planes, guess.A * step))
        pull = (alone * alone + load(planes, guess.OTHER_PULL * step)) * share
        tangle = (load(relaxation.tangle, start) + load(planes, guess.OTHER_TANGLE * step)) * share
        keeping = dropped * (1.0 - root(pull / weight)) + tangle / (weight - 1.0)  # about what that adds to the bound
        traits = at(relaxation.traits, start * TRAITS)
        store(traits, 0, 4.0 * dropped)
        _put_log(traits, 1, weight - 0.99)
        _put_log(traits, 2, pull + 0.01)
        _put_log(traits, 3, tangle + 0.003)
        _put_log(traits, 4, target * target * (1.0 / max(head.price, 1e-30)) + 0.01)
        _put_log(traits, 5, share)
        _put_log(traits, 6, magnitude(keeping) / (share * max(gap, 1e-6)) + 0.01)
        _put_log(traits, 7, to_doubtful + 1e-4)
        _put_log(traits, 8, to_dropped + 1e-3)
        _put_log(traits, 9, 1.001 - closest)
        _put_log(traits, 10, gap + 0.03)
        _put_log(traits, 11, float(head.high - head.size))
        _put_log(traits, 12, float(head.free))
        _put_log(traits, 13, total(all_doubts) + 0.1)
        _put_log(traits, 14, 1.001 - link * link)
        store(traits, 15 * SINGLES, 4.0 * load(lines, guess.TWIST * step))
        _put_log(traits, 16, link * link * across(load(doubts, start)) + 1e-3)
        tilted = below(0.0, magnitude(load(planes, guess.TILT * step)))
        store(traits, 19 * SINGLES, 2.0 * tilted + 4.0 * across(tilted))
        store(traits, 20 * SINGLES, rough_log(load(inflation, start)) - total(all_logs) / head.free)
        kept, left = load(lines, guess.IF_KEPT * step), load(lines, guess.IF_DROPPED * step)
        _put_log(traits, 17, larger(kept, 0.0) / max(gap, 0.03) + 0.01)
        _put_log(traits, 18, larger(left, 0.0) / max(gap, 0.03) + 0.01)


@kernel
def branching_term(node: Node, relaxation: Relaxation, gap: float) -> int:
    free, ratings, best = node.head.free, line(node, relaxation, guess.SPARE), 0
    _describe(node, relaxation, gap)
    for start in range(0, free, SINGLES):
        traits, rating = at(relaxation.traits, start * TRAITS), zeros(ratings)
        for unit in range(UNITS):
            weights = at(relaxation.network, unit * (TRAITS + 2))
            signal = zeros(ratings) + weights[TRAITS]
            for trait in range(TRAITS):
                signal += load(traits, trait * SINGLES) * weights[trait]
            rating += larger(signal, 0.0) * weights[TRAITS + 1]
        store(ratings, start, rating)
    for index in range(free):
        best = index if ratings[index] > ratings[best] else best
    node.tally.work += free * (3.0 + 0.03 * free)
    return node.term[best]
