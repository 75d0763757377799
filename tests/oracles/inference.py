"""Brute force for inference after selection: move the response, and score every allowed subset again."""

import math

import numpy as np
from scipy import optimize, stats
from scipy.linalg import orth

from .linear import Oracle


class Lines:
    """The lines of the model of `terms`, the intercept's first. The other keywords are those of `Oracle`.

    `score(rss, k, held, total)` is the criterion, for arrays of models by points; `held` counts the free terms.
    """

    def __init__(self, X, y, terms, score, groups=None, sizes=(None, None), sigma=None, signs=None, **options):
        self.oracle = oracle = Oracle(X, y, groups, **options)
        self.score, self.signs, self.fits = score, signs or {}, oracle.capped(*sizes)
        self.winner = [fit.terms for fit in self.fits].index(tuple(terms))
        self.sigma = sigma or math.sqrt(oracle.variance())
        self.df = math.inf if sigma else oracle.n - oracle.fit(oracle.terms).size - oracle.intercept

        X, y, weights, frequencies = oracle.given
        X, y, roots = (np.repeat(one, frequencies, axis=0) for one in (X, y, np.sqrt(weights)))
        design, self.basis = [roots] * oracle.intercept, []
        for column in self._columns(terms):
            wider = np.column_stack([*design, X[:, column] * roots])
            if np.linalg.matrix_rank(wider / np.linalg.norm(wider, axis=0), 1e-9) > len(design):
                design, self.basis = list(wider.T), [*self.basis, column]
        contrasts = np.linalg.pinv(np.column_stack(design))
        self.coef, self.se = contrasts @ (y * roots), self.sigma * np.linalg.norm(contrasts, axis=1)
        steps = self.sigma**2 * contrasts.T / self.se
        if oracle.intercept:
            steps -= np.outer(roots, roots @ steps) / (roots @ roots)
        self.vectors = np.column_stack([oracle.y, steps])
        spans = (orth(oracle.X[:, self._columns(fit.terms)], 1e-9) if fit.size else X[:, :0] for fit in self.fits)
        left = np.array([self.vectors - Q @ (Q.T @ self.vectors) for Q in spans])
        self.products = left.transpose(0, 2, 1) @ left

    def _columns(self, terms):
        return [column for term in terms for column in self.oracle.terms[term]]

    def wins(self, line, points):
        """Whether the model wins with its estimate moved by so many standard errors."""
        moves = np.zeros((len(points), self.vectors.shape[1]))
        moves[:, 0], moves[:, line + 1] = 1.0, points
        rss = np.einsum("mab,pa,pb->mp", self.products, moves, moves, optimize=True)
        k = np.array([[fit.size + self.oracle.intercept] for fit in self.fits])
        free = set(self.oracle.free)
        held = np.array([[len(free.intersection(fit.terms))] for fit in self.fits])
        scores = self.score(rss, k, held, np.sum((self.vectors @ moves.T) ** 2, axis=0))
        for place, fit in enumerate(self.fits if self.signs else []):
            columns = self._columns(fit.terms)
            slopes = np.linalg.lstsq(self.oracle.X[:, columns], self.vectors @ moves.T, rcond=None)[0]
            wanted = np.array([self.signs.get(column, 0) for column in columns])
            scores[place, (slopes * wanted[:, None] < 0).any(axis=0)] = np.inf
        best = scores.min(axis=0)
        # Ties go to the smaller model, then to the earlier terms, which are later in the list.
        precedence = k * len(k) - np.arange(len(k))[:, None]
        return np.where(scores <= best + 1e-11 * np.abs(best), precedence, np.inf).argmin(axis=0) == self.winner


def scheffe(dimensions, df, chance):
    if df == math.inf:
        return math.sqrt(stats.chi2.isf(chance, dimensions))
    return math.sqrt(dimensions * stats.f.isf(chance, dimensions, df))


def hybrid_interval(stretches, K, df, alpha):
    """In standard errors from the estimate, given where the model wins and the constant at a tenth of alpha."""
    law = stats.norm() if df == math.inf else stats.t(df)

    def mass(low, high):
        return 0.0 if low >= high else law.sf(low) - law.sf(high) if low > 0 else law.cdf(high) - law.cdf(low)

    def below(centre):
        inside = [(max(start - centre, -K), min(end - centre, K)) for start, end in stretches]
        return sum(mass(low, min(high, -centre)) for low, high in inside) / sum(mass(*one) for one in inside)

    tail = 0.9 * alpha / (1 - alpha / 10) / 2
    return [
        optimize.brentq(lambda centre, share=share: below(centre) - share, -K, K, xtol=1e-12)
        for share in (1 - tail, tail)
    ]
