"""The sweep operator on a symmetric matrix."""

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, subtract
from fastsubset._kernels.runtime.memory import Pointer, at


@kernel
def sweep_column(matrix: Pointer, stride: int, side: int, pivot: int, row: Pointer) -> None:
    """Add a column to the model or take it out. The diagonal is negative for those that are in. `row` is scratch."""
    own = at(matrix, pivot * stride)
    copy_lanes(row, own, side)
    inverse = 1.0 / row[pivot]
    for index in range(side):
        other = at(matrix, index * stride)
        if index != pivot:
            subtract(other, row[index] * inverse, row, 0, side)
            other[pivot] = own[index] = row[index] * abs(inverse)
    own[pivot] = -inverse
