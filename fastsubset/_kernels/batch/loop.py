"""The loop over searches: for each factor the warm start, the depth-first search and the exact fits, without Python.

It settles only the plain case: independent columns, no exact fit, no near tie, and little work. It leaves the rest.
"""

import math
from typing import Any, NamedTuple

from fastsubset._kernels.linear.advance import Workspace, advance
from fastsubset._kernels.linear.warm import Climb, beyond, climb_towards
from fastsubset._kernels.runtime.compile import entry, kernel, linked
from fastsubset._kernels.runtime.lanes import dot
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, pointers
from fastsubset._kernels.tree.fit import Fits, fit
from fastsubset._kernels.tree.layout import IN, Columns, Limits, Reflections, Strategy, Terms
from fastsubset._kernels.tree.qr import SUSPECT, SUSPECT_LENGTH

from .podium import Podium, Scales, enter, is_clear, score_of, set_limits

# What became of a search. One that is PAUSED has its open nodes on the stack, and a podium of all that matter so far.
WAITING, SETTLED, LEFT, PAUSED = range(4)
LEAST_PIVOT = 1e-5  # of the factor, the response's included
_FEW_TERMS = 3  # with no more than these, a warm start costs more than it saves
_ONE_WAY = 40  # with no more than these, so does its way back down
_SLICE = 2e4  # nanoseconds of search before the limits are set again, at first

_advance, _climb_towards, _fit = linked(advance), linked(climb_towards), linked(fit)


class Factors(NamedTuple):
    """The problems, which have the same terms. The arrays of `Scales` are here once for each."""

    searches: int
    factor: Pointer  # square, with the response last
    noise: Pointer
    total: Pointer
    logarithmic: Pointer  # the same for all
    shift: Pointer
    slope: Pointer
    offset: Pointer


class Winners(NamedTuple):
    """For each search what became of it and, if it is settled, its `Podium`."""

    rules: int
    places: int
    fate: Pointer  # only those that are WAITING are searched
    score: Pointer
    size: Pointer
    length: Pointer
    which: Pointer
    solved: int  # how many of the rules, from the first, get their winner's coefficients
    slopes: Pointer  # searches by those by columns; zeros


class Bench(NamedTuple):
    """What one thread writes to, and uses again for every search."""

    columns: Columns
    limits: Limits
    workspace: Workspace
    climb: Climb
    fits: Fits  # of the workspace's hits
    strategy: Strategy
    root: Any  # one head


@kernel
def _load(columns: Columns, factor: Pointer, noise: Pointer) -> bool:
    """Copy in a factor, and form its Gram matrix. False if a pivot is small."""
    side = columns.p + 1
    for column in range(side):
        if not abs(factor[column * (side + 1)]) > LEAST_PIVOT:
            return False
        own = at(columns.values, column * columns.stride)
        for row in range(column + 1):
            own[row] = factor[row * side + column]
        for other in range(column + 1):
            product = dot(own, at(columns.values, other * columns.stride), 0, other + 1)
            columns.gram[column * side + other] = columns.gram[other * side + column] = product
    copy(columns.noise, noise, columns.p)
    return True


@kernel
def _is_beyond_doubt(columns: Columns) -> bool:
    """Whether the pivots alone show that the columns are independent."""
    for column in range(columns.p):
        if not abs(columns.values[column * (columns.stride + 1)]) > max(
            SUSPECT_LENGTH, SUSPECT * columns.noise[column]
        ):
            return False
    return True


@kernel
def _judge(terms: Terms, columns: Columns, factor: Reflections, fits: Fits, count: int, solved: int) -> None:
    """Fit the first so many hits. The arguments hold arrays, as an entry kernel's do."""
    valid = pointers(fits).valid
    for model in range(count):
        valid[model] = not solved
    _fit(terms, columns, factor, Fits(count, fits.which, fits.size, fits.length, fits.valid, solved, fits.slopes))


@kernel
def _favourite(climb: Climb, scales: Scales, rule: int) -> tuple[int, float]:
    """The size of the best model met, and its score."""
    best, least = 0, math.inf
    for size in range(scales.sizes):
        if climb.best_rss[size] < math.inf:
            score = score_of(scales, rule, size, math.sqrt(max(climb.best_rss[size], 0.0)))
            if score < least:
                best, least = size, score
    return best, least


@kernel
def _suggest(terms: Terms, columns: Columns, climb_: Climb, scales: Scales, every: bool, which: Pointer) -> int:
    """Climb, and list the model that each rule likes best, or that of `every` size. Returns how many there are."""
    climb, side, size, count = pointers(climb_), columns.p + 1, 0, 0
    for known in range(scales.sizes):
        climb.best_rss[known] = math.inf
    target, summit, foot = 0, min(2 * climb.largest + 4, columns.p), 0
    while target < summit:
        target, largest, foot = summit if every else min(beyond(target), summit), 0, 0 if every else summit
        size = _climb_towards(terms, climb_, size, target, side, 0) if size < target else size
        for rule in range(0 if every else scales.rules):
            favourite, score = _favourite(climb, scales, rule)
            favourite = favourite if score < math.inf else target  # its sizes are still ahead
            largest, foot = max(largest, favourite), min(foot, 2 * favourite - beyond(favourite))
        summit = min(summit, summit if beyond(largest) > target else target)
    if terms.p > _ONE_WAY:
        _climb_towards(terms, climb_, size, max(foot, 0), side, 0)
    wanted = climb.swept
    for size in range(scales.sizes):
        wanted[size] = every
    for rule in range(0 if every else scales.rules):
        wanted[_favourite(climb, scales, rule)[0]] = 1
    for size in range(scales.sizes):
        if wanted[size] and climb.best_rss[size] < math.inf:
            copy(at(which, count * terms.p), at(climb.best_state, size * terms.p), terms.p)
            count += 1
    return count


@kernel
def _search(terms: Terms, bench: Bench, scales: Scales, podium: Podium, patience: float) -> int:
    """Search the columns that are loaded, and return their fate."""
    columns, limits, fits = pointers(bench.columns), pointers(bench.limits), pointers(bench.fits)
    stack, factor = pointers(bench.workspace.stack), bench.workspace.factor
    tally = stack.tally[0]
    if not _is_beyond_doubt(columns):
        for term in range(terms.p):
            fits.which[term] = IN
        _judge(terms, bench.columns, factor, bench.fits, 1, 0)
        if fits.size[0] < columns.p:
            return LEFT
    for slot in range(scales.rules * podium.places):
        podium.score[slot] = math.inf
    stack.heads[0], tally.level, tally.hits = bench.root[0], 0, 0
    copy(stack.state, pointers(bench.climb).given, terms.p)
    if terms.p > _FEW_TERMS:
        tally.hits = _suggest(terms, columns, bench.climb, scales, podium.places > 2, fits.which)
    began, stale = tally.work, True
    while not halted(stack.halt):
        if tally.hits:
            _judge(terms, bench.columns, factor, bench.fits, tally.hits, 0)
        for model in range(tally.hits):
            size = fits.size[model]
            if fits.valid[model] and size < scales.sizes:
                stale |= enter(
                    scales, podium, at(fits.which, model * terms.p), size, fits.length[model] if size else 1.0
                )
        tally.work += 1000.0 * tally.hits
        done = tally.work - began
        if tally.level < 0 or done > patience:
            return (SETTLED if tally.level < 0 else PAUSED) if is_clear(scales, podium) else LEFT
        if stale:
            set_limits(scales, podium, limits.length)
        tally.hits, stale, budget = 0, False, min(patience - done + 1.0, _SLICE + done / 4)
        _advance(terms, bench.columns, bench.limits, bench.workspace, bench.strategy, budget)
    return LEFT


@entry
def search_each(
    terms: Terms, bench: Bench, factors_: Factors, winners_: Winners, patience: float, budget: float
) -> int:
    """Search those that are waiting, for about `budget` nanoseconds, and each for up to `patience`.

    Returns how many were passed, from the first.
    """
    factors, winners = pointers(factors_), pointers(winners_)
    columns, fits = pointers(bench.columns), pointers(bench.fits)
    tally, rules, sizes = bench.workspace.stack.tally[0], winners.rules, bench.climb.largest + 1
    tally.work = 0.0
    for search in range(factors.searches):
        if winners.fate[search] != WAITING:
            continue
        if tally.work > budget:
            return search
        rule, slot = search * rules, search * rules * winners.places
        shift, slope, offset = (
            at(factors.shift, rule),
            at(factors.slope, rule * sizes),
            at(factors.offset, rule * sizes),
        )
        scales = Scales(rules, sizes, factors.total[search], factors.logarithmic, shift, slope, offset)
        score, size, length = at(winners.score, slot), at(winners.size, slot), at(winners.length, slot)
        podium = Podium(winners.places, terms.p, score, size, length, at(winners.which, slot * terms.p))
        own, noise = at(factors.factor, search * (columns.p + 1) ** 2), at(factors.noise, search * columns.p)
        fate = _search(terms, bench, scales, podium, patience) if _load(columns, own, noise) else LEFT
        for rule in range(winners.solved if fate == SETTLED else 0):
            if score[rule * podium.places] < math.inf:
                slopes = at(winners.slopes, (search * winners.solved + rule) * columns.p)
                copy(fits.which, at(podium.which, rule * podium.places * terms.p), terms.p)
                copy(fits.slopes, slopes, columns.p)
                _judge(terms, bench.columns, bench.workspace.factor, bench.fits, 1, 1)
                copy(slopes, fits.slopes, columns.p)
        if halted(bench.workspace.stack.halt):
            return search
        winners.fate[search] = fate
    return factors.searches
