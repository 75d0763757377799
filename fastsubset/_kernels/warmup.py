"""When a kernel that is not in the cache runs as plain Python, because that answers sooner than a compile would.

That is on small problems, until the process has spent about as long on it as a compile takes.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastsubset._core.clock import uncounted

PATIENCE = 8.0  # seconds
MOST_TERMS = 15
MOST_NUMBERS = 250_000

_spent = 0.0
_wanted = ContextVar("compiling", default=False)


def may_run_plain(terms: int, numbers: int) -> bool:
    return terms <= MOST_TERMS and numbers <= MOST_NUMBERS and _spent < PATIENCE and not _wanted.get()


def suits_plain(args: tuple[Any, ...]) -> bool:
    """Of an entry kernel's arguments. The first with a `p` is its terms; without one, it is compiled."""
    parts = list(_parts(args))
    terms = next((part.p for part in parts if hasattr(part, "p")), MOST_TERMS + 1)
    return may_run_plain(terms, sum(part.size for part in parts if isinstance(part, np.ndarray)))


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for member in value if isinstance(value, tuple) else ():
        yield from _parts(member)


def note_compile(function: Callable[..., Any]) -> None:
    logging.getLogger("fastsubset.compiling").info("Compiling %s.%s.", function.__module__, function.__name__)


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
