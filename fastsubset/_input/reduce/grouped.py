"""Reduce rows that hold a factor of many levels, from its group means and without forming its dummies.

A row for each level, with the means of the other columns, and the factor of what those means leave, together have the
cross-products of all the rows. Their dummies are a diagonal, so they become triangular a few levels at a time.
"""

from typing import Any

import numpy as np

from fastsubset._core.clock import check, stripes
from fastsubset._core.problem import Floats, Ints
from fastsubset._input.data.matrix import Matrix
from fastsubset._input.design.factors import Coded

from .blocked import reflect_leading, triangle
from .reduction import Reduction, UnitColumns, reduce_rows, unit_columns
from .small import is_few, reduce_matrix

MANY_LEVELS = 100
_PANEL = 64


def reduce_design(matrix: Matrix, weights: Floats | None, centre: bool) -> UnitColumns:
    """By whichever means suits the matrix, whose last piece is y."""
    if MANY_LEVELS < matrix.width < matrix.n:
        widths = [piece.shape[1] * (isinstance(piece, Coded) and piece.coding is None) for piece in matrix.pieces]
        if max(widths) >= max(MANY_LEVELS, matrix.width / 2):
            with np.errstate(all="ignore"):  # an overflow shows in the lengths
                return unit_columns(_by_groups(matrix, int(np.argmax(widths)), weights, centre), matrix.n)
    if columns := reduce_matrix(matrix, weights, centre):
        return columns
    by_gram = not is_few(matrix.n, matrix.width - 1)  # or that has just failed
    return unit_columns(reduce_rows(matrix, weights, centre, by_gram), matrix.n)


class _Deviations:
    """The columns of a matrix, less an origin and the means of each row's group, as a piece."""

    def __init__(self, matrix: Matrix, codes: Ints, levels: int) -> None:
        self.matrix, self.codes = matrix, codes
        self.origin, self.means = np.zeros(matrix.width), np.zeros((levels, matrix.width))
        self.shape: tuple[int, ...] = (matrix.n, matrix.width)

    def __getitem__(self, rows: Any) -> Floats:
        codes = self.codes[rows]
        block = np.empty((len(codes), self.matrix.width), order="F")
        self.matrix.fill(rows, block)
        block -= self.origin
        block -= self.means[codes]
        return block

    def group_means(self, weights: Floats, totals: Floats) -> Floats:
        sums = np.zeros_like(self.means)
        for rows in stripes(*self.shape):
            for own, column in zip(sums.T, self[rows].T, strict=True):
                own += np.bincount(self.codes[rows], weights[rows] * column, len(totals))
        return sums / totals[:, None]


def _by_groups(matrix: Matrix, place: int, given: Floats | None, centre: bool) -> Reduction:
    pieces = list(matrix.pieces)
    factor = pieces.pop(place)
    assert isinstance(factor, Coded)
    codes = factor.codes[slice(None) if matrix.kept is None else matrix.kept]
    weights, (lacking, count) = np.ones(matrix.n) if given is None else given, (factor.columns[0], factor.shape[1])
    totals = np.asarray(np.bincount(codes, weights), np.float64)
    others = _Deviations(Matrix(pieces, len(factor.codes), matrix.kept), codes, len(totals))
    means = others.group_means(weights, totals)
    others.origin = (totals / totals.sum()) @ means * centre
    others.means = means - others.origin
    others.means = others.means + others.group_means(weights, totals)  # what rounding left
    within = reduce_rows(Matrix([others], matrix.n), given, centre=False)

    ones, roots = int(centre), np.sqrt(totals)
    levels = roots[:, None] * np.column_stack([np.ones((len(totals), ones)), others.means])
    width, early = levels.shape[1], ones + sum(piece.shape[1] for piece in pieces[:place])
    rest = np.zeros((width + 1, width), order="F")
    rest[:lacking], rest[1 : 1 + len(within.factor), ones:] = levels[:lacking], within.factor * within.lengths
    root, own = np.zeros((width + count, width + count)), np.r_[:early, early + count : width + count]
    root[np.ix_(own, own)] = triangle(rest)
    for start in reversed(range(0, count, _PANEL)):
        check()
        size = min(_PANEL, count - start)
        rows, some = np.r_[:early, early + start : early + start + size], lacking + start + np.arange(size)
        root[np.ix_(rows[early:], own)], root[rows[early:], rows[early:]] = levels[some], roots[some]
        cells = np.ix_(rows, np.r_[:early, early + start : len(root)])
        root[cells] = reflect_leading(root[cells], len(rows))
    origin = np.insert(others.origin, [early - ones] * count, 0.0)
    drift = root[0, 1:] / root[0, 0] if centre else origin
    return Reduction.from_triangle(root[ones:, ones:], origin, drift, float(totals.sum()))
