"""Threads that share some tasks, and split their work whenever one of them runs out."""

import heapq
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Generic, TypeVar

from fastsubset._core.clock import OutOfTime, check, time_left, watched
from fastsubset._search.engines.engine import Engine, Task, TaskHolder, Worker
from fastsubset._search.goals.by_fit import Goal

from .jobs import on_threads

SLICE = 0.002  # seconds that a kernel runs before its thread looks up
MOST_SHARPENED = 2000  # open tasks beyond which sharpening adds none


Hand = TypeVar("Hand", bound=TaskHolder)


class Crew(ABC, Generic[Hand]):
    def __init__(self, new_worker: Callable[[], Hand], threads: int, tasks: list[Task]) -> None:
        self._new_worker, self._threads, self._queue = new_worker, threads, tasks
        self.workers, self._changed = [new_worker()], threading.Condition()
        self._idle, self._stopping = 0, False

    @property
    def done(self) -> bool:
        return not self._queue and not any(worker.busy for worker in self.workers)

    @property
    def nodes(self) -> int:
        return sum(worker.nodes for worker in self.workers)

    def open_tasks(self) -> list[Task]:
        return self._queue + [task for worker in self.workers if worker.busy for task in worker.open_tasks()]

    def assign(self, tasks: list[Task]) -> None:
        """Replace all the open tasks. The last is searched first."""
        self._queue = tasks
        for worker in self.workers:
            worker.clear()

    def run_alone(self, seconds: float, to_keep: bool = False) -> float:
        """Work on the calling thread for so long, and at least one slice. Returns the time, without compilation.

        Work inside a node is lost when the node becomes a task. So if the tasks are `to_keep`, go on until they have
        changed, or a search in short spells might repeat one node for ever.
        """
        given, began = self._extent() if to_keep else None, time.monotonic()
        with self._undone_if_cut():
            self._step()
            began = max(began, time.monotonic() - SLICE)  # the first step in a process loads or compiles the kernels
            while not self.done and (time.monotonic() < began + seconds or (to_keep and self._extent() == given)):
                check()
                self._step()
        return time.monotonic() - began

    def run(self, seconds: float) -> None:
        """Work on all the threads for so long. The calling one only waits, so Ctrl-C cannot cut an update short."""
        self.workers += [self._new_worker() for _ in range(len(self.workers), self._threads)]
        watched(partial(self._run, seconds))

    def _run(self, seconds: float) -> None:
        self._idle, self._stopping = 0, False
        with self._undone_if_cut():
            on_threads([partial(self._work, worker) for worker in self.workers], self._stop, self._stop, seconds)

    def _stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    @contextmanager
    def _undone_if_cut(self) -> Iterator[None]:
        """A halted worker's nodes and hits are void. The tasks from before still hold all that the goal may lack."""
        tasks = self.open_tasks()
        try:
            yield
        except OutOfTime:
            self.assign(tasks)
            raise

    def _extent(self) -> list[tuple[object, ...]]:
        return [(task.state.tobytes(), task.low, task.high, task.stretch) for task in self.open_tasks()]

    def _step(self) -> None:
        if not self.workers[0].busy:
            self.workers[0].load(self._queue.pop())
        self._advance(self.workers[0])

    def _work(self, worker: Hand) -> None:
        while self._supply(worker):
            self._advance(worker)
            if not time_left():
                self._stop()

    @abstractmethod
    def _advance(self, worker: Hand, seconds: float | None = None) -> None:
        """Have a worker go on for about so long, or for a slice."""

    def _supply(self, worker: Hand) -> bool:
        """See that the worker has a task, and share its work with those that have none. False if it is to stop."""
        with self._changed:
            while not worker.busy and not self._stopping:
                if self._queue:
                    worker.load(self._queue.pop())
                elif self._idle == self._threads - 1:
                    self._stop()
                else:
                    self._idle += 1
                    self._changed.wait()
                    self._idle -= 1
            while self._idle > len(self._queue) and (task := worker.give()) is not None:
                self._queue.append(task)
                self._changed.notify()
            return not self._stopping


class Team(Crew[Worker]):
    """A crew that searches for one goal."""

    def __init__(self, engine: Engine, goal: Goal, threads: int, tasks: list[Task]) -> None:
        super().__init__(partial(engine.worker, goal), threads, tasks)
        self._engine, self._goal, self._scoring = engine, goal, threading.Lock()

    def gap(self, task: Task) -> float:
        return float(self._engine.gaps(task, self._goal.thresholds).max(initial=0.0))

    def sharpen(self, seconds: float) -> None:
        """Divide the tasks with the widest gaps for so long. A depth-first search leaves just those for last."""

        def divide() -> None:
            with self._undone_if_cut():
                self.divide(self.gap, MOST_SHARPENED, seconds)

        watched(divide)  # out of reach of Ctrl-C, as in `run`
        self._queue.reverse()  # so that the widest is searched next

    def divide(self, weight: Callable[[Task], float], most: int, seconds: float) -> None:
        """Divide the heaviest task until there are `most` or the time is up. Then queue them all, heaviest first."""
        serials, scout, deadline = count(), self.workers[0], time.monotonic() + seconds
        heap = sorted((-weight(task), next(serials), task) for task in self.open_tasks())
        while 0 < len(heap) < most and time.monotonic() < deadline and time_left():
            scout.load(heapq.heappop(heap)[2])
            while (share := scout.give()) is None and scout.busy and time.monotonic() < deadline:
                self._advance(scout, 1e-9)
            for task in scout.open_tasks() + ([] if share is None else [share]):
                heapq.heappush(heap, (-weight(task), next(serials), task))
        self.assign([task for *_, task in sorted(heap)])

    def _advance(self, worker: Worker, seconds: float | None = None) -> None:
        models = worker.advance(self._goal.thresholds, seconds or SLICE)
        if models is not None:
            with self._scoring:
                self._goal.accept(models)
