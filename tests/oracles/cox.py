"""Efron's partial likelihood from its definition, one term at a time, and every subset's fit."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.special import logsumexp


class Fit(NamedTuple):
    loglik: float
    coef: np.ndarray
    covariance: np.ndarray
    size: int
    penalty: float  # TIC's trace


class Likelihood:
    """Frequencies must be whole: rows are repeated."""

    def __init__(self, time, event, strata=None, weights=None, frequencies=None, offset=None):
        self.rows = rows = np.repeat(np.arange(len(time)), 1 if frequencies is None else np.asarray(frequencies, int))
        time, event, strata, weights, self.offset = (
            np.full(len(rows), default) if given is None else np.asarray(given)[rows]
            for given, default in ((time, 0), (event, 0), (strata, 0), (weights, 1.0), (offset, 0.0))
        )
        risks, deaths, self.terms = [], [], []
        for stratum, moment in sorted(set(zip(strata[event > 0], time[event > 0], strict=True))):
            dying = (strata == stratum) & (time == moment) & (event > 0)
            for gone in range(dying.sum()):
                risks.append(weights * ((strata == stratum) & (time >= moment)) * (1 - dying * gone / dying.sum()))
                deaths.append(weights * dying / dying.sum())
                self.terms.append((stratum, moment))
        self.risks, self.deaths = np.array(risks), np.array(deaths)  # terms by rows
        self.shares, self.events = self.deaths.sum(axis=1), int((event > 0).sum())
        with np.errstate(divide="ignore"):
            self.log_risks = np.log(self.risks)

    def at(self, eta):
        """The log likelihood, each term's chances, and its log sum. `eta` is for the copies, without the offset."""
        logs = self.log_risks + (eta + self.offset)
        top = logs.max(axis=1)
        chances = np.exp(logs - top[:, None])
        sums = top + np.log(chances.sum(axis=1))
        loglik = (self.deaths @ (eta + self.offset) - self.shares * sums).sum()
        return loglik, chances / chances.sum(axis=1, keepdims=True), sums

    def loglik(self, eta):
        return self.at(np.asarray(eta)[self.rows])[0]

    def rank(self, X):
        X, at_risk = X[self.rows], self.risks > 0
        largest = at_risk[np.unique([stratum for stratum, _ in self.terms], return_index=True)[1]]
        return np.linalg.matrix_rank(np.vstack([X[rows] - X[rows][0] for rows in largest]), 1e-8) if X.size else 0

    def separates(self, X):
        """Whether some direction puts no event below a row at risk, and some event above one."""
        X = X[self.rows]
        dying, others = np.nonzero((self.deaths > 0).T @ (self.risks > 0))
        leads = X[dying] - X[others]
        return bool(X.size) and linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=(-1, 1)).fun < -1e-6

    def fit(self, X):
        """By Newton's method. Where an estimate is infinite, the likelihood is near its limit."""
        size, X, coef = self.rank(X), X[self.rows], np.zeros(X.shape[1])
        for _ in range(300):
            loglik, chances, _ = self.at(X @ coef)
            deviations = X[None] - (chances @ X)[:, None]
            scores = np.einsum("ki,kij->ij", self.deaths - self.shares[:, None] * chances, deviations)
            rooted = (np.sqrt(self.shares[:, None] * chances)[:, :, None] * deviations).reshape(chances.size, -1)
            covariance = np.linalg.pinv(rooted.T @ rooted, 1e-14, hermitian=True)
            step = covariance @ scores.sum(axis=0)
            if step @ scores.sum(axis=0) < 1e-12:
                coef = coef + step
                break
            while self.at(X @ (coef + step))[0] < loglik - 1e-12:
                step /= 2
            coef = coef + step
        return Fit(loglik, coef, covariance, size, float(np.sum(scores @ covariance * scores)))

    def survival(self, eta, new_eta, stratum, times):
        """`new_eta` has the offset."""
        steps = np.log(self.shares) - self.at(np.asarray(eta)[self.rows])[2]
        passed = np.array([[own == stratum and moment <= time for own, moment in self.terms] for time in times])
        return np.exp(-np.exp(new_eta + logsumexp(np.where(passed, steps, -np.inf), axis=1)))

    def every_subset(self, X, terms=None):
        """By the tuple of its terms, the fit of each model in which every term adds rank."""
        terms = [[column] for column in range(X.shape[1])] if terms is None else terms
        subsets = [tuple(np.flatnonzero(held).tolist()) for held in product((0, 1), repeat=len(terms))]
        fits = {held: self.fit(X[:, [column for term in held for column in terms[term]]]) for held in subsets}
        return {
            held: fit
            for held, fit in fits.items()
            if all(fits[tuple(other for other in held if other != term)].size < fit.size for term in held)
        }

    def score(self, fit, criterion):
        n, k = self.events, fit.size
        small = 2 * k * n / (n - k - 1) if n > k + 1 else np.inf
        return -2 * fit.loglik + {"aic": 2 * k, "bic": np.log(n) * k, "aicc": small, "tic": 2 * fit.penalty}[criterion]
