"""The fits of a node's largest and smallest models, with the coefficients of the terms that are IN.

A node's own matrix covers only its free columns. These are the Gram matrix, swept to follow the node being visited.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.problem import ZERO_SLOPE
from fastsubset._kernels.linear.update import GRAM_ERROR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, subtract
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Node
from fastsubset._kernels.tree.sweep import sweep_column

LARGEST, SMALLEST = 0, 1  # the model of the terms that are not OUT, and that of those that are IN
WEAR = np.dtype([("sweeps", np.int64), ("trace", np.float64)])  # since the Gram matrix; the largest inverse's trace
_WORST_TRACE = 1e8
_LIFE = 6  # sweeps for each column, after which a matrix starts again
_PASSES = 12


class Ledger(NamedTuple):
    signed_count: int
    signed: Pointer  # the columns that have a sign
    signs: Pointer  # per column
    owner: Pointer  # per column: its term
    stride: int
    wear: Any  # a record for each of the two matrices
    matrices: Pointer
    swept: Pointer  # per matrix and column
    multiplier: Pointer  # per signed column
    tilted: Pointer  # per column: its coefficient in the largest model under the multipliers
    source: Pointer  # per free column of the node: which of the problem's it is
    value: Pointer  # the node's, under the multipliers
    matrix: Pointer
    row: Pointer


@inline
def row_of(ledger: Ledger, side: int, column: int) -> Pointer:
    """Among the swept columns: minus their inverse Gram matrix, and at y's place their coefficients."""
    return at(ledger.matrices, (side * ledger.stride + column) * ledger.stride)


@inline
def error_of(ledger: Ledger, side: int) -> float:
    """Of an RSS. That of a coefficient is the trace's root times this, and that of a variance the trace times it."""
    return GRAM_ERROR * ledger.wear[side].sweeps * ledger.wear[side].trace


@inline
def is_wrong(ledger: Ledger, side: int, column: int, coefficient: float) -> bool:
    """Whether a coefficient from this matrix has the wrong sign beyond doubt."""
    doubt = error_of(ledger, side) * math.sqrt(ledger.wear[side].trace)
    return ledger.signs[column] * coefficient < -ZERO_SLOPE - doubt


@kernel
def follow(columns: Columns, ledger: Ledger, node: Node, side: int) -> bool:
    """Sweep one matrix to the node's model. False if its columns are dependent, or nearly so."""
    wear, swept, full = ledger.wear[side], at(ledger.swept, side * ledger.stride), columns.p + 1
    if wear.sweeps == 0 or wear.sweeps > _LIFE * full:
        for column in range(full):
            copy(row_of(ledger, side, column), at(columns.gram, column * full), full)
            swept[column] = 0
        wear.sweeps, wear.trace = 1, 1.0
    for wanted in range(2):  # those that leave go first
        for column in range(columns.p):
            state = node.state[ledger.owner[column]]
            held = (state == IN or (state == FREE and side == LARGEST)) and columns.gram[column * (full + 1)] > 0.0
            if held == wanted != swept[column]:
                if halted(node.halt) or (held and row_of(ledger, side, column)[column] * _WORST_TRACE < 1.0):
                    return False
                sweep_column(row_of(ledger, side, 0), ledger.stride, full, column, ledger.row)
                swept[column], wear.sweeps = wanted, wear.sweeps + 1
                node.tally.work += 30.0 + full * (4.0 + 0.1 * full)
                if held:
                    trace = 0.0
                    for other in range(columns.p):
                        trace -= row_of(ledger, side, other)[other] * swept[other]
                    wear.trace = max(wear.trace, trace)
    if wear.trace > _WORST_TRACE:
        wear.sweeps = 0
    return wear.sweeps > 0


@kernel
def tilt(columns: Columns, ledger: Ledger) -> float:
    """Choose multipliers for the signs by coordinate ascent, and return what they add to the largest model's RSS."""
    tilted, beta, gain = ledger.tilted, row_of(ledger, LARGEST, columns.p), 0.0
    copy_lanes(tilted, beta, columns.p)
    for place in range(ledger.signed_count):
        ledger.multiplier[place] = 0.0
    for _ in range(_PASSES):
        rise = 0.0
        for place in range(ledger.signed_count):
            column = ledger.signed[place]
            if ledger.swept[column]:
                row, sign = row_of(ledger, LARGEST, column), ledger.signs[column]
                step = max(sign * tilted[column] / row[column], -ledger.multiplier[place])
                if step != 0.0:
                    ledger.multiplier[place] += step
                    subtract(tilted, sign * step, row, 0, columns.p)
                    rise -= step * step * row[column]
        gain += rise
        if rise <= 1e-7 * gain:
            break
    gain = 0.0
    for place in range(ledger.signed_count):
        column = ledger.signed[place]
        gain -= ledger.multiplier[place] * (ledger.signs[column] * (beta[column] + tilted[column]) + 2.0 * ZERO_SLOPE)
    return gain


@kernel
def is_hopeless(columns: Columns, ledger: Ledger, node: Node) -> bool:
    """Whether a column that is IN has the wrong sign in every model of the node (Leamer's extreme bounds, 1978)."""
    large, small, followed = row_of(ledger, LARGEST, columns.p), row_of(ledger, SMALLEST, columns.p), False
    for place in range(ledger.signed_count):
        column = ledger.signed[place]
        if node.state[ledger.owner[column]] != IN or not ledger.swept[column] or ledger.multiplier[place] == 0.0:
            continue
        if not (followed or follow(columns, ledger, node, SMALLEST)):
            return False
        followed, error = True, error_of(ledger, LARGEST) + error_of(ledger, SMALLEST)
        trace = max(ledger.wear[LARGEST].trace, ledger.wear[SMALLEST].trace)
        spread = row_of(ledger, SMALLEST, column)[column] - row_of(ledger, LARGEST, column)[column] + error * trace
        radius = math.sqrt(spread * (small[columns.p] - large[columns.p] + error)) + error * math.sqrt(trace)
        if is_wrong(ledger, LARGEST, column, 0.5 * (large[column] + small[column] + ledger.signs[column] * radius)):
            return True
    return False


@kernel
def has_wrong_sign(columns: Columns, ledger: Ledger, which: Pointer) -> bool:
    """Of a model that lacks at most one column of the largest."""
    beta, dropped, shift = row_of(ledger, LARGEST, columns.p), 0, 0.0
    for column in range(columns.p):
        if ledger.swept[column] and which[ledger.owner[column]] == OUT:
            dropped, shift = column, beta[column] / row_of(ledger, LARGEST, column)[column]
    for place in range(ledger.signed_count):
        column = ledger.signed[place]
        coefficient = beta[column] - shift * row_of(ledger, LARGEST, dropped)[column]
        if (
            ledger.swept[column]
            and which[ledger.owner[column]] == IN
            and is_wrong(ledger, LARGEST, column, coefficient)
        ):
            return True
    return False
