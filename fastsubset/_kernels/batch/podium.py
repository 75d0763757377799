"""The best models of one search by each of its rules, and the limits that they set.

It does not know the tie rule. Models that come near each other are reported, and Python then decides between them.
"""

import math
from typing import NamedTuple

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.memory import Pointer, at, copy

NEAR = 1e-9  # residual lengths this close might tie, or change places under another rounding of the factor
_NEAR_SCORE = 1e-13  # and scores, relatively
BEYOND_ANY = 1.000001  # the length of a residual, when the response's is 1


class Scales(NamedTuple):
    """One search's rules. A score is slope * f(RSS + shift) + offset, where f is the log or nothing."""

    rules: int
    sizes: int  # from 0
    total: float  # the RSS at a length of 1
    logarithmic: Pointer  # per rule
    shift: Pointer  # per rule
    slope: Pointer  # rules by sizes
    offset: Pointer  # rules by sizes; inf where a size is out of the running


class Podium(NamedTuple):
    """Rules by places. The last place is for the best model that is not wanted."""

    places: int
    terms: int
    score: Pointer  # inf in an empty place
    size: Pointer
    length: Pointer
    which: Pointer  # and by terms


@inline
def score_of(scales: Scales, rule: int, size: int, length: float) -> float:
    place, value = rule * scales.sizes + size, length * length * scales.total + scales.shift[rule]
    if scales.offset[place] == math.inf:
        return math.inf
    return scales.slope[place] * (math.log(value) if scales.logarithmic[rule] else value) + scales.offset[place]


@inline
def _worst_near(scales: Scales, podium: Podium, rule: int, place: int) -> float:
    slot = rule * podium.places + place
    if podium.score[slot] == math.inf:
        return math.inf
    return score_of(scales, rule, podium.size[slot], podium.length[slot] + NEAR) + _NEAR_SCORE * abs(podium.score[slot])


@kernel
def enter(scales: Scales, podium: Podium, which: Pointer, size: int, length: float) -> bool:
    """Give a model its place under each rule, unless it has one. Returns whether it got any."""
    count, placed = podium.terms, False
    for rule in range(scales.rules):
        first, score = rule * podium.places, score_of(scales, rule, size, length)
        if score == math.inf:
            continue
        slot, last, known = first, first + podium.places - 1, False
        while slot <= last and podium.score[slot] <= score and not known:
            known = podium.score[slot] == score
            for term in range(count if known else 0):
                known &= podium.which[slot * count + term] == which[term]
            slot += 1
        if known or slot > last:
            continue
        for later in range(last, slot, -1):
            podium.score[later], podium.size[later] = podium.score[later - 1], podium.size[later - 1]
            podium.length[later] = podium.length[later - 1]
            copy(at(podium.which, later * count), at(podium.which, (later - 1) * count), count)
        podium.score[slot], podium.size[slot], podium.length[slot] = score, size, length
        copy(at(podium.which, slot * count), which, count)
        placed = True
    return placed


@kernel
def set_limits(scales: Scales, podium: Podium, lengths: Pointer) -> None:
    """For each size, the longest residual that could come near some rule's last wanted place."""
    for size in range(scales.sizes):
        lengths[size] = 0.0
    for rule in range(scales.rules):
        worst = _worst_near(scales, podium, rule, podium.places - 2)
        for size in range(scales.sizes):
            place = rule * scales.sizes + size
            if scales.offset[place] < math.inf:
                value = (worst - scales.offset[place]) / scales.slope[place]
                rss = (math.exp(value) if scales.logarithmic[rule] else value) - scales.shift[rule]
                lengths[size] = max(lengths[size], min(math.sqrt(max(rss, 0.0) / scales.total), BEYOND_ANY))


@kernel
def is_clear(scales: Scales, podium: Podium) -> bool:
    """Whether no model is near the one before it."""
    for rule in range(scales.rules):
        for place in range(1, podium.places):
            score = podium.score[rule * podium.places + place]
            if score < math.inf and score <= _worst_near(scales, podium, rule, place - 1):
                return False
    return True
