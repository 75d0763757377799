"""Any engine, held to the models whose own fits have the right signs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._fitting.dispatch import fit_single
from fastsubset._fitting.signs import SignJudge
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Engine, Task, Worker
from .glm import GlmEngine
from .linear import LinearEngine
from .opposition import OpposedWorker, Opposition
from .profile import ProfileEngine
from .tilted import TiltedEngine, TiltedProfileEngine

_RESTARTS = 3


def under_signs(problem: Problem, engine: Engine) -> Engine:
    """With the bounds on signs that suit this engine."""
    if problem.signs is None:
        return engine
    if isinstance(engine, ProfileEngine):  # with θ, the deviance need not be convex
        return SignedEngine(problem, TiltedProfileEngine(engine.problem, engine.sizes))
    if type(engine) is GlmEngine:
        engine = TiltedEngine(engine.problem, engine.sizes)
    if isinstance(engine, LinearEngine):
        return SignedEngine(problem, engine)
    # A tilt is the better bound, but it needs a model to beat. With an opposed term forced, there may be none.
    watched = problem.forced | (not isinstance(engine, TiltedEngine) or engine.tilted is None)
    return SignedEngine(problem, engine, Opposition(problem, engine, isinstance(engine, GlmEngine), watched))


class SignedEngine:
    def __init__(self, problem: Problem, inner: Engine, opposition: Opposition | None = None) -> None:
        self._problem, self._inner, self._opposition = problem, inner, opposition

    def root(self) -> Task:
        return self._inner.root()

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        """The engine's own, and then again without the terms that were mostly opposed, whose place others may take."""
        problem, inner, mending = self._problem, self._inner, _Mending(self._problem, goal)
        yield from inner.warm_start(mending, spare)
        barred = np.zeros(problem.terms, np.bool_)
        for _ in range(_RESTARTS):
            wrong = (mending.votes > 0) & problem.free & ~barred
            if not wrong.any() or not isinstance(inner, LinearEngine | GlmEngine):
                break
            barred |= wrong
            own = np.repeat(np.flatnonzero(barred)[:, None], 2, axis=1)  # a term that clashes with itself stays out
            without: Any = replace(inner.problem, clashes=np.vstack([problem.clashes, own]), signs=None)
            yield from type(inner)(without, inner.sizes).warm_start(mending := _Mending(problem, goal))

    def worker(self, goal: Goal) -> Worker:
        worker = self._inner.worker(_Mending(self._problem, goal))
        if self._opposition is not None:
            worker = OpposedWorker(self._opposition, worker)
        return _Sifter(worker, SignJudge(self._problem))

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        return self._inner.gaps(task, thresholds)


class _Mending:
    """The goal as the inner engine sees it. A start with wrong signs loses those terms before it is passed on."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal, self._judge = problem, goal, SignJudge(problem)
        self.top = max(goal.top, 2)  # the winner of a tie may have a wrong sign, so it cannot stand in for the loser
        self.thresholds = goal.thresholds
        self.votes = np.zeros(
            problem.terms, np.int64
        )  # the starts in which a term was opposed, less the others with it

    def accept(self, models: Models) -> None:
        problem = self._problem
        while len(models.size):
            opposed = self._judge.opposed(models)
            wrong = np.asarray(opposed.any(axis=1))
            self.votes += 2 * opposed.sum(axis=0) - models.which.sum(axis=0)
            self._goal.accept(models.take(~wrong))
            which = models.which[wrong] & ~opposed[wrong]
            for term, needed in problem.needs.tolist():
                which[:, term] &= which[:, needed]
            which = which[which[:, problem.forced].all(axis=1)]
            which = which[self._judge.fitter.fit(which)[1]]
            models = Models.join([no_models(problem), *(fit_single(problem, row) for row in which)])
        self.thresholds = self._goal.thresholds

    def promising(self, rough: Models) -> Bools:
        """With the best of several by BIC, from which an engine can refine rough fits that all look far behind."""
        n, wanted = self._problem.n, self._goal.promising(rough)
        wanted[np.argsort(n * np.log(rough.deviance) + np.log(n) * rough.size)[: len(wanted) > 1]] = True
        return wanted

    def models(self) -> Models:
        return self._goal.models()

    def summary(self) -> str:
        return self._goal.summary()


class _Sifter:
    """A worker that keeps back the models with a wrong sign."""

    def __init__(self, inner: Worker, judge: SignJudge) -> None:
        self._inner, self._judge = inner, judge

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        models = self._inner.advance(thresholds, seconds)
        return None if models is None else self._judge.agreeing(models)
