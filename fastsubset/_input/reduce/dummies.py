"""Regression on the dummies of some factors, which are never formed.

The factor with the most levels is taken out by its group means. What that leaves for the others is its Schur
complement, which is factored if there is one other of few levels, and otherwise solved by conjugate gradients.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components

from fastsubset._core.clock import check, panels
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats, Ints
from fastsubset._input.data.limits import FEW_LEVELS
from fastsubset._input.data.matrix import Piece

from .blocked import cholesky

_BLOCK_CELLS, _CACHED_CELLS = 1 << 21, 1 << 17
_PASSES = 8
_SETTLED = 1e-8  # after a correction this short, what is left to correct is rounding
_GAIN, _CLOSE = 1e-9, 1e-14  # conjugate gradients stop at this share of their first residual, or of a unit column
_ITERATED_NOISE = 1e-13
_DENSE = 0.05  # the share of filled cells from which a dense product is the quicker


class Leverages(NamedTuple):
    """What it takes to find d'(D'WD)⁻¹d for the dummies d of any row, under one factor or two."""

    main: int  # the factor with the most levels
    inverse: Floats  # per level: 1 over its weight
    shares: tuple[Floats, Ints, Ints]  # in CSR form: how each level of the main factor divides among the `solved`
    solved: Ints  # the levels of the other factor that have an effect of their own
    root: Floats  # the inverse of the R of their Schur complement

    def at(self, levels: Ints) -> Floats:
        return self.of(_indicators(levels, len(self.inverse)))

    def of(self, sums: Any) -> Floats:
        """For each row d of a sparse matrix with a column for each level."""
        values, count = np.asarray(sums.power(2) @ self.inverse), len(self.solved)
        if count:
            shares = sparse.csr_array(self.shares, shape=(len(self.inverse), count))
            for part in panels(len(values), 400.0 * count):
                rest = (sums[part][:, self.solved] - sums[part] @ shares) @ self.root
                values[part] += np.einsum("ij,ij->i", rest, rest)
        return values


class Residuals:
    """What the effects of each row's levels leave of some columns, as a piece of a matrix."""

    def __init__(self, columns: Piece, levels: Ints, effects: Floats) -> None:
        self.columns, self.levels, self.effects = columns, levels, effects
        self.shape = columns.shape

    def __getitem__(self, rows: slice) -> Floats:
        start, stop, _ = rows.indices(len(self.levels))
        out, step = np.empty((stop - start, self.shape[1])), _CACHED_CELLS // self.shape[1] + 1
        for first in range(start, stop, step):
            check()
            some = slice(first, min(first + step, stop))
            block = out[first - start : some.stop - start]
            block[:] = self.columns[some]
            for own in self.levels[some].T:
                block -= self.effects.take(own, axis=0)
        return out


class Dummies:
    """`levels` has a column for each factor, numbered from its entry of `starts`. A level may have no rows."""

    def __init__(self, levels: Ints, starts: Ints, weights: Floats) -> None:
        count, factors = int(starts[-1]), range(levels.shape[1])
        self._levels, self._row_weights = levels, weights
        self.weights = sum((np.bincount(own, weights, count) for own in levels.T), np.zeros(count))
        seen = self.weights > 0
        owner = np.repeat(factors, np.diff(starts))
        sizes = np.bincount(owner[seen], minlength=len(factors))
        self._main = main = int(sizes.argmax())
        self._inverse = np.divide(owner == main, self.weights, out=np.zeros(count), where=seen)

        def crossed(one: int, other: int) -> Any:
            check()
            return sparse.csr_array((weights, (levels[:, one], levels[:, other])), shape=(count, count))

        crosses = {
            pair: crossed(*pair) if pair[1] != main else crossed(*pair[::-1]) for pair in combinations(factors, 2)
        }
        self.groups = np.empty((len(crosses), count), np.int64)  # per pair of factors: each level's connected group
        lost, solved = np.zeros(len(factors), np.int64), seen & (owner != main)
        for groups, (pair, cross) in zip(self.groups, crosses.items(), strict=True):
            groups[:] = connected_components(cross, directed=False)[1]
            other = np.flatnonzero(seen & (owner == pair[pair[1] != main]))
            other = other[np.argsort(-self.weights[other], kind="stable")]
            references = other[np.unique(groups[other], return_index=True)[1]]
            lost[pair[1]] = max(lost[pair[1]], len(references))
            solved[references] &= main not in pair
        self.rank = int(sizes.sum() - lost.sum())  # from the third factor on, it may be too high

        empty, self._solved = sparse.csr_array((count, count)), np.flatnonzero(solved)
        with_main = sum((cross for pair, cross in crosses.items() if main in pair), empty)
        among = sum((cross for pair, cross in crosses.items() if main not in pair), empty)
        self._cross = with_main[:, self._solved]
        self._shares = (sparse.diags_array(self._inverse) @ self._cross).tocsr()
        self._own = (among + among.T + sparse.diags_array(self.weights))[self._solved][:, self._solved]
        self._root = self._factored() if len(factors) < 3 and len(self._solved) <= FEW_LEVELS else None
        self.noise = _ITERATED_NOISE if self._root is None else 0.0  # in a unit column, beyond rounding

    @property
    def leverages(self) -> Leverages | None:
        if self._root is None:
            return None
        shares = self._shares.data, self._shares.indices, self._shares.indptr
        return Leverages(self._main, self._inverse, shares, self._solved, self._root)

    def take_out(self, columns: Piece) -> Residuals:
        """From columns of at most unit weighted length. Each pass corrects what rounding left of the one before."""
        rest = Residuals(columns, self._levels, np.zeros((len(self.weights), columns.shape[1])))
        step = max(_BLOCK_CELLS // columns.shape[1], len(self.weights))
        for _ in range(_PASSES):
            sums = np.zeros_like(rest.effects)
            for start in range(0, len(self._levels), step):
                rows = slice(start, start + step)
                sums += _indicators(self._levels[rows], len(sums), self._row_weights[rows]).T @ rest[rows]
            change = self._solve(sums)
            rest.effects += change
            if np.abs(np.einsum("ij,ij->j", change, sums)).max() <= _SETTLED**2:
                return rest
        raise _unsolved()

    def _solve(self, sums: Floats) -> Floats:
        effects, rest = sums * self._inverse[:, None], sums[self._solved] - self._shares.T @ sums
        solved = self._iterate(rest) if self._root is None else self._root @ (self._root.T @ rest)
        effects -= self._shares @ solved
        effects[self._solved] = solved
        return effects

    def _factored(self) -> Floats | None:
        (height, count), cross, shares = self._cross.shape, self._cross, self._shares
        if not count:
            return np.zeros((0, 0))
        schur, dense = self._own.toarray(order="F"), cross.nnz > _DENSE * height * count
        for part in panels(height, count * (count + 400.0) if dense else 100.0 * (cross.nnz / height) ** 2):
            one, other = cross[part].T, shares[part]
            schur -= one.toarray() @ other.toarray() if dense else (one @ other).toarray()
        root = cholesky(schur)
        return None if root is None else solve_triangular(root, np.eye(count), check_finite=False)

    def _iterate(self, residual: Floats) -> Floats:
        """Conjugate gradients for all the columns at once, preconditioned by the levels' weights."""
        scale, solution = 1 / self.weights[self._solved, None], np.zeros_like(residual)
        direction = scale * residual
        squares = np.einsum("ij,ij->j", residual, direction)
        enough = np.maximum(_GAIN**2 * squares, _CLOSE**2)
        for _ in range(4 * len(scale) + 100):
            if not (moving := squares > enough).any():
                return solution
            check()
            image = self._own @ direction - self._cross.T @ (self._shares @ direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            step = np.divide(squares, curvature, out=np.zeros_like(squares), where=moving & (curvature > 0))
            solution += step * direction
            residual -= step * image
            before, squares = squares, np.einsum("ij,ij->j", residual, scaled := scale * residual)
            direction = scaled + np.divide(squares, before, out=np.zeros_like(squares), where=moving) * direction
        raise _unsolved()


def _indicators(levels: Ints, count: int, weights: Floats | None = None) -> Any:
    """Rows by levels, sparse."""
    rows, factors = levels.shape
    entries = np.ones(levels.size) if weights is None else np.repeat(weights, factors)
    return sparse.csr_array((entries, levels.ravel(), np.arange(0, levels.size + 1, factors)), shape=(rows, count))


def _unsolved() -> DataError:
    return DataError(
        "The effects of the factors in `absorb` cannot be told apart to full precision, since too little weight links "
        "their levels. Absorb fewer factors, or narrow the range of the weights."
    )
