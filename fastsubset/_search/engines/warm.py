"""Good models before the search starts: stepwise up and back down, with exchanges at every size."""

from collections.abc import Iterator

import numpy as np

from fastsubset._core.clock import halt_flag, watched
from fastsubset._core.problem import RSS_FLOOR, Models, Problem
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.linear.warm import BARRED, Climb, beyond, climb_towards
from fastsubset._kernels.tree.layout import Terms
from fastsubset._search.goals.by_fit import Goal

_FIRST_STRETCH = 64  # sizes climbed before asking the goal whether larger ones can still matter
_STEEP = 20.0  # in -2 log L: while each column gains more than this, they surely can
_ENTRIES_PER_CALL = 3e7  # of the matrix, over all the steps of one kernel call


def warm_start(
    problem: Problem, terms: Terms, climb: Climb, fitter: Fitter, sizes: range, goal: Goal
) -> Iterator[None]:
    steps = max(1, int(_ENTRIES_PER_CALL / climb.matrix.size))
    size = 0

    def move(target: int) -> Iterator[None]:
        nonlocal size
        rising = target > size
        while True:
            before, size = size, take_steps(terms, climb, size, target, steps)
            if size == before or (size >= target if rising else size <= target):
                return
            if steps < problem.columns:
                _hand_over(climb, fitter, goal, problem.total)
                yield

    target, summit, foot = _FIRST_STRETCH, min(2 * sizes[-1] + 4, problem.columns), sizes[0]
    while target < summit:
        yield from move(target)
        rss = climb.best_rss[: target + 1]
        met = rss[rss < np.inf]
        if len(met) < 2 or met[-1] > met[-2] * (1 - _STEEP / problem.n):
            _hand_over(climb, fitter, goal, problem.total)
            near = np.flatnonzero(goal.thresholds.limit[: len(rss)] / problem.total * (1 + 1 / problem.n) >= rss)
            if len(near) and beyond.py_func(near[-1]) <= target:
                summit, foot = target, max(2 * near[0] - beyond.py_func(near[0]), foot)
        target += target // 4
    if summit > size:
        yield from move(summit)
    yield from move(min(foot, size))
    _hand_over(climb, fitter, goal, problem.total)


def take_steps(terms: Terms, climb: Climb, size: int, target: int, steps: int, seed: int = 0) -> int:
    """`climb_towards`, on the clock."""
    return watched(
        lambda: int(climb_towards(terms, climb._replace(halt=halt_flag()), size, target, steps, seed)), climb.columns**3
    )


def _hand_over(climb: Climb, fitter: Fitter, goal: Goal, total: float) -> None:
    """Give the goal the best model met of each size and, if it wants several, their best neighbours."""
    size = np.flatnonzero(climb.best_rss < np.inf)
    which, rss = climb.best_state[size].view(np.bool_), climb.best_rss[size]
    if goal.top > 1:
        gain = climb.best_gain[size]
        for step in (1, -1):
            options = np.where(which[: len(gain)] == (step < 0), gain, BARRED)
            terms = np.argsort(-options, axis=1)[:, : goal.top]
            rows, ranks = np.nonzero(np.take_along_axis(options, terms, axis=1) > BARRED)
            moved = terms[rows, ranks]
            neighbours = which[rows]
            neighbours[np.arange(len(rows)), moved] = step > 0
            which, rss = np.vstack([which, neighbours]), np.append(rss, rss[rows] - gain[rows, moved])
            size = np.append(size, np.clip(size[rows] + step, 0, climb.largest))
    promising = goal.promising(Models(which, size, np.maximum(rss, RSS_FLOOR) * total))
    if promising.any():
        goal.accept(fitter.valid(which[promising]))
