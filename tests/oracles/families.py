"""Every subset of a family's models, from the textbook likelihoods and Fisher scoring."""

from itertools import combinations

import numpy as np
from scipy import optimize, special, stats

THETA = 1.7
# The mean and its slope, and the variance function.
LAWS = {
    "probit": (special.ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), lambda m: m * (1 - m)),
    "cloglog": (lambda eta: -np.expm1(-np.exp(eta)), lambda eta: np.exp(eta - np.exp(eta)), lambda m: m * (1 - m)),
    "gamma": (np.exp, np.exp, np.square),
    "negative_binomial": (np.exp, np.exp, lambda m: m + m**2 / THETA),
}


def draw(kind, eta, weights, rng):
    mean = LAWS[kind][0](eta)
    if kind == "gamma":
        return rng.gamma(3 * weights, mean / (3 * weights))
    if kind == "negative_binomial":
        return rng.negative_binomial(THETA, THETA / (THETA + mean)).astype(float)
    return rng.binomial(weights.astype(int), mean) / weights


def loglik(kind, X, y, weights, offset):
    mean_of, slope_of, variance_of = LAWS[kind]
    beta = np.zeros(X.shape[1])
    for _ in range(500):
        eta = X @ beta + offset
        mean = mean_of(eta)
        gain = weights * slope_of(eta) / np.maximum(variance_of(mean), 1e-16)
        step = np.linalg.solve(X.T * (gain * slope_of(eta)) @ X, X.T @ (gain * (y - mean)))
        if (longest := np.abs(step).max(initial=0)) < 1e-7:
            break
        beta += step * min(0.9, 0.5 / longest)
    else:
        raise AssertionError("no convergence")
    if kind == "gamma":

        def loss(log_shape):
            shapes = weights * np.exp(log_shape)
            return -np.sum(shapes * (np.log(shapes * y / mean) - y / mean) - np.log(y) - special.gammaln(shapes))

        return -optimize.minimize_scalar(loss, (-1, 1)).fun
    if kind == "negative_binomial":
        return weights @ stats.nbinom.logpmf(y, THETA, THETA / (THETA + mean))
    return stats.binom.logpmf(np.rint(y * weights), weights, mean).sum()


def every_loglik(kind, X, y, weights, offset, intercept):
    design = np.column_stack([X, np.ones(len(y))])
    subsets = (held for size in range(X.shape[1] + 1) for held in combinations(range(X.shape[1]), size))
    return {held: loglik(kind, design[:, [*held, *[-1] * intercept]], y, weights, offset) for held in subsets}


def gamma_tic(X, y, weights):
    """From the density's own derivatives in the coefficients and the shape, which Newton's method sets to 0."""
    beta = np.linalg.lstsq(X, np.log(y))[0]
    shape = 0.5 / np.mean(weights * (np.log(y) - X @ beta) ** 2)
    for _ in range(200):
        ratio, shapes = y / np.exp(X @ beta), shape * weights
        own = weights * (np.log(shapes * ratio) + 1 - ratio - special.digamma(shapes))
        scores = np.column_stack([X * (shapes * (ratio - 1))[:, None], own])
        cross, last = -X.T @ (weights * (ratio - 1)), weights**2 @ (special.polygamma(1, shapes) - 1 / shapes)
        J = np.block([[X.T * (shapes * ratio) @ X, cross[:, None]], [cross, last]])
        step, change = np.linalg.solve(J[:-1, :-1], scores[:, :-1].sum(axis=0)), own.sum() / last / shape
        if max(np.abs(step).max(), abs(change)) < 1e-8:
            loglik = stats.gamma.logpdf(y, shapes, scale=y / ratio / shapes).sum()
            return 2 * np.trace(np.linalg.solve(J, scores.T @ scores)) - 2 * loglik
        beta, shape = beta + step / max(np.abs(step).max(), 1), shape * np.exp(np.clip(change, -0.5, 0.5))
    raise AssertionError("no convergence")
