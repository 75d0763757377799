"""What the search on deviance works on, besides the stack of nodes that it shares with least squares."""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer

NO_ANCHOR = -1
MOST_RELATIONS = 64

# Beside each node's head. The node's matrix is the inverse Hessian of all its columns, IN or free; `term` holds their
# numbers, `value` their coefficients, and `growth` is 1 for those that the matrix cannot drop.
NOTE = np.dtype(
    [
        ("rank", np.int64),  # of the terms that are not OUT, plus the relations
        ("relations", np.int64),  # see relations.py
        ("anchor", np.int64),  # the level of the fit that the matrix comes from, if that fit can give bounds
        ("void", np.int64),  # the matrix no longer describes the columns
        ("moved", np.int64),  # columns have left since the last bound
        ("tight", np.int64),  # another fit would not raise the floor
        ("rss", np.float64),  # of the anchor's quadratic model, before any column left
        ("margin", np.float64),  # covers the rounding of a bound from the anchor
    ]
)


class Anchors(NamedTuple):
    """Per level, a fit from which the nodes below take their bounds."""

    notes: Any
    mean: Pointer  # per row: means that meet the fit's score equations
    variance: Pointer
    beta: Pointer  # per column of the sample
    latest: Pointer  # the same, of the latest fit at any level
    relations: Pointer
    circuits: Pointer  # see relations.py


class Tactics(NamedTuple):
    """Choices that change the work and never the answer."""

    lag: float = 0.4  # a node is refitted once its bound is this many prices behind its quadratic model
    drift: float = 2.0  # or once that model's likely error, times the square of what it lacks to end the node, is this
    settled: float = 1.0  # that fit ends with a step that gains less than this many prices
    damping: float = 0.02  # rows of a variance under this share of the typical one move little in the first steps
    damped_steps: int = 2
    negligible: float = 1e-4  # rows that add under this share of a typical one's deviance are left out of a bound
    steps: int = 30  # at most, in a fit for a bound
    related: float = 0.35  # scales the cost of a column that has a relation; 0 branches on all dependences first
    walk: int = 50  # with room for one more column and this many to spare, they are tried one by one
