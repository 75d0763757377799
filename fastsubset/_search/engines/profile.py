"""The engine for a family whose models each fit a θ. It branches on θ first, and then searches at fixed θ.

A task holds the models whose best θ is in its stretch. Each of those scores at least its deviance at the stretch's
corner plus the corner's height, so one search at that θ, with thresholds lowered by the height, meets all that matter.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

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
from .glm import GlmEngine, GlmWorker

# These change the work and never the answer.
SLACK = 2.0  # in -2 log L: a stretch is searched whole if its bound is this close,
LENIENCE = 0.5  # plus this share of what the good models lose by having its θ
SIEVES = 3  # times that a stretch is halved for the models met, before their θ is fitted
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
            self._choose_guides(goal.models(), fitter)

    def _offer(self, models: Models, theta: float, fitter: ProfileFitter, goal: Goal) -> Iterator[None]:
        """Those that are promising at this θ, or at least the nearest to it."""
        problem = self.problem
        rough = GlmFitter(pack(at_theta(problem, theta)), problem.total).fits(models.which).deviance
        rough += profile_of(problem).saturated(np.array([1 / theta]))[0]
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

    def worker(self, goal: Goal) -> "ProfileWorker":  # type: ignore[override]
        return ProfileWorker(self, goal)


def halves(stretch: Stretch, typical: float) -> tuple[Stretch, Stretch]:
    low, high = stretch
    if low and high < math.inf:
        middle = math.sqrt(low * high)
    else:
        middle = low * _STRIDE or (high / _STRIDE if high < math.inf else typical)
    return Stretch(low, middle), Stretch(middle, high)


class ProfileWorker:
    """Its tasks' bounds are on the deviance at a model's best θ, as shares of the null model's."""

    def __init__(self, engine: ProfileEngine, goal: Goal) -> None:
        self._engine, self._goal, self._fitter = engine, goal, engine.fitter()
        self._profile, self._total = profile_of(engine.problem), engine.problem.total
        self._sieve = GlmFitter(engine.packed, self._total)
        self._corner = lru_cache(maxsize=None)(self._profile.corner)
        self._excess = lru_cache(maxsize=None)(self._least_loss)
        self._inner: GlmWorker | None = None
        self._task, self._scale, self._nodes = engine.root(), 1.0, 0  # what the inner worker was given, and its total
        self._lowered: tuple[Thresholds, Thresholds] | None = None
        self._pending: list[Task] = []
        self._waiting, self._floors = no_models(engine.problem), np.zeros(0)  # for their θ; the likeliest is first

    @property
    def busy(self) -> bool:
        return bool(self._pending or len(self._floors) or (self._inner is not None and self._inner.busy))

    @property
    def nodes(self) -> int:
        return self._nodes + (0 if self._inner is None else self._inner.nodes)

    def load(self, task: Task) -> None:
        self.clear()
        self._pending = [task]

    def clear(self) -> None:
        self._pending, self._waiting, self._floors = [], no_models(self._engine.problem), np.zeros(0)
        if self._inner is not None:
            self._inner.clear()

    def give(self) -> Task | None:
        searching = self._inner is not None and self._inner.busy
        if len(self._pending) > (not searching):
            return self._pending.pop(0)
        task = None if self._inner is None else self._inner.give()
        return None if task is None else self._outward(task)

    def open_tasks(self) -> list[Task]:
        inner = [] if self._inner is None or not self._inner.busy else self._inner.open_tasks()
        states, sizes = np.where(self._waiting.which, IN, OUT).astype(np.uint8), self._waiting.size.tolist()
        floors = (self._floors / self._total).tolist()
        waiting = [Task(state, size, size, floor) for state, size, floor in zip(states, sizes, floors, strict=True)]
        return self._pending + list(map(self._outward, inner)) + waiting

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        if len(self._floors):
            return self._fit_next(thresholds)
        if self._inner is not None and self._inner.busy:
            lowered = self._lower(thresholds)
            met = self._inner.advance(lowered, seconds)
            if met is not None:
                self._sift(met.take(met.deviance <= lowered.limit[met.size]), self._limit(thresholds))
        elif self._pending:
            self._open(self._pending[-1], self._limit(thresholds))
        return None

    def _limit(self, thresholds: Thresholds) -> Floats:
        """No model is worse than the one without terms."""
        return np.where(thresholds.limit > 0, np.minimum(thresholds.limit, self._total) + _MARGIN * self._total, 0.0)

    def _lower(self, thresholds: Thresholds) -> Thresholds:
        if self._lowered is None or self._lowered[0] is not thresholds:
            limit = np.maximum(self._limit(thresholds) - self._corner(self._task.stretch).height, 0.0)
            self._lowered = thresholds, Thresholds.without_rivals(limit, self._engine.problem.terms)
        return self._lowered[1]

    def _open(self, task: Task, limit: Floats) -> None:
        """End the last pending task, halve its stretch, or hand it to the inner worker."""
        corner, parts = self._corner(task.stretch), []
        floor = max(task.floor * self._total, corner.height)
        if floor > limit[task.low : task.high + 1].max(initial=-1.0):
            pass
        elif FREE not in task.state:
            models, valid = self._fitter.rank((task.state == IN)[None])
            self._waiting = models.take(valid & (task.low <= models.size) & (models.size <= task.high))
            self._floors = np.full(len(self._waiting.size), floor)
        elif not corner.theta or corner.slack > SLACK + LENIENCE * self._excess(corner):
            stretches = sorted(halves(task.stretch, self._profile.typical), key=self._distance, reverse=True)
            parts = [task._replace(floor=floor / self._total, stretch=stretch) for stretch in stretches]
        else:
            if self._inner is None or task.stretch != self._task.stretch:
                fixed = self._engine.at(corner.theta)
                self._nodes, self._inner, self._scale = self.nodes, fixed.worker(self._goal), fixed.problem.total
            self._task, self._lowered = task, None
            self._inner.load(Task(task.state, task.low, task.high))
        self._pending[-1:] = parts

    def _least_loss(self, corner: Corner) -> float:
        guides = self._engine.guides
        if not len(guides.size):
            return 0.0
        deviance = self._deviance(guides.which, corner.theta)
        return max(float((deviance + corner.height + corner.slack - guides.deviance).min()), 0.0)

    def _distance(self, stretch: Stretch) -> float:
        """From the θ of the guides."""
        places = np.log1p(self._profile.typical / np.append(self._engine.thetas, [stretch.high, stretch.low or 1e-100]))
        return float(np.maximum(places[-2] - places[:-2], places[:-2] - places[-1]).min(initial=math.inf))

    def _deviance(self, which: Bools, theta: float) -> Floats:
        self._sieve.packed = pack(at_theta(self._engine.problem, theta))
        return self._sieve.fits(which).deviance

    def _sift(self, met: Models, limit: Floats) -> None:
        """Keep the models that narrower stretches do not rule out. A fit at fixed θ costs far less than one of θ."""
        known = np.array([self._fitter.knows(row) for row in met.which], np.bool_)
        floors = np.where(known, met.deviance + self._corner(self._task.stretch).height, np.inf)
        parts = [(self._task.stretch, np.flatnonzero(~known), SIEVES)]
        while parts:
            whole, rows, depth = parts.pop()
            for stretch in halves(whole, self._profile.typical) if len(rows) else ():
                corner = self._corner(stretch)
                least = self._deviance(met.which[rows], corner.theta) + corner.height
                alive = least <= limit[met.size[rows]]
                if depth > 1 and corner.slack > SLACK / 4**SIEVES:
                    parts.append((stretch, rows[alive], depth - 1))
                else:
                    floors[rows[alive]] = np.minimum(floors[rows[alive]], least[alive])
        order = np.argsort(floors - limit[met.size])[: np.count_nonzero(floors < np.inf)]
        self._waiting, self._floors = met.take(order), floors[order]

    def _fit_next(self, thresholds: Thresholds) -> Models | None:
        rows = np.flatnonzero(self._floors <= self._limit(thresholds)[self._waiting.size])
        first = self._waiting.take(rows[:1])
        first = first._replace(deviance=self._fitter.fits(first.which).deviance)
        self._waiting, self._floors = self._waiting.take(rows[1:]), self._floors[rows[1:]]
        return first if len(rows) else None

    def _outward(self, task: Task) -> Task:
        share, lift = self._scale / self._total, self._corner(self._task.stretch).height / self._total
        floor = max(task.floor * share + lift, self._task.floor)
        return task._replace(
            floor=floor, base=task.base * share + lift, slope=task.slope * share, stretch=self._task.stretch
        )
