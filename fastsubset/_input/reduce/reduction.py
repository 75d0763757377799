"""Reduce the rows to a triangular factor, a block at a time; merge and cut such factors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fastsubset._core.clock import PANEL, check
from fastsubset._core.problem import Floats, Ints
from fastsubset._input.data.matrix import Matrix
from fastsubset._kernels.gram.reduce import CONSTANT as CONSTANT
from fastsubset._kernels.gram.reduce import EPS as EPS
from fastsubset._kernels.gram.reduce import MAX_INFLATION, SQUARES

from .blocked import cholesky, divided, inverse_diagonal, triangle

_BLOCK_CELLS = 1 << 16  # a block stays in the second-level cache
_MIN_BLOCK_ROWS = 512
_BLOCK_WORK = 4 * PANEL  # bounds rows times columns squared, so that Ctrl-C gets in between blocks
_SAMPLE_ROWS = 128


class Reduction(NamedTuple):
    """Weighted rows, as R with R'R their centred cross-products.

    The mean is kept in two parts, so that the difference of two huge means is still accurate.
    """

    factor: Floats  # upper-trapezoidal, with unit or zero columns
    lengths: Floats  # R is factor * lengths
    origin: Floats  # near the mean; zeros if nothing is centred
    drift: Floats  # the mean, less the origin
    weight: float

    @classmethod
    def from_root(cls, root: Floats, origin: Floats, drift: Floats, weight: float) -> "Reduction":
        """From any matrix with the right cross-products, which is overwritten."""
        return cls(*_normalise(triangle(root) if len(root) else root), origin, drift, weight)

    @classmethod
    def from_triangle(cls, root: Floats, origin: Floats, drift: Floats, weight: float) -> "Reduction":
        return cls(*_normalise(root), origin, drift, weight)

    def merge(self, other: "Reduction") -> "Reduction":
        """Both sets of rows, by the pairwise update of Chan, Golub and LeVeque (1983)."""
        if other.weight > self.weight:
            return other.merge(self)  # keep the origin that is nearer the joint mean
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.drift - self.drift)
        share = other.weight / weight
        stack = [self.factor * self.lengths, other.factor * other.lengths, np.sqrt(self.weight * share) * gap]
        return self.from_root(np.vstack(stack), self.origin, self.drift + share * gap, weight)

    def take(self, columns: Sequence[int] | Ints) -> "Reduction":
        """The given columns, in that order; -1 stands for a column of zeros."""
        if np.array_equal(columns, np.arange(len(self.lengths))):
            return self
        lengths, origin, drift = (np.append(v, 0.0)[columns] for v in (self.lengths, self.origin, self.drift))
        return self.from_root(self.factor[:, columns] * lengths, origin, drift, self.weight)

    def uncentred(self) -> "Reduction":
        stack = [np.sqrt(self.weight) * (self.origin + self.drift), self.factor * self.lengths]
        zeros = np.zeros_like(self.origin)
        return self.from_root(np.vstack(stack), zeros, zeros, self.weight)


class UnitColumns(NamedTuple):
    """A reduction in which each column that varies only by rounding is exactly zero."""

    factor: Floats
    means: Floats
    scales: Floats
    noise: Floats
    weight: float
    raw: Floats | None = None  # if some column is zero: the lengths before centring, not finite after an overflow


def unit_columns(reduction: Reduction, rows: int) -> UnitColumns:
    factor, lengths, origin, drift, weight = reduction
    with np.errstate(all="ignore"):
        means = origin + drift
        raw = np.hypot(lengths, means * weight**0.5)
    rows = min(rows, len(lengths))
    if len(factor) < rows:  # centring took one
        factor = np.vstack([factor, np.zeros((rows - len(factor), len(lengths)))])
    varies = lengths > CONSTANT * raw
    if np.count_nonzero(varies) == len(varies):
        return UnitColumns(factor, means, lengths, EPS * (raw / lengths)[:-1], weight)
    factor, lengths, noisy = factor * varies, np.where(varies, lengths, 1.0), np.where(varies, raw, 1.0)
    return UnitColumns(factor, means, lengths, EPS * (noisy / lengths)[:-1], weight, raw)


def reduce_rows(matrix: Matrix, weights: Floats | None, centre: bool, by_gram: bool = True) -> Reduction:
    """Factor the weighted columns: `by_gram` matrix where that is accurate, else by Householder QR.

    To centre, the columns are shifted by a rough mean and a leading column of ones is factored with them. It takes
    out what is left of the mean, in the first row of R.
    """
    blocks = _Blocks(matrix, weights, centre)
    root: Floats | None
    with np.errstate(all="ignore"):  # a Gram matrix that overflows is rejected
        if matrix.n <= blocks.width:
            origin = blocks.rough_mean(matrix.n)
            (block,) = blocks.read(origin, matrix.n)
            root = triangle(block)
        elif not by_gram:
            root = _householder(blocks, origin := blocks.rough_mean(matrix.n))
        else:
            origin = blocks.rough_mean(_SAMPLE_ROWS)
            gram = _gram(blocks, origin)
            root = _cholesky(gram)
            if root is None:
                if centre:
                    origin[1:] += gram[0, 1:] / gram[0, 0]
                del gram
                root = _householder(blocks, origin)
        weight = float(matrix.n if weights is None else weights.sum())
        if not centre:
            return Reduction(*_normalise(root), origin, origin, weight)
        return Reduction(*_normalise(root[1:, 1:]), origin[1:], root[0, 1:] / root[0, 0], weight)


class _Blocks:
    """The rows of a matrix in blocks, behind a column of ones if they are to be centred."""

    def __init__(self, matrix: Matrix, weights: Floats | None, centre: bool) -> None:
        self.matrix, self.weights, self.ones = matrix, weights, int(centre)
        self.width = matrix.width + self.ones

    def _load(self, rows: slice, out: Floats) -> Floats:
        out[:, : self.ones] = 1.0
        self.matrix.fill(rows, out[:, self.ones :])
        return out

    def rough_mean(self, count: int) -> Floats:
        """What to subtract from a row: the mean of about `count` evenly spaced rows."""
        if not self.ones:
            return np.zeros(self.width)
        rows = slice(0, self.matrix.n, max(1, self.matrix.n // count))
        count = len(range(self.matrix.n)[rows])
        sample = self._load(rows, np.empty((count, self.width), order=self.matrix.order))
        shares = np.full(count, 1 / count) if self.weights is None else self.weights[rows] / self.weights[rows].sum()
        mean: Floats = np.dot(shares, sample)
        mean[0] = 0.0
        return mean

    def read(self, origin: Floats, step: int | None = None) -> Iterator[Floats]:
        """Shifted and weighted blocks. Each overwrites the one before."""
        n = self.matrix.n
        least = min(_MIN_BLOCK_ROWS, int(_BLOCK_WORK / self.width**2) + 1)
        step = min(n, step or max(least, _BLOCK_CELLS // self.width))
        buffer = np.empty(step * self.width)
        for start in range(0, n, step):
            check()
            rows, count = slice(start, start + step), min(step, n - start)
            block = self._load(rows, buffer[: count * self.width].reshape(count, -1, order=self.matrix.order))
            if self.ones:
                block -= origin
            if self.weights is not None:
                block *= np.sqrt(self.weights[rows])[:, None]
            yield block


def _gram(blocks: _Blocks, origin: Floats) -> Floats:
    """The upper triangle of the cross-products."""
    gram = np.zeros((blocks.width, blocks.width), order="F")
    by_column = blocks.matrix.order == "F"
    for block in blocks.read(origin):
        gram = blas.dsyrk(1.0, block if by_column else block.T, 1.0, gram, trans=by_column, overwrite_c=True)
    return gram


def _cholesky(gram: Floats) -> Floats | None:
    """The factor, or None if some column is so nearly explained by the others that it would be inaccurate."""
    squares = gram.diagonal()
    if not _within(squares, *SQUARES):
        return None
    root = cholesky(gram)
    return root if root is not None and _within(inverse_diagonal(root) * squares, 0.0, MAX_INFLATION) else None


def _within(values: Floats, low: float, high: float) -> bool:
    """False if any is NaN. For a few values this is several times quicker than min and max."""
    return bool(low < values[values.argmin()] and values[values.argmax()] < high)


def _householder(blocks: _Blocks, origin: Floats) -> Floats:
    root = np.zeros((blocks.width, blocks.width), order="F")
    panel = min(blocks.width, 8 if blocks.width < 128 else 32)
    for block in blocks.read(origin):
        root = lapack.dtpqrt(0, panel, root, block, overwrite_a=True, overwrite_b=True)[0]
    return root


def _normalise(root: Floats) -> tuple[Floats, Floats]:
    """Unit (or zero) columns in C order, and their lengths."""
    squares = np.einsum("ij,ij->j", root, root)
    if _within(squares, *SQUARES):
        lengths = np.sqrt(squares)
        return divided(root, lengths), lengths
    peaks = np.abs(root).max(axis=0, initial=0.0)
    factor = divided(root, np.where(peaks == 0, 1.0, peaks))
    lengths = np.sqrt(np.einsum("ij,ij->j", factor, factor))
    factor /= np.maximum(lengths, 1.0)
    return factor, lengths * peaks
