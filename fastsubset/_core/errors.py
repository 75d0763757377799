"""The errors and the warning that users can catch, and the caller whom they address."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_PACKAGE = __name__.partition(".")[0]
_LONGEST = 6000  # characters of a message

_held = ContextVar[list[str] | None]("held", default=None)


class FastSubsetError(ValueError):
    """Root of every error that fastsubset raises."""

    def __init__(self, message: str = "") -> None:
        """The cause comes first and the remedy last, so a message that quotes huge input loses its middle."""
        half = _LONGEST // 2
        super().__init__(message if len(message) <= _LONGEST else f"{message[: half - 5]} ... {message[-half:]}")


class DataError(FastSubsetError):
    """The data cannot be searched as they are."""


class UsageError(FastSubsetError):
    """An option is unknown, out of range, or at odds with another."""


class FastSubsetWarning(UserWarning):
    """Root of every warning that fastsubset gives."""


def caller() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its `stacklevel` as seen from the function that asks."""
    frame, level = inspect.currentframe(), 0
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str) -> None:
    """Warn at the line that called this package."""
    if (held := _held.get()) is not None:
        held.append(message)
    else:
        warnings.warn(message, FastSubsetWarning, stacklevel=caller()[1])


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of giving them."""
    token = _held.set(messages := list[str]())
    try:
        yield messages
    finally:
        _held.reset(token)
