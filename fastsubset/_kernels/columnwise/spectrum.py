"""Lower bounds on the eigenvalues of a small positive semidefinite matrix."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, dot, load, magnitude, padded, store, subtract
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted, round_up

SHIFTS = 192  # each eigenvalue is rounded down to one of so many values, or to 0
_FIRST, _RATIO = 0.025, 1.025  # the least of them, as a share of the mean eigenvalue, and the step to the next
_ROUNDING = 1e-8  # far more than that of the reflections, as a share of the least shift
_TINY = 1e-100


def scratch_size(count: int) -> int:
    return max(2 * round_up(count), 3 * SHIFTS)


@kernel
def tridiagonalise(matrix: Pointer, count: int, scratch: Pointer, halt: Pointer) -> None:
    """By Householder's reflections. Only the diagonal and the entries just to its left are of use afterwards."""
    stride = padded(count, DOUBLES)
    mirror, image = scratch, at(scratch, stride)
    for last in range(count - 1, 1, -1):
        row = at(matrix, last * stride)
        clear(scratch, 2 * stride)
        for index in range(last):
            mirror[index] = row[index]
        square = dot(mirror, mirror, 0, last)
        if square < _TINY or halted(halt):
            continue
        row[last - 1] = -math.copysign(math.sqrt(square), mirror[last - 1])
        scale = 1.0 / (square - row[last - 1] * mirror[last - 1])
        mirror[last - 1] -= row[last - 1]
        for index in range(last):
            image[index] = scale * dot(at(matrix, index * stride), mirror, 0, last)
        subtract(image, 0.5 * scale * dot(image, mirror, 0, last), mirror, 0, last)
        for index in range(last):
            own, first, second = at(matrix, index * stride), mirror[index], image[index]
            for start in range(0, last, DOUBLES):
                store(own, start, load(own, start) - first * load(image, start) - second * load(mirror, start))


@kernel
def least_sums(matrix: Pointer, count: int, scratch: Pointer, halt: Pointer, sums: Pointer) -> None:
    """For k from 0 to `count`, a lower bound on the sum of the k least eigenvalues. It destroys the matrix."""
    stride, mean = padded(count, DOUBLES), 0.0
    for index in range(count):
        mean += matrix[index * (stride + 1)] / count
    for index in range(count * stride if mean > 0.0 else 0):
        matrix[index] *= 1.0 / mean
    tridiagonalise(matrix, count, scratch, halt)
    shifts, pivots, under = scratch, at(scratch, SHIFTS), at(scratch, 2 * SHIFTS)
    for place in range(SHIFTS):
        shifts[place], pivots[place], under[place] = shifts[place - 1] * _RATIO if place else _FIRST, 1.0, 0.0
    for index in range(count):  # by Sylvester's law, as many eigenvalues are under a shift as pivots are negative
        diagonal = at(matrix, index * (stride + 1))
        own, square = diagonal[0], matrix[index * (stride + 1) - 1] ** 2 if index else 0.0
        for start in range(0, SHIFTS, DOUBLES):
            pivot = own - load(shifts, start) - square / load(pivots, start)
            pivot -= 2.0 * _TINY * below(magnitude(pivot), _TINY)
            store(pivots, start, pivot)
            store(under, start, load(under, start) + below(pivot, 0.0))
    place, floor, sums[0] = 0, 0.0, 0.0
    for index in range(count):
        while place < SHIFTS and under[place] <= index:
            place, floor = place + 1, mean * shifts[place] * (1.0 - _ROUNDING)
        sums[index + 1] = sums[index] + floor
