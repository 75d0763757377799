"""Few rows are reduced by one kernel, in less time than the calls of BLAS and LAPACK would take to make."""

import threading

import numpy as np

from fastsubset._core.problem import Floats
from fastsubset._input.data.matrix import Matrix
from fastsubset._kernels.gram.reduce import MEANS, NOISE, SCALES, FewRows, Room, reduce_gram, work_size
from fastsubset._kernels.runtime.compile import is_cached
from fastsubset._kernels.runtime.memory import aligned
from fastsubset._kernels.warmup import MOST_TERMS, compiling

from .reduction import UnitColumns

MOST_COLUMNS = 255
MOST_CELLS = 240_000

_kept = threading.local()


def is_few(n: int, p: int) -> bool:
    return 0 < p <= MOST_COLUMNS and p + 2 < n <= MOST_CELLS // (p + 1)


def reduce_matrix(matrix: Matrix, weights: Floats | None, centre: bool) -> UnitColumns | None:
    """As `reduce_few`, for a matrix whose last piece is y."""
    if not is_few(matrix.n, matrix.width - 1):
        return None
    *pieces, y = matrix.pieces
    if matrix.kept is None and len(pieces) == 1 and isinstance(pieces[0], np.ndarray):
        return reduce_few(pieces[0], y[:][:, 0], weights, centre)
    X = Matrix(pieces, y.shape[0], matrix.kept).dense()
    return reduce_few(X, y[slice(None) if matrix.kept is None else matrix.kept][:, 0], weights, centre)


def reduce_few(X: np.ndarray, y: np.ndarray, weights: Floats | None, centre: bool) -> UnitColumns | None:
    """None unless every value is finite, and every column varies and is far from dependent on the others."""
    (n, p), y = X.shape, np.array(y, np.float64)
    if p > MOST_TERMS and not is_cached(reduce_gram):  # a first large search leaves that compile to another core
        return None
    X = np.ascontiguousarray(X, np.float64).view()
    X.setflags(write=False)  # so that the kernel has one signature
    if getattr(_kept, "p", None) != p:
        _kept.p, _kept.work = p, aligned(work_size(p))
    answer, weight = np.empty((p + 4, p + 1)), float(n if weights is None else weights.sum())
    rows = FewRows(
        p, n, bool(centre), weights is not None, weight, X, y, y if weights is None else weights.astype(float)
    )
    if not reduce_gram.unchecked(rows, Room(_kept.work, answer)):
        return None
    rest = answer[p + 1 :]
    return UnitColumns(answer[: p + 1], rest[MEANS], rest[SCALES], rest[NOISE, :-1], weight)


def compile_reduction() -> None:
    with compiling():
        reduce_few(np.eye(4, 1), np.arange(4), None, True)
