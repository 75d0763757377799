"""Costs that add up: in any model of a node, RSS is at least a constant plus the costs of the columns that it drops.

This is the additive bound, tuned for the models that hold most of a node's weight. See docs/methods.md.
"""

import math
from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    below,
    larger,
    load,
    magnitude,
    root,
    smaller,
    store,
    total,
    zeros,
)
from fastsubset._kernels.runtime.maths import exp
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import Terms

from .inverse import owners, row_of
from .layout import Costs, Inverses, Weighting

# These steer. Whatever their values, the costs are a bound.
_GUESS = 0.7  # a first weight is 1 plus this times the length of the column's couplings
_STEP = 0.6
_LEAST_DOUBT = 0.03
_PIVOT = 1.3  # over the pivot that would be best if later ones did not grow with it
_DROPPED, _DOUBTFUL = 0.4, 0.5  # how much these count against branching on a column

_INFLATION = 1.0 + 1e-12  # covers the rounding of the majorant's factorisation
_ROUNDING = 1e-12


@inline
def _row(costs: Costs, matrix: Pointer, row: int) -> Pointer:
    return at(matrix, row * costs.stride)


@inline
def _couple(inverses: Inverses, costs: Costs, level: int, width: int) -> None:
    """Scale the matrix to a unit diagonal."""
    scale = costs.cost
    for column in range(width):
        scale[column] = row_of(inverses, level, column)[column]
    for lane in range(0, width, DOUBLES):
        inside = below(load(inverses.places, lane), float(width))
        store(scale, lane, inside / root(larger(load(scale, lane) * inside, 1e-30)))
    for lane in range(0, width, DOUBLES):
        own, places, squares = load(scale, lane), load(inverses.places, lane), zeros(scale)
        for row in range(width):
            others = below(0.5, magnitude(places - float(row)))
            coupling = load(row_of(inverses, level, row), lane) * own * scale[row] * others
            store(_row(costs, costs.coupling, row), lane, coupling)
            squares += coupling * coupling
        store(costs.target, lane, load(row_of(inverses, level, -1), lane) * own)
        store(costs.excess, lane, _GUESS * root(squares))
        store(costs.centre, lane, zeros(scale))


@inline
def _price_columns(costs: Costs, width: int) -> float:
    """Set the costs for the present centre and weights, and return the constant."""
    constant = zeros(costs.cost)
    for lane in range(0, width, DOUBLES):
        target, centre, excess = load(costs.target, lane), load(costs.centre, lane), load(costs.excess, lane)
        moved = excess * centre
        for row in range(width):
            moved -= load(_row(costs, costs.coupling, row), lane) * costs.centre[row]
        pull = target + moved
        store(costs.pull, lane, pull)
        store(costs.cost, lane, pull * pull / (1.0 + excess))
        constant -= centre * moved + _ROUNDING * magnitude(centre) * (magnitude(pull) + magnitude(excess * centre))
    return total(constant)


@kernel
def _share_costs(terms: Terms, costs: Costs, term: Pointer, width: int) -> None:
    """A term's columns leave together, so each may have the mean of their costs."""
    start = 0
    while start < width:
        wide, whole = terms.starts[term[start] + 1] - terms.starts[term[start]], 0.0
        for column in range(start, start + wide):
            whole += costs.cost[column]
        for column in range(start, start + wide):
            costs.cost[column] = whole / wide
        start += wide


@inline
def _move_centre(inverses: Inverses, costs: Costs, width: int, rate: float, price: float) -> tuple[float, float, float]:
    """A damped Newton step. Returns the expected number of columns dropped, its variance, and their expected cost."""
    drops = doubts = spent = zeros(costs.cost)
    for lane in range(0, width, DOUBLES):
        cost, centre, excess = load(costs.cost, lane), load(costs.centre, lane), load(costs.excess, lane)
        odds = exp(larger(smaller(rate * cost - price, 100.0), -100.0))
        dropped, share = below(load(inverses.places, lane), float(width)) / (1.0 + odds), 1.0 / (1.0 + excess)
        doubt = dropped * (1.0 - dropped)
        variance = rate * doubt * cost * share
        wanted, slope = dropped * share * load(costs.pull, lane), 1.0 + (2.0 * variance - dropped * share) * excess
        store(costs.centre, lane, centre + _STEP * (wanted - centre) / slope)
        store(costs.dropped, lane, dropped)
        store(costs.variance, lane, variance + _LEAST_DOUBT)
        drops, doubts, spent = drops + dropped, doubts + doubt, spent + dropped * cost
    return total(drops), total(doubts), total(spent)


@inline
def _majorise(inverses: Inverses, costs: Costs, width: int) -> None:
    """Choose W by factorising W - C with pivots of our own choice, so that it is positive definite by construction."""
    for lane in range(0, width, DOUBLES):
        store(costs.excess, lane, zeros(costs.excess))
        for row in range(min(lane + DOUBLES, width)):
            store(_row(costs, costs.triangle, row), lane, load(_row(costs, costs.coupling, row), lane))
    for pivot in range(width):
        values, squares = _row(costs, costs.triangle, pivot), zeros(costs.excess)
        for lane in range(pivot & -DOUBLES, width, DOUBLES):
            later = load(values, lane) * below(float(pivot), load(inverses.places, lane))
            store(values, lane, later)
            squares += later * later * load(costs.variance, lane)
        size = _PIVOT * math.sqrt(total(squares) / costs.variance[pivot] + 1e-20)
        costs.pull[pivot], scale = size, 1.0 / size
        for lane in range(pivot & -DOUBLES, width, DOUBLES):
            scaled = load(values, lane) * scale
            store(costs.excess, lane, load(costs.excess, lane) + scaled * load(values, lane))
            for row in range(pivot + 1, min(lane + DOUBLES, width)):
                other = _row(costs, costs.triangle, row)
                store(other, lane, load(other, lane) + values[row] * scaled)
    for lane in range(0, width, DOUBLES):
        pivots = load(costs.pull, lane) * below(load(inverses.places, lane), float(width))
        store(costs.excess, lane, (1.0 + load(costs.excess, lane) + pivots) * _INFLATION - 1.0)


@kernel
def find_costs(
    terms: Terms,
    weighting: Weighting,
    inverses: Inverses,
    costs: Costs,
    head: Any,
    level: int,
    least: int,
    most: int,
) -> tuple[float, float]:
    """For models that keep from `least` to `most` free columns. Returns the constant, and a column's log price."""
    width, rss = head.free, head.rss + weighting.shift
    _couple(inverses, costs, level, width)
    typical, kept, pressure, price = rss, 0.5 * width, 0.0, 0.0
    for step in range(4):
        constant = rss + _price_columns(costs, width)
        if terms.grouped:
            _share_costs(terms, costs, owners(inverses, level), width)
        if step == 3:
            break
        if least < most:
            near = min(max(int(kept), least), most - 1)
            price = costs.level[near] - costs.level[near + 1]
        price = price * (least < most) + pressure
        drops, doubts, spent = _move_centre(inverses, costs, width, weighting.power / typical, price)
        typical, kept = max(constant + spent, rss), width - drops
        pressure += (max(kept - most, 0.0) - max(least - kept, 0.0)) / (doubts + 1.0)
        if step == 0:
            _majorise(inverses, costs, width)
    return constant, price


@kernel
def choose_term(inverses: Inverses, costs: Costs, level: int, width: int) -> int:
    """After `find_costs`: a term that is strong, wide or coupled to those in doubt, which are best left to a block."""
    for lane in range(0, width, DOUBLES):
        tangle, dropped = zeros(costs.pull), load(costs.dropped, lane)
        for row in range(width):
            coupling = load(_row(costs, costs.coupling, row), lane)
            tangle += coupling * coupling * costs.variance[row]
        store(costs.pull, lane, 1.0 + root(tangle) - _DROPPED * dropped - _DOUBTFUL * root(dropped * (1.0 - dropped)))
    term = owners(inverses, level)
    chosen, best, merit = term[0], 0.0, 0.0
    for column in range(width):
        merit = costs.pull[column] + (merit if column and term[column] == term[column - 1] else 0.0)
        if merit > best + 1e-6:  # so that rounding does not settle a tie
            chosen, best = term[column], merit
    return chosen
