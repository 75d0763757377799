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


def read_response(
    columns: Sequence[np.ndarray | Categories],
    family: Family,
    weighted: bool,
    classes: tuple[Hashable, ...] | None = None,
) -> Response:
    """Check the family's range on every row that has a value. `classes` are those of an earlier fit."""
    whole = classes != AMOUNTS and not _amounts.get() and not family.quasi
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
