"""Negative binomial models with θ fitted, from the textbook probabilities: a fine grid of θ, polished at every peak."""

from itertools import combinations

import numpy as np
from scipy import optimize, special

ALPHAS = np.append(0.0, np.geomspace(1e-5, 1e3, 57))  # 1 / θ


def loss_at(alpha, X, y, weights, offset):
    """The least -2 log L at each of these values of 1 / θ, by Newton's method with halved steps."""
    alpha = np.maximum(np.atleast_1d(alpha), 1e-30)[:, None]
    rising = np.cumsum(np.log1p(alpha * np.arange(-1, y.max()).clip(0)), axis=1)[:, y.astype(int)]

    def loss(beta):
        eta = beta @ X.T + offset
        each = (y + 1 / alpha) * np.log1p(alpha * np.exp(eta)) - y * eta - rising + special.gammaln(y + 1)
        return 2 * each @ weights

    beta = np.tile(np.linalg.lstsq(X, np.log(y + 0.5) - offset)[0], (len(alpha), 1))
    value = loss(beta)
    for _ in range(200):
        mean = np.exp(beta @ X.T + offset)
        score = weights * (y - mean) / (1 + alpha * mean) @ X
        hessian = X.T * (weights * mean * (1 + alpha * y) / (1 + alpha * mean) ** 2)[:, None] @ X
        step = np.linalg.solve(hessian + 1e-14 * np.eye(X.shape[1]), score[:, :, None])[:, :, 0]
        if (step * score).sum(axis=1).max() < 1e-11:
            return value
        step /= np.maximum(np.abs(step @ X.T).max(axis=1, keepdims=True) / 3, 1)
        while (worse := (trial := loss(beta + step)) > value + 1e-9).any():
            step[worse] /= 2
        beta, value = beta + step, trial
    raise AssertionError("no convergence")


def peaks(X, y, weights=None, offset=0.0):
    """(-2 log L, θ) at each local maximum of the likelihood, the best first."""
    data = X, y, np.ones(len(y)) if weights is None else weights, offset
    values, found = loss_at(ALPHAS, *data), []
    padded = np.pad(values, 1, constant_values=np.inf)
    for place in np.flatnonzero((values <= padded[:-2]) & (values <= padded[2:])):
        if not place:
            found.append((values[0], np.inf))
            continue
        ends = ALPHAS[place - 1], ALPHAS[place + 1]
        one = optimize.minimize_scalar(lambda a: loss_at(a, *data)[0], bounds=ends, options={"xatol": 1e-6 * ends[1]})
        found.append((one.fun, 1 / one.x))
    return sorted(found)


def every_model(X, y, weights=None, offset=0.0, intercept=True):
    design = np.column_stack([X, np.ones(len(y))])
    subsets = (held for size in range(X.shape[1] + 1) for held in combinations(range(X.shape[1]), size))
    return {held: peaks(design[:, [*held, *[-1] * intercept]], y, weights, offset)[0] for held in subsets}
