"""Brute force under signs, requires and max_correlation, from the rows. It shares no code with the package."""

from itertools import combinations

import numpy as np
from scipy import special

from oracles import families
from oracles.averages import Averager
from oracles.linear import Fit

LAWS = families.LAWS | {
    "binomial": (special.expit, lambda eta: special.expit(eta) * special.expit(-eta), lambda m: m * (1 - m)),
    "poisson": (np.exp, np.exp, lambda m: m),
}


def correlated_pairs(X, limit, weights=None, terms=None):
    """The pairs of terms with some two columns beyond the limit."""
    covariance = np.cov(X.T, aweights=weights)
    beyond = np.abs(covariance) > limit * np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    terms = {j: [j] for j in range(X.shape[1])} if terms is None else terms
    return [(a, b) for a, b in combinations(terms, 2) if beyond[np.ix_(terms[a], terms[b])].any()]


class SignedOracle(Averager):
    """Least squares. `signs` maps columns of X to +1 or -1."""

    def __init__(self, X, y, terms=None, *, signs=None, **rules):
        super().__init__(X, y, terms, **rules)
        self.signs = signs or {}

    def basis(self, terms):
        basis = []
        for column in (column for term in self.terms if term in terms for column in self.terms[term]):
            if np.linalg.matrix_rank(self.X[:, [*basis, column]], self.tolerance) > len(basis):
                basis.append(column)
        return basis

    def slopes(self, basis):
        return np.linalg.lstsq(self.X[:, basis], self.y / self.total**0.5)[0]

    def allows(self, terms):
        if not super().allows(terms):
            return False
        basis = self.basis(terms)
        return all(self.signs.get(j, 0) * slope > -1e-10 for j, slope in zip(basis, self.slopes(basis), strict=True))


class SignedGlmOracle(SignedOracle):
    """With an intercept, and without weights. Its fits hold the deviance in place of the RSS."""

    spare = 0

    def __init__(self, kind, X, y, terms=None, **rules):
        super().__init__(X, y, terms, **rules)
        self.kind, self.response, self._solved = kind, np.asarray(y, float), {}

    def solve(self, basis):
        """The slopes and the means, by Fisher scoring."""
        if tuple(basis) not in self._solved:
            mean_of, slope_of, variance_of = LAWS[self.kind]
            X = np.column_stack([self.X[:, basis] * self.n**0.5, np.ones(self.n)])
            beta, step = np.zeros(X.shape[1]), np.ones(1)
            while (longest := np.abs(step).max()) > 1e-8:
                eta = X @ beta
                gain = slope_of(eta) / np.maximum(variance_of(mean_of(eta)), 1e-16)
                step = np.linalg.solve(X.T * (gain * slope_of(eta)) @ X, X.T @ (gain * (self.response - mean_of(eta))))
                beta += step * min(0.9, 0.5 / max(longest, np.abs(step).max()))
            self._solved[tuple(basis)] = beta[:-1], mean_of(X @ beta)
        return self._solved[tuple(basis)]

    def slopes(self, basis):
        return self.solve(basis)[0]

    def models(self, min_size=None, max_size=None):
        return [Fit(*fit[:2], self._deviance(fit.terms)) for fit in super().models(min_size, max_size)]

    def _deviance(self, terms):
        y, mean, theta, xlogy = self.response, self.solve(self.basis(terms))[1], families.THETA, special.xlogy
        if self.kind == "gamma":
            return 2 * np.sum(y / mean - 1 - np.log(y / mean))
        if self.kind == "poisson":
            return 2 * np.sum(xlogy(y, y / mean) - y + mean)
        if self.kind == "negative_binomial":
            return 2 * np.sum(xlogy(y, y / mean) - (y + theta) * np.log((y + theta) / (mean + theta)))
        return -2 * np.sum(xlogy(y, mean) + xlogy(1 - y, 1 - mean))


class SignedCoxOracle(SignedGlmOracle):
    """For times without ties. Its fits hold -2 log of the partial likelihood."""

    def __init__(self, X, y, terms=None, **rules):
        super().__init__("cox", X, y[:, 0], terms, **rules)
        self.events = y[:, 1] > 0
        self.at_risk = y[:, 0] >= y[self.events, :1]

    def solve(self, basis):
        if tuple(basis) not in self._solved:
            X, beta = self.X[:, basis] * self.n**0.5, np.zeros(len(basis))
            for _ in range(8):
                risks = self.at_risk * np.exp(X @ beta)
                shares = risks / risks.sum(axis=1, keepdims=True)
                means = shares @ X
                beta += np.linalg.solve(
                    X.T * shares.sum(axis=0) @ X - means.T @ means, (X[self.events] - means).sum(axis=0)
                )
            self._solved[tuple(basis)] = beta, 2 * np.sum(np.log(risks.sum(axis=1)) - X[self.events] @ beta)
        return self._solved[tuple(basis)]

    def _deviance(self, terms):
        return self.solve(self.basis(terms))[1]


def respond(kind, eta, rng):
    if kind in families.LAWS:
        return families.draw(kind, eta, np.ones(len(eta)), rng)
    return rng.binomial(1, special.expit(eta)) * 1.0 if kind == "binomial" else rng.poisson(np.exp(eta)) * 1.0
