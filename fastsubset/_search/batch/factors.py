"""The factors of many searches: of sets of rows, or of responses on the rows of one design."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from fastsubset._core.clock import panels
from fastsubset._core.problem import Floats, Ints, Problem, Rows
from fastsubset._core.stacks import ProblemStack
from fastsubset._kernels.batch.reduce import Reduced, RowSets, reduce_each
from fastsubset._kernels.runtime.memory import aligned, round_up

MOST_CELLS = 1 << 17  # in one set of rows. More leave the cache, and the blocked factorisation is then quicker


class Sets(NamedTuple):
    """Each set is a stretch of the rows, less those where its response is NaN or its frequency is 0."""

    X: Floats
    weights: Floats
    responses: Floats  # some by rows, less any offset
    frequencies: Floats  # some by rows
    plan: Ints  # per set: its first row, the row after its last, which response, and which frequencies

    def factors(self, problem: Problem) -> ProblemStack:
        """A set that is too large gets zeros."""
        (n, p), count = self.X.shape, len(self.plan)
        plan = np.array(self.plan, np.int64, order="C")
        plan[(plan[:, 1] - plan[:, 0]) * (p + 1) > MOST_CELLS, :2] = 0
        X, weights, responses, frequencies = (np.require(values, np.float64, ("C", "W")) for values in self[:4])
        stride = round_up(int((plan[:, 1] - plan[:, 0]).max(initial=1)))
        factor, (means, scales), sums = (
            np.zeros((count, p + 1, p + 1)),
            np.zeros((2, count, p + 1)),
            np.zeros((count, 3)),
        )
        reduced = Reduced(factor, means, scales, sums, stride, aligned(stride * (p + 3)))
        reduce_each(RowSets(p, n, count, bool(problem.intercept), X, weights, responses, frequencies, plan), reduced)
        return ProblemStack(factor, means, scales, *sums.T)


class Responses(NamedTuple):
    """Some responses, on the rows of a design that is factored already. One with gaps has a factor of its own."""

    rows: Rows
    basis: Floats  # from `basis_of`
    values: Floats  # responses by rows, less any offset

    def factors(self, problem: Problem) -> ProblemStack:
        rows, weights = self.rows, self.rows.weights * self.rows.frequencies
        rest, means = self.values, np.zeros(len(self.values))
        for _ in range(2 * problem.intercept):  # the second pass takes out what rounding left of a huge mean
            shift = rest @ weights / problem.weight_sum
            rest, means = rest - shift[:, None], means + shift
        rest = rest * np.sqrt(weights)
        scales, along = np.sqrt(np.vecdot(rest, rest)), rest @ self.basis
        rest -= along @ self.basis.T
        last = np.column_stack([along, np.sqrt(np.vecdot(rest, rest))]) / scales[:, None]
        stack = ProblemStack.with_responses(problem, last, means, scales)
        if len(gapped := np.flatnonzero(np.isnan(scales))):
            plan = np.zeros((len(gapped), 4), np.int64)
            plan[:, 1], plan[:, 2] = len(weights), gapped
            own = Sets(rows.X, rows.weights, self.values, rows.frequencies[None], plan).factors(problem)
            for field, values in zip(stack, own, strict=True):
                field[gapped] = values
        return stack


def basis_of(problem: Problem, rows: Rows) -> Floats:
    """The Q of the problem's weighted columns, which must be independent."""
    basis, roots = np.empty(rows.X.shape), np.sqrt(rows.weights * rows.frequencies)
    triangle = np.asfortranarray(problem.factor[:-1, :-1] * problem.scales[:-1])
    drift = np.zeros(problem.columns)
    for part in panels(len(basis), 20 * problem.columns**2):
        centred = (rows.X[part] - problem.means[:-1]) * roots[part, None]
        basis[part] = blas.dtrsm(1.0, triangle, centred.T, trans_a=True, overwrite_b=True).T
        drift += roots[part] @ basis[part] / problem.weight_sum
    if problem.intercept:  # a huge mean is rounded
        basis -= roots[:, None] * drift
    return basis
