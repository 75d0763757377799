"""One thread's part in the search over θ: it halves stretches, searches each at its corner, and fits θ for the hits."""

import math
from typing import Protocol

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.problem import Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._family.theta import Corner, Stretch
from fastsubset._fitting.profile import ProfileFitter, profile_of
from fastsubset._kernels.tree.layout import FREE, IN, OUT
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Task
from .glm import GlmEngine

# These change the work and never the answer.
MISSES = 4  # models whose θ is fitted in vain, after which their stretch is halved,
_TIGHT = 1e-4  # unless its bound is this close
_STRIDE = 4.0  # the ratio of θ by which an open end is cut

_MARGIN = 1e-10  # of the null deviance, for rounding


class Stretches(Protocol):
    """What a worker needs of its engine."""

    problem: GlmProblem
    thetas: Floats  # of some good models

    def at(self, theta: float) -> GlmEngine: ...

    def is_too_wide(self, corner: Corner, task: Task) -> bool: ...


class ProfileWorker:
    """The bounds of its tasks are on the deviance at a model's best θ, as shares of the null model's."""

    def __init__(self, engine: Stretches, goal: Goal) -> None:
        self._engine, self._goal, self._fitter = engine, goal, ProfileFitter(engine.problem)
        self._profile, self._total = profile_of(engine.problem), engine.problem.total
        self._search: _AtCorner | None = None
        self._pending: list[Task] = []
        self._nodes = 0  # of earlier searches
        self.clear()

    @property
    def busy(self) -> bool:
        return bool(self._pending or len(self._waiting.size) or self._is_searching)

    @property
    def nodes(self) -> int:
        return self._nodes + (0 if self._search is None else self._search.worker.nodes)

    @property
    def _is_searching(self) -> bool:
        return self._search is not None and self._search.worker.busy

    def load(self, task: Task) -> None:
        self.clear()
        self._pending = [task]

    def clear(self) -> None:
        self._pending = []
        self._waiting = no_models(self._engine.problem)  # for their θ, with lower bounds in place of their deviances
        if self._search is not None:
            self._search.worker.clear()

    def give(self) -> Task | None:
        if len(self._pending) > (not self._is_searching):
            return self._pending.pop(0)
        task = None if self._search is None else self._search.worker.give()
        return None if task is None or self._search is None else self._search.outward(task)

    def open_tasks(self) -> list[Task]:
        search, (which, sizes, least) = self._search, self._waiting
        inner = [] if search is None else list(map(search.outward, search.worker.open_tasks()))
        singles = zip(np.where(which, IN, OUT).astype(np.uint8), sizes.tolist(), least.tolist(), strict=True)
        return self._pending + inner + [Task(state, size, size, floor / self._total) for state, size, floor in singles]

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        # No model is worse than the one without terms.
        limit = np.minimum(thresholds.limit, self._total) + _MARGIN * self._total * (thresholds.limit > 0)
        if len(self._waiting.size):
            return self._fit_next(limit)
        if self._search is not None and self._is_searching:
            self._waiting = self._search.advance(limit, seconds) or self._waiting
        elif self._pending:
            self._pending[-1:] = self._open(self._pending[-1], limit)
        return None

    def _open(self, task: Task, limit: Floats) -> list[Task]:
        """End a task, begin its search, or return the tasks that replace it."""
        search = self._search if self._search is not None and self._search.task.stretch == task.stretch else None
        corner = self._profile.corner(task.stretch)
        task = task._replace(floor=max(task.floor, corner.height / self._total))
        if task.floor * self._total > limit[task.low : task.high + 1].max(initial=-1.0):
            return []
        if FREE not in task.state:
            models, valid = self._fitter.rank((task.state == IN)[None])
            models.deviance[:] = task.floor * self._total
            self._waiting = models.take(valid & (task.low <= models.size) & (models.size <= task.high))
            return []
        if search is None:
            if not corner.theta or self._engine.is_too_wide(corner, task):
                return self._halves(task)
            search = _AtCorner(self._engine.at(corner.theta), self._goal, corner, self._total)
            self._nodes, self._search = self.nodes, search
        search.load(task)
        return []

    def _halves(self, task: Task) -> list[Task]:
        """The one nearer to a guide's θ is last."""
        (low, high), typical = task.stretch, self._profile.typical
        if low and high < math.inf:
            middle = math.sqrt(low * high)
        else:
            middle = low * _STRIDE or (high / _STRIDE if high < math.inf else typical)
        halves = [task._replace(stretch=Stretch(low, middle)), task._replace(stretch=Stretch(middle, high))]
        return halves if (self._engine.thetas > middle).any() else halves[::-1]

    def _fit_next(self, limit: Floats) -> Models | None:
        """If too many prove to be over the limit, their task starts again in halves, whose bounds are closer."""
        rows, search = np.flatnonzero(self._waiting.deviance <= limit[self._waiting.size]), self._search
        known = np.array([self._fitter.knows(which) for which in self._waiting.which[rows]], np.bool_)
        fresh, rest = rows[~known][:1], rows[~known][1:]
        models = self._waiting.take(np.append(fresh, rows[known]))
        models = models._replace(deviance=self._fitter.fits(models.which).deviance)
        self._waiting, wanted = self._waiting.take(rest), models.deviance <= limit[models.size]
        if search is not None and len(fresh) and not wanted[0]:
            search.misses += 1
            if search.misses > MISSES and search.corner.slack > _TIGHT and (self._is_searching or len(rest) > MISSES):
                self._pending += self._halves(search.task)
                self._waiting = no_models(self._engine.problem)
                search.worker.clear()
        return models.take(wanted) if wanted.any() else None


class _AtCorner:
    """The search of one stretch's tasks, at a fixed θ."""

    def __init__(self, engine: GlmEngine, goal: Goal, corner: Corner, total: float) -> None:
        self.worker, self.corner, self.task, self.misses = engine.worker(goal), corner, engine.root(), 0
        self._share, self._lift = engine.problem.total / total, corner.height / total
        self._thresholds = Thresholds.without_rivals(np.zeros(0), engine.problem.terms)

    def load(self, task: Task) -> None:
        self.task, self.misses = task, 0
        self.worker.load(Task(task.state, task.low, task.high))

    def advance(self, limit: Floats, seconds: float) -> Models | None:
        """The models met, the likeliest first, with their bounds."""
        lowered = np.maximum(limit - self.corner.height, 0.0)
        if not np.array_equal(lowered, self._thresholds.limit):
            self._thresholds = Thresholds.without_rivals(lowered, len(self.task.state))
        met = self.worker.advance(self._thresholds, seconds)
        if met is None:
            return None
        met = met.take(np.argsort(met.deviance - lowered[met.size]))
        return met._replace(deviance=met.deviance + self.corner.height)

    def outward(self, task: Task) -> Task:
        floor, base = max(task.floor * self._share + self._lift, self.task.floor), task.base * self._share + self._lift
        return task._replace(floor=floor, base=base, slope=task.slope * self._share, stretch=self.task.stretch)
