"""Brute-force averages: fit every allowed model from the rows, and add them up. It shares no code with the package."""

import math
from types import SimpleNamespace
from unittest import mock

import numpy as np

from oracles import drawn
from oracles.linear import Oracle


class Averager(Oracle):
    def __init__(self, X, y, terms=None, *, weights=None, frequencies=None, **options):
        super().__init__(X, y, terms, weights=weights, frequencies=frequencies, **options)
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        mass = np.ones(len(y)) * (1 if weights is None else weights) * (1 if frequencies is None else frequencies)
        self.mass, self.raw = mass.sum(), X
        self.means, self.y_mean = (np.average(values, axis=0, weights=mass) * self.intercept for values in (X, y))
        self.lengths = np.sqrt(mass @ (X - self.means) ** 2)
        self.columns = [column for columns in self.terms.values() for column in columns]

    def estimate(self, fit, rows, g=None):
        """The model's estimates of these combinations of the intercept and the slopes, their variances, and more."""
        basis = []
        for column in (column for term in fit.terms for column in self.terms[term]):
            if np.linalg.matrix_rank(self.X[:, [*basis, column]], self.tolerance) > len(basis):
                basis.append(column)
        Q, R = np.linalg.qr(self.X[:, basis])
        df = self.n - self.intercept - (0 if g else fit.size)
        shrink, variance = (g / (1 + g), (self.total + g * fit.rss) / (1 + g) / (df - 2)) if g else (1, fit.rss / df)
        loadings = ((rows[:, 1:] - rows[:, :1] * self.means)[:, basis] / self.lengths[basis]) @ np.linalg.inv(R)
        mean = rows[:, 0] * self.y_mean + shrink * loadings @ (Q.T @ self.y)
        spread = rows[:, 0] ** 2 * self.intercept / self.mass + shrink * (loadings**2).sum(axis=1)
        return mean, variance * spread, variance, df

    def average(self, criterion="bic", fits=None, g=None, rows=None, **sizes):
        """Of the coefficients, or of `rows`, over all the models or over `fits`."""
        fits = self.ranked(self.capped(**sizes) if fits is None else fits, lambda fit: self.score(criterion, fit))
        scores = np.array([self.score(criterion, fit) for fit in fits])
        weights = np.exp((scores[0] - scores) / 2) / np.exp((scores[0] - scores) / 2).sum()
        if rows is None:
            rows = np.eye(self.X.shape[1] + 1)[[0] * self.intercept + [column + 1 for column in self.columns]]
        means, variances, errors, df = map(np.array, zip(*(self.estimate(fit, rows, g) for fit in fits), strict=True))
        which = np.array([[term in fit.terms for term in self.terms] for fit in fits]).reshape(len(fits), -1)
        coef = weights @ means
        return SimpleNamespace(
            fits=fits,
            scores=scores,
            weights=weights,
            which=which,
            inclusion=weights @ which,
            sizes=np.bincount([fit.size for fit in fits], weights, self.p + 1),
            coef=coef,
            se=np.sqrt(weights @ (variances + (means - coef) ** 2)),
            means=means,
            variances=variances,
            error_variance=weights @ errors,
            df=df,
        )

    def conditional(self, average):
        """The coefficients and their standard errors over the models that hold each one's term."""
        held = np.repeat(average.which, [len(columns) for columns in self.terms.values()], axis=1)
        weights = np.column_stack([np.ones((len(held), self.intercept)), held]) * average.weights[:, None]
        with np.errstate(invalid="ignore"):
            weights /= weights.sum(axis=0)
        coef = (weights * average.means).sum(axis=0)
        return coef, np.sqrt((weights * (average.variances + (average.means - coef) ** 2)).sum(axis=0))

    def window(self, criterion, within, **sizes):
        whole = self.average(criterion, **sizes)
        if within == "90%":
            return whole.fits[: int((np.cumsum(whole.weights) < 0.9).sum()) + 1]
        delta = 2 * math.log(20) if isinstance(within, str) else within
        fits = [fit for fit, score in zip(whole.fits, whole.scores, strict=True) if score <= whole.scores[0] + delta]
        if within == "strict":
            return [fit for i, fit in enumerate(fits) if not any(set(f.terms) < set(fit.terms) for f in fits[:i])]
        return fits


def draw(seed):
    with mock.patch.object(drawn, "Oracle", Averager):
        return drawn.draw(seed)


def assert_same_average(mixed, expected, oracle, rtol=1e-8, ties=False):
    """Every sum and the table. A coefficient may be off by `rtol` of its standard error.

    With `ties` the table is whole, and models of equal weight may come in any order.
    """
    assert mixed.exact
    assert mixed.count == len(expected.fits)
    np.testing.assert_allclose(mixed.inclusion, expected.inclusion, rtol=rtol, atol=1e-200)
    np.testing.assert_allclose(mixed.sizes, expected.sizes, rtol=rtol, atol=1e-200)
    pairs = [((mixed.coef, mixed.se), (expected.coef, expected.se))]
    pairs.append(((mixed.conditional_coef, mixed.conditional_se), oracle.conditional(expected)))
    for (coef, se), (true_coef, true_se) in pairs:
        np.testing.assert_allclose(se, true_se, rtol=rtol, atol=1e-100)
        unit = np.where(true_se > 0, true_se + np.abs(true_coef), 1.0)
        np.testing.assert_allclose(coef / unit, true_coef / unit, rtol=0, atol=rtol)
    table = mixed.table
    arrange = set if ties else list
    assert arrange(table["terms"]) == arrange(fit.terms for fit in expected.fits[: len(table)])
    np.testing.assert_allclose(table["weight"], expected.weights[: len(table)], rtol=rtol, atol=1e-200)
    np.testing.assert_allclose(table["delta"], (expected.scores - expected.scores[0])[: len(table)], atol=100 * rtol)
