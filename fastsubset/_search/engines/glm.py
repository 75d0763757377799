"""The engine for binomial and Poisson models."""

import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.clock import halt_flag, watched
from fastsubset._core.problem import RSS_FLOOR, Bools, Floats, Models, Problem, Rows
from fastsubset._family.base import Family
from fastsubset._family.families import POISSON
from fastsubset._family.problem import GlmProblem, likelihood_of
from fastsubset._fitting.glm import GlmFitter, Outcomes, glm_problem
from fastsubset._fitting.glm_packing import pack
from fastsubset._kernels.glm.versions import entry_for
from fastsubset._kernels.glm_search.advance import advance
from fastsubset._kernels.glm_search.layout import COVERS, Tactics
from fastsubset._kernels.glm_search.workspace import new_workspace
from fastsubset._kernels.tree.layout import IN, OUT, Limits, Strategy
from fastsubset._kernels.warmup import compiling
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds
from fastsubset._search.run.driver import Controls, search

from .engine import Task
from .glm_warm import warm_start
from .linear import LinearEngine, limits_of
from .stack import StackWorker

TACTICS = Tactics()
_COVER_STEPS = 10  # Newton steps that take as long as opening and covering a node
_FEW_TERMS = 7  # with no more than these, a warm start costs more than it saves


class GlmEngine:
    def __init__(self, problem: GlmProblem, sizes: range) -> None:
        self.problem, self.sizes, self.packed = problem, sizes, pack(problem)
        self.packed.load()

    def root(self) -> Task:
        """That of least squares, whose floor is a share of the total too."""
        return LinearEngine(self.problem, range(1)).root()._replace(low=self.sizes[0], high=self.sizes[-1])

    def fitter(self) -> GlmFitter:
        return GlmFitter(self.packed, self.problem.total)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        if self.sizes[-1] > 1 and self.problem.terms > _FEW_TERMS:
            yield from warm_start(self.problem, self.packed, self.sizes, goal)

    def worker(self, goal: Goal) -> "GlmWorker":
        return GlmWorker(self, only_first=goal.top == 1)

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        total, fit, floor = self.problem.total, likelihood_of(self.problem).of, self.least(task)
        return fit(np.clip(thresholds.limit[task.low : task.high + 1], floor, np.maximum(total, floor))) - fit(floor)

    def least(self, task: Task) -> Floats:
        """A lower bound on the deviance at each of the task's sizes."""
        line = task.base - task.slope * np.arange(task.low, task.high + 1)
        return np.maximum(line, max(task.floor, RSS_FLOOR)) * self.problem.total


class GlmWorker(StackWorker):
    """The models that it meets wait for their fits, which can take many calls. Until then they are open tasks."""

    def __init__(self, engine: GlmEngine, only_first: bool, unit: float = 0.0) -> None:
        self._engine, self._fitter, self._unit = engine, engine.fitter(), unit
        self._strategy = Strategy(only_first=only_first, finish=0.0)
        self._problem = terms, columns, sample = engine.packed[:3]
        self._workspace = new_workspace(
            terms, columns, sample, engine.sizes[-1], self._fitter.factor, self._fitter.newton
        )
        if (every := self._fitter.known_largest()) is not None:
            self._workspace.anchors.latest[: sample.p + 1] = self._fitter.solve(every)[1]
        elif (guide := engine.packed.records.guide) is not None:
            self._workspace.anchors.latest[: sample.p + 1] = guide.start(np.ones(sample.p, np.bool_))
        self._limits: tuple[Thresholds, Limits] | None = None
        stack = self._workspace.stack
        super().__init__(stack.heads, stack.state, stack.tally)

    @property
    def busy(self) -> bool:
        return super().busy or len(self._waiting.size) > 0

    def load(self, task: Task) -> None:
        self.clear()
        super().load(task)
        self._workspace.anchors.notes[:1], self._asked = 0, math.inf

    def give(self) -> Task | None:
        """A covered node stays until the search under its cover has taken as long as a new cover would."""
        levels, work = self._open_levels(), float(self._tally["work"])
        if levels and self._workspace.anchors.notes[levels[0]]["kind"] == COVERS:
            self._asked = min(self._asked, work)
            if work < self._asked + _COVER_STEPS * self._engine.packed.step_work:
                return None
        return super().give()

    def clear(self) -> None:
        super().clear()
        self._waiting, self._floor = no_models(self._engine.problem), 0.0

    def open_tasks(self) -> list[Task]:
        states, sizes = np.where(self._waiting.which, IN, OUT).astype(np.uint8), self._waiting.size.tolist()
        waiting = [Task(state, size, size, self._floor) for state, size in zip(states, sizes, strict=True)]
        return super().open_tasks() + waiting

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        if not len(self._waiting.size):
            self._floor = float(self._heads["floor"][: self._tally["level"] + 1].min(initial=1.0))
            which = self._search(thresholds, seconds)
            if not len(which):
                return None
            models, valid = self._fitter.rank(which)
            self._waiting = models.take(valid)
            self._fitting = self._fitter.steps(self._waiting.which)
        fits = self._fitter.outcomes(next(self._fitting, []))
        (which, size, rss), count = self._waiting, len(fits.deviance)
        self._waiting = Models(which[count:], size[count:], rss[count:])
        return self._wanted(Models(which[:count], size[:count], fits.deviance), fits, thresholds) if count else None

    def _wanted(self, models: Models, fits: Outcomes, thresholds: Thresholds) -> Models:
        return models

    def _limits_of(self, thresholds: Thresholds) -> Limits:
        return limits_of(thresholds, self._engine.problem.total)

    def _search(self, thresholds: Thresholds, seconds: float) -> Bools:
        """The models met that may be under the thresholds."""
        if self._limits is None or self._limits[0] is not thresholds:
            self._limits = thresholds, self._limits_of(thresholds)
        limits = self._limits[1]
        watched(partial(self._visit, limits, seconds), self._engine.packed.step_work)
        hits, self._tally["hits"] = self._tally["hits"], 0
        return np.array(self._workspace.hits.which[:hits], np.bool_)

    def _visit(self, limits: Limits, seconds: float) -> None:
        space, halt = self._workspace, halt_flag()
        if space.newton.halt is not halt:
            parts = {name: getattr(space, name)._replace(halt=halt) for name in ("stack", "factor", "newton")}
            self._workspace = space = space._replace(**parts)
        kernel = entry_for(advance, self._problem[2])
        kernel(self._problem, limits, space, self._strategy, TACTICS, self._unit, 1e9 * seconds)


@cache
@compiling()
def compile_glm(family: Family = POISSON) -> None:
    """Compile the kernels that read rows like this family's, or load them from the cache."""
    X = np.cos(np.outer(np.arange(40.0), np.arange(1.0, 10)))
    rows = Rows(X, np.sign(np.arange(40.0) % 3), np.ones(40), np.ones(40), np.zeros(40), times=np.arange(40.0) % 7)
    columns = np.column_stack([X, rows.y])
    lengths, none = np.linalg.norm(columns, axis=0), np.zeros((0, 2), np.int64)
    factor, free = np.asarray(np.linalg.qr(columns / lengths, mode="r")), np.zeros(9, np.bool_)
    problem = Problem(
        factor, np.full(9, 1e-16), np.arange(10), free, none, none, 40.0, False, 0 * lengths, lengths, 40.0, 0.0, rows
    )
    ready = glm_problem(problem, family if family.has_times else POISSON)
    search(GlmEngine(ready, range(4)), BestBySize(ready, range(4), 1), Controls(threads=1, progress=False))
