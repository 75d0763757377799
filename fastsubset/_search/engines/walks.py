"""The sharing of a long forward walk.

Its top is a row of many small branches, one for each free term as the earliest that a model adds. To give away all but
the current branch would only move the row, so the row is cut where its models halve.
"""

import math

import numpy as np

from fastsubset._core.problem import Floats
from fastsubset._kernels.tree.layout import FORWARD, FREE, IN, OUT, Stack

from .engine import Task
from .stack import StackWorker

_FEWEST = 1e6  # models in a walk that is worth halving
_FEWEST_PER_ENTRY = 100.0  # and for each entry of the matrix that the other half has to build
_LEAST_RSS = 1e-6  # below this share of the total, a Gram matrix would not tell the models apart


class WalkWorker(StackWorker):
    """`divisible` says that each term is one column and free of constraints, and that there is a Gram matrix.

    A part of a walk is opened from that matrix, which is quick, unless it is to be opened `by_qr`.
    """

    def __init__(self, stack: Stack, divisible: bool, by_qr: bool) -> None:
        super().__init__(stack.heads, stack.state, stack.tally)
        self._divisible, self._by_qr = divisible, by_qr

    def load(self, task: Task) -> None:
        super().load(task)
        if self._divisible and task.until:
            self._end_at(0, task.until)
            self._heads["rough"][0] = self._by_qr

    def give(self) -> Task | None:
        for level in self._open_levels()[:1]:
            task = self._task(level)
            branches = _branches(task)
            if task.until and len(branches) > 1 and _is_long(task):
                ahead = _shares_ahead(task)
                kept = min(int(np.searchsorted(-ahead, -(1 + ahead[-1]) / 2)) + 1, len(branches) - 1)
                task.state[branches[:kept]] = OUT
                self._end_at(level, branches[kept])
                return task
        return super().give()

    def _end_at(self, level: int, until: int) -> None:
        self._heads["until"][level], self._heads["walking"][level] = until, True

    def _open_levels(self) -> list[int]:
        ends, count = self._heads["until"], self._state.shape[1]
        levels = super()._open_levels()
        return [at for at in levels if ends[at] in (0, count) or FREE in self._state[at, : ends[at]]]

    def _task(self, level: int) -> Task:
        task, head = super()._task(level), self._heads[level]
        if head["until"]:
            return task._replace(until=int(head["until"]))
        walking = self._divisible and head["kind"] == FORWARD and head["rss"] > _LEAST_RSS
        return task._replace(until=len(task.state)) if walking and _is_long(task) else task


def log_models(task: Task) -> float:
    """Roughly, the log of the number of the task's models, as if each term were one column."""
    free, added = _widest(task)
    whole = math.lgamma(free + 1) - math.lgamma(added + 1) - math.lgamma(free - added + 1)
    if not added or task.until in (0, len(task.state)):
        return whole
    return whole + math.log(max(1 - _shares_ahead(task).min(initial=1.0), 1e-9))


def _is_long(task: Task) -> bool:
    free, added = _widest(task)
    return added > 2 and log_models(task) > math.log(_FEWEST + _FEWEST_PER_ENTRY * free * free)


def _widest(task: Task) -> tuple[int, int]:
    """The number of free terms, and how many of them are added at the size that has the most models."""
    free, held = int(np.count_nonzero(task.state == FREE)), int(np.count_nonzero(task.state == IN))
    return free, min(max(min(free // 2, task.high - held), task.low - held, 0), free)


def _branches(task: Task) -> list[int]:
    return list(np.flatnonzero(task.state[: task.until] == FREE))


def _shares_ahead(task: Task) -> Floats:
    """After each branch, the share of the whole row's models that comes later."""
    free, added = _widest(task)
    staying: Floats = 1 - added / (free - np.arange(len(_branches(task)), dtype=float))
    return staying.clip(0.0).cumprod()
