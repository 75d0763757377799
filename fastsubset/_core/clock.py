"""The clock of one public call, which keeps `time_limit` and answers Ctrl-C.

`takes_options` starts it, and it stands still while the data are first read and while a kernel compiles. At the
`deadline()` a search stops of its own accord. `GRACE` later, whatever still runs is cut short by `OutOfTime`. Catch
that where an unproven answer can be given in its place.

- In Python, call `check()` between short steps, or loop over `panels()` so that no BLAS or LAPACK call is long.
- A kernel that can run long takes `halt_flag()`, polls it with `memory.halted`, and returns when it is set.
  Call it, or a whole function that calls it, through `watched`, which raises rather than return half-done work:

      watched(lambda: kernel(arrays, halt_flag()), work=rows * columns**2)

- A thread sees the clock only through `contextvars.copy_context().run`.
- `with limit(seconds)` gives a step a share of the time, and `with overtime()` gives a last step a moment more.
- After catching Ctrl-C to return a partial result, call `stop()`, so that the steps that finish it are short too.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

GRACE = 0.3  # seconds
_SHARE_GRACE = 0.05  # seconds, for a limit that is set in overtime: there may be many, one after another
SHORT = 2e7  # multiply-adds in a kernel that are not worth a thread
PANEL = 2e9  # multiply-adds in one call of BLAS or LAPACK
_COPY = 400  # multiply-adds that take as long as moving one number to fresh memory, across strides
_LINGER = 0.1  # seconds after Ctrl-C in which a function can stop of its own accord
_TICK = 0.02  # seconds between looks at the clock while waiting

Value = TypeVar("Value")


class OutOfTime(Exception):
    """A step was cut short, and what it wrote is not to be used."""


class _Clock:
    """A deadline, within those of the clocks around it."""

    def __init__(self, end: float, outer: "_Clock | None") -> None:
        self.end = end
        self.grace = _SHARE_GRACE if _in_overtime.get() else GRACE
        self.events: set[str] = set()
        self.chain: tuple[_Clock, ...] = () if outer is None else outer.chain
        self.pauses: list[float] = []
        self.paused = 0.0  # seconds, in the pauses that have ended

    def __enter__(self) -> None:
        self.chain += (self,)
        self._token = _clock.set(self)

    def __exit__(self, *_: object) -> None:
        _clock.reset(self._token)
        self.chain = ()


_NEVER = np.zeros(1, np.uint8)
_clock = ContextVar[_Clock | None]("clock", default=None)
_halt = ContextVar("halt", default=_NEVER)
_watching = ContextVar[_Clock | None]("watching", default=None)  # the clock that a waiting thread has its eye on
_in_overtime = ContextVar[tuple[_Clock, ...]]("overtime", default=())


def _chain() -> tuple[_Clock, ...]:
    clock = _clock.get()
    return () if clock is None else clock.chain


def limit(seconds: float | None) -> AbstractContextManager[None]:
    """Within this block the deadline is at most so far away."""
    return _Clock(math.inf if seconds is None else time.monotonic() + seconds, _clock.get())


def is_running() -> bool:
    """Whether this is within a public call."""
    return _clock.get() is not None


def deadline() -> float:
    """By `time.monotonic`."""
    end = math.inf
    for clock in _chain():
        if clock.end < end and not clock.pauses:
            end = clock.end
    return end


def counted() -> float:
    """Like `time.monotonic`, but it stands still when the call's clock does."""
    if not (chain := _chain()):
        return time.monotonic()
    return min(chain[0].pauses, default=time.monotonic()) - chain[0].paused


def time_left() -> float:
    return max(deadline() - time.monotonic(), 0.0)


def stop() -> None:
    """Bring the call's deadline forward to now."""
    for clock in _chain():
        clock.end = min(clock.end, time.monotonic())


def check() -> None:
    """Raise `OutOfTime` if the grace is over, or if the thread that waits for this one has had enough."""
    if _halt.get()[0]:
        raise OutOfTime
    now = time.monotonic()
    for clock in _chain():
        if (
            now > clock.end
            and not clock.pauses
            and now > clock.end + clock.grace + GRACE * (clock in _in_overtime.get())
        ):
            raise OutOfTime


@contextmanager
def overtime() -> Iterator[None]:
    """A second grace, for the step that makes an answer of what was found. Limits set within it get little."""
    token = _in_overtime.set(_chain())
    try:
        yield
    finally:
        _in_overtime.reset(token)


@contextmanager
def uncounted() -> Iterator[None]:
    """The clock stands still within this block."""
    chain, began = _chain(), time.monotonic()
    for clock in chain:
        clock.pauses.append(began)
    try:
        yield
    finally:
        for clock in chain:
            if len(clock.pauses) == 1:
                seconds = time.monotonic() - clock.pauses[0]
                clock.end += seconds
                clock.paused += seconds
            clock.pauses.pop()


def reading() -> AbstractContextManager[None]:
    """Around a pass over the data. The call's first one is not counted."""
    return uncounted() if is_first("reading") else nullcontext()


def is_first(event: str) -> bool:
    """Whether this is the first time in the call that something of this name happens."""
    events = _chain()[0].events if is_running() else set()
    first = event not in events
    events.add(event)
    return first


def panels(count: int, work: float, least: int = 1) -> Iterator[slice]:
    """`range(count)` in short stretches, given the multiply-adds for each item, with a `check()` between them."""
    step = max(int(PANEL / max(work, 1.0)), least)
    for start in range(0, count, step):
        if start:
            check()
        yield slice(start, min(start + step, count))


def stripes(rows: int, columns: int) -> Iterator[slice]:
    """Like `panels`, for copying the rows of a matrix."""
    return panels(rows, _COPY * columns)


def halt_flag() -> NDArray[np.uint8]:
    """One byte, which is set when the function that `watched` runs is to return. Outside one it is never set."""
    return _halt.get()


def watched(function: Callable[[], Value], work: float = math.inf) -> Value:
    """Call a function on another thread, and halt it on Ctrl-C or after the grace. It has ended when this returns.

    With little `work`, in multiply-adds, or where a thread already waits for this one, it is simply called.
    """
    if work < SHORT or _needs_no_watch():
        return _unless_halted(function)
    check()
    context, halt = copy_context(), np.zeros(1, np.uint8)
    context.run(_halt.set, halt)
    context.run(_watching.set, _clock.get())
    with ThreadPoolExecutor(1, "fastsubset") as pool:
        futures = []
        try:
            futures.append(pool.submit(context.run, _unless_halted, function))
            while not wait(futures, _TICK).done:
                check()
        except KeyboardInterrupt:
            stop()
            wait(futures, _LINGER)
            raise
        finally:
            halt[0] = 1
    return futures[0].result()


def _unless_halted(function: Callable[[], Value]) -> Value:
    value = function()
    if _halt.get()[0]:
        raise OutOfTime
    return value


def _needs_no_watch() -> bool:
    if _halt.get() is not _NEVER:
        return _watching.get() is _clock.get()
    return not is_running() and threading.current_thread() is not threading.main_thread()
