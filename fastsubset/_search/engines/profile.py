"""The engine for a family whose models each fit a θ. It branches on θ first, and then searches at fixed θ.

A task holds the models whose best θ is in its stretch. Each of those scores at least its deviance at the stretch's
corner plus the corner's height, so one search at that θ, with thresholds lowered by the height, meets all that matter.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.clock import OutOfTime
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._family.theta import Corner, Stretch
from fastsubset._fitting.glm import GlmFitter, with_null_model
from fastsubset._fitting.glm_packing import pack
from fastsubset._fitting.packing import fixed_terms
from fastsubset._fitting.profile import ProfileFitter, at_theta, profile_of
from fastsubset._kernels.tree.layout import FREE, IN, OUT
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds

from .engine import Task
from .glm import GlmEngine

# These change the work and never the answer.
SLACK = 0.1  # in -2 log L: a stretch is searched whole if its bound is this close,
LENIENCE = 0.8  # plus this share of what the good models lose by having its θ
MISSES = 4  # models whose θ is fitted in vain, after which it is halved after all,
_TIGHT = 1e-4  # unless its bound is this close
_GUIDES = 2  # that are fitted at each corner
_STRIDE = 4.0  # the ratio of θ by which an open end is cut
_ROUNDS = 4  # of the warm start
_MOVED = 0.3  # in log(1 + a mean count over θ): a change that is worth another round
_MARGIN = 1e-10  # of the null deviance, for rounding


class ProfileEngine(GlmEngine):
    def __init__(self, problem: GlmProblem, sizes: range) -> None:
        super().__init__(problem, sizes)
        self.guides = no_models(problem)  # good models, around whose θ the stretches are narrow
        self.thetas: Floats = np.zeros(0)

    def fitter(self) -> ProfileFitter:
        return ProfileFitter(self.problem)

    def at(self, theta: float) -> GlmEngine:
        return GlmEngine(with_null_model(at_theta(self.problem, theta)), self.sizes)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        """At the θ of a good model, until that stays about the same."""
        fitter, problem, typical = self.fitter(), self.problem, profile_of(self.problem).typical
        with suppress(OutOfTime):
            theta = math.inf
            for _ in range(_ROUNDS):
                by_size = BestBySize(problem, self.sizes, 1)
                yield from self.at(theta).warm_start(by_size)
                models = by_size.models()
                if not len(models.size):
                    break
                best = models.which[[np.argmin(models.deviance + math.log(problem.n) * models.size)]]
                goal.accept(fitter.valid(best))
                before, theta = theta, float(fitter.thetas(best)[0])
                if abs(math.log1p(typical / theta) - math.log1p(typical / before)) < _MOVED:
                    break
            if len(models.size):
                yield from self._offer(models, theta, fitter, goal)
            if len(models.size) and goal.top > 1:
                nearby = _Nearby(problem, self.sizes, goal, profile_of(problem).saturated(np.array([1 / theta]))[0][0])
                yield from self.at(theta).warm_start(nearby)
                yield from self._offer(nearby.models(), theta, fitter, goal)
            self._choose_guides(goal.models(), fitter)

    def _offer(self, models: Models, theta: float, fitter: ProfileFitter, goal: Goal) -> Iterator[None]:
        """Those that are promising at this θ."""
        rough = self._deviance_at(theta, models.which)
        for row in np.argsort(rough + 2 * models.size):
            if goal.promising(Models(models.which[[row]], models.size[[row]], rough[[row]]))[0]:
                goal.accept(fitter.valid(models.which[[row]]))
                yield

    def _choose_guides(self, models: Models, fitter: ProfileFitter) -> None:
        """The best of each size; or without any, the least and the largest model."""
        order = np.lexsort((models.deviance, models.size))
        guides = models.take(order[np.unique(models.size[order], return_index=True)[1]])
        if not len(guides.size):
            ends = np.array([fixed_terms(self.problem), np.ones(self.problem.terms, np.bool_)])
            guides = fitter.fit(ends[: 1 + (2 * self.problem.columns < self.problem.n)], check=False)[0]
        self.guides, self.thetas = guides, fitter.thetas(guides.which)

    def is_too_wide(self, corner: Corner, task: Task) -> bool:
        """Whether the corner's bound would be loose for the guides that are nearest, in size and then in θ."""
        if corner.slack <= SLACK or not len(self.guides.size):
            return corner.slack > SLACK
        away = np.maximum(task.low - self.guides.size, self.guides.size - task.high).clip(0)
        typical = profile_of(self.problem).typical
        distance = np.abs(np.log1p(typical / self.thetas) - math.log1p(typical / corner.theta))
        guides = self.guides.take(np.lexsort((distance, away))[:_GUIDES])
        loss = (self._deviance_at(corner.theta, guides.which) - guides.deviance).min()
        return bool(corner.slack > SLACK + LENIENCE * max(loss, 0.0))

    def _deviance_at(self, theta: float, which: Bools) -> Floats:
        problem = self.problem
        fixed = GlmFitter(pack(at_theta(problem, theta)), problem.total).fits(which).deviance
        return fixed + profile_of(problem).saturated(np.array([1 / theta]))[0]

    def worker(self, goal: Goal) -> "ProfileWorker":  # type: ignore[override]
        return ProfileWorker(self, goal)


class _Nearby(BestBySize):
    """Collects the fits at a fixed θ that another goal may want, once the saturated part there is added."""

    def __init__(self, problem: GlmProblem, sizes: range, goal: Goal, height: float) -> None:
        super().__init__(problem, sizes, goal.top)
        self._goal, self._height = goal, height

    def promising(self, rough: Models) -> Bools:
        return self._goal.promising(rough._replace(deviance=rough.deviance + self._height))


class ProfileWorker:
    """The bounds of its tasks are on the deviance at a model's best θ, as shares of the null model's."""

    def __init__(self, engine: ProfileEngine, goal: Goal) -> None:
        self._engine, self._goal, self._fitter = engine, goal, engine.fitter()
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
