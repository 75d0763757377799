"""What the walk works on. As in the main search, [X y] has unit columns, so an RSS is a share of the total.

A node is an upper-trapezoidal matrix: its undecided columns, in some order, and y, in an orthonormal basis of what
its IN columns leave of them. Taking the first column strikes out the first row. Dropping it costs a sweep of Givens
rotations. Nothing is inverted, and dependent columns only make the basis larger than it need be.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer

SANDWICH, LEAVE_ONE_OUT, COMPLEXITY, RISK = 0, 1, 2, 3  # TIC, PRESS, ICOMP and FIC

SAFETY = 4.0  # times the rounding error that a node has tracked
OTHERS = 4  # rows between a node's matrix and its foci; see Root

HEAD = np.dtype(
    [
        ("opened", np.int64),
        ("low", np.int64),
        ("high", np.int64),
        ("size", np.int64),  # the rank of the columns taken, and the first row of the matrix
        ("bottom", np.int64),  # the end of its rows
        ("column", np.int64),  # the first that is neither taken nor dropped
        ("fresh", np.int64),  # the model of the columns taken has not been offered
        ("weighed", np.int64),  # the importances are up to date
        ("lost", np.float64),  # the RSS with every undecided column
        ("spread", np.float64),  # the summed variance of the foci, for an error variance of 1
        ("volume", np.float64),  # log det X'X, in the caller's units
        # The tangents: for a model here whose RSS is anchor + t^2, and whose residuals are e,
        ("anchor", np.float64),
        ("second", np.float64),  # the sum of e^2 times a function of the leverage is at least second - second_fall t,
        ("second_fall", np.float64),
        ("fourth", np.float64),  # and the sum of e^4 is at least fourth - fourth_fall t.
        ("fourth_fall", np.float64),
        ("floor", np.float64),  # no model here that matters scores less
        ("base", np.float64),  # these two complete a Task, and stay 0
        ("slope", np.float64),
    ]
)


class Scoring(NamedTuple):
    """A criterion as numbers."""

    kind: int
    n: float
    total: float
    offset: float  # added to n log RSS
    parameters: float  # of the model without terms
    spread: float  # and its spread
    volume: float  # and its volume
    reorders: bool = True  # whether nodes choose their own order of terms
    exact: float = 0.0  # an RSS up to which the residuals are only rounding
    rounding: float = 0.0  # of a leverage
    variance: float = 0.0  # this and the rest are FIC's
    narrow: float = 0.0
    wide: float = 0.0
    least: float = 0.0
    wide_rss: float = 0.0
    truncated: bool = False


class Root(NamedTuple):
    """The first node. Each of its rows has the columns in their order, y, and from `basis` on a vector's coordinates.

    After the `height` rows of the matrix come one of coordinates for the residual of all the undecided columns; one
    each for the columns' rounding errors, their importances and their places in this node; and the foci, whose entry
    for y is their bias.
    """

    p: int
    height: int
    foci: int
    basis: int
    stride: int
    lost: float
    matrix: Pointer
    term: Pointer  # per column
    volume: Pointer  # per column: the log of its squared length, in the caller's units


class RowVectors(NamedTuple):
    """The rows of the data, padded to whole lanes; there are none for ICOMP and FIC."""

    length: int
    vectors: int
    values: Pointer  # one orthonormal vector after another: what the coordinates refer to
    share: Pointer  # 1 / frequency
    leverage: Pointer  # in the model without terms
    whole: Pointer  # the leverage from which it is 1


class ScoredStack(NamedTuple):
    """All that one thread writes to."""

    heads: Any
    tally: Any
    state: Pointer
    matrices: Pointer
    leverages: Pointer
    residual: Pointer  # from here on, scratch. Per row
    second: Pointer
    fourth: Pointer
    first_coordinates: Pointer
    second_coordinates: Pointer
    table: Pointer  # for finish.py and order.py in turn
    halt: Pointer  # once this is set the kernels hurry back, and all that the stack holds is void


class ScoredNode(NamedTuple):
    head: Any
    tally: Any
    state: Pointer
    matrix: Pointer
    rest: Pointer
    noise: Pointer
    importance: Pointer
    place: Pointer
    foci: Pointer
    leverage: Pointer
    halt: Pointer


class ScoreLimits(NamedTuple):
    """Per size, what a model must do to matter."""

    score: Pointer  # score no more than this, which does not rise with the size
    tied: Pointer  # and, unless less than this too, come before the rival
    rival: Pointer
