"""What the search on deviance works on, besides the stack of nodes that it shares with least squares."""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.glm.layout import GlmRows, Newton
from fastsubset._kernels.runtime.memory import Pointer
from fastsubset._kernels.tree.layout import Columns, Hits, Limits, Reflections, Relaxation, Scratch, Strategy, Terms

# What a node's quadratic model is. One that is FITTED expands the deviance about the fit of all the node's columns.
# A MINORANT lies under the deviance over some range of each row's η, and one that COVERS does so wherever it matters.
CLOSED, VOID, FITTED, MINORANT, COVERS = range(5)  # CLOSED: it has no columns yet. VOID: no matrix for them
NO_ANCHOR = -1
MOST_RELATIONS = 64
UNLIMITED = 1e3  # a limit's length that stands for none, where a penalty can take a model past the null deviance
BLOCK, BLOCKS = 64, 8  # rows whose ranges are found together, and how many such blocks are read at a time
MOST_ROOM = 12  # for more columns, in a census
WORST_CONDITION = 1e8  # of a Hessian from which more than the plain bound is taken

NOTE = np.dtype(
    [
        ("kind", np.int64),
        ("count", np.int64),  # columns in the model: the intercept, and those of the terms that are not OUT
        ("offset", np.int64),  # of its matrix in the arena
        ("stride", np.int64),
        ("rank", np.int64),  # of the terms that are not OUT, plus the relations
        ("relations", np.int64),  # see relations.py
        ("anchor", np.int64),  # the level at which the model was made, if it can give bounds
        ("moved", np.int64),  # columns have left since the last bound
        ("tight", np.int64),  # another fit would not raise the floor
        ("failed", np.int64),  # how many columns were free when a minorant last failed
        ("least", np.float64),  # the model's least value
        ("first", np.float64),  # that, before any column left
        ("margin", np.float64),  # covers the rounding of a bound from the anchor
        ("deviance", np.float64),  # at the point of expansion
        ("mass", np.float64),  # the sum of the rows' weights in the Hessian
        ("share", np.float64),  # that, over the sum of their true curvatures
        ("extent", np.float64),  # how many columns could move the rows when those weights were chosen
        ("uncounted", np.float64),  # the cost of the census that failed last, or 0
    ]
)


class Quadratic(NamedTuple):
    """One level's quadratic model of the deviance, over all its columns, IN or free."""

    note: Any
    level: int
    source: Pointer  # per column: which of the sample's it is
    value: Pointer  # its coefficient at the model's least value
    origin: Pointer  # and at the nearest point to that of the expansion
    frozen: Pointer  # the matrix cannot drop it
    guess: Pointer  # per plane of Node.guess and column of the sample
    matrix: Pointer  # the inverse Hessian


class Anchors(NamedTuple):
    """Per level, a quadratic model, and what the nodes below need of the point at which it was made."""

    notes: Any
    width: int  # of a level in the per-column arrays
    capacity: int
    slots: int
    source: Pointer
    value: Pointer
    origin: Pointer
    frozen: Pointer
    guess: Pointer
    arena: Pointer
    holders: Pointer  # per slot: its level
    rows: Pointer  # see anchors.py
    beta: Pointer  # per column of the sample
    score: Pointer  # the same, of a minorant
    latest: Pointer  # the coefficients of the latest fit at any level
    relations: Pointer
    circuits: Pointer  # see relations.py


class Spans(NamedTuple):
    """The workspace of one certificate: directions among the coefficients, and how far they take each row's η."""

    source: Pointer  # per column that the directions involve: which of the sample's it is
    place: Pointer  # per column of the sample: its place in the quadratic model, or -1
    member: Pointer  # per free column of the node: the same, or -1 for a blank
    partner: Pointer  # per free column: -1, or the place of another, whose coefficient times `ratio` it is set against
    ratio: Pointer
    a: Pointer
    u: Pointer
    centre: Pointer  # per column of the model: its coefficient in the relaxation
    rows: Pointer  # of one term
    directions: Pointer  # in single precision, like those that follow
    widths: Pointer  # per direction: the columns of its term
    sizes: Pointer  # per column: the sum of its entries' magnitudes
    block: Pointer  # of the sample's values
    moves: Pointer  # per direction and row of the block
    ends: Pointer  # the block's part of the next three
    low: Pointer  # per row: the least change of η,
    high: Pointer  # the greatest,
    middle: Pointer  # and the relaxation's
    leverage: Pointer  # per row, in double precision again, for the bound on TIC's trace
    spread: Pointer
    length: Pointer  # one number: how much of the way to the centre a step should go


class Census(NamedTuple):
    """The workspace of census.py."""

    width: int  # of a row over the free columns
    capacity: int  # of the list
    matrix: Pointer  # the quadratic model's, with the free columns swept out
    value: Pointer  # the same. Per IN column, its coefficient without them; per free one, its product with the residual
    gram: Pointer  # of what the IN columns leave of the free ones
    marks: Pointer
    ends: Pointer  # per free column: lanes of its least coefficients, and of its greatest
    lanes: Pointer  # one row, for whoever needs it
    rows: Pointer  # per depth
    coefficients: Pointer  # per depth and member
    least: Pointer  # per depth: the value of its model
    values: Pointer  # per listed model and member: its coefficient,
    members: Pointer  # and which free column it is
    sizes: Pointer  # per listed model: how many members it has
    bounds: Pointer
    alive: Pointer  # the listed models that their bounds have not ended
    chosen: Pointer  # per depth: the member that it adds
    gains: Pointer  # see prepare_gains
    state: Pointer  # a copy of the node's


class Tactics(NamedTuple):
    """Choices that change the work and never the answer."""

    lag: float = 0.4  # a node is refitted once its bound is this many prices behind its quadratic model
    drift: float = 2.0  # or once that model's likely error, times the square of what it lacks to end the node, is this
    settled: float = 1.0  # that fit ends with a step that gains less than this many prices
    damping: float = 0.05  # rows of a variance under this share of the typical one move little in the first steps
    damped_steps: int = 2
    negligible: float = 1e-4  # rows that add under this share of a typical one's deviance are left out of a bound
    steps: int = 30  # at most, in a fit for a bound
    related: float = 1.0  # scales the cost of a column that has a relation; 0 branches on all dependences first
    walk: int = 50  # with room for one more column and this many to spare, they are tried one by one
    reach: float = 12.0  # the additive bound is tried where all the free columns together move a typical η less far,
    few: int = 2  # where there are more of them than this,
    blanks: float = 0.5  # of which at most this share are blanks,
    least: float = 5.0  # and where the plain bound lacks more than this many prices
    slight: float = 0.3  # or a census may end the node, and one column moves a typical η less far than this
    cover: float = 0.6  # a minorant is made to cover a subtree if a typical η moves less far there
    alike: float = 0.15  # or this far, if the limits are bent: elsewhere the cover would be too loose for some sizes
    rounds: int = 4  # at most so many minorants are made at a node
    stale: float = 0.08  # a minorant is renewed once its likely error is this many prices,
    shrunk: float = 0.8  # or its extent has fallen to this share
    room: float = 1.1  # it is made for ranges so much wider than those expected
    thin: float = 0.75  # with less than this share of the curvature, halving the sizes is worth narrower ranges
    census: float = 5.0  # a census is taken if it costs fewer Newton steps than this,
    census_gap: float = 0.1  # the additive bound lacks more prices than this,
    census_reach: float = 1.2  # the models move a typical η less far,
    firm: float = 0.88  # or somewhat further, if the node's minorant has kept this share of the curvature,
    again: float = 0.5  # and it costs at most this share of one that failed
    census_room: float = 1.15  # its minorant is made for ranges so much wider than those expected
    listed: int = 2000  # it fails with more models under the limits,
    fitted: int = 40  # or if it leaves more of them to be fitted
    hope: float = 1.1  # TIC's bound is tried if it would serve with a trace of this much for each column


class Context(NamedTuple):
    """What every visit needs."""

    terms: Terms
    columns: Columns
    sample: GlmRows
    limits: Limits
    hits: Hits
    scratch: Scratch
    relaxation: Relaxation
    factor: Reflections
    newton: Newton
    anchors: Anchors
    spans: Spans
    census: Census
    strategy: Strategy
    tactics: Tactics
    unit: float  # if not 0, the limits are on the deviance plus TIC's penalty times this
