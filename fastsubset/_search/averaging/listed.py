"""The moments of least-squares models that are given one by one: a chain's draws, or those of a set."""

import math

import numpy as np

from fastsubset._core.clock import check, halt_flag, overtime, watched
from fastsubset._core.findings import Drawn, Shrinkage, Summed
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._fitting.packing import pack_columns, pack_terms
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.averaging.layout import Listed, Sums
from fastsubset._kernels.averaging.listed import add_listed
from fastsubset._kernels.averaging.workspace import new_block, new_sums, new_tail
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._kernels.tree.layout import Columns, Terms
from fastsubset._search.run.stopping import Stoppable

from .pooling import Target, pool_sums
from .projection import project

_SLICE = 3e7  # rough nanoseconds


class Adder:
    """One thread's means of adding models to sums."""

    def __init__(self, target: Target, terms: Terms, columns: Columns) -> None:
        even = Target.even(target.problem, target.shrinkage).weighting()
        self._problem, self._factor = (terms, columns), new_factor(columns)
        self._scratch = even, new_tail(terms), new_block(columns, target.sizes[-1])

    def add(self, sums: Sums, which: Bools, log_weights: Floats, budget: float = math.inf) -> int:
        """Returns how many of the models the budget and the halt flag allowed."""
        factor, listed = self._factor._replace(halt=halt_flag()), Listed(len(which), which.view(np.uint8), log_weights)
        return int(add_listed(*self._problem, factor, *self._scratch, sums, listed, budget))


def sum_listed(problem: Problem, shrinkage: Shrinkage, models: Models, scores: Floats) -> Summed:
    """Of models that are best first, as many as time allows."""
    projection = project(Target.even(problem, shrinkage)._replace(sizes=range(models.size.max() + 1)))
    target, which = projection.rest, np.ascontiguousarray(projection.dropped(models).which)
    terms, log_weights = pack_terms(target.problem), (scores.min() - scores) / 2
    with overtime():
        columns = pack_columns(target.problem, held=np.asarray(which.any(axis=0)))
        centre = Fitter(terms, columns, 1.0).slopes(which[:1])[0]
        adder, sums = Adder(target, terms, columns), new_sums(terms, centre, 0)
    adder.add(sums, which[:1], log_weights)

    def add_the_rest() -> None:
        while (start := sums.totals["models"][0]) < len(which):
            check()
            adder.add(sums, which[start:], log_weights[start:], _SLICE)

    with Stoppable() as ending, overtime():
        watched(add_the_rest, len(which) * columns.stride * (target.sizes[-1] + 1.0) ** 2)
    done = int(sums.totals["models"][0])
    with overtime():
        pooled, log_total = pool_sums(target, [sums])
    drawn = Drawn(models.take(np.arange(done)), np.exp(log_weights[:done] - log_total))
    reference = scores.min() - 2 * log_total
    return Summed(projection.pooled(pooled), reference, drawn, done, done == len(which), ending.interrupted)
