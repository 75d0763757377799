"""Tasks into and out of a kernel's stack of nodes."""

from typing import Any

import numpy as np

from fastsubset._core.problem import States

from .engine import Task

_FIELDS = ["low", "high", "floor", "base", "slope"]


class StackWorker:
    """The part of a worker that is the same for every kind of model. A head of zeros is an unopened node."""

    def __init__(self, heads: np.ndarray[Any, Any], state: States, tally: np.ndarray[Any, Any]) -> None:
        self._heads, self._state, self._tally = heads, state, tally[0]
        self.clear()

    @property
    def busy(self) -> bool:
        return bool(self._tally["level"] >= 0)

    @property
    def nodes(self) -> int:
        return int(self._tally["nodes"])

    @property
    def effort(self) -> float:
        """The work so far, in rough nanoseconds. Unlike the time, it repeats."""
        return float(self._tally["work"])

    def load(self, task: Task) -> None:
        self._heads[:1], self._state[0], self._tally["level"] = 0, task.state, 0
        head = self._heads[0]
        for name in _FIELDS:
            head[name] = getattr(task, name)

    def clear(self) -> None:
        self._tally["level"] = -1

    def give(self) -> Task | None:
        levels = self._open_levels()
        if len(levels) < 2:
            return None
        task = self._task(levels[0])
        self._heads["high"][levels[0]] = -1
        return task

    def open_tasks(self) -> list[Task]:
        return [self._task(level) for level in self._open_levels()]

    def _open_levels(self) -> list[int]:
        heads = self._heads[: self._tally["level"] + 1]
        return list(np.flatnonzero(heads["low"] <= heads["high"]))

    def _task(self, level: int) -> Task:
        head = self._heads[level]
        return Task(self._state[level].copy(), *(head[name].item() for name in _FIELDS))
