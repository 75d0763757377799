"""The two passes over the columns that take most of the time."""

from typing import Any

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, load, store, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted

from .layout import PLAIN, WORKING, GlmRows, Newton

EVERY = -1
CHUNK = 2048  # rows whose columns stay in the cache together


@inline
def column(sample: GlmRows, newton: Newton, index: int) -> Pointer:
    if newton.role[index] == PLAIN:
        return at(newton.own if newton.progress[0].own else sample.values, newton.source[index] * sample.stride)
    return newton.working if newton.role[index] == WORKING else at(newton.spare, index * sample.stride)


@kernel
def combine(sample: GlmRows, newton: Newton, coefficients: Pointer, count: int, target: Pointer) -> None:
    """Add a combination of the fit's first `count` columns to `target`."""
    for start in range(0, sample.stride, CHUNK):
        combine_chunk(sample, newton, coefficients, count, target, start)


@kernel
def combine_chunk(
    sample: GlmRows, newton: Newton, coefficients: Pointer, count: int, target: Pointer, start: int
) -> None:
    last, stop = count - 1, min(start + CHUNK, sample.stride)
    for first in range(0, count, 4):
        x0, x1 = column(sample, newton, first), column(sample, newton, min(first + 1, last))
        x2, x3 = column(sample, newton, min(first + 2, last)), column(sample, newton, min(first + 3, last))
        c0, c1 = coefficients[first], coefficients[first + 1] if first + 1 < count else 0.0
        c2 = coefficients[first + 2] if first + 2 < count else 0.0
        c3 = coefficients[first + 3] if first + 3 < count else 0.0
        for row in range(start, stop, DOUBLES):
            lanes = load(target, row) + c0 * load(x0, row) + c1 * load(x1, row)
            store(target, row, lanes + c2 * load(x2, row) + c3 * load(x3, row))
    newton.progress[0].work += 0.04 * count * (stop - start)


@inline
def _add(sums: Any, a: Any, b: Any) -> Any:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@inline
def _flush(target: Pointer, sums: Any) -> None:
    target[0] += total(sums[0])
    target[1] += total(sums[1])
    target[2] += total(sums[2])
    target[3] += total(sums[3])


@inline
def _four(sample: GlmRows, newton: Newton, first: int) -> Any:
    last = newton.progress[0].count
    return (
        column(sample, newton, first),
        column(sample, newton, min(first + 1, last)),
        column(sample, newton, min(first + 2, last)),
        column(sample, newton, min(first + 3, last)),
    )


@kernel
def cross_products(sample: GlmRows, newton: Newton, only: int) -> None:
    """Fill in the Hessian and the gradient, in blocks of four by four: EVERY block, or those of one column."""
    progress, zero = newton.progress[0], zeros(newton.weight)
    stride, block = progress.stride, only & -4
    for chunk in range(0, sample.stride, CHUNK):
        stop = min(chunk + CHUNK, sample.stride)
        for top in range(0, progress.count + 1, 4):
            if halted(newton.halt):
                return
            a = _four(sample, newton, top)
            for left in range(0, top + 1, 4):
                if only != EVERY and top != block and left != block:
                    continue
                b, target = _four(sample, newton, left), at(newton.hessian, top * stride + left)
                s0 = s1 = s2 = s3 = zero, zero, zero, zero
                for row in range(chunk, stop, DOUBLES):
                    weight = load(newton.weight, row)
                    lanes = load(b[0], row), load(b[1], row), load(b[2], row), load(b[3], row)
                    s0, s1 = _add(s0, weight * load(a[0], row), lanes), _add(s1, weight * load(a[1], row), lanes)
                    s2, s3 = _add(s2, weight * load(a[2], row), lanes), _add(s3, weight * load(a[3], row), lanes)
                for entry in range(16 if chunk == 0 else 0):
                    target[(entry >> 2) * stride + (entry & 3)] = 0.0
                _flush(target, s0)
                _flush(at(target, stride), s1)
                _flush(at(target, 2 * stride), s2)
                _flush(at(target, 3 * stride), s3)
                progress.work += 30.0 + 0.5 * (stop - chunk)
