"""One model that terms enter and leave, at the cost of one reflection for each column."""

from collections.abc import Callable

import numpy as np

from fastsubset._core.clock import check, panels, stripes
from fastsubset._core.problem import NOISE_FACTOR, RSS_FLOOR, Bools, Floats, Ints, Problem
from fastsubset._fitting.dispatch import refitter
from fastsubset._fitting.rank import dependent_within

_CANCELLED = 1e-13  # the share of an RSS below which a difference of sums of squares is rounding


class Tableau:
    """The columns of [X y], rotated so that the model spans the first `size` coordinates.

    A column's residual is then its remaining coordinates. Each column that carries rank has a dual vector, which
    lies in the model's span and is orthogonal to all the other such columns: the direction that is lost when it
    leaves. Only orthogonal maps touch the columns, so the RSS is as accurate as a QR fit's.
    """

    def __init__(self, problem: Problem) -> None:
        self.held = np.zeros(problem.terms, dtype=np.bool_)
        self.size = 0
        self._total, self._forced, self._needs = problem.total, problem.forced, problem.needs
        self._starts = problem.starts
        self._widths = np.diff(problem.starts)
        self._owner = np.repeat(np.arange(problem.terms), self._widths)
        self._noise = problem.noise
        self._least = NOISE_FACTOR * problem.noise  # a residual within this is zero whatever its coefficients
        self._columns = np.empty(problem.factor.T.shape)  # one to a row, y last
        for part in stripes(problem.columns + 1, len(problem.factor)):
            self._columns[part] = problem.factor.T[part]
        self._duals = np.zeros(self._columns[:-1].shape)
        self._basis = np.zeros(problem.columns, dtype=np.bool_)

    @property
    def deviance(self) -> float:
        residual = self._columns[-1, self.size :]
        return max(float(residual @ residual), RSS_FLOOR) * self._total

    def toggle(self, term: int) -> None:
        """Drop the term if it is held, and add it otherwise."""
        columns = np.arange(self._starts[term], self._starts[term + 1])
        self.held[term] ^= True
        if not self.held[term]:
            for column in columns[self._basis[columns]]:
                check()
                self._leave(column)
            columns = self._aliased()  # some may carry rank now
        for column in columns:
            check()
            self._enter(column)

    def is_valid(self) -> bool:
        """Whether each term that could leave adds rank to the rest."""
        if self.size == self._widths[self.held].sum():
            return True
        loose = self.held & ~self._forced
        loose[self._needs[self.held[self._needs[:, 0]], 1]] = False
        return bool(self._losses(np.flatnonzero(loose))[1].all())

    def preview(self, terms: Ints) -> tuple[Floats, Ints]:
        """The RSS and size that toggling each of the terms would give."""
        change, size = np.empty(len(terms)), np.empty(len(terms), dtype=np.int64)
        held = self.held[terms]
        gain, gained = self._explained(terms[~held], self._columns, slice(self.size, None), self._least)
        change[~held], size[~held] = -gain, self.size + gained
        if held.any():
            loss, lost = self._losses(terms[held])
            change[held], size[held] = loss, self.size - lost
        rss = self.deviance + change * self._total
        return np.where(rss > _CANCELLED * self.deviance, rss, 0.0).clip(RSS_FLOOR * self._total), size

    def _aliased(self) -> Ints:
        return np.flatnonzero(self.held[self._owner] & ~self._basis)

    def _enter(self, column: int) -> None:
        size = self.size
        residual = self._columns[column].copy()
        residual[:size] = 0
        length = np.linalg.norm(residual)
        if length <= self._least[column]:
            return
        coefficients = self._duals @ self._columns[column]
        if length <= dependent_within(self._noise[column], coefficients, self._noise):
            return
        _reflect(residual, size, self._columns)
        coefficients[column] = -1
        self._duals[:, size] = -coefficients / self._columns[column, size]
        self._basis[column] = True
        self.size += 1

    def _leave(self, column: int) -> None:
        # One step of refinement removes the error that nearly dependent columns left behind when they went.
        error = np.where(self._basis, self._columns[:-1] @ self._duals[column], 0.0)
        error[column] -= 1
        self.size -= 1
        _reflect(self._duals[column] - error @ self._duals, self.size, self._columns, self._duals)
        self._duals[column] = self._duals[:, self.size] = 0
        self._basis[column] = False

    def _losses(self, terms: Ints) -> tuple[Floats, Ints]:
        """The fit and the rank that each held term would take with it."""
        span = slice(self.size)
        loss, lost = self._explained(terms, self._duals, span, np.zeros_like(self._noise))
        aliased = self._aliased()
        if not len(aliased):
            return loss, lost
        # An aliased column of another term wins back the part of the lost directions that it reaches.
        parts = panels(len(aliased), self._duals.size)
        coefficients = np.vstack([self._columns[aliased[part]] @ self._duals.T for part in parts])
        noise = dependent_within(self._noise[aliased], coefficients, self._noise)
        reaches = np.abs(coefficients) > np.outer(noise, np.linalg.norm(self._duals, axis=1))
        reaches &= self._owner[aliased, None] != self._owner
        for place in np.flatnonzero(np.isin(terms, self._owner[reaches.any(axis=0)])):
            check()
            own = self._owner == terms[place]
            directions = np.linalg.qr(self._duals[own & self._basis, span].T)[0]
            others = ~own[aliased]
            block = self._columns[aliased[others], span] @ directions
            regained, rank = _project(block[None], self._columns[-1, span] @ directions, noise[None, others])
            loss[place] -= regained[0]
            lost[place] -= rank[0]
        return loss, lost

    def _explained(self, terms: Ints, vectors: Floats, part: slice, noise: Floats) -> tuple[Floats, Ints]:
        """For each term, the rank of its vectors within `part` of the coordinates, and how much of y they explain."""
        explained, rank = np.empty(len(terms)), np.empty(len(terms), dtype=np.int64)
        for width in np.unique(self._widths[terms]):
            places, y = np.flatnonzero(self._widths[terms] == width), self._columns[-1, part]
            for some in stripes(len(places), width * len(y)):
                alike = places[some]
                columns = self._starts[terms[alike], None] + np.arange(width)
                explained[alike], rank[alike] = _project(vectors[columns, part], y, noise[columns])
        return explained, rank


class _Refitted(Tableau):
    """The rank is that of least squares. In place of each RSS is the deviance, from a fit of its own."""

    def __init__(self, problem: Problem, refit: Callable[[Bools], float]) -> None:
        super().__init__(problem)
        self._refit = refit
        self._known: dict[bytes, float] = {}

    @property
    def deviance(self) -> float:
        return self._deviance(self.held)

    def preview(self, terms: Ints) -> tuple[Floats, Ints]:
        places = np.arange(len(self.held))
        return np.array([self._deviance(self.held ^ (places == term)) for term in terms]), super().preview(terms)[1]

    def _deviance(self, which: Bools) -> float:
        key = np.packbits(which).tobytes()
        if key not in self._known:
            check()
            self._known[key] = self._refit(which)
        return self._known[key]


def tableau_of(problem: Problem) -> Tableau:
    refit = refitter(problem)
    return Tableau(problem) if refit is None else _Refitted(problem, refit)


def _project(blocks: Floats, y: Floats, noise: Floats) -> tuple[Floats, Ints]:
    """Gram-Schmidt on each block of rows, in place: the squared length of y within its span, and its rank."""
    explained, rank = np.zeros(len(blocks)), np.zeros(len(blocks), dtype=np.int64)
    for place in range(blocks.shape[1]):
        check()
        row, later = blocks[:, place], blocks[:, place + 1 :]
        square = np.einsum("ij,ij->i", row, row)
        adds = square > noise[:, place] ** 2
        inverse = np.divide(1, square, out=np.zeros_like(square), where=adds)
        explained += (row @ y) ** 2 * inverse
        rank += adds
        later -= (later @ row[:, :, None]) * inverse[:, None, None] * row[:, None]
    return explained, rank


def _reflect(vector: Floats, axis: int, *matrices: Floats) -> None:
    """Apply to each row of the matrices, in place, the Householder reflection that takes `vector` to an axis."""
    from scipy.linalg.blas import dgemv, dger

    vector[axis] += np.copysign(np.linalg.norm(vector), vector[axis])
    scale = -2 / (vector @ vector)
    for matrix in matrices:
        # The transpose of a C-ordered matrix is what BLAS can overwrite.
        dger(scale, vector, dgemv(1.0, matrix.T, vector, trans=1), a=matrix.T, overwrite_a=True)
