"""LAPACK's factorisations, a tile at a time where one call would be too long for the clock and for Ctrl-C."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas, lapack

from fastsubset._core.clock import PANEL, check, panels, stripes
from fastsubset._core.problem import Floats, Ints

TILE = 384  # columns
REFLECTORS = 128  # that are applied together
_BLOCK_CELLS = 1 << 17  # a block of rows stays in the cache
_ASPECT = 8  # and is at least so many times as tall as it is wide
_STEP = 32  # columns of a staircase that are cleared at a time


def triangle(matrix: Floats) -> Floats:
    """R of a QR factorisation. The matrix is overwritten."""
    rows, count = matrix.shape
    rank = min(rows, count)
    if rows * count * rank <= PANEL:
        # Unlike the default workspace, this one lets LAPACK work in panels.
        return np.triu(lapack.dgeqrf(matrix, lwork=32 * count, overwrite_a=True)[0][:count])
    for _ in _reflections(matrix):
        pass
    return matrix[:count]


def thin_qr(matrix: Floats) -> tuple[Floats, Floats]:
    """Q, which is no wider than it is tall, and R. The matrix is overwritten."""
    rows, count = matrix.shape
    rank, blocks = min(rows, count), rows // max(_ASPECT * count, _BLOCK_CELLS // count)
    if blocks > 1:  # factor each block of rows, and then the stack of their triangles
        parts, stack = np.array_split(matrix, blocks), np.empty((blocks, count, count))
        for block, part in enumerate(parts):
            check()
            part[:], stack[block] = thin_qr(part)
        Q, R = thin_qr(stack.reshape(-1, count))
        for block, part in enumerate(parts):
            check()
            for some in panels(len(part), count**2):
                part[some] = part[some] @ Q[block * count : (block + 1) * count]
        return matrix, R
    if 4 * rows * count * rank <= PANEL:
        return np.linalg.qr(matrix)
    Q = np.eye(rows, rank, order="F")
    for mixed, packed, mixing in reversed(list(_reflections(matrix))):
        check()
        _reflect(packed, mixing, Q[mixed, mixed.start :], "N")
    return Q, matrix[:rank].copy()


def _reflections(matrix: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Make the matrix R. Each step gives its factor of Q, as the rows that it mixes and LAPACK's V and T."""
    rank = min(matrix.shape)
    for start in range(0, rank, REFLECTORS):
        check()
        stop = min(start + REFLECTORS, rank)
        if not len(below := np.flatnonzero(np.tril(matrix[start:, start:stop], -1).any(axis=1))):
            continue
        rows = slice(start, max(start + below[-1] + 1, stop))  # the rest are 0 already
        packed, mixing, _ = lapack.dgeqrt(stop - start, matrix[rows, start:stop])
        matrix[rows, start:stop] = np.triu(packed)
        _reflect(packed, mixing, matrix[rows, stop:], "T")
        yield rows, packed, mixing


def _reflect(packed: Floats, mixing: Floats, columns: Floats, transposed: str) -> None:
    for part in panels(columns.shape[1], 2 * packed.size):
        columns[:, part] = lapack.dgemqrt(packed, mixing, columns[:, part], trans=transposed)[0]


def cholesky(gram: Floats) -> Floats | None:
    """The upper factor, from the upper triangle. None if that is not positive definite."""
    if len(gram) ** 3 <= PANEL:
        root, failed = lapack.dpotrf(gram)
        return None if failed else root
    root = np.zeros(gram.shape, order="F")
    for start in range(0, len(gram), TILE):
        check()
        own = slice(start, start + TILE)
        rows = gram[own, start:] - root[:start, own].T @ root[:start, start:]
        corner, failed = lapack.dpotrf(rows[:, :TILE])
        if failed:
            return None
        root[own, own] = corner
        if rows.shape[1] > TILE:
            root[own, own.stop :] = blas.dtrsm(1.0, corner, rows[:, TILE:], trans_a=True)
    return np.asarray(root)


def inverse_diagonal(root: Floats) -> Floats:
    """That of the inverse of R'R."""
    if len(root) ** 3 <= PANEL:
        inverse = lapack.dtrtri(root)[0]
        return np.asarray(np.einsum("ij,ij->i", inverse, inverse))
    diagonal = np.zeros(len(root))
    for columns in _inverse_columns(root):
        diagonal[: len(columns)] += np.einsum("ij,ij->i", columns, columns)
    return diagonal


def invert_gram(root: Floats, inverse: Floats) -> None:
    """Write the inverse of R'R over zeros."""
    if len(root) ** 3 <= PANEL:
        upper = lapack.dpotri(root)[0]
        np.add(upper, upper.T, out=inverse)
        np.fill_diagonal(inverse, upper.diagonal())
        return
    for columns in _inverse_columns(root):
        for start in range(0, len(columns), TILE):
            check()
            stop = min(start + TILE, len(columns))
            inverse[start:stop, :stop] += blas.dgemm(1.0, columns[:stop].T, columns[start:stop].T, trans_a=True).T
    for start in range(TILE, len(root), TILE):
        check()
        inverse[:start, start : start + TILE] = inverse[start : start + TILE, :start].T


def _inverse_columns(root: Floats) -> Iterator[Floats]:
    """Those of R's inverse, a tile at a time, without the zeros below."""
    for first in range(0, len(root), TILE):
        stop = min(first + TILE, len(root))
        columns = np.eye(stop, stop - first, -first)
        for start in range(first, -1, -TILE):
            check()
            own, below = slice(start, min(start + TILE, stop)), slice(start + TILE, stop)
            columns[own] = blas.dtrsm(1.0, root[own, own], columns[own] - root[own, below] @ columns[below])
        yield columns


def divided(matrix: Floats, divisors: Floats) -> Floats:
    """Each column by its own, in C order."""
    if matrix.size <= TILE**2:
        return np.divide(matrix, divisors, order="C")
    result = np.empty(matrix.shape)
    for part in stripes(*matrix.shape):
        np.divide(matrix[part], divisors, out=result[part])
    return result


def reflect_leading(matrix: Floats, count: int) -> Floats:
    """A copy with the same cross-products, whose first `count` columns are triangular. It has at least so many rows."""
    out = np.empty(matrix.shape, order="F")
    reflectors, block, _ = lapack.dgeqrt(min(count, 32), matrix[:, :count])
    out[:, :count] = np.triu(reflectors)
    out[:, count:] = lapack.dgemqrt(reflectors, block, matrix[:, count:], trans="T")[0]
    return out


def clear_below(matrix: Floats, heights: Ints) -> None:
    """Make the leading columns triangular. They end at these rising heights, so few rows take part at a time."""
    for start in range(0, len(heights), _STEP):
        check()
        own = heights[start : start + _STEP]
        if own[-1] > start + len(own):
            matrix[start : own[-1], start:] = reflect_leading(matrix[start : own[-1], start:], len(own))
