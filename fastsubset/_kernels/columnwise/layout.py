"""What the walk works on. As in the main search, [X y] has unit columns, so an RSS is a share of the total.

A node is an upper-trapezoidal matrix: its undecided columns, in some order, and y, in an orthonormal basis of what
its IN columns leave of them. Taking the first column strikes out the first row. Dropping it costs a sweep of Givens
rotations. Nothing is inverted, and dependent columns only make the basis larger than it need be.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer
from fastsubset._kernels.tree.layout import PLANES

SANDWICH, LEAVE_ONE_OUT, COMPLEXITY, RISK = 0, 1, 2, 3  # TIC, PRESS, ICOMP and FIC

SAFETY = 4.0  # times the rounding error that a node has tracked
GRADIENT, CENTRE, ANCHOR = 1, 2, 3  # how far after y the minorant and the prices have their columns
OTHERS = 4  # rows between a node's matrix and its foci; see Root
GUESSES = PLANES + 1  # rows of a node's guess: the additive bound's variables, and each column's own price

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
        ("vectors", np.int64),  # that the coordinates refer to
        ("used", np.int64),  # they end here in the stack's bases; if 0, they are the data's own
        ("lost", np.float64),  # the RSS with every undecided column
        ("spread", np.float64),  # the summed variance of the foci, for an error variance of 1
        ("volume", np.float64),  # log det X'X, in the caller's units
        # The minorant of minorant.py. A curvature of 0 says that there is none yet.
        ("level", np.float64),
        ("curvature", np.float64),
        ("scale", np.float64),  # added to n log of it
        ("stretch", np.float64),  # by how much its weights can magnify the error of a length
        ("held", np.int64),  # the size, and
        ("centred", np.float64),  # the value of `lost`, at which it was made
        # The prices of prices.py. They are 0 until there are some.
        ("toll", np.float64),  # the curvature that they cost
        ("moved", np.float64),  # the squared distance from their anchor, in the directions that are decided
        ("priced", np.int64),  # the rows of the matrix, when they were made
        ("price", np.float64),  # where the additive bound's own price starts from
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

    After the `height` rows of the matrix come one with the prices and, as its coordinates, the residual of all the
    undecided columns; one each for the columns' rounding errors, their importances and their places in this node; and
    the foci, whose entry for y is their bias.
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
    guesses: Pointer  # by the columns' places in the first node
    capacity: int
    bases: Pointer  # fewer vectors than the data has, for the nodes that need no more
    residual: Pointer  # from here on, scratch. Per row
    weight: Pointer
    product: Pointer
    change: Pointer
    coordinates: Pointer
    table: Pointer  # for each module in turn
    halt: Pointer  # once this is set the kernels hurry back, and all that the stack holds is void


class ScoredNode(NamedTuple):
    head: Any
    tally: Any
    state: Pointer
    matrix: Pointer
    prices: Pointer  # by the number of columns added: the least that their leverages add to the minorant
    rest: Pointer
    noise: Pointer
    importance: Pointer
    place: Pointer
    foci: Pointer
    leverage: Pointer
    guess: Pointer
    values: Pointer  # of its vectors
    halt: Pointer


class ScoreLimits(NamedTuple):
    """Per size, what a model must do to matter."""

    score: Pointer  # score no more than this, which does not rise with the size
    tied: Pointer  # and, unless less than this too, come before the rival
    rival: Pointer
