"""Short searches around the best model, now and then during a long one.

A depth-first search can spend most of its time under limits that a better model elsewhere would have lowered. A scout
holds some terms as that model has them and searches all the others, so it serves any criterion and any constraints.
"""

from collections.abc import Callable
from typing import Protocol
from zlib import crc32

import numpy as np

from fastsubset._core.problem import Bools, Models, Problem
from fastsubset._fitting.packing import root_state
from fastsubset._kernels.tree.layout import FREE
from fastsubset._search.goals.by_fit import Thresholds

from .engine import Task, Worker

_STINT = 4e6  # the most work in one, in the kernels' rough nanoseconds
_STINT_PER_NODE = 0.5  # or this much for each multiply-add of the dearest node, if that is more
_FIRST_DUE = 50  # stints' worth of the main search's work
_FIRST_WAIT = 10.0  # its work for each unit of the scout's
_BACK_OFF = 1.02  # by which that grows after a stint that found nothing
_LONGEST_WAIT = 100.0
_FIRST_WIDTH = 20  # free terms


class MeteredWorker(Worker, Protocol):
    @property
    def effort(self) -> float: ...


class ScoutedWorker:
    """Its tasks are the main worker's. Those of the scout are never needed for a proof."""

    def __init__(
        self, problem: Problem, sizes: range, node_work: float, new_worker: Callable[[], MeteredWorker]
    ) -> None:
        self._problem, self._sizes, self._new_worker = problem, sizes, new_worker
        self._main, self._most = new_worker(), max(_STINT, _STINT_PER_NODE * node_work)
        self._scout: MeteredWorker | None = None
        self._due, self._wait, self._width = _FIRST_DUE * self._most, _FIRST_WAIT, _FIRST_WIDTH
        self._stint: tuple[float, float] | None = None  # the scout's effort and the rival's score when it began
        self._seed = 0

    @property
    def busy(self) -> bool:
        return self._main.busy

    @property
    def nodes(self) -> int:
        return self._main.nodes

    def load(self, task: Task) -> None:
        self._main.load(task)
        self._seed = crc32(task.state.tobytes(), self._seed)  # so that workers, in whichever process, go different ways

    def clear(self) -> None:
        self._main.clear()
        self._stint = None

    def give(self) -> Task | None:
        return self._main.give()

    def open_tasks(self) -> list[Task]:
        return self._main.open_tasks()

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        if self._main.effort < self._due or (last := thresholds.last.min()) == np.inf:
            return self._main.advance(thresholds, seconds)
        scout = self._scout = self._scout or self._new_worker()
        if self._stint is None:
            self._stint = scout.effort, last
            scout.load(self._around(thresholds.rival[np.argmin(thresholds.last)]))
        spent = scout.effort - self._stint[0]
        if scout.busy and spent < self._most:
            return scout.advance(thresholds, seconds)
        self._width = max(self._width - 3, 1) if scout.busy else min(self._width + 1, self._problem.terms)
        self._wait = _FIRST_WAIT if last < self._stint[1] else min(self._wait * _BACK_OFF, _LONGEST_WAIT)
        self._due, self._stint = self._main.effort + self._wait * max(spent, 0.1 * self._most), None
        return self._main.advance(thresholds, seconds)

    def _around(self, model: Bools) -> Task:
        """With some terms free, of which up to half are the model's. A term that is held keeps those that it needs."""
        problem, root = self._problem, root_state(self._problem)
        self._seed += 1
        order = np.random.default_rng(self._seed).permutation(np.flatnonzero(root == FREE))
        held = order[model[order]][: min(self._width, int(1.4 * model.sum()) + 1) // 2]
        free = np.zeros(problem.terms, np.bool_)
        free[held] = free[order[~model[order]][: self._width - len(held)]] = True
        term, needed = problem.needs.T
        free[needed[model[term] & ~free[term]]] = False
        return Task(np.where(free, FREE, model).astype(np.uint8), self._sizes[0], self._sizes[-1], -np.inf)
