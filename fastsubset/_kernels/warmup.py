"""When a kernel that is not in the cache runs as plain Python, because that answers sooner than a compile would.

That is on small problems, until the process has spent about as long on it as a compile takes.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastsubset._core.clock import uncounted

PATIENCE = 0.0  # seconds
MOST_TERMS = 15
MOST_NUMBERS = 250_000

_spent = 0.0
_wanted = ContextVar("compiling", default=False)


def may_run_plain(terms: int, numbers: int) -> bool:
    return terms <= MOST_TERMS and numbers <= MOST_NUMBERS and _spent < PATIENCE and not _wanted.get()


def suits_plain(args: tuple[Any, ...]) -> bool:
    """Of an entry kernel's arguments, which start with the terms."""
    return may_run_plain(getattr(args[0], "p", MOST_TERMS + 1), _numbers(args))


def _numbers(value: Any) -> int:
    return sum(map(_numbers, value)) if isinstance(value, tuple) else np.size(value)


@contextmanager
def running_plain() -> Iterator[None]:
    """This takes the place of a compile, so no time limit counts it."""
    global _spent
    began = time.thread_time()
    try:
        with uncounted():
            yield
    finally:
        _spent += time.thread_time() - began


@contextmanager
def compiling() -> Iterator[None]:
    """Within this block every kernel that is called gets compiled, and the clock stands still."""
    token = _wanted.set(True)
    try:
        with uncounted():
            yield
    finally:
        _wanted.reset(token)
