"""The search, at one point of a line, for the rivals that come close to the winner there."""

import numpy as np

from fastsubset._core.batches import first_copies, no_models
from fastsubset._core.clock import OutOfTime, time_left
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._search.engines.linear import LinearEngine, node_work
from fastsubset._search.goals.by_fit import Thresholds

from .parabolas import Parabolas, losses
from .rivals import Contest
from .stretches import holds, union

# Widths of a window, in error variances. Its reach grows as their root, and its cost soon grows much faster.
NARROWEST, _THRIFTY, _WIDEST = 0.04, 2.0, 12.0
_GROWTH = 1.3
_CHEAP = 3e6  # work in a search, beyond what any costs, under which the next is made wider
_CROWD = 150  # rivals that a window is narrowed to hold, if they are cheap to fit
_LEAST_CROWD = 12
_CROWD_WORK = 2e7
_SLICE = 0.002  # seconds' worth of work between looks at the budget

# Work is in the kernels' rough nanoseconds. Outside them it is reckoned from these.
_PER_SEARCH = 7e5
_PER_STEP = 5e4
_PER_MODEL = 2e3
_PER_BASIS = 2e5  # of a model with aliased columns
_PER_CONSTRAINT = 5e3
_PER_PRODUCT = 0.15


class _Window:
    """The goal of all the models whose margin is below a width, which narrows when too many of them are losers."""

    top = 2  # that is, ties too

    def __init__(self, problem: Problem, bars: Floats, width: float, crowd: int) -> None:
        self._bars, self._crowd, self._pool, self.width, self.ahead = bars, crowd, no_models(problem), width, 0
        self.thresholds = Thresholds(
            bars + width, np.full(len(bars), np.inf), np.zeros((len(bars), problem.terms), bool)
        )

    def accept(self, models: Models) -> None:
        pool = Models.join([self._pool, models.take(models.size < len(self._bars))])
        margins = pool.deviance - self._bars[pool.size]
        self.ahead = int(np.count_nonzero(margins < 0))
        if len(margins) > (last := self.ahead + self._crowd):
            self.width = min(self.width, max(float(np.partition(margins, last)[last]), NARROWEST))
            self.thresholds = self.thresholds._replace(limit=self._bars + self.width)
        self._pool = pool.take(margins <= self.width)

    def promising(self, rough: Models) -> Bools:
        return rough.deviance <= self.thresholds.limit[rough.size]

    def models(self) -> Models:
        return self._pool.take(first_copies(self._pool.which))

    def summary(self) -> str:
        return f"width {self.width:.3g}"


class Scout:
    """Searches windows within a budget of work, and remembers every rival that they hold."""

    def __init__(self, contest: Contest, budget: float) -> None:
        self._contest, self._left = contest, budget
        self.width = _THRIFTY  # what the next window can afford
        self._known: set[bytes] = set()
        self._batches: list[Parabolas] = []
        # Per line: the batches counted, and where the winner is known to lose.
        self._losses = [(0, contest.disqualified(line)) for line in range(len(contest.t))]
        self._hit_work = _PER_MODEL + _PER_PRODUCT * len(contest.problem.factor) * len(contest.basis) ** 2
        self._crowd = int(np.clip(_CROWD_WORK / self._hit_work / 8, _LEAST_CROWD, _CROWD))

    def losses(self, line: int) -> Floats:
        """Where the winner is known to lose."""
        counted, covered = self._losses[line]
        if fresh := self._batches[counted:]:
            covered = union(covered, losses(fresh, line))
            self._losses[line] = len(self._batches), covered
        return covered

    def search(self, line: int, distance: float, enough: float = np.inf) -> float | None:
        """A margin, at most `enough`, that every unknown rival has at this point; None if the winner is far behind.

        Raises OutOfTime when the work or the time runs out.
        """
        contest, sizes = self._contest, self._contest.sizes
        constraints = len(contest.problem.needs) + len(contest.problem.clashes)
        opening = node_work(contest.problem) if sizes[-1] > 2 else 40 * contest.problem.factor.size
        self._spend(_PER_SEARCH + _PER_CONSTRAINT * constraints + _PER_PRODUCT * opening)
        problem, bars = contest.moved(line, distance)
        window, engine = _Window(problem, bars, min(self.width, enough), self._crowd), LinearEngine(problem, sizes)
        worker, patience, began = engine.worker(window), self._crowd, self._left
        worker.load(engine.root())
        while worker.busy:
            before, hits = worker.effort, worker.advance(window.thresholds, _SLICE)
            self._spend(_PER_STEP + worker.effort - before + (0 if hits is None else len(hits.size) * self._hit_work))
            if hits is not None:
                window.accept(hits)
            if window.ahead > patience:
                self._learn(window.models())
                if holds(self.losses(line), distance):
                    return None
                patience = 2 * window.ahead
        if window.width < min(self.width, enough):
            self.width = window.width
        elif began - self._left > _CHEAP:
            self.width = max(self.width / _GROWTH, min(self.width * _GROWTH, _THRIFTY))
        elif self.width <= enough:
            self.width = min(self.width * _GROWTH, _WIDEST)
        self._learn(window.models())
        return window.width

    def _learn(self, models: Models) -> None:
        keys = [row.tobytes() for row in models.which]
        fresh = np.array([key not in self._known for key in keys], np.bool_) & (
            models.size >= self._contest.sizes.start
        )
        if fresh.any():
            models, problem = models.take(fresh), self._contest.problem
            aliased = int(np.count_nonzero(models.which @ np.diff(problem.starts) > models.size))
            self._spend(6 * self._hit_work * len(models.size) + aliased * (_PER_BASIS + problem.factor.size))
            self._batches.append(self._contest.fit(models))
            self._known.update(keys)

    def _spend(self, work: float) -> None:
        self._left -= work
        if self._left < 0 or not time_left():
            raise OutOfTime
