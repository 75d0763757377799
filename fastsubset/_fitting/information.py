"""Covariances from the expected information, where the link is not canonical and Newton's method has the observed.

Also TIC's trace, where a dispersion is fitted.
"""

import numpy as np
from scipy.linalg import blas

from fastsubset._core.problem import EXACT_FIT, Bools, Floats, Ints
from fastsubset._family.problem import GlmProblem, likelihood_of

from .glm_packing import Packed

UNBOUNDED = 1e5  # times the standard error that the size of the data would lead one to expect
_CELLS = 1 << 18


def expected_roots(
    problem: GlmProblem, packed: Packed, columns: Ints, beta: Floats, roots: Floats, separated: Bools
) -> Floats:
    """From the roots of some fits of one size, for the sample's columns.

    In the basis of the observed root the expected information is near the identity, however collinear the columns.
    The directions along which a separated model has no estimate stay as they are.
    """
    rows, sample, k = problem.rows, packed.sample, columns.shape[1]
    assert rows is not None
    values, weights = sample.values.reshape(-1, sample.stride), rows.weights * rows.frequencies / problem.total
    endless = separated[:, None] & (np.sum(roots**2, axis=2) * problem.unit > UNBOUNDED**2)
    finite, information = roots * ~endless[:, :, None], endless[:, :, None] * np.eye(k)
    height = min(sample.n, max(_CELLS // (k + 1), 1))
    step = max(_CELLS // (height * (k + 1)), 1)
    for some in (slice(first, first + step) for first in range(0, len(beta) if k else 0, step)):
        for part in (slice(first, min(first + height, sample.n)) for first in range(0, sample.n, height)):
            X = values[columns[some], part]
            eta = packed.sign * np.einsum("mi,mij->mj", beta[some], X) + rows.offset[part]
            X *= np.sqrt(weights[part] * problem.family.information(eta))[:, None]
            for own, root, sums in zip(X, finite[some], information[some], strict=True):
                basis = blas.dgemm(1.0, own.T, root.T)
                sums += blas.dgemm(1.0, basis, basis, trans_a=True)
    information += np.finfo(float).eps * np.eye(k) * information.max(axis=(1, 2), keepdims=True, initial=0.0)
    return np.asarray(np.linalg.solve(np.linalg.cholesky(information), roots), np.float64)


def scaled_traces(
    problem: GlmProblem, packed: Packed, columns: Ints, beta: Floats, deviance: Floats, traces: Floats
) -> Floats:
    """From those of the coefficients at a dispersion of 1. An exact fit has only rounding, and gets its K."""
    rows, sample, likelihood = problem.rows, packed.sample, likelihood_of(problem)
    assert rows is not None
    values, dispersion = sample.values.reshape(-1, sample.stride), likelihood.dispersion(deviance)
    scaled = np.full(len(beta), columns.shape[1] + 1.0)
    for model in np.flatnonzero(deviance > EXACT_FIT * problem.total):
        eta = packed.sign * (beta[model] @ values[columns[model], : sample.n]) + rows.offset
        own = likelihood.own_trace(rows, problem.family.deviance(rows.y, eta), dispersion[model])
        scaled[model] = traces[model] / dispersion[model] + own
    return scaled
