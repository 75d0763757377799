"""Checks of single arguments, shared by the options, the criteria and the results."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import UsageError


def unknown(kind: str, given: object, known: Collection[str]) -> UsageError:
    """The error for a name that is not among the `known` ones."""
    nearest = get_close_matches(str(given).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"Unknown {kind} {given!r}.{hint} The choices are: {', '.join(known)}.")


def choice(kind: str, given: object, known: Collection[str]) -> str:
    """One of the `known` names, given in any letter case."""
    if isinstance(given, str) and given.lower() in known:
        return given.lower()
    raise unknown(kind, given, known)


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise UsageError(f"{name} must be True or False, not {value!r}.")


def count(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    raise UsageError(f"{name} must be a whole number {span}, not {value!r}.")


def number(name: str, value: Any, *, zero: bool = False, below: float = math.inf) -> float:
    """A finite number above 0, or from 0 if `zero`."""
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < below and (zero or value != 0):
        return float(value)
    span = ("of at least 0" if zero else "above 0") + (f" and below {below:g}" if below < math.inf else "")
    raise UsageError(f"{name} must be a finite number {span}, not {value!r}.")
