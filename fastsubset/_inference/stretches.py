"""Sets of points on a line. Each is an array of rows (start, end), which ascend and do not overlap."""

import numpy as np

from fastsubset._core.problem import Floats

NOWHERE = np.zeros((0, 2))
EVERYWHERE = np.array([[-np.inf, np.inf]])


def union(*parts: Floats) -> Floats:
    """Of rows in any order. A row that does not end after its start is empty."""
    rows = np.concatenate(parts)
    rows = rows[rows[:, 0] < rows[:, 1]]
    if len(rows) < 2:
        return rows
    starts, ends = np.sort(rows, axis=0).T
    breaks = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]])


def complement(stretches: Floats) -> Floats:
    rows = np.concatenate([[-np.inf], stretches.ravel(), [np.inf]]).reshape(-1, 2)
    return np.asarray(rows[rows[:, 0] < rows[:, 1]])


def grown(stretches: Floats, margin: float) -> Floats:
    """Each made longer at both ends, or shorter by a negative margin."""
    return union(stretches + [-margin, margin])


def onward(stretches: Floats, origin: float, side: int) -> Floats:
    """The part on one side of a point, 1 or -1, as distances from it."""
    rows = (stretches - origin)[::side, ::side] * side
    return np.maximum(rows[rows[:, 1] > 0], 0.0)


def holds(stretches: Floats, point: float) -> bool:
    return bool(((stretches[:, 0] < point) & (point < stretches[:, 1])).any())
