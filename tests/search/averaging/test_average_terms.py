"""Averages whose terms are wide, forced or short of rank, against brute force."""

import math

import numpy as np
import pandas as pd
import pytest
from oracles.average_problems import deficient
from oracles.averages import Averager, assert_same_average
from oracles.linear import base, correlated
from scipy.special import betaln

import fastsubset as fs
from fastsubset._search import forced

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


def assert_covers(mixed, expected):
    assert mixed.converged
    assert (np.abs(mixed.inclusion - expected.inclusion) <= 5 * mixed.mc_error + 1e-12).all()
    assert (np.abs(mixed.coef - expected.coef) <= 0.2 * expected.se + 1e-9).all()


@pytest.mark.parametrize("seed", range(12))
def test_terms_that_lack_rank(seed, monkeypatch):
    monkeypatch.setattr(forced, "FEWEST", 1 if seed % 2 else 99)
    formula, frame, options, sizes, oracle = deficient(seed)
    criterion = ["aic", "ebic", "gprior"][seed % 3]
    g = oracle.n if criterion == "gprior" else None
    for within in (5, None):
        fits = within and oracle.window(criterion, within, **sizes)
        expected = oracle.average(criterion, fits, g, **sizes)
        mixed = fs.average(formula, frame, criterion, within=within, top=4096, **options, **sizes)
        assert_same_average(mixed, expected, oracle, ties=True)
    assert_covers(fs.average(formula, frame, criterion, method="sample", tolerance=0.01, **options, **sizes), expected)


@pytest.mark.parametrize("sizes", [{}, {"max_size": 4}, {"min_size": 5, "max_size": 8}])
@pytest.mark.parametrize("include", [[], ["c", "e"]])
def test_a_prior_counts_the_free_terms(include, sizes):
    X, y = correlated(1, 50, 14)
    terms = {"a": [0, 1, 2], "b": [3], "c": [4, 5], "d": [6, 7]} | {name: [8 + j] for j, name in enumerate("efghij")}
    oracle, options = Averager(X, y, terms, include=include), {"groups": terms, "include": include, **sizes}

    def score(_, fit):
        free, held = oracle.counts(fit)
        return oracle.gprior(fit, 9) - 2 * betaln(2 + held, 3 + free - held)

    expected, criterion = oracle.average(score, g=9, **sizes), fs.GPrior(9, fs.BetaBinomialPrior(2, 3))
    assert_same_average(fs.average(X, y, criterion, **options), expected, oracle)
    assert_covers(fs.average(X, y, criterion, method="sample", tolerance=0.01, **options), expected)


def test_forced_columns_as_in_bms():
    """BMS 0.3.5: bms(g="UIP", mprior="random", mprior.size=5, fixed.reg=c(2, 5), mcmc="enumerate")."""
    mixed = fs.average(*correlated(5, 40, 8), fs.GPrior(prior="beta-binomial"), include=[1, 4])
    inclusion = [0.986101092275, 1, 0.399421938113, 0.962145027333, 1, 0.553724965324, 0.396210008279, 0.489698338653]
    np.testing.assert_allclose(mixed.inclusion, inclusion, rtol=1e-10)
    np.testing.assert_allclose(mixed.coef[[1, 4, 5]], [-17.3622826994, 3.19674670559, 22.3438538322], rtol=1e-10)


def test_a_factor_among_more_models_than_can_be_listed():
    X, y, _, _ = base(1, 200, 24)
    mixed = fs.average(X, y, "ebic", groups={"g": [5, 6, 7]})
    assert (mixed.exact, mixed.count) == (True, 2**22)
    near = fs.average(X, y, "ebic", groups={"g": [5, 6, 7]}, within=30)
    np.testing.assert_allclose(mixed.inclusion, near.inclusion, atol=1e-3)


def test_c27_a_forced_factor_does_not_draw_in_noise():
    values = np.random.default_rng(0).normal(size=(1000, 11))
    frame = pd.DataFrame(values, columns=list("yabcdefghij")).assign(unit=(np.arange(1000) // 5).astype(str))
    mixed = fs.average("y ~ .", frame, fs.BIC(prior="beta-binomial"), include=["unit"])
    within = values - values.reshape(200, 5, 11).mean(axis=1).repeat(5, axis=0)
    oracle = Averager(within[:, 1:], within[:, 0])
    expected = oracle.average(lambda o, fit: o.score("bic", fit) + 2 * math.log(math.comb(10, fit.size)))
    np.testing.assert_allclose(mixed.inclusion.drop("unit"), expected.inclusion, rtol=1e-8)
    assert expected.inclusion.max() < 0.5


@pytest.mark.parametrize("options", [{}, {"within": 6}, {"max_size": 15}])
@pytest.mark.parametrize("noise", [1.0, 1e-5])
def test_many_forced_columns_among_the_others(options, noise):
    X, y, e, rng = base(3, 60, 20)
    X, y = X + X @ rng.normal(0, 0.3, (20, 20)), y + (noise - 1) * e
    y += X[:, 1:4].sum(axis=1) - (y - noise * e) * (noise < 1)
    include = [j for j in range(20) if j % 3 != 1]
    oracle = Averager(X, y, include=include)
    free = np.array(oracle.free)
    fits = [oracle.fit({*include, *free[bits >> np.arange(7) & 1 > 0].tolist()}) for bits in range(128)]
    whole = oracle.average("bic", [fit for fit in fits if fit.size <= options.get("max_size", 20)])
    fits = [
        fit
        for fit, score in zip(whole.fits, whole.scores, strict=True)
        if score - whole.scores[0] <= options.get("within", np.inf)
    ]
    mixed = fs.average(X, y, include=include, **options)
    assert_same_average(mixed, oracle.average("bic", fits), oracle, 1e-7)
    band = mixed.predict(X[:5], interval="confidence")
    expected = oracle.average("bic", fits, rows=np.insert(X[:5], 0, 1, axis=1))
    np.testing.assert_allclose(band["upper"] - band["fit"], expected.se * 2.015, rtol=0.003)


def test_an_exact_fit_beside_many_forced_columns(monkeypatch):
    X, y, e, _ = base(4, 40, 18)
    with pytest.warns(fs.FastSubsetWarning, match="exactly"):
        mixed = fs.average(X, y - e, include=list(range(2, 15)))
    monkeypatch.setattr(forced, "FEWEST", 99)
    with pytest.warns(fs.FastSubsetWarning, match="exactly"):
        plain = fs.average(X, y - e, include=list(range(2, 15)))
    np.testing.assert_allclose(mixed.inclusion, plain.inclusion, rtol=1e-4)
    np.testing.assert_allclose(mixed.table["weight"], plain.table["weight"], rtol=1e-4)
