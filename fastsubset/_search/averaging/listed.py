"""The moments of least-squares models that are given one by one: a chain's draws, or those of a set."""

import math

import numpy as np

from fastsubset._clock import OutOfTime, check, overtime, stop
from fastsubset._kernels.averaging.layout import Listed, Sums
from fastsubset._kernels.averaging.listed import add_listed
from fastsubset._kernels.averaging.workspace import new_block, new_sums, new_tail
from fastsubset._kernels.layout import Columns, Terms
from fastsubset._kernels.workspace import new_factor
from fastsubset._problem import Bools, Floats, Models, Problem

from ..packing import pack_columns, pack_terms
from .projection import project
from .sums import Drawn, Shrinkage, Summed, Target, centre_of, pool_sums

_SLICE = 3e7  # rough nanoseconds


class Adder:
    """One thread's means of adding models to sums."""

    def __init__(self, target: Target, terms: Terms, columns: Columns) -> None:
        even = Target.even(target.problem, target.shrinkage).weighting()
        self._arguments = (
            terms,
            columns,
            new_factor(columns),
            even,
            new_tail(terms),
            new_block(columns, target.sizes[-1]),
        )

    def add(self, sums: Sums, which: Bools, log_weights: Floats, budget: float = math.inf) -> int:
        """Returns how many of the models the budget allowed."""
        return int(add_listed(*self._arguments, sums, Listed(len(which), which.view(np.uint8), log_weights), budget))


def sum_listed(problem: Problem, shrinkage: Shrinkage, models: Models, scores: Floats) -> Summed:
    """Of models that are best first, as many as time allows."""
    projection = project(Target.even(problem, shrinkage)._replace(sizes=range(models.size.max() + 1)))
    target, which = projection.rest, np.ascontiguousarray(projection.dropped(models).which)
    terms, columns, log_weights = pack_terms(target.problem), pack_columns(target.problem), (scores.min() - scores) / 2
    adder, sums = Adder(target, terms, columns), new_sums(terms, centre_of(terms, columns, which[0]), 0)
    done, interrupted = 0, False
    while done < len(which):
        try:
            if done:
                with overtime():
                    check()
            adder.add(sums, which[done:], log_weights[done:], _SLICE)
        except KeyboardInterrupt:
            interrupted = True
            stop()
        except OutOfTime:
            break
        done = int(sums.totals["models"][0])
    pooled, log_total = pool_sums(target, [sums])
    drawn = Drawn(models.take(np.arange(done)), np.exp(log_weights[:done] - log_total))
    return Summed(projection.pooled(pooled), scores.min() - 2 * log_total, drawn, done, done == len(which), interrupted)
