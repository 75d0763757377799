"""`max_correlation`, as pairs of terms that exclude each other."""

from dataclasses import replace

import numpy as np

from fastsubset._core.clock import panels
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, CorrelationCap, Floats, Problem

from .data.limits import MAX_CLASHES
from .design.layout import Layout

_ROUNDING = 1e-12


def numeric_columns(layout: Layout) -> Bools:
    """Per design column: no factor has a part in it."""
    numeric = [layout.factors.keys().isdisjoint(effect) for effect in layout.effects.values()]
    return np.repeat(np.array(numeric, np.bool_), [len(layout.names(label)) for label in layout.effects])


def kept_apart(problem: Problem, cap: CorrelationCap, centred: Floats) -> Problem:
    """The problem in which terms with columns beyond the cap clash. `centred` is the R of the centred unit columns.

    A term never clashes with one that it needs, nor a forced term with another.
    """
    count, columns = problem.terms, np.flatnonzero(cap.numeric)
    owner, values = np.repeat(np.arange(count), np.diff(problem.starts))[columns], centred[:, columns]
    linked, keys = np.sort(problem.needs) @ [count, 1], [np.sort(cap.given) @ [count, 1]]
    for part in panels(len(columns), values.size + 50.0 * len(columns)):
        rows, others = np.nonzero(np.abs(values[:, part].T @ values[:, part.start :]) > cap.limit + _ROUNDING)
        one, other = owner[part][rows], owner[part.start :][others]
        pairs = (one * count + other)[(one < other) & ~(problem.forced[one] & problem.forced[other])]
        keys.append(np.setdiff1d(pairs, linked))
        if sum(map(len, keys)) > MAX_CLASHES and len((keys := [np.unique(np.concatenate(keys))])[0]) > MAX_CLASHES:
            raise UsageError(
                f"max_correlation={cap.limit:g} rules out over {MAX_CLASHES:,} pairs of terms, the limit. "
                "Raise it, or screen the columns first."
            )
    clashes = np.column_stack(np.divmod(np.unique(np.concatenate(keys)), max(count, 1)))
    return replace(problem, clashes=clashes, correlation=cap)
