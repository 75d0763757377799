"""The engine for a family whose models each fit a θ. It branches on θ first, and then searches at fixed θ.

A task holds the models whose best θ is in its stretch. Each of those scores at least its deviance at the stretch's
corner plus the corner's height, so one search at that θ, with thresholds lowered by the height, meets all that matter.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.clock import OutOfTime
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._family.theta import Corner
from fastsubset._fitting.glm import GlmFitter, with_null_model
from fastsubset._fitting.glm_packing import pack
from fastsubset._fitting.packing import fixed_terms
from fastsubset._fitting.profile import ProfileFitter, at_theta, profile_of
from fastsubset._search.goals.by_fit import BestBySize, Goal

from .engine import Task
from .glm import GlmEngine
from .profile_worker import ProfileWorker

# These change the work and never the answer.
SLACK = 0.3  # in -2 log L: a stretch is searched whole if its bound is this close,
LENIENCE = 0.8  # plus this share of what the good models lose by having its θ
_GUIDES = 2  # that are fitted at each corner
_ROUNDS = 4  # of the warm start
_MOVED = 0.3  # in log(1 + a mean count over θ): a change that is worth another round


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
        fitter, problem, profile = self.fitter(), self.problem, profile_of(self.problem)
        with suppress(OutOfTime):
            theta, judge = math.inf, copy(goal)  # rough fits are compared with each other, not with exact ones
            for _ in range(_ROUNDS):
                nearby = _Nearby(problem, self.sizes, judge, profile.saturated(np.array([1 / theta]))[0][0])
                yield from self.at(theta).warm_start(nearby)
                models = nearby.models()
                if not len(models.size):
                    break
                best = models.which[[np.argmin(models.deviance + math.log(problem.n) * models.size)]]
                goal.accept(fitter.valid(best))
                before, theta = theta, float(fitter.thetas(best)[0])
                if abs(math.log1p(profile.typical / theta) - math.log1p(profile.typical / before)) < _MOVED:
                    break
            if len(models.size):
                yield from self._offer(models, theta, fitter, goal)
            self._choose_guides(goal.models(), fitter)

    def _offer(self, models: Models, theta: float, fitter: ProfileFitter, goal: Goal) -> Iterator[None]:
        """Those that are promising at this θ."""
        rough = self._deviance_at(theta, models.which)
        for row in np.argsort(rough + 2 * models.size):
            if goal.promising(Models(models.which[[row]], models.size[[row]], rough[[row]]))[0]:
                goal.accept(fitter.valid(models.which[[row]]))
                yield

    def _choose_guides(self, models: Models, fitter: ProfileFitter) -> None:
        """The best of each size; or without any, the least model, and the largest if it has been fitted."""
        order = np.lexsort((models.deviance, models.size))
        guides = models.take(order[np.unique(models.size[order], return_index=True)[1]])
        if not len(guides.size):
            ends = np.array([fixed_terms(self.problem), np.ones(self.problem.terms, np.bool_)])
            guides = fitter.fit(ends[: 1 + fitter.knows(ends[1])], check=False)[0]
        self.guides, self.thetas = guides, fitter.thetas(guides.which)

    def is_too_wide(self, corner: Corner, task: Task) -> bool:
        """Whether the corner's bound would be loose for the guides that are nearest, in size and then in θ."""
        if corner.slack <= SLACK or not len(self.guides.size):
            return corner.slack > SLACK
        away = np.maximum(task.low - self.guides.size, self.guides.size - task.high).clip(0)
        typical = profile_of(self.problem).typical
        distance = np.abs(np.log1p(typical / self.thetas) - math.log1p(typical / corner.theta))
        guides = self.guides.take(np.lexsort((distance, away))[:_GUIDES])
        means, profile = [self._means(which.tobytes()) for which in guides.which], profile_of(self.problem)
        loss = (np.array([profile.value(1 / corner.theta, mean) for mean in means]) - guides.deviance).min()
        return bool(corner.slack > SLACK + LENIENCE * max(loss, 0.0))

    def _means(self, key: bytes) -> Floats:
        """A guide's, at its own θ. They hardly move with θ."""
        kept = self.problem.memo.get("means", {})
        if key not in kept:
            latest = dict(list(kept.items())[-_GUIDES:])
            self.problem.memo["means"] = kept = latest | {key: self.fitter().means(np.frombuffer(key, np.bool_))}
        return np.asarray(kept[key])

    def _deviance_at(self, theta: float, which: Bools) -> Floats:
        problem = self.problem
        fixed = GlmFitter(pack(at_theta(problem, theta)), problem.total).fits(which).deviance
        return fixed + profile_of(problem).saturated(np.array([1 / theta]))[0]

    def worker(self, goal: Goal) -> ProfileWorker:  # type: ignore[override]
        return ProfileWorker(self, goal)


class _Nearby(BestBySize):
    """Collects the fits at a fixed θ that another goal may want, once the saturated part there is added."""

    def __init__(self, problem: GlmProblem, sizes: range, goal: Goal, height: float) -> None:
        super().__init__(problem, sizes, goal.top)
        self._goal, self._height = goal, height

    def promising(self, rough: Models) -> Bools:
        return self._goal.promising(rough._replace(deviance=rough.deviance + self._height))
