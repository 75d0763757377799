"""What the kernels of this package work on, and its allocation."""

from typing import NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer, aligned, round_up

OPEN, FITTED, NEGLIGIBLE, HARD = range(4)  # what became of a model; a HARD one is left to the general fitter


class Solutions(NamedTuple):
    """Coefficients and their covariance for a dispersion of 1, with `side` places for each model."""

    models: int
    side: int
    count: Pointer  # per model: the places that it uses
    column: Pointer
    coef: Pointer
    covariance: Pointer


class Descent(NamedTuple):
    """Models in an order that puts each soon after one that holds its terms. Deviances are shares of the null's."""

    which: Pointer  # models by terms
    state: Pointer
    deviance: Pointer
    ancestors: Pointer  # fitted models, each of which holds the terms of the next
    sizes: int
    limit: Pointer  # by term and size: a model is negligible beyond the largest of its terms'. The last row is for all
    slope: float  # the most by which the log weight falls with the deviance
    information: float  # about what the rows hold on one coefficient
    square: Pointer  # scratch for a covariance
    dense: Pointer  # per column of the sample: its coefficient in the latest fit


class Restating(NamedTuple):
    """From the sample's columns to an intercept and the problem's centred, unit columns."""

    shifts: Pointer
    stretch: float
    sign: float
    total: float


class Spread(NamedTuple):
    """Weighted sums of the coefficients' deviations from a centre, which keep their digits when squared."""

    width: int
    centre: Pointer
    anchors: Pointer  # the places whose centre is not 0, then -1
    first: Pointer
    second: Pointer  # of their products, plus their covariances
    deviation: Pointer  # scratch
    used: Pointer


def new_solutions(models: int, most: int) -> Solutions:
    """For fits of up to `most` coefficients."""
    side = round_up(most + 1)
    count, column = np.zeros(models, np.int64), np.zeros(models * side, np.int64)
    return Solutions(models, side, count, column, aligned(models * side), aligned(models * side * side))


def new_spread(centre: Pointer) -> Spread:
    width, anchors = len(centre), np.append(np.flatnonzero(centre), -1)
    sums = np.zeros(width), np.zeros((width, width))
    return Spread(width, centre, anchors, *sums, np.zeros(width), np.zeros(width, np.int64))
