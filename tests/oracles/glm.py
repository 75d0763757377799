"""Brute force for binomial and Poisson models: IRLS on every allowed subset, and a linear program for separation."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.special import expit, gammaln, xlogy

from oracles.linear import Fit, Oracle


def _terms_of_deviance(family, y, eta):
    if family == "binomial":
        return 2 * (y * np.logaddexp(0, -eta) + (1 - y) * np.logaddexp(0, eta) + xlogy(y, y) + xlogy(1 - y, 1 - y))
    return 2 * (np.exp(np.minimum(eta, 600)) - y - y * eta + xlogy(y, y))


def irls(family, X, y, weights, offset, steps=200):
    """The deviance and the linear predictor, by reweighted least squares with step halving."""
    eta = offset + 0.0
    deviance = weights @ _terms_of_deviance(family, y, eta)
    for _ in range(steps if X.size else 0):
        mean = expit(eta) if family == "binomial" else np.exp(eta)
        variance = np.maximum(mean * expit(-eta) if family == "binomial" else mean, 1e-30)
        root = np.sqrt(weights * variance)
        change = X @ np.linalg.lstsq(X * root[:, None], root * (y - mean) / variance, rcond=1e-13)[0]
        for _ in range(100):
            if (lower := weights @ _terms_of_deviance(family, y, eta + change)) <= deviance * (1 + 1e-14):
                break
            change = change / 2
        eta, gain, deviance = eta + change, deviance - lower, lower
        if gain < 1e-13 * (deviance + 1):
            break
    return deviance, eta


def separated_rows(family, X, y):
    """The rows that some direction takes to their response while it leaves none of the others worse."""
    sign = (y == 1) * (family == "binomial") - 1.0 * (y == 0)
    edge, count = sign != 0, int((sign != 0).sum())
    solved = linprog(
        np.append(np.zeros(X.shape[1]), -np.ones(count)),
        np.hstack([-sign[edge, None] * X[edge], np.eye(count)]),
        np.zeros(count),
        np.hstack([X[~edge], np.zeros((len(y) - count, count))]),
        np.zeros(len(y) - count),
        [(None, None)] * X.shape[1] + [(0, 1)] * count,
    )
    rows = np.zeros(len(y), bool)
    rows[edge] = solved.x[X.shape[1] :] > 0.5
    return rows


class GlmOracle(Oracle):
    """Its fits hold the deviance in place of the RSS."""

    def __init__(self, family, X, y, terms=None, *, offset=None, weights=None, frequencies=None, **rules):
        super().__init__(X, y, terms, weights=weights, frequencies=frequencies, **rules)
        ones = np.ones(len(y))
        weights = ones if weights is None else np.asarray(weights, float)
        copies = (weights > 0) * (1 if frequencies is None else np.asarray(frequencies, int))
        columns = (
            np.asarray(X, float),
            np.asarray(y, float),
            weights,
            0 * ones if offset is None else np.asarray(offset),
        )
        X, self.response, self.weights, self.offset = (np.repeat(column, copies, axis=0) for column in columns)
        X = X - self.intercept * np.median(X, axis=0)
        spread = np.array([np.median(np.abs(column[column != 0])) if column.any() else 1 for column in X.T])
        self.family, self.raw, self._glms = family, X / spread, {}
        self.null = self.glm(())[0]

    spare = 0

    def design(self, terms):
        columns = [column for term in self.terms if term in terms for column in self.terms[term]]
        return np.column_stack([np.ones((self.n, self.intercept)), self.raw[:, columns]])

    def glm(self, terms):
        """The deviance, the linear predictor, and whether there is separation."""
        key = frozenset(terms)
        if key not in self._glms:
            X, rows = self.design(key), (self.response, self.weights, self.offset)
            deviance, eta = irls(self.family, X, *rows)
            extreme = X.size and (np.abs(eta).max() if self.family == "binomial" else -eta.min()) > 14
            kept = ~separated_rows(self.family, X, self.response) if extreme else np.ones(self.n, bool)
            if not kept.all():
                deviance = irls(self.family, X[kept], *(row[kept] for row in rows))[0]
            self._glms[key] = deviance, eta, not kept.all()
        return self._glms[key]

    def models(self, min_size=None, max_size=None):
        fits = super().models(min_size, max_size)
        exact = [self.glm(fit.terms)[0] for fit in fits]
        return [
            Fit(*fit[:2], d if d > 1e-11 * self.null else 1e-24 * self.null) for fit, d in zip(fits, exact, strict=True)
        ]

    def deviance(self, rss):
        """-2 log L."""
        y, w = self.response, self.weights
        if self.family == "poisson":
            return rss - 2 * w @ (xlogy(y, y) - y - gammaln(y + 1))
        choices = gammaln(w + 1) - gammaln(w * y + 1) - gammaln(w * (1 - y) + 1)
        return rss - 2 * np.sum(w * (xlogy(y, y) + xlogy(1 - y, 1 - y)) + choices)

    def score(self, criterion, fit):
        if callable(criterion):
            return criterion(self, fit)
        n, k, D = self.n, fit.size + self.intercept, self.deviance(fit.rss)
        return {
            "aic": lambda: D + 2 * k,
            "aicc": lambda: D + 2 * k + 2 * k * (k + 1) / (n - k - 1) if n - k - 1 > 0 else math.inf,
            "bic": lambda: D + k * math.log(n),
            "hqic": lambda: D + 2 * k * math.log(math.log(n)),
            "ebic": lambda: D + k * math.log(n) + 2 * math.log(math.comb(*self.counts(fit))),
            "ric": lambda: D + 2 * k * math.log(sum(len(self.terms[term]) for term in self.free)),
            "tic": lambda: D + 2 * self.trace(fit.terms),
        }[criterion]()

    def trace(self, terms):
        X, eta = self.design(terms), self.glm(terms)[1]
        mean = expit(eta) if self.family == "binomial" else np.exp(eta)
        variance = mean * expit(-eta) if self.family == "binomial" else mean
        kept = ~separated_rows(self.family, X, self.response) if self.glm(terms)[2] else np.ones(self.n, bool)
        scores = X * (self.weights * (self.response - mean))[:, None]
        root = np.linalg.pinv((X * np.sqrt(self.weights * variance)[:, None])[kept], rcond=1e-11)
        return np.sum((scores[kept] @ root) ** 2)


def respond(rng, family, eta, trials=1):
    return rng.binomial(trials, expit(eta)) / trials if family == "binomial" else rng.poisson(np.exp(eta)) * 1.0


def draw_glm(seed, terms=7):
    """X, y, the options and the oracle of a problem with a random mix of all that a search must handle."""
    rng = np.random.default_rng([seed, 7])
    family, n = ("binomial", "poisson")[seed % 2], int(rng.choice([9, 20, 45, 90]))
    widths = rng.choice([1, 1, 2, 3], terms) if rng.random() < 0.4 else np.ones(terms, int)
    starts = np.append(0, np.cumsum(widths))
    p = int(starts[-1])
    X = rng.standard_normal((n, 2)) @ rng.standard_normal((2, p)) * rng.random() + rng.standard_normal((n, p))
    for column in rng.choice(p, rng.choice([0, 1, 3]), replace=False):  # rare indicators tend to separate rows
        X[:, column] = rng.permutation(n) < rng.integers(1, 5)
    eta = X @ (rng.standard_normal(p) * (rng.random(p) < 0.6))
    eta *= rng.choice([0.5, 1.5, 4] if family == "binomial" else [0.3, 1.2]) / max(eta.std(), 0.1)
    for column in rng.choice(p, rng.choice([0, 0, 1, 2]), replace=False):
        others = rng.choice(p, rng.integers(0, 3), replace=False)
        X[:, column] = 2 + X[:, others] @ rng.integers(1, 4, len(others))
    options, trials = {"intercept": bool(rng.random() < 0.85)}, 1
    if rng.random() < 0.4:
        options["offset"] = rng.normal(0.3, 0.7, n)
    if rng.random() < 0.3:
        trials = rng.integers(1, 5, n)
        options["weights"] = trials * (np.arange(n) != 2)
    if rng.random() < 0.3:
        options["frequencies"] = rng.integers(1, 4, n)
    y = respond(rng, family, eta + options.get("offset", 0) - rng.random(), trials)
    y[:2] = 0, 1
    columns = {f"t{term}": list(range(starts[term], starts[term + 1])) for term in range(terms)}
    labels = list(columns)
    if rng.random() < 0.3:
        options["exclusive"] = [[labels[i] for i in rng.choice(terms, 3, replace=False)]]
    if rng.random() < 0.2 and np.ptp(X[3:, starts[2]]) and starts[3] - starts[2] < n - 3:
        options["include"] = ["t2"]
    names = [label if len(held) == 1 else f"{label}_{j}" for label, held in columns.items() for j in held]
    groups = {label: [names[j] for j in held] for label, held in columns.items() if len(held) > 1}
    X = X * 10.0 ** rng.integers(-2, 3, p)
    oracle = GlmOracle(family, X, y, columns, **options)
    return pd.DataFrame(X, columns=names), y, options | {"groups": groups, "family": family}, oracle


def precise_fit(family, X, successes, trials, offset):
    """The deviance and the coefficients' covariance in 50 digits, for counts of any size. X has the intercept.

    For Poisson counts, `trials` is ignored.
    """
    exact = np.frompyfunc(lambda value: Decimal(float(value)), 1, 1)
    exp, x_log = np.frompyfunc(Decimal.exp, 1, 1), np.frompyfunc(lambda x, m: x * (x / m).ln() if x else x, 2, 1)
    binomial = family == "binomial"
    start = np.log(successes + 0.5) - binomial * np.log(np.abs(trials - successes) + 0.5) - offset
    with localcontext(prec=50):
        columns, y, m = exact(X), exact(successes), exact(trials)
        beta = exact(np.linalg.lstsq(X, start, rcond=None)[0])
        for _ in range(200):
            odds = exp(columns @ beta + exact(offset))
            mean = m * odds / (1 + odds) if binomial else odds
            root = np.linalg.pinv(X * np.sqrt((mean / (1 + odds) if binomial else mean).astype(float))[:, None])
            score = (columns.T @ (y - mean)).astype(float)
            step = root @ (root.T @ score)
            if step @ score < 1e-18:
                break
            beta = beta + exact(step / max(np.abs(X @ step).max() / 2, 1))
        each = x_log(y, mean) + (x_log(m - y, m - mean) if binomial else mean - y)
        return float(2 * each.sum()), root @ root.T
