"""The distinct good models that the branch and bound can see, for any family.

Its searches end after a fixed amount of work, on one thread, so what they find does not depend on the machine.
"""

import math
import time
from collections import deque
from itertools import islice

import numpy as np

from fastsubset._core.batches import first_copies
from fastsubset._core.clock import check, deadline
from fastsubset._core.findings import Found
from fastsubset._core.problem import Bools, Models, Problem, States
from fastsubset._criteria import Rule
from fastsubset._fitting.packing import consequences, pack_terms
from fastsubset._kernels.tree.layout import FREE, IN, OUT
from fastsubset._search.best import engine_for, offer_forced
from fastsubset._search.engines.engine import Task, Worker
from fastsubset._search.goals.by_fit import BestByRules, Goal

from .windows import ByRss, Window

REACH = 30.0  # in score. A mode whose peak is further behind would need millions of such models to matter
_TABLE = 1e9  # work, in the kernels' rough nanoseconds, on the best models
_RIVALS = 4e8  # on the rivals that lack a term of the best, and again on those that add one
_SLICE = 2e6
_CALL = 2e5  # what Python adds to each slice
_WARM_STEPS = 100
_APART = 3  # terms in which a rival differs from the best, if it is more than a neighbour


class _Rival(Window):
    """The goal of the best model with some terms decided, if it scores below a ceiling."""

    top = 1

    def __init__(self, problem: Problem, sizes: range, rule: ByRss, state: States, ceiling: float) -> None:
        super().__init__(problem, sizes, rule, 0.0)
        self._state = state
        self.lower(ceiling)

    def accept(self, models: Models) -> None:
        super().accept(models.take(((models.which == self._state) | (self._state == FREE)).all(axis=1)))


class Survey:
    """The best models, and for each term the best that disagrees with the first on it.

    Two modes differ in some term, so that rival is the peak of another mode if there is a good one. The survey can be
    read wherever it was cut short.
    """

    def __init__(self, problem: Problem, sizes: range, rule: Rule, top: int) -> None:
        self._problem, self._sizes, self._rule = problem, sizes, ByRss(rule, problem.total)
        self._goal, self._rivals = BestByRules(problem, sizes, top, [rule]), list[Models]()
        self._terms, self._proven, self._gap, self._nodes = pack_terms(problem), False, math.inf, 0

    @property
    def found(self) -> Found:
        return Found(self._goal.models(), self._proven, self._gap, self._nodes)

    def models(self) -> Models:
        """All that were found, best first."""
        models = Models.join([self._goal.models(), *self._rivals])
        models = models.take(first_copies(models.which))
        return models.take(np.argsort(self._rule.score(models), kind="stable"))

    def offer_forced(self) -> None:
        """For a survey that was cut short before it met any model."""
        offer_forced(self._problem, self._sizes, self._goal)

    def run(self) -> None:
        """It shares the time until the deadline among its searches."""
        engine, goal = engine_for(self._problem, self._sizes), self._goal
        root, worker, end = engine.root(), engine.worker(goal), _after(0.5)
        for _ in islice(engine.warm_start(goal), _WARM_STEPS):
            if time.monotonic() >= end and len(goal.models().size):
                break
            check()
        _work(worker, root, goal, _TABLE, end)
        while worker.busy and not len(goal.models().size):
            _work(worker, None, goal, _SLICE, end)
        gaps = [engine.gaps(task, goal.thresholds).max(initial=0.0) for task in worker.open_tasks()]
        self._proven, self._gap, self._nodes = not gaps, float(max(gaps, default=0.0)), worker.nodes
        if len(goal.models().size):
            best = goal.models().take(np.arange(1))
            worker = engine.worker(_Rival(self._problem, self._sizes, self._rule, root.state, math.inf))
            for share, held in ((0.5, True), (1.0, False)):
                self._find_rivals(worker, root, best, (best.which[0] == held) & (root.state == FREE), _after(share))

    def _find_rivals(self, worker: Worker, root: Task, best: Models, terms: Bools, end: float) -> None:
        """A distant rival may hide a third mode, so the search is then repeated without each term that it adds."""
        first, ceiling, left = best.which[0], self._rule.score(best)[0] + REACH, _RIVALS
        queue = deque((root.state, term, OUT if first[term] else IN) for term in np.flatnonzero(terms).tolist())
        seen = {first.tobytes()}
        while queue and left > 0 and time.monotonic() < end:
            share = left / (len(queue) + 1)
            state, term, choice = queue.popleft()
            state, (settled, choices) = state.copy(), consequences(self._terms, term, choice)
            if (state[settled] == 1 - choices).any():
                continue
            state[settled] = choices
            goal = _Rival(self._problem, self._sizes, self._rule, state, ceiling)
            left -= _work(worker, root._replace(state=state), goal, share, end)
            self._rivals.append(rivals := goal.models())
            for rival in rivals.which[:1]:
                if rival.tobytes() not in seen and np.count_nonzero(rival != first) >= _APART:
                    queue.extend((state, term, OUT) for term in np.flatnonzero(rival & ~first).tolist())
                seen.add(rival.tobytes())


def _after(share: float) -> float:
    """When so much of the time that is left will have passed."""
    return time.monotonic() + share * (deadline() - time.monotonic())


def _work(worker: Worker, task: Task | None, goal: Goal, budget: float, end: float) -> float:
    """Search for at least one slice, and return the work done."""
    if task is not None:
        worker.load(task)
    spent = 0.0
    while worker.busy and (not spent or (spent < budget and time.monotonic() < end)):
        check()
        before, models = getattr(worker, "effort", 0.0), worker.advance(goal.thresholds, _SLICE / 1e9)
        if models is not None:
            goal.accept(models)
        spent += getattr(worker, "effort", _SLICE) - before + _CALL  # one that fits θ keeps no count
    return spent
