"""What the kernels of this package work on.

The rows of a stratum stand in order of falling time, so each risk set is all the rows up to some place. A block is one
row, or the events of one time. Each row has a fork: that of a block's first row parts the block from the blocks before
it, and that of any other parts the row from the earlier rows of its block. Tied events have one draw for each term of
Efron's sum, and the arrays of length `span` have the draws after the forks.
"""

from typing import NamedTuple

from fastsubset._kernels.glm.layout import Newton
from fastsubset._kernels.runtime.compile import inline
from fastsubset._kernels.runtime.memory import Pointer, at

# The arrays in Newton.own, after the contrasts of the columns.
RISK, DECAY, SUMS, ODDS = range(4)  # of the forward pass
CHANCE, REST, THROUGH, LEAN, EXPECTED = range(4, 9)  # of the backward pass
MOVE, FALL = range(9, 11)
BEFORE, AFTER, LINEAR, ARRAYS = 11, 13, 15, 16  # of the dual: two pairs of flows, and their linear parts


class RiskRows(NamedTuple):
    """The rows that are in some risk set. The fields up to `offset` are those of GlmRows."""

    n: int
    stride: int
    p: int
    intercept: bool
    start: float
    variance: float
    unit: float
    rounding: float
    wobble: float
    blur: float
    exact: float
    room: int
    values: Pointer  # one row per column, centred within the strata
    owner: Pointer
    y: Pointer  # 1 for an event
    weight: Pointer
    offset: Pointer
    blocks: int
    span: int
    constant: float  # of the dual bound
    starts: Pointer  # per block: its first row,
    draws: Pointer  # and its first draw
    barrier: Pointer  # per row: -inf for the first of a stratum, and otherwise 0
    earlier: Pointer  # the weight of the earlier rows of its block
    tilt: Pointer  # its offset, plus the log of its weight; for a draw, the log of its fraction
    copy: Pointer  # the null deviance over its frequency
    inflow: Pointer  # per lone event and per draw: the weight of its term,
    scale: Pointer  # 1 over that of its block,
    fraction: Pointer  # and how much of the block is still at risk


@inline
def array(sample: RiskRows, newton: Newton, number: int) -> Pointer:
    return at(newton.own, sample.p * sample.stride + number * sample.span)
