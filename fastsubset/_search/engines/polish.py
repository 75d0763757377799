"""Random excursions from the best models, now and then during a long search.

A depth-first search can spend most of its time under limits that a better model elsewhere would have lowered.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from fastsubset._core.problem import Bools, Floats, Problem, States
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.linear.workspace import new_climb
from fastsubset._kernels.tree.layout import Terms
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .warm import take_steps

_STINT = 1e6  # work in one stint, in the kernels' rough nanoseconds
_FIRST_WAIT = 8.0  # stints' worth of searching before the first
_BACK_OFF = 1.1  # by which the wait grows after a stint that found nothing
_LONGEST_WAIT = 100.0
_PATIENCE = 40  # fruitless stints that end an unbroken run of them
_NEAR = 6.0  # in -2 log L: a size whose best model is further than this from mattering is left alone


class Starts(NamedTuple):
    """The warm start's best model of each size."""

    given: States
    rss: Floats
    state: States


class Polisher:
    def __init__(self, problem: Problem, terms: Terms, gram: Floats) -> None:
        self._problem, self._terms, self._gram = problem, terms, gram
        self._excursion = 12000.0 + 6.0 * gram.size  # its work
        self._stint = max(_STINT, 3 * self._excursion)
        self._wait = _FIRST_WAIT
        self._due = self._wait * self._stint
        self._best: Starts | None = None
        self._seed = 0

    def stir(self, state: States) -> None:
        """So that workers, in whichever process, go different ways. No answer depends on it."""
        self._seed = crc32(state.tobytes(), self._seed)

    def exhaust(self, starts: Starts, fitter: Fitter, goal: Goal, seconds: float) -> Iterator[None]:
        """Give the goal what stint after stint finds, until they have long found nothing or the time is up."""
        deadline, fruitless = time.monotonic() + seconds, 0
        while fruitless < _PATIENCE and time.monotonic() < deadline:
            better = self.polish(starts, goal.thresholds, range(len(starts.rss)), 0.0)
            fruitless = 0 if len(better) else fruitless + 1
            if len(better):
                goal.accept(fitter.valid(better))
            yield

    def is_due(self, work: float) -> bool:
        return bool(work >= self._due)

    def polish(self, starts: Starts, thresholds: Thresholds, sizes: range, work: float) -> Bools:
        """Spend one stint on these sizes, and return the models that look better than the thresholds."""
        problem, best = self._problem, self._best or starts
        known = thresholds.last / problem.total < best.rss
        climb = new_climb(self._terms, self._gram, best.given, len(best.rss) - 1)  # afresh, so rounding cannot pile up
        climb.best_rss[:] = np.where(known, thresholds.last / problem.total, best.rss)
        climb.best_state[:] = np.where(known[:, None], thresholds.rival, best.state)
        before, limit = climb.best_rss.copy(), thresholds.limit / problem.total
        near = np.flatnonzero(before < limit * np.exp(_NEAR / max(problem.n, _NEAR)))
        near = near[(near >= sizes.start) & (near < sizes.stop) & (near > 2)]
        self._seed += 1
        random, size = np.random.default_rng(self._seed), 0
        homes = np.sort(random.permutation(near)[:3]).tolist()
        for home in homes:
            steps = int(self._stint / self._excursion / len(homes))
            size = take_steps(self._terms, climb, size, home, steps, int(random.integers(1, 2**31)))
        self._best = Starts(best.given, climb.best_rss, climb.best_state)
        better = climb.best_rss < np.minimum(before * (1 - 1e-9), limit)
        self._wait = (
            max(min(self._wait, _FIRST_WAIT) / 2, 2.0) if better.any() else min(self._wait * _BACK_OFF, _LONGEST_WAIT)
        )
        self._due = work + self._wait * self._stint
        return climb.best_state[better].view(np.bool_)
