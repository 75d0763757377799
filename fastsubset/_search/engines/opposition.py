"""The top of the tree, for any engine and any convex deviance, where the data strongly oppose a sign.

A model with the right signs fits no better than its node's largest with the opposed columns at 0, and no worse than its
node's smallest. Once the strong terms are decided the first is the worse of the two, so the node has no such model.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._family.problem import likelihood_of
from fastsubset._fitting.packing import consequences, gram_of, pack_terms, root_state
from fastsubset._fitting.rank import full_rank
from fastsubset._fitting.signs import ColumnFits
from fastsubset._kernels.tree.layout import FREE, IN, OUT
from fastsubset._search.goals.by_fit import Thresholds

from .engine import Engine, Task, Worker

STRONG = 6.0  # in -2 log L: a sign that costs less is left to the engine
_MARGIN = 1e-7  # of the null deviance, for rounding
_RIDGE = 1e-6


class Opposition:
    """What the workers of one search share.

    If the engine's bounds are not `by_deviance`, only the signs can end a node. So a sign then has to cost as much as
    all the columns would gain by chance.
    """

    def __init__(self, problem: Problem, engine: Engine, by_deviance: bool, watched: Bools) -> None:
        """Only the signs of the `watched` terms are considered."""
        self.problem, self.engine, self.by_deviance, self.watched = problem, engine, by_deviance, watched
        self.fits, self.terms = ColumnFits(problem), pack_terms(problem)
        self.owner = np.repeat(np.arange(problem.terms), np.diff(problem.starts))

    @cached_property
    def suspects(self) -> Bools:
        """The columns whose signs are dear at the root."""
        problem, held = self.problem, root_state(self.problem)[self.owner] != OUT
        strong, least = np.zeros_like(held), STRONG if self.by_deviance else max(STRONG, problem.columns)
        with suppress(DataError):
            if self.watched.any() and held.sum() + problem.intercept < problem.n:
                pinned = self.fits.pin(held, self.fits.suspects(held))
                for column in np.flatnonzero(pinned.columns & self.watched[self.owner]):
                    freed = self.fits.fit(held & ~pinned.columns | (np.arange(len(held)) == column))[0]
                    strong[column] = np.ptp(likelihood_of(problem).of(np.array([pinned.deviance, freed]))) > least
        return strong

    @cached_property
    def inflation(self) -> Floats:
        """Per column: roughly, by how much the others multiply its coefficient's variance."""
        gram = gram_of(self.problem.factor)[:-1, :-1]
        return np.array(np.linalg.inv(gram + _RIDGE * np.eye(len(gram))).diagonal(), np.float64)

    def divide(self, task: Task, thresholds: Thresholds) -> list[Task] | None:
        """The parts of a task that are left, with the first to be searched last; or None if it is for the engine."""
        state, total = task.state[self.owner], self.problem.total
        if task.until or FREE not in state or not (self.suspects & (state != OUT)).any():
            return None
        try:
            pinned, ceiling = self.fits.pin(state != OUT, self.suspects), self.fits.fit(state == IN)[0]
        except DataError:  # no search depends on these fits
            return None
        floor = pinned.deviance - _MARGIN * total
        if self.by_deviance:
            task = task._replace(floor=max(task.floor, floor / total))
        task = task._replace(low=max(task.low, int(np.count_nonzero(state == IN)) - self._nullity))
        if floor > ceiling or task.low > task.high:
            return []
        if self.by_deviance and not self.engine.gaps(task, thresholds).any():
            return []
        if (pinned.columns & (state == IN)).any():
            merit = np.bincount(self.owner, pinned.slopes**2 / self.inflation, len(task.state))
            return self._halves(task, int(np.where(task.state == FREE, merit, -1.0).argmax()), (OUT, IN))
        if pinned.columns.any():
            return self._halves(task, int(self.owner[pinned.columns.argmax()]), (IN, OUT))
        return None

    @cached_property
    def _nullity(self) -> int:
        return self.problem.columns - full_rank(self.problem)

    def _halves(self, task: Task, term: int, choices: tuple[int, int]) -> list[Task]:
        halves = []
        for choice in choices:
            (settled, implied), state = consequences(self.terms, term, choice), task.state.copy()
            state[settled] = implied
            if (task.state[settled] != 1 - implied).all() and (state[settled] == implied).all():
                halves.append(task._replace(state=state))
        return halves


class OpposedWorker:
    """It divides a task for as long as the opposition has a say, and hands the parts to the engine's own worker."""

    def __init__(self, opposition: Opposition, inner: Worker) -> None:
        self._opposition, self._inner = opposition, inner
        self._pending: list[Task] = []
        self._nodes = 0

    @property
    def busy(self) -> bool:
        return bool(self._pending) or self._inner.busy

    @property
    def nodes(self) -> int:
        return self._nodes + self._inner.nodes

    def load(self, task: Task) -> None:
        self.clear()
        self._pending = [task]

    def clear(self) -> None:
        self._pending = []
        self._inner.clear()

    def give(self) -> Task | None:
        if len(self._pending) > (not self._inner.busy):
            return self._pending.pop(0)
        return self._inner.give() if self._inner.busy else None

    def open_tasks(self) -> list[Task]:
        return self._pending + (self._inner.open_tasks() if self._inner.busy else [])

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        if not self._inner.busy:
            parts = self._opposition.divide(self._pending[-1], thresholds)
            if parts is not None:
                self._pending[-1:], self._nodes = parts, self._nodes + 1
                return None
            self._inner.load(self._pending.pop())
        return self._inner.advance(thresholds, seconds)
