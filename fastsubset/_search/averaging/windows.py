"""The models within a distance of the best, found by the branch and bound."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fastsubset._core.batches import first_copies, no_models
from fastsubset._core.clock import GRACE, OutOfTime, check, time_left
from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Found
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import ColumnRule, Rule, scores_of
from fastsubset._criteria.ties import worst_tied
from fastsubset._search.best import find
from fastsubset._search.goals.by_fit import Thresholds, deviance_within
from fastsubset._search.goals.by_score import order_scored
from fastsubset._search.run.driver import Controls
from fastsubset._search.selection import find_scored

SET_LIMIT = 2**20  # models
_TIE = 1e-6  # the most that rounding may widen a window; at an exact fit, ties are wider than most windows
_FINISHING = 6e-6  # seconds that are set aside to rank and add up each model
_EAGER = 2000  # a pool of up to this many models is sifted after every batch


@dataclass(frozen=True)
class ByRss:
    """A rule on RSS and size, in the form of one that looks at the columns."""

    rule: Rule
    total: float

    def score(self, models: Models) -> Floats:
        return scores_of(self.rule, models)

    def tie(self, scores: Floats, models: Models) -> Floats:
        return worst_tied(self.rule, models, self.total) - scores

    def report(self, scores: Floats) -> Floats:
        return scores


class _Overflow(Exception):
    """The window around the best model so far holds too many."""


class Window:
    """The goal of every model with a finite score within `delta` of the best."""

    top = SET_LIMIT

    def __init__(self, problem: Problem, sizes: range, rule: ColumnRule, delta: float) -> None:
        self._problem, self._sizes, self._rule, self._delta = problem, np.array(sizes), rule, delta
        self._batches, self._scores, self._sifted, self._count = [no_models(problem)], [np.zeros(0)], 0, 0
        self.best = np.inf  # with the width of a tie
        self.thresholds = Thresholds.without_rivals(self._limits(np.inf), problem.terms)

    def accept(self, models: Models) -> None:
        models = models.take((models.size >= self._sizes[0]) & (models.size <= self._sizes[-1]))
        scores = self._rule.score(models)
        models, scores = models.take(scores < np.inf), scores[scores < np.inf]
        self.lower((scores + np.minimum(self._rule.tie(scores, models), _TIE)).min(initial=np.inf))
        self._batches.append(models)
        self._scores.append(scores)
        self._count += len(scores)
        if self._count > max(_EAGER, min(3 * self._sifted, SET_LIMIT + SET_LIMIT // 8)):
            self._sift()
        if self._count * _FINISHING > time_left() + GRACE:
            raise OutOfTime

    def lower(self, best: float) -> None:
        if best < self.best:
            self.best, self.thresholds = best, self.thresholds._replace(limit=self._limits(best + self._delta))

    def promising(self, rough: Models) -> Bools:
        wanted = rough.deviance <= self.thresholds.limit[rough.size]
        if not isinstance(self._rule, ByRss) or not wanted.any():
            return wanted
        scores = self._rule.score(rough)
        return wanted & (scores <= scores[wanted].min() + self._delta)

    def models(self) -> Models:
        self._sift()
        return self._batches[0].take(order_scored(self._batches[0], self._scores[0], self._rule))

    def summary(self) -> str:
        return f"best {self.best:.8g}, about {self._count} in the set"

    def _sift(self) -> None:
        pool, scores = Models.join(self._batches), np.concatenate(self._scores)
        kept = np.flatnonzero(scores <= self.best + self._delta)
        kept = kept[first_copies(pool.which[kept])]
        self._batches, self._scores = [pool.take(kept)], [scores[kept]]
        self._sifted = self._count = len(kept)
        if len(kept) > SET_LIMIT:
            raise _Overflow

    def _limits(self, score: float) -> Floats:
        """In the engine's units: the linear search takes an RSS, and the scored one the score itself."""
        sizes, limits = self._sizes, np.zeros(self._sizes[-1] + 1)
        if not isinstance(self._rule, ByRss):
            return limits + score
        limits[sizes] = deviance_within(self._rule.rule, score, sizes, self._problem.total)
        return np.minimum(limits, 2 * self._problem.total) if score < np.inf else limits


def find_window(problem: Problem, sizes: range, rule: ColumnRule, delta: float, controls: Controls) -> Found:
    """The window's models, best first."""
    began = time.monotonic()

    def fill(window: Window, controls: Controls) -> Found:
        if isinstance(rule, ByRss):
            return find(problem, sizes, window, controls.remaining(began))
        return find_scored(problem, sizes, rule, window, controls.remaining(began))

    crowded = Window(problem, sizes, rule, delta)
    try:
        return fill(crowded, controls)
    except _Overflow:
        if delta == np.inf:
            raise too_many() from None
    try:  # a better model may yet leave the crowd behind
        window = Window(problem, sizes, rule, delta)
        window.accept(fill(Window(problem, sizes, rule, 0.0), replace(controls, checkpoint=None)).models)
        if window.best < crowded.best:
            return fill(window, controls)
    except _Overflow:
        pass
    raise too_many()


def too_many() -> UsageError:
    return UsageError(
        f"The model set holds more than {SET_LIMIT:,} models. Narrow it, as in within=2; or, for least squares, "
        "average over all the models, which needs no list of them."
    )


def without_supersets(which: Bools) -> tuple[Ints, bool]:
    """Of models that are best first, the rows that hold no earlier one, and whether time allowed finding them all."""
    bits = np.packbits(np.pad(which, ((0, 0), (0, 64 - which.shape[1] % 64))), axis=1).view(np.uint64)
    rows, kept = np.arange(len(which)), []
    with suppress(OutOfTime):
        while len(rows):
            kept.append(rows[0])
            others = (bits[0] & ~bits).any(axis=1)
            rows, bits = rows[others], bits[others]
            check()
    return np.array(kept, dtype=np.int64), not len(rows)
