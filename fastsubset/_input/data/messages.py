"""Wording that the errors and warnings of this layer share."""

import difflib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from decimal import Decimal

from fastsubset._core.errors import DataError, UsageError

_LISTED = 8


def clip(text: str, length: int = 100) -> str:
    """Text of any length, without its middle if it is long, so that no message grows with its input."""
    return text if len(text) <= length else f"{text[: length * 2 // 3]}...{text[-(length // 3) :]}"


def cite(value: object) -> str:
    """A value or a label as a message shows it."""
    if isinstance(value, int) and abs(value) >= 10**20:  # Python refuses to print the longest
        return f"{Decimal(value):.3e}"
    return clip(repr(value))


def listing(labels: Collection[object]) -> str:
    """The first few labels, quoted, and how many are left."""
    shown = ", ".join(cite(label) for label, _ in zip(labels, range(_LISTED), strict=False))
    return shown if len(labels) <= _LISTED else f"{shown} and {len(labels) - _LISTED:,} more"


def unknown(label: object, known: Iterable[Hashable], complaint: str) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    known, complaint = list(known), clip(complaint, 400)
    spellings = {clip(str(name)).casefold(): name for name in known}
    nearest = difflib.get_close_matches(clip(str(label)).casefold(), spellings, n=1)
    if nearest:
        return UsageError(f"{complaint} Did you mean {cite(spellings[nearest[0]])}?")
    return UsageError(f"{complaint} Choose from {listing(known) or 'nothing'}.")


def check_distinct(labels: Collection[Hashable], kind: str) -> None:
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise DataError(f"These {kind} names are duplicated: {listing(repeated)}. Rename them so that each is unique.")
