"""The margins of rivals along the lines, and where they fall below 0."""

from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats

from .stretches import union


class Parabolas(NamedTuple):
    """a d² + 2 b d + c, for rivals that are in the running from `start` to `end`. Each array is lines by rivals."""

    a: Floats
    b: Floats
    c: Floats
    start: Floats
    end: Floats


def losses(batches: list[Parabolas], line: int) -> Floats:
    """Where any rival is in the running with a margin below 0."""
    parts = np.hstack([[part[line] for part in batch] for batch in batches])
    a, b, c, *_ = parts
    a, b, c, start, end = parts[:, (b * b > a * c) | (c < 0)]
    square = b * b - a * c
    r = -(b + np.copysign(np.sqrt(np.abs(square)), b))
    with np.errstate(divide="ignore", invalid="ignore"):
        roots = np.where(square > 0, [c / r, np.where(a == 0, r * np.inf, r / a)], np.inf)
    low, high, outside = roots.min(axis=0), roots.max(axis=0), (a < 0) | (square <= 0)
    first = np.maximum(np.where(outside, -np.inf, low), start), np.minimum(np.where(outside, low, high), end)
    return union(np.column_stack(first), np.column_stack([np.maximum(high, start), end])[outside])


def agreeing_range(values: Floats, rates: Floats) -> tuple[Floats, Floats]:
    """The first and the last d at which no `values + d * rates` is below 0. The last axis is that of the conditions."""
    with np.errstate(divide="ignore", invalid="ignore"):
        limits = -values / rates
    start = np.where(rates > 0, limits, np.where((rates == 0) & (values < 0), np.inf, -np.inf))
    return start.max(axis=-1, initial=-np.inf), np.where(rates < 0, limits, np.inf).min(axis=-1, initial=np.inf)
