"""Every option and criterion against brute force, on seeded, correlated data."""

import math

import numpy as np
import pytest
from oracles.drawn import draw
from oracles.linear import Oracle, assert_matches, correlated
from scipy.stats import betabinom

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")

NAMES = ["aic", "aicc", "bic", "hqic", "cp", "fpe", "adjr2", "gcv", "ebic", "ric", "dic", "gprior"]


def beta_binomial(o, fit, a, b):
    free, held = o.counts(fit)
    return -2 * (betabinom.logpmf(held, free, a, b) - math.log(math.comb(free, held)))


# Each criterion value, and the same written out for the oracle.
VALUES = [
    (fs.Penalty(3.5), lambda o, fit: o.deviance(fit.rss) + 3.5 * (fit.size + o.intercept + 1)),
    (fs.Penalty(0), lambda o, fit: o.deviance(fit.rss)),
    (fs.Cp(sigma2=0.7), lambda o, fit: fit.rss / 0.7 + 2 * (fit.size + o.intercept) - o.n),
    (fs.EBIC(gamma=0.5), lambda o, fit: o.score("bic", fit) + math.log(math.comb(*o.counts(fit)))),
    (fs.GPrior(g=5), lambda o, fit: o.gprior(fit, 5)),
    (fs.GPrior(prior="beta-binomial"), lambda o, fit: o.gprior(fit, o.n) + beta_binomial(o, fit, 1, 1)),
    (fs.BIC(prior=fs.BetaBinomialPrior(2, 7)), lambda o, fit: o.score("bic", fit) + beta_binomial(o, fit, 2, 7)),
    (
        fs.BIC(prior=fs.BinomialPrior(0.2)),
        lambda o, fit: o.score("bic", fit) - 2 * math.log(0.25 ** o.counts(fit)[1] * 0.8 ** o.counts(fit)[0]),
    ),
    (
        fs.Criterion(lambda rss, k, n: np.sqrt(rss) * (1 + k**2 / n)),
        lambda o, fit: math.sqrt(fit.rss) * (1 + (fit.size + o.intercept) ** 2 / o.n),
    ),
    (
        fs.Criterion(lambda rss, k, n: math.inf if k == 3 else n * math.log(rss) + 3 * k),
        lambda o, fit: math.inf if (k := fit.size + o.intercept) == 3 else o.n * math.log(fit.rss) + 3 * k,
    ),
]
CRITERIA = [(name, name) for name in NAMES] + VALUES


def assert_selects(found, oracle, written, top, **sizes):
    expected = oracle.select(written, top, **sizes)
    assert_matches(found, expected)
    values = [oracle.score(written, fit) for fit in expected]
    np.testing.assert_allclose(found.table[found.criteria[0]], values, rtol=1e-9, atol=1e-9)
    assert (found.proven, found.gap, found.best().terms) == (True, 0, expected[0].terms)


@pytest.mark.parametrize("seed", range(6))
def test_each_criterion(seed):
    X, y = correlated(seed, n=[12, 40, 200][seed % 3])
    intercept, top = seed < 4, [1, 6][seed % 2]
    oracle, table = Oracle(X, y, intercept=intercept), fs.subsets(X, y, intercept=intercept)
    for criterion, written in CRITERIA:
        found = fs.select(X, y, criterion=criterion, top=top, intercept=intercept)
        assert_selects(found, oracle, written, top)
        assert table.best(criterion).terms == found.best().terms
        assert table.best(criterion).score(criterion) == pytest.approx(found.best().score(criterion))


@pytest.mark.parametrize("seed", range(66))
def test_options_together(seed):
    arguments, options, sizes, oracle = draw(seed)
    top = 1 + seed % 4
    criterion, written = CRITERIA[seed % len(CRITERIA)]
    assert_matches(fs.subsets(*arguments, top=top, **options, **sizes), oracle.subsets(top, **sizes))
    found = fs.select(*arguments, criterion=criterion, top=top, **options, **sizes)
    assert_selects(found, oracle, written, top, **sizes)

    # The coefficients are those of the model that was scored.
    rows = arguments[1] if isinstance(arguments[0], str) else arguments[0].assign(y=arguments[1])
    weights = options.get("weights", 1) * options.get("frequencies", 1)
    residuals = rows["y"] - found.best().predict(rows, offset=options.get("offset"))
    assert np.sum(weights * residuals**2) == pytest.approx(found.best().rss, rel=1e-9)


@pytest.mark.parametrize("seed", range(100, 110))
def test_several_criteria_share_a_search(seed):
    arguments, options, sizes, oracle = draw(seed)
    names = [str(name) for name in np.random.default_rng(seed).choice(NAMES, 4, replace=False)]
    found = fs.select(*arguments, criterion=names, top=3, **options, **sizes)
    wanted = {fit for name in names for fit in oracle.select(name, 3, **sizes)}
    assert sorted(found.table["terms"]) == sorted(fit.terms for fit in wanted)
    first = found.table[names[0]].to_numpy() * (-1 if names[0] == "adjr2" else 1)
    assert (first[:-1] <= first[1:] + 1e-9).all()
    for name in names:
        assert found.best(name).terms == oracle.select(name, **sizes)[0].terms


@pytest.mark.parametrize("seed", range(4))
def test_ridge(seed):
    X, y = correlated(seed, n=[8, 40][seed % 2], p=8)
    ridge, intercept = [0.01, 2.0][seed // 2], seed != 3
    oracle = Oracle(X, y, intercept=intercept)

    def solve(terms):
        A = oracle.X[:, list(terms)]
        beta = np.linalg.solve(A.T @ A + ridge * np.eye(len(terms)), A.T @ oracle.y)
        return oracle.y - A @ beta, ridge * beta @ beta

    def objective(fit):
        residual, penalty = solve(fit.terms)
        return residual @ residual + penalty

    fits = oracle.models(max_size=4)
    expected = [fit for size in range(5) for fit in oracle.ranked([f for f in fits if f.size == size], objective)[:2]]
    found = fs.subsets(X, y, ridge=ridge, max_size=4, top=2, intercept=intercept)
    assert list(found.table["terms"]) == [fit.terms for fit in expected]
    np.testing.assert_allclose(found.table["objective"], [objective(fit) for fit in expected], rtol=1e-9)
    for row, fit in enumerate(expected):
        residual = solve(fit.terms)[0]
        np.testing.assert_allclose(y - found.model(row).predict(X), residual, atol=1e-8)
        assert found.table["rss"][row] == pytest.approx(residual @ residual)
