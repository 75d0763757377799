"""TIC, PRESS, ICOMP, FIC and EIC from their definitions. It shares no code with the package."""

import math

import numpy as np

from oracles.linear import Oracle


def heavy(seed, n=40, p=7):
    """Skewed, correlated columns, and heavy-tailed errors whose spread follows one of them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(3, (n, p)) + 0.8 * rng.standard_normal((n, 1))
    y = 1 + X @ (rng.normal(0, 0.5, p) * (rng.random(p) < 0.6)) + (0.3 + np.abs(X[:, 0])) * rng.standard_t(2.5, n)
    return (X + rng.normal(0, 1, p)) * 2.0 ** rng.integers(-2, 3, p), y


class Definitions:
    """The rows of an oracle in the caller's units, each repeated by its frequency and scaled by its weight."""

    def __init__(self, oracle):
        X, y, weights, frequencies = oracle.given
        copies = (weights > 0) * frequencies
        root = np.repeat(np.sqrt(weights), copies)
        self.oracle, self.ones = oracle, root[:, None][:, : oracle.intercept]
        self.X, self.y = np.repeat(X, copies, axis=0) * root[:, None], np.repeat(y, copies) * root

    def columns(self, terms):
        return [column for term in terms for column in self.oracle.terms[term]]

    def design(self, terms):
        return np.hstack([self.ones, self.X[:, self.columns(terms)]])

    def span(self, fit):
        X = self.design(fit.terms)
        return np.linalg.svd(X / np.maximum(np.linalg.norm(X, axis=0), 1e-300))[0][:, : fit.size + self.ones.shape[1]]

    def tic(self, fit):
        X, n = self.span(fit), len(self.y)
        e = self.y - X @ (X.T @ self.y)
        v = e @ e / n
        scores = np.column_stack([X * (e / v)[:, None], (e**2 / v - 1) / (2 * v)])
        J = np.diag([*np.full(X.shape[1], 1 / v), n / (2 * v**2)])
        return self.oracle.deviance(fit.rss) + 2 * np.trace(np.linalg.solve(J, scores.T @ scores))

    def press(self, fit):
        """By refitting without each row."""
        X = self.span(fit)
        grams = X.T @ X - X[:, :, None] * X[:, None, :]
        if X.shape[1] and np.linalg.eigvalsh(grams).min() < 1e-9:
            return math.inf
        slopes = np.linalg.solve(grams, (X.T @ self.y - X * self.y[:, None])[:, :, None])[:, :, 0]
        return np.sum((self.y - (X * slopes).sum(axis=1)) ** 2)

    def icomp(self, fit):
        X, n = self.design(fit.terms), len(self.y)
        if len(self.columns(fit.terms)) > fit.size:
            return math.inf
        v = fit.rss / n
        spectrum = np.append(v / np.linalg.svd(X, compute_uv=False) ** 2, 2 * v**2 / n)
        return self.oracle.deviance(fit.rss) + len(spectrum) * math.log(spectrum.mean()) - np.log(spectrum).sum()

    def fic(self, foci, sigma2=None, truncated=False):
        """Claeskens and Hjort's matrices. Each focus has a weight for the intercept, if any, and for each column."""
        oracle, n, first = self.oracle, len(self.y), self.ones.shape[1]
        X, every = self.design(oracle.terms), self.columns(oracle.terms)
        forced = {*oracle.include, *(margin for term, margin in oracle.needs if term in oracle.include)}
        narrow = [*range(first), *(first + every.index(column) for column in self.columns(forced))]
        open_ = [place for place in range(X.shape[1]) if place not in narrow]
        J = X.T @ X / n / (sigma2 or oracle.variance())
        Q = np.linalg.inv(J)[np.ix_(open_, open_)]
        omega = J[np.ix_(open_, narrow)] @ np.linalg.solve(J[np.ix_(narrow, narrow)], foci.T[narrow]) - foci.T[open_]
        delta = math.sqrt(n) * np.linalg.lstsq(X, self.y, rcond=None)[0][open_]

        def value(fit):
            S = [open_.index(first + every.index(c)) for c in self.columns(t for t in fit.terms if t not in forced)]
            Q0 = np.zeros_like(Q)
            Q0[np.ix_(S, S)] = np.linalg.inv(np.linalg.inv(Q)[np.ix_(S, S)])
            rest = omega.T @ (np.eye(len(Q)) - Q0 @ np.linalg.inv(Q))
            variance = np.trace(omega.T @ Q0 @ omega) / len(foci)
            if truncated:
                return max(0, np.trace(rest @ (np.outer(delta, delta) - Q) @ rest.T) / len(foci)) + variance
            return np.mean((rest @ delta) ** 2) + 2 * variance

        return value


def eic(X, y, resamples, seed, weights=None, terms=None, **rules):
    """For each size: EIC and its standard error, over the resamples that the package draws for this seed."""
    n, weights = len(y), np.ones(len(y)) if weights is None else weights
    oracle, design = Oracle(X, y, terms, weights=weights, **rules), np.column_stack([np.ones(len(y)), X])
    best, optimism = oracle.subsets(), []
    for child in np.random.SeedSequence(seed).spawn(resamples):
        counts = np.random.default_rng(child).multinomial(n, np.full(n, 1 / n))
        root, values = np.sqrt(counts * weights), {}
        for fit in Oracle(X, y, terms, weights=weights, frequencies=counts, **rules).subsets():
            held = design[:, [0, *(1 + column for term in fit.terms for column in oracle.terms[term])]]
            slopes = np.linalg.lstsq(held * root[:, None], y * root, rcond=None)[0]
            values[fit.size] = n * (weights @ (y - held @ slopes) ** 2) / fit.rss - n
        optimism.append([values[max(size for size in values if size <= fit.size)] for fit in best])
    means, errors = np.mean(optimism, axis=0), np.std(optimism, axis=0, ddof=1) / math.sqrt(resamples)
    return {fit: (oracle.deviance(fit.rss) + mean, error) for fit, mean, error in zip(best, means, errors, strict=True)}
