"""Huge counts, trials, weights and offsets, against fits in 50 digits; and coefficients without an estimate."""

import math
import pickle
from decimal import Decimal, localcontext
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from oracles.glm import precise_fit
from scipy.special import expit

import fastsubset as fs
from fastsubset._family.families import BINOMIAL, POISSON
from fastsubset._fitting.glm import glm_problem
from fastsubset._input import prepare
from fastsubset._search import Controls
from fastsubset._search.engines.glm import GlmEngine
from fastsubset._search.goals.by_fit import BestBySize
from fastsubset._search.run.driver import search

KINDS = ["counts", "exposures", "weights", "mixed", "trials", "rare successes", "rare failures"]


def huge(kind, seed=0, n=24, p=4, size=1e13):
    """The family, X, the successes, the trials, the offset, and the response and options that say the same."""
    rng = np.random.default_rng(seed)
    X, offset, trials = rng.standard_normal((n, p)), np.zeros(n), np.full(n, size)
    faint = size**-0.5 * 0.5 * X[:, 1]
    if kind in KINDS[4:]:
        eta = 0.5 * X[:, 0] + (faint if kind == "trials" else np.log(8 / size))
        y = rng.binomial(int(size), expit(eta)) * 1.0
        y = size - y if kind == "rare failures" else y
        return "binomial", X, y, trials, offset, np.column_stack([y, size - y]), {}
    eta = np.log(size) + 0.5 * X[:, 0] + faint
    if kind == "exposures":
        offset = eta - faint
    if kind == "mixed":
        X[:, 2] = np.arange(n) < 6
        eta[:6] += np.log(4 / size)
    y = rng.poisson(np.exp(eta)) * 1.0
    if kind == "weights":
        return "poisson", X, y, trials, offset + np.log(size), y / size, {"weights": trials}
    return "poisson", X, y, trials, offset, y, {"offset": offset}


@pytest.mark.parametrize("kind", KINDS)
def test_huge_counts_have_the_deviances_and_the_winner_of_exact_arithmetic(kind):
    family, X, y, trials, offset, response, options = huge(kind)
    fits = {
        held: precise_fit(family, np.column_stack([np.ones(len(y)), X[:, held]]), y, trials, offset)
        for size in range(5)
        for held in combinations(range(4), size)
    }
    table = fs.subsets(X, response, family=family, top=6, **options).table
    assert len(table) == 16
    assert not table.separated.any()
    np.testing.assert_allclose(table.deviance, [fits[terms][0] for terms in table.terms], rtol=1e-8)
    winner = min(fits, key=lambda held: fits[held][0] + 2 * len(held))
    best = fs.select(X, response, "aic", family=family, **options).best()
    assert (best.terms, best.proven) == (winner, True)
    np.testing.assert_allclose(best.se, np.sqrt(fits[winner][1].diagonal()), rtol=1e-6)
    weights = {held: math.exp((fits[winner][0] - fit[0]) / 2 - len(held)) for held, fit in fits.items()}
    inclusion = [sum(weights[held] for held in fits if j in held) / sum(weights.values()) for j in range(4)]
    mixed = fs.average(X, response, "aic", family=family, **options)
    np.testing.assert_allclose(mixed.inclusion, inclusion, atol=max(1e-6, np.spacing(best.score("aic")) / 8))
    by_tic = fs.select(X, response, "tic", family=family, top=16, **options).table.tic
    assert (np.diff(by_tic) >= -2 * np.spacing(by_tic[0])).all()


@pytest.mark.parametrize("kind", KINDS)
def test_bounds_still_prune_at_huge_counts(kind):
    family, X, *_, response, options = huge(kind, 1, n=80, p=12)
    problem = glm_problem(
        prepare(X, response, family=family, **options).problem, (POISSON, BINOMIAL)[kind in KINDS[4:]]
    )
    engine, goal = GlmEngine(problem, range(13)), BestBySize(problem, range(13), 1)
    engine.warm_start = lambda *_: iter(())
    assert search(engine, goal, Controls(1)).nodes < 2**12 / 6
    which = (np.arange(2**12)[:, None] >> np.arange(12) & 1).astype(bool)
    deviance = engine.fitter().fits(which).deviance
    np.testing.assert_allclose(
        goal.models().deviance, [deviance[which.sum(1) == k].min() for k in range(13)], rtol=1e-9
    )


def test_the_likelihood_s_constant_keeps_its_digits():
    def log_factorial(count):
        if count < 500:
            return Decimal(math.factorial(count)).ln()
        x = Decimal(count)
        return x * x.ln() - x + (x * Decimal(2 * math.pi)).ln() / 2 + 1 / (12 * x) - 1 / (360 * x**3)

    def x_log_x(count):
        return count * Decimal(count or 1).ln()

    counts, total = [0, 1, 7, 99, 100, 101, 10**6, 10**13, 10**14 - 3, 10**14], 10**14
    with localcontext(prec=50):
        poisson = [float(x_log_x(y) - y - log_factorial(y)) for y in counts]
        binomial = [
            float(sum(sign * (x_log_x(y) - log_factorial(y)) for sign, y in ((1, s), (1, total - s), (-1, total))))
            for s in counts
        ]
    y, ones = np.array(counts, float), np.ones(len(counts))
    np.testing.assert_allclose(POISSON.log_saturated(y, ones), poisson, atol=1e-12, rtol=0)
    np.testing.assert_allclose(BINOMIAL.log_saturated(y / total, ones * total), binomial, atol=1e-12, rtol=0)


def test_a_family_s_deviance_of_other_rows_keeps_its_digits():
    y = np.array([1e13, 0.0])
    np.testing.assert_allclose(POISSON.deviance(y, np.log([1e13 + 1e7, 3])), [10, 6], rtol=1e-6)
    shares = np.array([0.5, 0, 1])
    np.testing.assert_allclose(
        1e14 * BINOMIAL.deviance(shares, np.array([2e-7, -40, 40])), [1, 8.4967e-4, 8.4967e-4], 1e-4
    )


def test_among_huge_counts_only_the_separated_coefficient_has_no_estimate():
    _, X, y, *_ = huge("mixed")
    X[:, 3], y[6:9] = np.isin(np.arange(24), [6, 7, 8]), 0
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        model = fs.select(X, y, "aic", family="poisson", include=[0, 1, 2, 3]).best()
    rest = X[:, 3] == 0
    deviance, covariance = precise_fit(
        "poisson", np.column_stack([np.ones(21), X[rest, :3]]), y[rest], y[rest], np.zeros(21)
    )
    assert model.deviance == pytest.approx(deviance, rel=1e-7)
    np.testing.assert_allclose(model.se, [*np.sqrt(covariance.diagonal()), np.inf], rtol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_an_average_has_no_finite_error_where_a_model_has_none(family):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.normal(size=90), "z": rng.normal(size=90), "g": np.tile(list("abc"), 30)})
    frame["y"] = (rng.random(90) < expit(frame.x)) * (frame.g != "c") * 1
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        mixed = pickle.loads(pickle.dumps(fs.average("y ~ x + z + g", frame, "aic", family=family)))
    endless = [label for label, se in mixed.best().se.items() if se == np.inf]
    assert len(endless) == 1
    for errors in (mixed.se, mixed.conditional_se):
        assert errors[endless[0]] == np.inf
        assert (errors.drop(endless) < 1).all()
    reach = mixed.predict(frame[:3], scale="link", interval="confidence").upper
    assert np.isinf(reach).tolist() == [False, False, True]
    assert "inf" in str(mixed)
