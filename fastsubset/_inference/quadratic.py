"""The least-squares problem that stands in for another family: its deviance as a quadratic about the largest model."""

from dataclasses import fields, replace

import numpy as np

from fastsubset._core.problem import Problem
from fastsubset._fitting.glm_fit import Kept

_DOUBT = 0.25  # of an edge, in standard errors, at an information of 1


def doubt(problem: Problem, quadratic: Problem, dispersion: float) -> float:
    """By how many standard errors the stand-in may misplace an edge. It falls with the root of the events."""
    information = float(np.median(quadratic.scales[:-1] ** 2)) * problem.weight_sum / dispersion
    return _DOUBT / max(information, 1.0) ** 0.5


def stand_in(problem: Problem, largest: Kept, dispersion: float) -> Problem:
    """Its RSS differ between models as the deviances do. Its caller's units are those of the problem's unit columns."""
    basis, count, rank = largest.columns, problem.columns, len(largest.columns)
    # With the intercept last, this root of the covariance also gives its regression on the slopes.
    root = np.asarray(np.linalg.qr(np.roll(largest.root, -1, axis=0).T, mode="r"))
    inverse, relation = np.linalg.inv(root[:rank, :rank]), np.eye(count)[basis]
    aliased = np.setdiff1d(np.arange(count), basis)
    relation[:, aliased] = np.linalg.lstsq(problem.factor[:, basis], problem.factor[:, aliased], rcond=0)[0]
    columns = np.zeros((count + 1, count + 1))
    columns[:rank] = inverse.T @ np.column_stack([relation, largest.coef[1:]])
    columns[count, count] = (dispersion * problem.n) ** 0.5  # any residual serves, since only differences count
    lengths = np.linalg.norm(columns, axis=0)
    lengths[lengths == 0] = 1.0
    means = problem.means / problem.scales - np.append(inverse @ root[:rank, rank] @ relation, 0.0)
    return replace(
        Problem(**{field.name: getattr(problem, field.name) for field in fields(Problem)}),
        factor=np.asarray(np.linalg.qr(columns / lengths, mode="r")),
        noise=problem.noise * (np.linalg.cond(inverse) if len(aliased) and rank else 1.0),
        means=means,
        scales=lengths,
        weight_sum=float(root[rank, rank] ** -2) if problem.intercept else 1.0,
    )
