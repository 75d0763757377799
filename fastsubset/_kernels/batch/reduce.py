"""The factors of many small sets of rows, by modified Gram-Schmidt, whose R is as accurate as Householder's."""

import math
from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, load, padded, store, subtract
from fastsubset._kernels.runtime.memory import Pointer, at, pointers

COUNT, WEIGHT, LOG_WEIGHTS = range(3)  # the sums of each set


class RowSets(NamedTuple):
    """Each set is a stretch of the rows, less those where its response is NaN or its frequency 0."""

    p: int
    n: int
    sets: int
    intercept: bool
    X: Pointer  # rows by columns
    weights: Pointer
    responses: Pointer  # each has n values
    frequencies: Pointer  # likewise
    plan: Pointer  # per set: its first row, the row after its last, which response, which frequencies


class Reduced(NamedTuple):
    """Per set, for [X y]."""

    factor: Pointer  # square, with unit columns; zeros to begin with
    means: Pointer
    scales: Pointer
    sums: Pointer
    stride: int  # room for the longest set, in whole lanes
    work: Pointer  # that many numbers for each column, and twice more


@kernel
def _gather(rows: RowSets, plan: Pointer, work: Pointer, stride: int, sums: Pointer) -> int:
    """Copy a set's columns, and after them its weights and their roots. Returns its rows, padded with zeros."""
    y, frequencies = at(rows.responses, plan[2] * rows.n), at(rows.frequencies, plan[3] * rows.n)
    kept, count, weight, logs = 0, 0.0, 0.0, 0.0
    for row in range(plan[0], plan[1]):
        if y[row] == y[row] and frequencies[row] > 0.0:
            values, target, own = at(rows.X, row * rows.p), at(work, kept), rows.weights[row] * frequencies[row]
            for column in range(rows.p):
                target[column * stride] = values[column]
            target[rows.p * stride], target[(rows.p + 1) * stride] = y[row], own
            target[(rows.p + 2) * stride] = math.sqrt(own)
            kept, count, weight = kept + 1, count + frequencies[row], weight + own
            if rows.weights[row] != 1.0:
                logs += frequencies[row] * math.log(rows.weights[row])
    sums[COUNT], sums[WEIGHT], sums[LOG_WEIGHTS] = count, weight, logs
    for column in range(rows.p + 3):
        for row in range(kept, padded(kept, DOUBLES)):
            work[column * stride + row] = 0.0
    return padded(kept, DOUBLES)


@entry
def reduce_each(rows_: RowSets, reduced_: Reduced) -> None:
    """A set whose columns are dependent gets a pivot that is tiny, or NaN."""
    rows, reduced = pointers(rows_), pointers(reduced_)
    side, stride = rows.p + 1, reduced.stride
    weights, roots = at(reduced.work, side * stride), at(reduced.work, (side + 1) * stride)
    for index in range(rows.sets):
        factor, sums = at(reduced.factor, index * side * side), at(reduced.sums, 3 * index)
        height = _gather(rows, at(rows.plan, 4 * index), reduced.work, stride, sums)
        for column in range(side):
            own = at(reduced.work, column * stride)
            mean = dot(own, weights, 0, height) / sums[WEIGHT] if rows.intercept else 0.0
            for start in range(0, height, DOUBLES):
                store(own, start, (load(own, start) - mean) * load(roots, start))
            drift = dot(own, roots, 0, height) / sums[WEIGHT] if rows.intercept else 0.0
            subtract(own, drift, roots, 0, height)
            scale = math.sqrt(dot(own, own, 0, height))
            reduced.means[index * side + column], reduced.scales[index * side + column] = mean + drift, scale
        for column in range(side):
            own, scales = at(reduced.work, column * stride), at(reduced.scales, index * side)
            length = math.sqrt(dot(own, own, 0, height))
            factor[column * (side + 1)] = length / scales[column]
            for later in range(column + 1, side):
                other = at(reduced.work, later * stride)
                along = dot(own, other, 0, height) / length
                subtract(other, along / length, own, 0, height)
                factor[column * side + later] = along / scales[later]
