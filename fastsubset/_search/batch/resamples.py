"""Replicates that only count the same rows anew, or give them another response, a load at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from fastsubset._core.problem import Floats, Problem, Rows
from fastsubset._criteria import BaseCriterion
from fastsubset._search.run.driver import Controls
from fastsubset._search.run.replicates import Replicate

from .factors import MOST_CELLS, Sets
from .many import Order, Solved, largest_load, prepare_loop, solve, suits_many
from .scoring import Scorer

_PATIENCE = 0.25  # seconds for one search, which may be on the calling thread
_PROBES = 3  # searches, of which one has to end in a tenth of that time

Value = TypeVar("Value")
Draw = Callable[[Replicate], tuple[Floats, Floats]]  # each row's frequency, and its response


@dataclass(frozen=True)
class Resampler(Generic[Value]):
    """A `Shortcut` for `repeat`. Each settled search has the winner of every rule, with its coefficients."""

    order: Order
    rows: Rows
    draw: Draw
    finish: Callable[[list[int], Solved], Sequence[Value]]  # from the numbers of the settled replicates

    @property
    def most(self) -> int:
        return largest_load(2 * len(self.rows.y), self.order)

    def __call__(self, replicates: Sequence[Replicate]) -> dict[int, Value]:
        solved = self._solve(self.order, replicates)
        numbers = [one.number for one, settled in zip(replicates, solved.settled, strict=True) if settled]
        return dict(zip(numbers, self.finish(numbers, solved), strict=True))

    def _solve(self, order: Order, replicates: Sequence[Replicate]) -> Solved:
        rows, plan = self.rows, np.zeros((len(replicates), 4), np.int64)
        frequencies, responses = map(np.array, zip(*map(self.draw, replicates), strict=True))
        plan[:, 1], plan[:, 2:] = len(rows.y), np.arange(len(plan))[:, None]
        return solve(order, Sets(rows.X, rows.weights, responses - rows.offset, frequencies, plan))


def resampler(
    problem: Problem,
    rows: Rows,
    sizes: range,
    criteria: Sequence[BaseCriterion],
    count: int,
    draw: Draw,
    finish: Callable[[list[int], Solved], Sequence[Value]],
) -> Resampler[Value] | None:
    """For the criteria's winners, or if there are none for every size's. None where the loop would seldom succeed."""
    if len(rows.y) * (problem.columns + 1) > MOST_CELLS or not suits_many(problem, 1):
        return None
    scorer = Scorer(problem, sizes, criteria) if criteria else None
    if scorer is not None and not scorer.applies:
        return None
    order = Order(replace(problem, rows=None), sizes, 1, scorer, len(criteria or sizes), count, _PATIENCE)
    prepare_loop(order)
    shortcut, hasty = Resampler(order, rows, draw, finish), order._replace(longest=_PATIENCE / 10)
    probes = (Replicate(number, np.random.default_rng(number), Controls()) for number in range(min(count, _PROBES)))
    return shortcut if any(shortcut._solve(hasty, [probe]).settled[0] for probe in probes) else None
