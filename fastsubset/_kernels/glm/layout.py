"""What the kernels of this package work on."""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer

PLAIN, REPLACED, PARKED, WORKING = range(4)  # what a Newton step makes of a column; see newton.py
CONVERGED, SEPARATED, UNSETTLED, GOING = 0, 1, 2, 3  # the state of an exact fit
DEVIANCE, STATUS, TRACE, HEAD = 0, 1, 2, 3  # its record; then come its columns, its coefficients and their root
FAR = 300.0  # η is clipped here, so that the product of two means is a normal number

PROGRESS = np.dtype(
    [
        ("count", np.int64),  # columns in the fit
        ("stride", np.int64),  # of its square matrices
        ("steps", np.int64),  # of an exact fit
        ("stalled", np.int64),  # those of them that got nowhere
        ("fled", np.int64),  # rows were on their way to infinity when next to nothing was left to gain
        ("recalled", np.int64),  # some row is
        ("own", np.int64),  # the columns of the step are in Newton.own
        ("deviance", np.float64),
        ("decrement", np.float64),  # what the step would gain if the deviance were quadratic
        ("condition", np.float64),  # the trace of the inverse Hessian, scaled to a unit diagonal
        ("surprise", np.float64),  # how far recent fits were from their quadratic models, over those models' rise
        ("work", np.float64),  # in rough nanoseconds
    ]
)


class GlmRows(NamedTuple):
    """The rows, padded to whole lanes with rows of no weight."""

    family: int  # the code of their loss
    n: int  # without the padding
    stride: int
    p: int  # column p is the intercept's
    intercept: bool
    start: float  # the intercept of the model without terms
    variance: float  # a typical row's, in that model
    typical: float  # and its deviance where the fit is good, in the caller's units
    unit: float  # that of all the rows, in which the tolerances of a fit are measured
    rounding: float  # of a dual bound
    wobble: float  # a deviance's rounding is this share of it,
    blur: float  # and what moves its root by this
    exact: float  # a deviance below this cannot be told from 0
    values: Pointer  # one row per column, less its median if there is an intercept
    owner: Pointer  # per column: its term
    y: Pointer
    weight: Pointer  # over the null deviance
    trials: Pointer  # the weight of one of its copies, in the caller's units
    offset: Pointer
    saturated: Pointer  # A(y)
    count: Pointer  # y, or a binomial row's share of its rarer outcome
    link: Pointer  # of that; 0 where it is 0
    low: Pointer  # the ends of the range of a "mean": y plus the slope of the row's loss
    high: Pointer
    series: Pointer  # see KernelFamily.series
    room: int = 0  # of Newton.own


class Newton(NamedTuple):
    """The workspace of one fit."""

    progress: Any  # one record
    source: Pointer  # per column of the fit: which of the sample's it is
    role: Pointer
    involved: Pointer  # it is, or helps to explain, a column that is not PLAIN
    beta: Pointer
    step: Pointer
    noise: Pointer  # the weighted length of its rounding errors
    first: Pointer
    second: Pointer
    hessian: Pointer  # its lower triangle, with the gradient as one more row
    root: Pointer  # the inverse of its Cholesky factor
    transposed: Pointer
    recipes: Pointer  # per REPLACED column: how much of each earlier one was taken from it
    eta: Pointer  # per row
    change: Pointer  # of eta, by the step
    mean: Pointer  # y plus the slope of the loss; under a canonical link, the mean
    variance: Pointer  # what the step takes its curvature to be
    weight: Pointer  # that, times the row's weight
    recalled: Pointer  # 1 for a row that stays in the steps although it is negligible
    working: Pointer  # the working residual, which a step takes for one more column
    spare: Pointer  # the REPLACED columns
    own: Pointer  # for the kernels of another kind of rows; it starts with the columns as their steps have them
    halt: Pointer  # once it is set, the kernels hurry to return, and what they leave is of no use
