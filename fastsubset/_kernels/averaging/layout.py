"""What the averaging kernels work on. As in the search, [X y] has unit columns and an RSS is a share of the total.

A block is the models that hold some fixed terms and any subset of a few free ones, its tail. Model number i of a
block holds the tail's term t if bit t of i is set.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer

TAIL_TERMS = 13  # a block's arrays should stay in the second-level cache
TAIL_COLUMNS = 40
LEAVES = 1 << TAIL_TERMS
SCREENED = 16  # the most columns that a chain's move may change and still be screened
NEVER = -1e300  # the log weight of a model that is not allowed; unlike -inf, it can be multiplied by 0

TOTALS = np.dtype(
    [
        ("peak", np.float64),  # the log weight that counts as 1 in all the sums
        ("weight", np.float64),
        ("variance", np.float64),  # of the errors, times the weight
        ("models", np.int64),
        ("kept", np.int64),  # rows of the sample
        ("bar", np.float64),  # the log priority that a model needs to join the sample
    ]
)

STATUS = np.dtype(
    [
        ("held", np.int64),  # movable terms in the model
        ("size", np.int64),
        ("log_weight", np.float64),
        ("due", np.int64),  # steps until the next draw
        ("draws", np.int64),
        ("work", np.float64),  # in rough nanoseconds
    ]
)


class Weighting(NamedTuple):
    """A model's log weight is level[size] + prior[terms] - power * log(RSS + shift).

    Its error variance is (RSS + shift) * spread[size].
    """

    power: float
    shift: float
    level: Pointer
    spread: Pointer
    by_terms: bool  # if not, `prior` is all 0
    prior: Pointer  # per number of terms held, with room for a tail's lanes beyond the last
    amplification: float  # the most by which a shortcut may multiply the rounding error of an RSS
    signed: bool  # if not, `signs` is all 0
    signs: Pointer  # per column: a model has no weight if its coefficient there has the other sign


class Sums(NamedTuple):
    """Weighted sums over the models so far, and a sample of those models."""

    totals: Any  # one record
    inclusion: Pointer  # per term
    sizes: Pointer
    centre: Pointer  # per column: the coefficient from which deviations are taken, so that squares keep their digits
    anchors: Pointer  # the columns whose centre is not 0, then -1
    first: Pointer  # per column: of the deviations
    second: Pointer  # of their products plus their covariances, split between a pair's two entries; row 0 is spare
    capacity: int
    which: Pointer  # the sample, models by terms
    log_weight: Pointer
    priority: Pointer


class Tail(NamedTuple):
    """The workspace of one block's free columns. The response counts as a last column, after every term."""

    term: Pointer  # per bit
    bit: Pointer  # per column
    start: Pointer  # per column: where its row of the triangles begins
    span: Pointer  # per column: the models of the earlier bits, and so the length of each entry in its row
    gram: Pointer  # a triangle of products, given the fixed columns and the earlier bits
    moments: Pointer  # a triangle of the weighted products of (coefficients, -1), plus their covariances
    variance: Pointer  # per model
    log_weight: Pointer
    added: Pointer  # per lanes of models: the columns that their bits from the fourth on add
    tables: Pointer  # per such number of columns, three lanes: level, spread and summed weight
    shares: Pointer  # per bit: the weight of the models that have it
    priors: Pointer  # per number of terms that the bits from the fourth on add, one lane
    ones: Pointer  # constant, per model: how many bits are set
    planes: Pointer  # constant, bits by models: 1 where the bit is set
    jitter: Pointer  # constant, per model: the multiples of 1 / LEAVES, in an irregular order


class Block(NamedTuple):
    """The workspace of all a block's coefficients, the fixed columns' first."""

    stride: int
    mean: Pointer
    column: Pointer  # which of the problem's each belongs to
    response: Pointer  # row i: how coefficient i responds to each fixed column's noise and each free coefficient
    scaled: Pointer  # those rows times the covariance of what they respond to
    present: Pointer  # per column of the problem; 0 between blocks
    size: Pointer  # these three take the answer of one fit
    length: Pointer
    valid: Pointer


class SumStack(NamedTuple):
    """The open nodes of one enumeration."""

    heads: Any
    tally: Any
    state: Pointer  # levels by terms
    order: Pointer  # the terms, in the order in which they are decided
    first: Pointer  # per term: the choice that is taken first, so that a sum cut short has the best models


class Skipping(NamedTuple):
    """Which nodes a sum may skip, and bounds on what they weigh, in multiples of the threshold's weight."""

    threshold: float  # the log weight that a skipped node may have
    counted: bool  # only nodes whose models can be counted are skipped, and the terms are decided in a fixed order
    dry: bool  # no block is summed, though its work is counted. That tells cheaply what a sum would skip
    rank: int  # a node of more columns than this has no bound
    rates: Pointer  # one lane: from x = 1 on, x^-power is at most the sum of exp(heights - rates * x)
    heights: Pointer
    weight: Pointer  # one number
    holding: Pointer  # per term: of the skipped models that hold it
    lacking: Pointer
    models: Pointer  # one number, if they are counted


class Inverses(NamedTuple):
    """Per level of the stack, the inverse Gram matrix of an opened node's free columns. Its head has the rest."""

    stride: int
    term: Pointer  # per level and column
    matrix: Pointer
    spare: Pointer  # one more square
    pivot: Pointer  # one row
    places: Pointer  # constant: 0, 1, 2...


class Costs(NamedTuple):
    """The workspace of one node's bound. In the symbols of the additive bound:"""

    stride: int
    coupling: Pointer  # E
    triangle: Pointer  # the factorisation of W - C
    target: Pointer  # t
    excess: Pointer  # W - I
    centre: Pointer  # a
    pull: Pointer  # z
    cost: Pointer
    dropped: Pointer  # the share of the bound's weight that lacks the column
    variance: Pointer  # of its u under that weight
    level: Pointer  # by the number of columns kept
    ways: Pointer
    keep: Pointer  # per column, lanes: the factors of its term's two choices
    drop: Pointer
    earlier: Pointer  # by the number of columns kept, lanes
    later: Pointer  # a triangle of the same
    scale: Pointer


class Listed(NamedTuple):
    """Valid models with given weights."""

    models: int
    which: Pointer  # models by terms
    log_weight: Pointer


class Chain(NamedTuple):
    """One Markov chain over the models of any family."""

    status: Any  # one record
    movable: int  # terms that are neither forced in nor out
    thinning: int  # steps between draws
    random: Pointer  # the generator's state
    which: Pointer  # per term
    members: Pointer  # the movable terms, those in the model first
    place: Pointer  # per term: where it is among them
    flips: Pointer  # the terms that a move changes


class Atlas(NamedTuple):
    """What chains know of the modes: models of known weight, and jumps that lead from one mode to another."""

    models: int
    bits: Pointer  # a row of packed terms for each model, in ascending order
    cumulative: Pointer  # per model: the share of the weight up to and including it
    jumps: int
    starts: Pointer  # jump j is changes[starts[j]:starts[j + 1]]
    changes: Pointer  # 2 * term + whether the mode at one end holds it; the other end is the opposite


class Draws(NamedTuple):
    """Room for a chain's next models."""

    models: int
    which: Pointer  # models by terms
    size: Pointer
    rss: Pointer


class Swept(NamedTuple):
    """The Gram matrix, swept on a chain's model. Only a well-conditioned problem uses it."""

    used: bool
    stride: int
    terms: Pointer  # per term: whether the matrix is swept on it
    pivots: Pointer  # the columns that a move changes, then the response
    matrix: Pointer
    minor: Pointer


class Screen(NamedTuple):
    """A basis of a chain's model, from which most moves can be rejected where the Gram matrix cannot be swept."""

    stride: int
    least: float  # squared lengths up to this are not trusted
    slot: Pointer  # per column: its place in the model, or -1
    basis: Pointer  # orthonormal rows
    inverse: Pointer  # of the triangle that turns the basis into the model's columns
    along: Pointer  # per pivot, and last for y: its coordinates in the basis, or its row of `inverse`
    rest: Pointer  # and what the basis leaves of it
    minor: Pointer
    diagonal: Pointer
    shares: Pointer
