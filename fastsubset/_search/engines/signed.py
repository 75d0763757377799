"""Any engine, held to the models whose own fits have the right signs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._fitting.dispatch import fit_single
from fastsubset._fitting.signs import SignJudge
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Engine, Task, Worker


def under_signs(problem: Problem, engine: Engine) -> Engine:
    return engine if problem.signs is None else SignedEngine(problem, engine)


class SignedEngine:
    def __init__(self, problem: Problem, inner: Engine) -> None:
        self._problem, self._inner = problem, inner

    def root(self) -> Task:
        return self._inner.root()

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        return self._inner.warm_start(_Mending(self._problem, goal), spare)

    def worker(self, goal: Goal) -> Worker:
        return _Sifter(self._inner.worker(_Mending(self._problem, goal)), SignJudge(self._problem))

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        return self._inner.gaps(task, thresholds)


class _Mending:
    """The goal as the inner engine sees it. A start with wrong signs loses those terms before it is passed on."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal, self._judge = problem, goal, SignJudge(problem)
        self.top = max(goal.top, 2)  # the winner of a tie may have a wrong sign, so it cannot stand in for the loser
        self.thresholds = goal.thresholds

    def accept(self, models: Models) -> None:
        problem = self._problem
        while len(models.size):
            opposed = self._judge.opposed(models)
            wrong = np.asarray(opposed.any(axis=1))
            self._goal.accept(models.take(~wrong))
            which = models.which[wrong] & ~opposed[wrong]
            for term, needed in problem.needs.tolist():
                which[:, term] &= which[:, needed]
            which = which[which[:, problem.forced].all(axis=1)]
            which = which[self._judge.fitter.fit(which)[1]]
            models = Models.join([no_models(problem), *(fit_single(problem, row) for row in which)])
        self.thresholds = self._goal.thresholds

    def promising(self, rough: Models) -> Bools:
        return self._goal.promising(rough)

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
