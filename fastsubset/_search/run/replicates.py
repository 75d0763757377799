"""The one loop behind everything that repeats a search on random data."""

import math
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastsubset._core.clock import OutOfTime, check, deadline, limit, time_left, watched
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


class Replicate(NamedTuple):
    number: int
    rng: np.random.Generator  # depends on the seed and the number alone
    controls: Controls  # for its searches: its threads, and the time left


class Replicates(NamedTuple, Generic[Value]):
    values: list[Value]  # of the first so many replicates; all of them, unless time or patience ended
    interrupted: bool


def repeat(
    work: Callable[[Replicate], Value | None], count: int, seed: int, controls: Controls, unit: str = "resamples"
) -> Replicates[Value]:
    """Run `work` so many times, with the same values at any thread count. It returns None if it ran out of time.

    Without a time limit in the controls, only the call's clock can cut the series short, at the end of its grace.

    A short search holds the GIL for most of its time, and then threads only get in each other's way. So their number
    is doubled for as long as that is seen to help. An executor gets the replicates in batches.
    """
    with Progress(controls.progress, unit, count) as progress:
        loop = _Loop(work, count, seed, controls, progress)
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


def _replicate(number: int, seed: int, threads: int, left: float) -> Replicate:
    controls = Controls(threads=threads, time_limit=max(left, 0.0) if left < math.inf else None, progress=False)
    return Replicate(number, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number])), controls)


def _run_batch(pickled: bytes, seed: int, numbers: list[int], seconds: float) -> dict[int, Any]:
    work, done = pickle.loads(pickled), {}
    with suppress(OutOfTime), limit(seconds):
        for number in numbers:
            left = time_left()
            if left <= 0 or (value := work(_replicate(number, seed, 1, left))) is None:
                break
            done[number] = value
    return done


class _Loop(Generic[Value]):
    def __init__(
        self, work: Callable[[Replicate], Value | None], count: int, seed: int, controls: Controls, progress: Progress
    ) -> None:
        self._work, self._count, self._seed, self._progress = work, count, seed, progress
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
                        jobs.submit(numbers, _run_batch, work, self._seed, numbers, left)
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
                number = next(self._numbers, None)
            left = self._deadline - time.monotonic()
            if (
                number is None
                or (left <= 0 and number > 0)
                or (value := self._work(_replicate(number, self._seed, threads, left))) is None
                or deadline() < self._end  # Ctrl-C cut it short
            ):
                self.open = False
                return
            self.done[number] = value
            after_each()
            if time.monotonic() >= until:
                return

    def _show(self) -> None:
        if time.monotonic() - self._shown >= ROUND / 2:
            self._shown = time.monotonic()
            self._progress.show(len(self.done))
