"""Where each rival beats the winner, as the response moves along a coefficient's direction.

The winner's RSS stays the same there. A rival's margin, its RSS less that with which it would tie, is a parabola.
Distances are in standard errors from the estimate, and sums of squares in error variances.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastsubset._core.problem import ZERO_SLOPE, Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import Rule, scores_of
from fastsubset._criteria.rules import Logarithmic
from fastsubset._criteria.ties import widened
from fastsubset._fitting.linear import fit_linear, spans

from .parabolas import Parabolas, agreeing_range
from .stretches import NOWHERE, union

_FLAT = 1e-20  # a curvature that is only rounding: the rival holds the whole direction


@dataclass(frozen=True)
class Contest:
    """A winner, and the rule and the sizes under which it won."""

    problem: Problem  # of least squares, though it may stand in for another
    winner: Models  # a batch of one, with the deviance that the rule saw
    basis: Ints  # its columns
    rule: Rule
    sizes: range
    sigma: float
    t: Floats  # per line: the estimate in standard errors
    doubt: float = 0.0  # in standard errors: how far off an edge may be, if the problem is a stand-in

    @cached_property
    def vectors(self) -> Floats:
        """The step of one standard error along each line, the intercept's first if there is one; then the response."""
        problem, basis = self.problem, self.basis
        Q, R = np.linalg.qr(problem.factor[:, basis])
        steps = np.linalg.inv(R)
        lengths = np.linalg.norm(steps, axis=1)
        if problem.intercept:  # the rest of its step moves the mean, which no rival feels
            centre = -(problem.means[basis] / problem.scales[basis]) @ steps
            steps, lengths = (
                np.vstack([centre, steps]),
                np.append((centre @ centre + 1 / problem.weight_sum) ** 0.5, lengths),
            )
        return np.column_stack([Q @ (steps.T / lengths), problem.factor[:, -1] * (problem.scales[-1] / self.sigma)])

    @cached_property
    def curvatures(self) -> Floats:
        """Per line: the most that a margin can have."""
        return np.asarray(np.sum(self.vectors[:, :-1] ** 2, axis=0) * (1 - self._by_size[1].min(initial=0.0)))

    def moved(self, line: int, distance: float) -> tuple[Problem, Floats]:
        """The problem at a point on a line, in units of sigma, and for each size the most RSS that could tie there."""
        problem, response = self.problem, self.vectors[:, -1] + distance * self.vectors[:, line]
        length, factor = max(float(np.linalg.norm(response)), 1e-100), problem.factor.copy()
        factor[:, -1] = response / length
        bars, drifts = self._by_size
        bars = bars + drifts * (length**2 - problem.total / self.sigma**2)
        # A rival whose signs are wrong here may be in the running nearby.
        return replace(problem, factor=factor, scales=np.append(problem.scales[:-1], length), signs=None), bars

    def disqualified(self, line: int) -> Floats:
        """Where the winner would have a coefficient of the wrong sign."""
        if self.problem.signs is None:
            return NOWHERE
        signs, first = self.problem.signs[self.basis], int(self.problem.intercept)
        rates = signs * (self.vectors[:, line] @ self.vectors[:, first:-1])
        start, end = agreeing_range(np.maximum(signs * self.t[first:], ZERO_SLOPE), rates)
        return union(np.array([[-np.inf, start], [end, np.inf]]))

    def fit(self, rivals: Models) -> Parabolas:
        problem, vectors = self.problem, self.vectors
        sums = np.empty((2, len(rivals.size), vectors.shape[1]))
        ranges = None if problem.signs is None else np.empty((2, vectors.shape[1] - 1, len(rivals.size)))
        for span in spans(problem, problem.factor, rivals, vectors.size // (len(self.basis) + 1)):
            parts = span.Q.mT @ vectors
            sums[:, span.places] = products(vectors - span.Q @ parts)
            if ranges is not None and problem.signs is not None:
                slopes = (np.linalg.solve(span.R, parts) * problem.signs[span.columns, None]).transpose(2, 0, 1)
                zero = ZERO_SLOPE * problem.scales[-1] / self.sigma
                ranges[:, :, span.places] = agreeing_range(slopes[-1] + zero, slopes[:-1])
        return self.margins(rivals.which, rivals.size, sums, ranges)

    def margins(self, which: Bools, size: Ints, sums: Floats, ranges: Floats | None = None) -> Parabolas:
        """From the `products` of what each rival leaves of the vectors, and where on each line its signs are right."""
        (a, b), rss = sums[:, :, :-1].mT, sums[0, :, -1]
        a, b = a * (a > _FLAT), b * (a > _FLAT)
        surcharge = self.rule.surcharge
        if surcharge is None:
            bars, drifts = (values[size] for values in self._by_size)
        else:
            bars, drifts = self._bars(size, surcharge.of(Models(which, size, rss)))
        if drifts.any():
            own = products(self.vectors[None])[:, 0, :-1, None]
            a, b = a - own[0] * drifts, b - own[1] * drifts
        # A rival in the running did lose. If it seems not to, that is a tie or the error of a stand-in problem.
        tie = widened(rss, self.problem.total / self.sigma**2) - rss
        c = np.maximum(np.abs(rss - bars), tie)
        if ranges is None:
            return Parabolas(*np.broadcast_arrays(a, b, c, -np.inf, np.inf))
        earlier = which[np.arange(len(which)), (which != self.winner.which).argmax(axis=1)]
        ahead = np.where(c > tie, rss < bars, earlier) & ((ranges[0] > 0) | (ranges[1] < 0))
        return Parabolas(*np.broadcast_arrays(a, b, np.where(ahead, -c, c), *ranges))

    @cached_property
    def _by_size(self) -> tuple[Floats, Floats]:
        return self._bars(np.arange(self.sizes.stop), np.zeros(self.sizes.stop))

    def _bars(self, size: Ints, surcharges: Floats) -> tuple[Floats, Floats]:
        """The RSS that ties with the winner, and its rise with the total sum of squares, which a g prior looks at."""
        rule, deviance, score = self.rule, self.winner.deviance[0], scores_of(self.rule, self.winner)[0]
        rise = np.empty(len(size))
        for surcharge in np.unique(surcharges):
            rise[surcharges == surcharge] = rule.threshold(score - surcharge, size[surcharges == surcharge]) - deviance
        shift = rule.shift if isinstance(rule, Logarithmic) else 0.0
        drifts = rise * (shift / (deviance + shift) / self.problem.null_total) if shift else np.zeros_like(rise)
        return self._rss + rise / self.sigma**2, drifts

    @cached_property
    def _rss(self) -> float:
        """The winner's in this problem."""
        return fit_linear(self.problem, self.winner.which[0], len(self.basis), 0.0).rss() / self.sigma**2


def products(residuals: Floats) -> Floats:
    """Given models by rows by vectors: each vector's product with itself, and with the last."""
    return np.array([np.einsum("mrv,mrv->mv", residuals, residuals), (residuals[:, None, :, -1] @ residuals)[:, 0]])
