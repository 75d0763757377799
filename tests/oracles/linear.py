"""Brute force: fit every allowed subset from the rows. It shares no code with the package."""

import math
from functools import cmp_to_key
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import digamma


class Fit(NamedTuple):
    terms: tuple
    size: int
    rss: float


class Oracle:
    """`terms` maps each label to its columns of X. `needs` has pairs (term, margin), `exclusive` sets of terms."""

    spare = 1  # rows that a model must leave

    def __init__(
        self,
        X,
        y,
        terms=None,
        *,
        intercept=True,
        weights=None,
        frequencies=None,
        include=(),
        needs=(),
        exclusive=(),
        tolerance=1e-11,
    ):
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
        frequencies = 1 if frequencies is None else np.asarray(frequencies, dtype=int)
        self.given, copies = (X, y, weights, frequencies), (weights > 0) * frequencies
        data, weights = np.repeat(np.column_stack([X, y]), copies, axis=0), np.repeat(weights, copies)
        if intercept:
            data = data - data[0]  # so that a constant becomes exactly zero
            data = data - np.average(data, axis=0, weights=weights)
        data = data * np.sqrt(weights)[:, None]
        lengths = np.linalg.norm(data[:, :-1], axis=0)
        self.X, self.y = data[:, :-1] / np.where(lengths > 0, lengths, 1), data[:, -1]
        self.terms = {j: [j] for j in range(X.shape[1])} if terms is None else terms
        self.n, self.p = len(data), sum(map(len, self.terms.values()))
        self.intercept, self.log_weights, self.total = int(intercept), np.log(weights).sum(), self.y @ self.y
        self.include, self.needs, self.exclusive, self.tolerance = include, needs, exclusive, tolerance
        self._fits = {}

    def fit(self, terms):
        terms = tuple(term for term in self.terms if term in terms)
        if terms not in self._fits:
            residual, rank = self.y, 0
            if terms:
                columns = [column for term in terms for column in self.terms[term]]
                Q, R, _ = qr(self.X[:, columns], mode="economic", pivoting=True, check_finite=False)
                rank = int((np.abs(np.diag(R)) > self.tolerance).sum())
                residual = self.y - Q[:, :rank] @ (Q[:, :rank].T @ self.y)
            self._fits[terms] = Fit(terms, rank, max(residual @ residual, 1e-24 * self.total))
        return self._fits[terms]

    def allows(self, terms):
        held = set(terms)
        if not held >= set(self.include) or any(len(held & set(rivals)) > 1 for rivals in self.exclusive):
            return False
        if any(term in held and margin not in held for term, margin in self.needs):
            return False
        size = self.fit(held).size
        if size + self.intercept + self.spare > self.n:
            return False
        whole = size == sum(len(self.terms[term]) for term in held)
        required = {margin for term, margin in self.needs if term in held}.union(self.include)
        return whole or all(self.fit(held - {term}).size < size for term in held - required)

    def models(self, min_size=None, max_size=None):
        subsets = (
            [term for term, bit in zip(self.terms, bits, strict=True) if bit]
            for bits in product((0, 1), repeat=len(self.terms))
        )
        fits = [self.fit(terms) for terms in subsets if self.allows(terms)]
        return [fit for fit in fits if (min_size or 0) <= fit.size <= (self.p if max_size is None else max_size)]

    @property
    def free(self):
        forced = {margin for term, margin in self.needs if term in self.include}.union(self.include)
        barred = {term for rivals in self.exclusive if forced & set(rivals) for term in rivals}
        barred |= {term for term, margin in self.needs if margin in barred - forced}
        return [term for term in self.terms if term not in forced | barred]

    def counts(self, fit):
        """The terms that are free to enter, and how many of them the model holds."""
        return len(self.free), len(set(fit.terms) & set(self.free))

    def cap(self, min_size=None):
        """The largest size of a search by a criterion that has no max_size."""
        distinct = len(np.unique(self.X, axis=0))
        columns, fixed = sum(len(self.terms[term]) for term in self.free), self.fit(self.include).size
        if self.fit(self.terms).size + self.intercept < min(self.n, distinct if self.p >= distinct else self.n):
            return None
        added = [n / math.log(columns) / math.log(math.log(n)) if n > 2 else n for n in (self.n, self.n - fixed)]
        return max(fixed + max(min(math.floor(added[0]), math.ceil(added[1])), 1), min_size or 0)

    def capped(self, min_size=None, max_size=None):
        """The models that a criterion chooses among."""
        return self.models(min_size, self.cap(min_size) if max_size is None else max_size)

    def deviance(self, rss):
        return self.n * (math.log(2 * math.pi * rss / self.n) + 1) - self.log_weights

    def score(self, criterion, fit):
        """A named criterion's value, or that of a function of this oracle and the fit."""
        if callable(criterion):
            return criterion(self, fit)
        n, rss, k = self.n, fit.rss, fit.size + self.intercept
        D, K = self.deviance(rss), k + 1
        return {
            "aic": lambda: D + 2 * K,
            "aicc": lambda: D + 2 * K + 2 * K * (K + 1) / (n - K - 1) if n - K - 1 > 0 else math.inf,
            "bic": lambda: D + K * math.log(n),
            "hqic": lambda: D + 2 * K * math.log(math.log(n)),
            "cp": lambda: rss / self.variance() + 2 * k - n,
            "fpe": lambda: rss / n * (n + k) / (n - k),
            "adjr2": lambda: 1 - rss / self.total * (n - self.intercept) / (n - k),
            "gcv": lambda: n * rss / (n - k) ** 2,
            "ebic": lambda: D + K * math.log(n) + 2 * math.log(math.comb(*self.counts(fit))),
            "ric": lambda: D + 2 * K * math.log(sum(len(self.terms[term]) for term in self.free)),
            "dic": lambda: self.dic(fit),
            "gprior": lambda: self.gprior(fit, n),
        }[criterion]()

    def variance(self):
        largest = self.fit(self.terms)
        return largest.rss / (self.n - largest.size - self.intercept)

    def dic(self, fit):
        n, k = self.n, fit.size + self.intercept
        if n - k <= 2:
            return math.inf
        mean = n * math.log(2 * math.pi) + n * (math.log(fit.rss / 2) - digamma((n - k) / 2)) + n
        at_mean = n * math.log(2 * math.pi * fit.rss / (n - k - 2)) + n - k - 2
        return 2 * mean - at_mean - self.log_weights

    def gprior(self, fit, g):
        return fit.size * math.log(1 + g) + (self.n - self.intercept) * math.log((self.total + g * fit.rss) / (1 + g))

    def ranked(self, fits, value):
        """Lowest value first. Ties go to the smaller model, then to the earlier terms."""
        labels = list(self.terms)
        keyed = [(value(fit), (fit.size, [labels.index(term) for term in fit.terms]), fit) for fit in fits]

        def compare(a, b):
            first, second = (a[1], b[1]) if math.isclose(a[0], b[0], rel_tol=1e-11) else (a[0], b[0])
            return int(first > second) - int(first < second)

        return [fit for value, _, fit in sorted(keyed, key=cmp_to_key(compare)) if value < math.inf]

    def select(self, criterion="bic", top=1, **sizes):
        sign = -1 if criterion == "adjr2" else 1
        return self.ranked(self.capped(**sizes), lambda fit: sign * self.score(criterion, fit))[:top]

    def subsets(self, top=1, **sizes):
        fits = self.models(**sizes)
        by_size = ([fit for fit in fits if fit.size == size] for size in range(self.p + 1))
        return [fit for alike in by_size for fit in self.ranked(alike, lambda fit: fit.rss)[:top]]


def base(seed, n, p):
    """Independent columns, of which the first and third make the response. Also the noise and the generator."""
    rng = np.random.default_rng(seed)
    X, e = rng.standard_normal((n, p)), rng.standard_normal(n)
    return X, 1 + 2 * X[:, 0] - 1.5 * X[:, 2] + e, e, rng


def correlated(seed, n=40, p=7):
    """Correlated columns of mixed scales and means, with effects near the edge of being selected."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 2)) @ rng.standard_normal((2, p)) + 0.7 * rng.standard_normal((n, p))
    y = 2 + X @ (rng.normal(0, 0.6, p) * (rng.random(p) < 0.6)) + rng.standard_normal(n)
    return (X + rng.normal(0, 2, p)) * 10.0 ** rng.integers(-2, 3, p), y


def assert_matches(found, expected, rtol=1e-9):
    """The result's table holds exactly these fits, in this order."""
    table = found.table
    assert list(table["terms"]) == [fit.terms for fit in expected]
    assert list(table["size"]) == [fit.size for fit in expected]
    np.testing.assert_allclose(table["rss"], [fit.rss for fit in expected], rtol=rtol)
