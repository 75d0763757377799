"""LAPACK's factorisations, a tile at a time where one call would be too long for the clock and for Ctrl-C."""

import numpy as np
from scipy.linalg import blas, lapack

from fastsubset._core.clock import PANEL, check, panels, stripes
from fastsubset._core.problem import Floats

TILE = 384  # columns
REFLECTORS = 128  # that are applied together


def triangle(matrix: Floats) -> Floats:
    """R of a QR factorisation. The matrix is overwritten."""
    rows, count = matrix.shape
    rank = min(rows, count)
    if rows * count * rank <= PANEL:
        # Unlike the default workspace, this one lets LAPACK work in panels.
        return np.triu(lapack.dgeqrf(matrix, lwork=32 * count, overwrite_a=True)[0][:count])
    for start in range(0, rank, REFLECTORS):
        check()
        stop = min(start + REFLECTORS, rank)
        packed, mixing, _ = lapack.dgeqrt(stop - start, matrix[start:, start:stop])
        matrix[start:, start:stop] = np.triu(packed)
        reflectors, rest = np.tril(packed, -1) + np.eye(*packed.shape), matrix[start:, stop:]
        for part in panels(count - stop, 2 * packed.size):
            weights = np.triu(mixing).T @ (reflectors.T @ rest[:, part])
            rest[:, part] -= np.matmul(reflectors, weights, out=np.empty_like(rest[:, part]))
    return matrix[:count]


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
    for first in range(0, len(root), TILE):  # these columns of R's inverse, from the bottom up
        stop = min(first + TILE, len(root))
        columns = np.eye(stop, stop - first, -first)
        for start in range(first, -1, -TILE):
            check()
            own, below = slice(start, min(start + TILE, stop)), slice(start + TILE, stop)
            columns[own] = blas.dtrsm(1.0, root[own, own], columns[own] - root[own, below] @ columns[below])
        diagonal[:stop] += np.einsum("ij,ij->i", columns, columns)
    return diagonal


def divided(matrix: Floats, divisors: Floats) -> Floats:
    """Each column by its own, in C order."""
    if matrix.size <= TILE**2:
        return np.divide(matrix, divisors, order="C")
    result = np.empty(matrix.shape)
    for part in stripes(*matrix.shape):
        np.divide(matrix[part], divisors, out=result[part])
    return result
