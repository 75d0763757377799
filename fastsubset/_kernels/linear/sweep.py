"""Sweeps towards the best additive bound, in single precision. Nothing here has to be right: it only steers.

They work on the correlation form of H, in units where keeping a column costs 1. Mates lie in neighbouring lanes, so
`across` gives each column its mate's value. A column without a mate has no link and no twist.
"""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    SINGLES,
    across,
    below,
    combine,
    either,
    larger,
    load,
    magnitude,
    padded,
    root,
    smaller,
    store,
    total,
    with_sign,
    woven,
    zeros,
)
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import Node, Relaxation, Scratch

from . import guess
from .guess import line, plane
from .update import pool

# `python -m benchmarks.branching constants` fits these.
STEP = 0.75  # the share of the news that a column hears
MOMENTUM = 0.15  # of V
LEAST_TANGLE = 0.006  # keeps every weight above 1
KICK = 0.012  # keeps V from collapsing to a lower rank, which it could not leave
TWIST_RATE = 1.25
TWIST_STEP = 0.5  # at most
MOST_TWIST = 0.96


@inline
def _levels(node: Node, relaxation: Relaxation, start: int) -> None:
    """Set a twist that some slack can meet, and the ζ at which three of the pair's four patterns then tie."""
    lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
    slack, link = load(planes, guess.NEXT_SLACK * step), load(lines, guess.LINK * step)
    twist, base = load(planes, guess.NEXT_TWIST * step), load(planes, guess.BASE * step)
    room = either(magnitude(link), 1.0 - slack * slack * (1.0 - link * link), 0.0)
    twist = with_sign(smaller(magnitude(twist), MOST_TWIST * root(smaller(room, across(room)))), twist)
    cosine = root(1.0 - twist * twist)
    level = either(across(base), either(base, (1.0 + twist) / cosine, twist + cosine), 1.0)
    store(lines, guess.TWIST * step, twist)
    store(lines, guess.LEVEL * step, level)


@inline
def _best_slack(level: Any, r: Any, own: Any, shared: Any, link: Any, twist: Any, slack: Any) -> Any:
    """Given the mate's. It makes (a − 2bp + cp²) / (α + 2βp − γp²) least."""
    mate, left, theirs = across(slack), across(level - slack * r), across(own)
    room, lean = 1.0 - mate * mate, link * mate
    x, y, k0, k1 = level * room - twist * left, r * room - lean * left, twist * mate, lean * mate
    mixed = shared * room + k1 * theirs
    a, b = x * x + k0 * k0 * theirs, x * y + k0 * mixed
    c = y * y + own * room * room + k1 * (shared * room + mixed)
    alpha, beta, gamma = room - twist * twist, twist * lean, room + lean * lean
    square, linear = beta * beta + alpha * gamma, b * beta + 0.5 * (alpha * c - a * gamma)
    least = root(larger(linear * linear + square * (a * c - b * b), 0.0)) - linear
    best = (square * b + least * beta) / (square * c + least * gamma)
    return with_sign(larger(magnitude(best), 1e-3), best)


@inline
def _answer(node: Node, relaxation: Relaxation, start: int, r: Any, g1: Any, g2: Any, g3: Any, grouped: bool) -> None:
    """The W, a and V of sixteen columns that are best for this r and g."""
    lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
    link, share = load(lines, guess.LINK * step), load(relaxation.share, start)
    twist, level = load(lines, guess.TWIST * step), load(lines, guess.LEVEL * step)
    own, ratio = g1 * g1 + g2 * g2 + g3 * g3, below(0.0, share)
    shared = g1 * across(g1) + g2 * across(g2) + g3 * across(g3) + (0.9 * LEAST_TANGLE) * link
    store(relaxation.pull, start, r * r)
    store(relaxation.tangle, start, own)
    if grouped:
        size = with_sign(root(larger((r * r + load(planes, guess.OTHER_PULL * step)) * share, 1e-6)), r)
        r, ratio, own = size, ratio * r / size, (own + load(planes, guess.OTHER_TANGLE * step)) * share
    own, slack = smaller(own, 1e6) + LEAST_TANGLE, load(planes, guess.NEXT_SLACK * step)
    slack = woven(_best_slack(level, r, own, shared, link, twist, slack), slack)
    slack = woven(slack, _best_slack(level, r, own, shared, link, twist, slack))
    diagonal, off, left = 1.0 - slack * slack, link * slack * across(slack) - twist, level - slack * r
    inverse = 1.0 / (diagonal * across(diagonal) - off * off)
    same, cross = across(diagonal) * inverse, off * inverse
    mean, turn, carry = same * left + cross * across(left), same * slack, cross * across(slack)
    store(lines, guess.STEP_OF_A * step, mean * slack * ratio - load(planes, guess.A * step))
    store(planes, guess.A * step, mean * slack * ratio)
    _turn(node, relaxation, start, 0, (turn * g1 + carry * across(g1)) * slack)
    _turn(node, relaxation, start, 1, (turn * g2 + carry * across(g2)) * slack)
    _turn(node, relaxation, start, 2, (turn * g3 + carry * across(g3)) * slack)
    first, second = turn * own + carry * shared, turn * shared + carry * across(own)
    store(lines, guess.VARIANCE * step, first * turn + second * carry)
    store(lines, guess.COVARIANCE * step, first * across(carry) + second * across(turn))
    store(lines, guess.SLACK * step, slack)
    store(lines, guess.MEAN * step, mean)
    store(lines, guess.SAME * step, same)
    store(lines, guess.RATIO * step, ratio)


@inline
def _turn(node: Node, relaxation: Relaxation, start: int, column: int, best: Any) -> None:
    v, noise = plane(node, guess.V1 + column), load(relaxation.seeds, column * node.width + start)
    store(v, start, best * (1.0 + MOMENTUM) + (KICK * noise - MOMENTUM * load(v, start)))


@inline
def _review(node: Node, relaxation: Relaxation, start: int) -> Any:
    """Step the twist towards where the fourth pattern has no chance. Returns how far each column is dropped."""
    lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
    twist, level = load(lines, guess.TWIST * step), load(lines, guess.LEVEL * step)
    mean, variance = load(lines, guess.MEAN * step), load(lines, guess.VARIANCE * step)
    covariance, base = load(lines, guess.COVARIANCE * step), load(planes, guess.BASE * step)
    cosine, staying = root(1.0 - twist * twist), level - mean - twist * across(mean)
    secant = 1.0 / cosine
    dropped = either(base, 1.0 - staying * either(across(base), secant, 1.0), mean * either(across(base), cosine, 1.0))
    dropped = either(load(relaxation.share, start), smaller(larger(dropped, 0.0), 1.0), 0.0)
    alike = below(1.0, dropped + across(dropped))
    afresh = either(covariance + across(covariance), below(across(dropped), dropped), alike)
    base = either(magnitude(twist), base, afresh)
    flip, x, y = either(base, staying, mean), 1.0 - 2.0 * base, (0.0 - twist) * base
    first, second = x * variance + y * covariance, x * covariance + y * across(variance)
    bend = (first * x + second * y + flip * flip) * across(load(lines, guess.SAME * step))
    twisting = (first * across(y) + second * across(x) + flip * across(flip)) * TWIST_RATE / (bend + across(bend))
    size = magnitude(twist) - larger(smaller(twisting, TWIST_STEP), -TWIST_STEP)
    size = either(magnitude(load(lines, guess.LINK * step)), smaller(size, across(size)), 0.0)
    size, slack = smaller(larger(size, 0.0), MOST_TWIST), load(lines, guess.SLACK * step)
    shrink = either(base * across(base), smaller(root(1.0 - size * size) * secant, 1.0), 1.0)
    store(planes, guess.NEXT_TWIST * step, with_sign(size, magnitude(base - across(base)) - 0.5))
    store(planes, guess.NEXT_SLACK * step, slack * shrink)
    store(planes, guess.BASE * step, base)
    store(lines, guess.DROPPED * step, dropped)
    store(relaxation.weight, start, 1.0 / (slack * slack))
    return dropped


@kernel
def sweep(node: Node, relaxation: Relaxation, caution: float, grouped: bool) -> tuple[float, float]:
    """Improve a, V and W, as if the coupling were `caution` times stronger.

    Returns how many columns the relaxation drops, and how undecided it is about them.
    """
    free, heard, unit = node.head.free, plane(node, guess.HEARD), 1.0 / math.sqrt(node.head.price)
    a, v1, v2, v3 = plane(node, guess.A), plane(node, guess.V1), plane(node, guess.V2), plane(node, guess.V3)
    width = padded(free, SINGLES)
    for start in range(0, width, SINGLES):
        _levels(node, relaxation, start)
    for start in range(0, width, SINGLES):
        slab = at(relaxation.coupling, start * width)
        r = g1 = g2 = g3 = s = h1 = h2 = h3 = zeros(a)
        for index in range(0, 0 if halted(node.halt) else free, 2):
            even, odd = load(slab, index * SINGLES), load(slab, (index + 1) * SINGLES)
            r, s = r + even * a[index], s + odd * a[index + 1]
            g1, h1 = g1 + even * v1[index], h1 + odd * v1[index + 1]
            g2, h2 = g2 + even * v2[index], h2 + odd * v2[index + 1]
            g3, h3 = g3 + even * v3[index], h3 + odd * v3[index + 1]
        lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
        true = load(lines, guess.TARGET * step) * unit - (r + s)
        r = larger(smaller(true * STEP + load(heard, start) * (1.0 - STEP), 1e3), -1e3)
        store(heard, start, r)
        tilt = load(planes, guess.TILT * step)  # until a sheared pair changes roles, the weaker does not push
        against = (0.0 - tilt - across(tilt)) * r * across(r)
        r = either(against * below(magnitude(r), magnitude(across(r))), r * -1e-3, r)
        store(lines, guess.NEWS * step, true - r)
        _answer(node, relaxation, start, r, (g1 + h1) * caution, (g2 + h2) * caution, (g3 + h3) * caution, grouped)
    drops = doubts = zeros(a)
    for start in range(0, width, SINGLES):
        dropped = _review(node, relaxation, start)
        drops += dropped
        doubts += dropped * (1.0 - dropped)
    node.tally.work += 40.0 + width * (6.5 + 0.05 * free)
    return total(drops), total(doubts)


@kernel
def _share_within_terms(node: Node, scratch: Scratch, own: Pointer, others: Pointer) -> None:
    """Tell each column the sum of `own` over the other columns of its term."""
    for index in range(node.head.free):
        scratch.second[index] = own[index]
    pool(node, scratch, scratch.second)
    for index in range(node.head.free):
        others[index] = max(scratch.second[index] - own[index], 0.0)


@kernel
def estimate(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool) -> tuple[float, float]:
    """After a sweep, the least RSS + price * (columns kept): what it would prove now, and what it is heading for."""
    head, steps, unit = node.head, line(node, relaxation, guess.STEP_OF_A), 1.0 / math.sqrt(node.head.price)
    cost, extra = line(node, relaxation, guess.SPREAD), line(node, relaxation, guess.MIXED)
    width, proved, hoped = padded(head.free, SINGLES), zeros(steps), zeros(steps)
    for start in range(0, width, SINGLES):
        lines, planes, step = at(relaxation.lines, start), at(node.guess, start), node.width
        news = load(lines, guess.NEWS * step)
        news -= combine(steps, 1, at(relaxation.coupling, start * width), SINGLES, start, head.free)
        a = load(planes, guess.A * step)
        twist, slack = load(lines, guess.TWIST * step), load(lines, guess.SLACK * step)
        ratio, level = load(lines, guess.RATIO * step), load(lines, guess.LEVEL * step)
        common = a * load(lines, guess.TARGET * step) * unit
        common -= load(lines, guess.MEAN * step) * level * ratio * ratio
        tied = either((0.0 - twist) * load(planes, guess.BASE * step), 1.0 / (1.0 - twist), 1.0)
        hoped += common + a * news + either(load(relaxation.share, start), tied, 0.0)
        proved += common - a * news
        z = level * ratio + slack * news
        both = z * (z - twist * across(z)) / (1.0 - twist * twist) - z * z
        store(cost, start, z * z)
        store(extra, start, both + across(both))
    if grouped:
        _share_within_terms(node, scratch, relaxation.pull, plane(node, guess.OTHER_PULL))
        _share_within_terms(node, scratch, relaxation.tangle, plane(node, guess.OTHER_TANGLE))
        _share_within_terms(node, scratch, cost, scratch.third)
        for index in range(head.free):
            cost[index] = (cost[index] + scratch.third[index]) * relaxation.share[index]
    for start in range(0, width, SINGLES):
        one, live = load(cost, start), below(0.0, load(relaxation.share, start))
        least = smaller(smaller(one, live) + across(live), one + across(one) + load(extra, start))
        proved += 0.5 * smaller(least, across(least))
    node.tally.work += 25.0 + width * (0.7 + 0.012 * head.free)
    return head.rss + head.price * total(proved), head.rss + head.price * total(hoped)
