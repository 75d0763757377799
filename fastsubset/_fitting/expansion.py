"""The least-squares problem that stands in for the deviance near one fit."""

import numpy as np
from scipy.linalg import blas

from fastsubset._core.clock import panels
from fastsubset._core.problem import Bools, Floats
from fastsubset._family.problem import GlmProblem

from .glm import GlmFitter
from .packing import mirrored


def expand_deviance(problem: GlmProblem, fitter: GlmFitter, which: Bools, damping: float = 0.0) -> Floats:
    """The Gram matrix of the sample's columns and a response, whose RSS is the deviance over the null model's.

    Every row's curvature is raised by `damping` times the typical one.
    """
    packed, (fit, beta) = fitter.packed, fitter.solve(which)
    sample, n, eta = packed.sample, packed.sample.n, fitter.predictor(beta)
    link, centred = packed.with_baseline(eta), problem.intercept or packed.sets is not None
    weight = sample.weight[:n] * (packed.family.information(link) + damping * sample.variance)
    residual = sample.weight[:n] * packed.family.residual(sample.y[:n], link)
    columns, linear = sample.values.reshape(-1, sample.stride)[:-1, :n], eta - sample.offset[:n]
    centre = (
        np.append(np.einsum("ij,j", columns, weight), np.einsum("j,j", linear, weight))
        / (weight.sum() or 1.0)
        * centred
    )
    gram, score = np.zeros((len(centre), len(centre)), order="F"), np.zeros(len(centre))
    for some in panels(n, len(centre) * (len(centre) + 2000.0)):
        data = np.vstack([columns[:, some], linear[some]])
        data -= centre[:, None]
        score += np.einsum("ij,j", data, residual[some])
        data *= np.sqrt(weight[some])
        gram = blas.dsyrk(1.0, data.T, 1.0, gram, trans=True, overwrite_c=True)
    gram = mirrored(gram)
    gram[-1] += score
    gram[:, -1] += score
    gram[-1, -1] += fit.deviance[0] / problem.total
    return gram
