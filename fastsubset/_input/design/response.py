"""The response of each family, as one number for each row."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats
from fastsubset._family.base import Family, not_whole
from fastsubset._input.data.messages import listing
from fastsubset._input.data.values import Categories, refuse_rows

AMOUNTS: tuple[Hashable, ...] = ()  # in place of the classes, where the numbers did not have to be whole

_amounts = ContextVar("amounts", default=False)


@contextmanager
def amounts(allowed: bool) -> Iterator[None]:
    """Within this block a response need not be whole. A quasi-likelihood asks only for its mean and variance."""
    token = _amounts.set(allowed)
    try:
        yield
    finally:
        _amounts.reset(token)


class Response(NamedTuple):
    y: Floats
    trials: Floats | None = None
    classes: tuple[Hashable, ...] | None = None  # the labels of a failure and of a success
    times: Floats | None = None


def read_response(
    columns: Sequence[np.ndarray | Categories],
    family: Family,
    weighted: bool,
    classes: tuple[Hashable, ...] | None = None,
) -> Response:
    """Check the family's range on every row that has a value. `classes` are those of an earlier fit."""
    whole = classes != AMOUNTS and not _amounts.get() and not family.quasi
    if family.has_times:
        return _from_times(columns, family, classes)
    first = columns[0]
    if isinstance(first, Categories) and family.has_trials and len(columns) == 1:
        return _from_labels(first, classes)
    numbers = [_numbers(column, family) for column in columns]
    y = numbers[0]
    if len(numbers) == 2 and family.has_trials:
        return _from_counts(numbers[0], numbers[1], whole)
    if len(numbers) > 1:
        raise DataError(
            f"The response has {len(numbers)} columns. Give one, or successes and failures with family='binomial'."
        )
    for fault in family.faults(y, whole and not weighted):
        refuse_rows(*fault)
    return Response(y)


def _numbers(column: np.ndarray | Categories, family: Family) -> Floats:
    if isinstance(column, Categories):
        remedy = "." if family.has_trials else ", or use family='binomial' for two labels."
        raise DataError(f"The response holds the labels {listing(column.levels)}. Convert it to numbers{remedy}")
    return column[:, 0].astype(float, copy=False)


def _from_counts(successes: Floats, failures: Floats, whole: bool) -> Response:
    for counts, name in ((successes, "successes"), (failures, "failures")):
        remedy = "The two columns are the counts of successes and of failures."
        refuse_rows(counts < 0, f"The number of {name} is negative", remedy)
        if whole:
            refuse_rows(*not_whole(counts, f"The number of {name} is not whole", remedy))
    trials = successes + failures
    return Response(successes / np.where(trials == 0, 1.0, trials), trials)


def _from_times(
    columns: Sequence[np.ndarray | Categories], family: Family, classes: tuple[Hashable, ...] | None
) -> Response:
    """As in R, the event may be 0 and 1, false and true, or 1 and 2."""
    if len(columns) != 2:
        raise DataError(
            f"A {family.name} response has two columns, the time and the event, but this one has {len(columns)}. "
            f"Pass y with both, or write the formula as '{family.wrapper}(time, event) ~ ...'."
        )
    times, events = columns
    remedy = f"Give the time first and then the event, as 1 or else 0, or as in {family.wrapper}(time, status == "
    if isinstance(times, Categories):
        raise DataError(f"The time holds the labels {listing(times.levels)}. Convert it to numbers.")
    if isinstance(events, Categories):
        raise DataError(f"The event holds the labels {listing(events.levels)}. {remedy}{events.levels[-1]!r}).")
    times, y = _numbers(times, family), _numbers(events, family)
    refuse_rows(times < 0, "The time is negative", "Count the times from the start of each row's follow-up.")
    if classes is None and (y == 2).any() and not (y == 0).any():
        classes = (1, 2)
    y = y - bool(classes)
    refuse_rows(np.abs(y * (y - 1)) > 0, f"The event is neither {'1 nor 2' if classes else '0 nor 1'}", f"{remedy}2).")
    return Response(y, classes=classes, times=times)


def _from_labels(column: Categories, classes: tuple[Hashable, ...] | None) -> Response:
    """The later of the two levels is the success."""
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    if not classes:
        classes = tuple(column.levels[j] for j in sorted(np.argsort(-counts, kind="stable")[:2]) if counts[j])
    outcomes = np.array([classes.index(level) if level in classes else 2 for level in column.levels] + [np.nan])
    y = outcomes[column.codes]
    if (y == 2).any():
        third = column.levels[column.codes[(y == 2).argmax()]]
        complaint = f"The binomial response has a label besides {listing(classes)}: {third!r}"
        refuse_rows(y == 2, complaint, "Recode it so that there are two.")
    return Response(y, classes=classes)
