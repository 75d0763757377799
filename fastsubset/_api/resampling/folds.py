"""Which rows each fold holds out."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.checks import count
from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import Floats, Ints, Rows
from fastsubset._input.data.table import Table
from fastsubset._input.data.values import categorise, refuse_rows, to_series

from .series import MAX_SEARCHES

DEFAULT_FOLDS = 10
_MOST_COPIES = 1e9  # NumPy's limit for a hypergeometric draw


class Fold(NamedTuple):
    """Positions among the rows in use."""

    held: Ints
    copies: Floats | None = None  # how many of each held row's copies; None is all
    training: Ints | None = None  # None is all that is not held

    def split(self, frequencies: Floats) -> tuple[Floats, Floats]:
        """The frequencies in the training set and in the test set."""
        test = np.zeros(len(frequencies))
        test[self.held] = frequencies[self.held] if self.copies is None else self.copies
        if self.training is None:
            return frequencies - test, test
        return frequencies * np.bincount(self.training, minlength=len(test)), test


def plan_folds(
    folds: Any, repeats: int, seed: int, rows: Rows, places: Ints, table: Table, stratify: bool
) -> list[Fold]:
    """`places` are the positions of the rows in the caller's table."""
    if folds is None or isinstance(folds, Number | np.bool_):
        whole = (rows.frequencies % 1 == 0).all() and rows.frequencies.sum() < _MOST_COPIES
        units = rows.frequencies.astype(np.int64) if whole else np.ones(len(places), np.int64)
        most = int(units.sum())
        number = min(DEFAULT_FOLDS, most) if folds is None else count("folds", folds, 2, min(most, MAX_SEARCHES))
        count("repeats", repeats, 1, MAX_SEARCHES // number)
        strata = rows.y if stratify and np.isin(rows.y, (0, 1)).all() else np.zeros(len(places))
        rng = np.random.default_rng(seed)
        return [fold for _ in range(repeats) for fold in _deal(units, strata, number, rng)]
    if repeats != 1:
        raise UsageError("Your own folds are the same each time, so leave out repeats=.")
    if hasattr(folds, "split") and hasattr(folds, "get_n_splits"):
        planned = _from_pairs(folds.split(rows.X, rows.y), np.arange(len(places)), len(places))
    elif not isinstance(folds, Iterable):
        raise UsageError(f"folds must be a number, a label for each row, or (train, test) pairs, not {folds!r}.")
    else:
        given = folds if hasattr(folds, "shape") else list(folds)
        paired = isinstance(given, list) and given and isinstance(given[0], tuple | list)
        planned = _from_pairs(given, places, table.n) if paired else _from_labels(given, places, table)
    if len(planned) < 2:
        raise DataError("Fewer than two of the folds hold a row in use. Give at least two.")
    return planned


def _deal(units: Ints, strata: Floats, number: int, rng: np.random.Generator) -> list[Fold]:
    """At random, and so that the folds differ by at most one unit in all and in each stratum."""
    members = [np.flatnonzero(strata == value) for value in np.unique(strata)]
    if (units == 1).all():
        order = np.concatenate([rng.permutation(rows) for rows in members])
        return [Fold(order[first::number]) for first in range(number)]
    ends, left, dealt = np.cumsum([0, *(units[rows].sum() for rows in members)]), units.copy(), []
    for first in range(number):
        copies = np.zeros_like(units)
        for rows, quota in zip(members, np.diff((ends - first + number - 1) // number), strict=True):
            copies[rows] = rng.multivariate_hypergeometric(left[rows], quota)
        left -= copies
        dealt.append(Fold(np.flatnonzero(copies), copies[copies > 0].astype(float)))
    return dealt


def _from_labels(labels: Any, places: Ints, table: Table) -> list[Fold]:
    if np.ndim(labels) != 1:
        raise DataError("`folds` must hold one label for each row.")
    table.check_aligned(labels, len(labels), "`folds`")
    codes = categorise(to_series(labels)).codes
    refuse_rows((codes < 0) & np.isin(np.arange(table.n), places), "`folds` is missing", "Give every row a fold.")
    order = np.argsort(codes[places], kind="stable")
    return [Fold(held) for held in np.split(order, np.flatnonzero(np.diff(codes[places][order])) + 1)]


def _from_pairs(pairs: Iterable[Any], places: Ints, rows: int) -> list[Fold]:
    position, planned = np.full(rows, -1), []
    position[places] = np.arange(len(places))
    for pair in pairs:
        try:
            training, held = (part[part >= 0] for part in (position[np.asarray(side)] for side in pair))
        except (IndexError, TypeError, ValueError):
            raise UsageError(f"Each fold must be a pair (train, test) of positions among the {rows} rows.") from None
        if not len(training) or np.isin(held, training).any():
            raise UsageError("A fold's training rows are empty, or overlap its test rows. Correct the pairs.")
        if len(held):
            planned.append(Fold(held, None, training))
    return planned
