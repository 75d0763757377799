"""The one loop behind everything that repeats a search on random data."""

import math
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from fastsubset._core.clock import OutOfTime, check, deadline, limit, watched
from fastsubset._core.errors import UsageError

from .cluster import count_slots
from .driver import Controls, deadline_after
from .jobs import ROUND, Submitted, on_threads
from .progress import Progress
from .stopping import Stoppable

Value = TypeVar("Value")

_LONG = 0.2  # seconds: replicates this slow run one at a time on all the threads, where Ctrl-C reaches them
_TRIAL = 0.05  # seconds, at least, for which a number of threads is tried
_GAIN = 1.15  # by how much more threads must be faster
_KEPT = 30  # trials' worth of time for which the fastest number serves, before it is questioned
_BATCH = 0.25  # seconds of work in one of an executor's jobs
_LOAD = 0.01  # seconds of work in one call of a shortcut


class Replicate(NamedTuple):
    number: int
    rng: np.random.Generator  # depends on the seed and the number alone
    controls: Controls  # for its searches: its threads, and the time left


class Shortcut(Protocol):
    """A way to do several replicates at once, mostly without the GIL."""

    @property
    def most(self) -> int: ...

    def __call__(self, replicates: Sequence[Replicate]) -> dict[int, Any]:
        """By their numbers, the values of those that it could do."""


class Replicates(NamedTuple, Generic[Value]):
    values: list[Value]  # of the first so many replicates; all of them, unless time or patience ended
    interrupted: bool


def repeat(
    work: Callable[[Replicate], Value | None],
    count: int,
    seed: int,
    controls: Controls,
    unit: str = "resamples",
    shortcut: Shortcut | None = None,
) -> Replicates[Value]:
    """Run `work` so many times, with the same values at any thread count. It returns None if it ran out of time.

    Without a time limit in the controls, only the call's clock can cut the series short, at the end of its grace.

    A short search holds the GIL for most of its time, and then threads only get in each other's way. So their number
    is doubled for as long as that is seen to help. An executor gets the replicates in batches.
    `work` gets only those that the `shortcut` leaves.
    """
    with Progress(controls.progress, unit, count) as progress:
        loop: _Loop[Value] = _Loop(_Work(work, shortcut, seed), count, controls, progress)
        with Stoppable() as ending:
            loop.pace(1, 0.0)  # the first may compile
            if controls.executor is not None:
                loop.delegate(controls.executor, min(_BATCH * loop.pace(1, 0.0), count))
            while loop.open:
                workers, best = 1, loop.pace(1, _TRIAL)
                trial = max(_TRIAL, 4 / best)
                slow = best < 1 / _LONG
                while loop.open and not slow and workers < loop.threads:
                    more = min(2 * workers, loop.threads)
                    if (pace := loop.pace(more, trial)) < _GAIN * best:
                        break
                    workers, best = more, pace
                loop.pace(workers, 0.0 if slow else _KEPT * trial)
    complete = next(number for number in range(count + 1) if number not in loop.done)
    return Replicates([loop.done[number] for number in range(complete)], ending.interrupted)


class _Work(NamedTuple):
    one: Callable[[Replicate], Any]
    shortcut: Shortcut | None
    seed: int

    def values(self, numbers: list[int], threads: int, end: float) -> Iterator[tuple[int, Any]]:
        """Of these replicates in order, until one runs out of time. The first of all is always tried."""
        step = len(numbers) if self.shortcut is None else self.shortcut.most
        for start in range(0, len(numbers), step):
            some, known = numbers[start : start + step], {}
            if self.shortcut is not None and time.monotonic() < end:
                known = self.shortcut([self._replicate(number, threads, end) for number in some])
            for number in some:
                if (value := known.get(number)) is None and (time.monotonic() < end or not number):
                    value = self.one(self._replicate(number, threads, end))
                if value is None:
                    return
                yield number, value

    def _replicate(self, number: int, threads: int, end: float) -> Replicate:
        left = max(end - time.monotonic(), 0.0) if end < math.inf else None
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[number]))
        return Replicate(number, rng, Controls(threads=threads, time_limit=left, progress=False))


def _run_batch(pickled: bytes, numbers: list[int], seconds: float) -> dict[int, Any]:
    work, done = pickle.loads(pickled), dict[int, Any]()
    with suppress(OutOfTime), limit(seconds):
        done.update(work.values(numbers, 1, deadline()))
    return done


class _Loop(Generic[Value]):
    def __init__(self, work: _Work, count: int, controls: Controls, progress: Progress) -> None:
        self._work, self._count, self._progress, self._step = work, count, progress, 1
        self._numbers, self._taking = iter(range(count)), threading.Lock()
        self._deadline = math.inf if controls.time_limit is None else deadline_after(controls.time_limit)
        self._shown, self._end = -math.inf, deadline()
        self.threads = controls.thread_count
        self.done: dict[int, Value] = {}
        self.open = True

    def pace(self, workers: int, seconds: float) -> float:
        """Run replicates, so many at a time, for about so long. Returns how many that is in a second."""
        start, before = time.monotonic(), len(self.done)
        if workers == 1:
            self._run(self.threads, start + seconds, self._show)
        else:
            jobs = [partial(self._run, 1, start + seconds, lambda: None)] * workers
            watched(partial(on_threads, jobs, self._show, self._close))
        return max(len(self.done) - before, 1) / max(time.monotonic() - start, 1e-6)

    def delegate(self, executor: Any, batch: float) -> None:
        """Have the executor run the rest, up to so many in a job."""
        import cloudpickle

        try:
            work = cloudpickle.dumps(self._work)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(f"The work cannot be sent to the executor: {error}. Leave out executor=.") from error
        room, jobs = 2 * count_slots(executor, self.threads), Submitted[list[int]](executor)
        size = max(int(min(batch, self._count / room)), 1)
        try:
            while self.open or jobs.loads:
                while self.open and len(jobs.loads) < room:
                    numbers, left = list(islice(self._numbers, size)), self._deadline - time.monotonic()
                    self.open = bool(numbers) and left > 0
                    if self.open:
                        jobs.submit(numbers, _run_batch, work, numbers, left)
                jobs.wait(ROUND)
                for future in jobs.ended():
                    del jobs.loads[future]
                    self.done |= future.result()
                self._show()
                check()
        finally:
            jobs.cancel()

    def _close(self) -> None:
        self.open = False

    def _run(self, threads: int, until: float, after_each: Callable[[], None]) -> None:
        while self.open:
            check()
            with self._taking:
                numbers = list(islice(self._numbers, self._step))
            began, waiting = time.monotonic(), len(numbers)
            for number, value in self._work.values(numbers, threads, self._deadline) if numbers else ():
                if deadline() < self._end:  # Ctrl-C cut it short
                    break
                self.done[number], waiting = value, waiting - 1
                after_each()
            if waiting or not numbers:
                self.open = False
                return
            if (shortcut := self._work.shortcut) is not None:
                fitting = _LOAD * len(numbers) / max(time.monotonic() - began, 1e-6)
                self._step = max(min(int(fitting), shortcut.most), 1)
            if time.monotonic() >= until:
                return

    def _show(self) -> None:
        if time.monotonic() - self._shown >= ROUND / 2:
            self._shown = time.monotonic()
            self._progress.show(len(self.done))
