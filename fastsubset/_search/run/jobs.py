"""The two ways in which work leaves the calling thread: on threads of our own, or on the caller's executor."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from typing import Any, Generic, TypeVar

ROUND = 0.25  # seconds between looks at the progress

Load = TypeVar("Load")


def on_threads(
    jobs: Iterable[Callable[[], None]],
    look: Callable[[], None],
    abort: Callable[[], None] = lambda: None,
    first: float = ROUND,
) -> None:
    """Run each job on a thread that sees the clock. Call `look` after the `first` seconds, each round, and at the end.

    If anything raises, `abort` is called to hurry the jobs. All have ended when this returns.
    """
    jobs, seconds = list(jobs), first
    with ThreadPoolExecutor(len(jobs), "fastsubset") as pool:
        try:
            running = {pool.submit(copy_context().run, job) for job in jobs}
            while running:
                ended, running = wait(running, seconds, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                look()
                seconds = ROUND
        except BaseException:
            abort()
            raise


class Submitted(Generic[Load]):
    """The jobs that an executor has been given. A Dask client is one, so this keeps to what its futures offer."""

    def __init__(self, executor: Any) -> None:
        self._executor, self._finished = executor, threading.Event()
        self.loads: dict[Any, Load] = {}  # by future: what it was given, until the caller takes it out

    def submit(self, load: Load, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        future, finished = self._executor.submit(function, *arguments, **options), self._finished
        self.loads[future] = load
        future.add_done_callback(lambda _: finished.set())

    def wait(self, seconds: float) -> None:
        """Until some job ends, for at most so long."""
        self._finished.wait(seconds if self.loads else 0.0)
        self._finished.clear()

    def ended(self) -> list[Any]:
        return [future for future in self.loads if future.done()]

    def cancel(self) -> None:
        """Withdraw the jobs that have not started. The others end within their time, and are ignored."""
        for future in self.loads:
            with suppress(Exception):  # the executor may be what failed
                future.cancel()
