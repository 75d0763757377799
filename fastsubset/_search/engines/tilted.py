"""The search on deviance under signs: an ordinary one of a tilted problem, which meets every model that matters.

Some of the models that it returns still have wrong signs.
"""

from functools import cached_property

import numpy as np

from fastsubset._core.problem import Bools
from fastsubset._fitting.tilts import tilt_of
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Task
from .glm import GlmEngine, GlmWorker
from .profile import ProfileEngine


class TiltedEngine(GlmEngine):
    def worker(self, goal: Goal) -> GlmWorker:
        return GlmWorker(self, only_first=False) if self.tilted is None else _TiltedWorker(self, *self.tilted)

    @cached_property
    def tilted(self) -> tuple[GlmEngine, float] | None:
        """The engine of the tilted problem, and the lift."""
        tilt = tilt_of(self.problem)
        return None if tilt is None else (GlmEngine(tilt.problem, self.sizes), tilt.lift)


class TiltedProfileEngine(ProfileEngine):
    """The tilt's bound holds for all coefficients with the right signs, and so at every θ."""

    def at(self, theta: float) -> GlmEngine:
        return TiltedEngine(super().at(theta).problem, self.sizes)


class _TiltedWorker(GlmWorker):
    """It searches the tilted problem, and fits what it meets to the real one. Its tasks' bounds are on the latter."""

    def __init__(self, engine: GlmEngine, tilted: GlmEngine, lift: float) -> None:
        super().__init__(tilted, only_first=False)
        self._fitter, self._lift = engine.fitter(), lift
        self._share, self._shift = tilted.problem.total / engine.problem.total, lift / engine.problem.total
        self._lowered: tuple[Thresholds, Thresholds] | None = None

    def load(self, task: Task) -> None:
        floor, base = ((bound - self._shift) / self._share for bound in (task.floor, task.base))
        super().load(task._replace(floor=max(floor, 0.0), base=base, slope=task.slope / self._share))

    def give(self) -> Task | None:
        return None if (task := super().give()) is None else self._outward(task)

    def open_tasks(self) -> list[Task]:
        return list(map(self._outward, super().open_tasks()))

    def _outward(self, task: Task) -> Task:
        floor, base = (bound * self._share + self._shift for bound in (task.floor, task.base))
        return task._replace(floor=floor, base=base, slope=task.slope * self._share)

    def _search(self, thresholds: Thresholds, seconds: float) -> Bools:
        if self._lowered is None or self._lowered[0] is not thresholds:
            limit = np.maximum(thresholds.limit - self._lift, 0.0)
            self._lowered = thresholds, Thresholds.without_rivals(limit, self._engine.problem.terms)
        return super()._search(self._lowered[1], seconds)
