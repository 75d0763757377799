"""A design matrix that is never held whole: its blocks of rows are computed from the caller's columns on demand."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from fastsubset._core.clock import stripes
from fastsubset._core.problem import Floats, Ints


class Piece(Protocol):
    """Some columns that can be read by rows. A two-dimensional array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


class Picked:
    """Some of the columns of a piece."""

    def __init__(self, piece: Piece, columns: Sequence[int] | Ints) -> None:
        self.piece, self.columns = piece, np.array(columns, dtype=np.int64)
        self.shape: tuple[int, ...] = (piece.shape[0], len(columns))

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.piece[rows][:, self.columns]


class Product:
    """Every product of one column from each piece. Earlier pieces vary fastest."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.shape: tuple[int, ...] = (pieces[0].shape[0], math.prod(piece.shape[1] for piece in pieces))

    def __getitem__(self, rows: Any) -> np.ndarray:
        block = self.pieces[0][rows]
        for piece in self.pieces[1:]:
            block = np.multiply(piece[rows][:, :, None], block[:, None, :], dtype=float).reshape(len(block), -1)
        return block


class Matrix:
    """Pieces side by side, on the rows in `kept` (all n, if None)."""

    def __init__(self, pieces: Sequence[Piece], n: int, kept: Ints | None = None) -> None:
        self.pieces, self.kept = pieces, kept
        self.n = n if kept is None else len(kept)
        self.width = sum([piece.shape[1] for piece in pieces])
        first = pieces[0] if pieces else None
        by_row = isinstance(first, np.ndarray) and not first.flags.f_contiguous and first.shape[1] > 16
        self.order: Literal["C", "F"] = "C" if by_row else "F"  # the layout that is faster to fill

    def fill(self, rows: slice, out: Floats) -> None:
        source = rows if self.kept is None else self.kept[rows]
        start = 0
        for piece in self.pieces:
            out[:, start : start + piece.shape[1]] = piece[source]
            start += piece.shape[1]

    def borrowed(self) -> Floats:
        """Like `dense`, but a read-only view where the caller's array is the matrix already."""
        whole = self.pieces[0] if len(self.pieces) == 1 and self.kept is None else None
        if isinstance(whole, np.ndarray) and whole.dtype == np.float64:
            return np.broadcast_to(whole, whole.shape)
        return self.dense()

    def dense(self) -> Floats:
        out = np.empty((self.n, self.width))
        for part in stripes(self.n, self.width):
            self.fill(part, out[part])
        return out
