"""Cox models against every subset's own fit."""

import numpy as np
import pandas as pd
import pytest
from oracles.cox import Likelihood
from test_glm_search import COUNTING

import fastsubset as fs
from fastsubset._family.risk_sets import _draws
from fastsubset._search.engines import glm as engine

pytestmark = pytest.mark.filterwarnings("ignore:There is separation", "ignore:Redundant")

FORMULA, ROLES = "Surv(t, dead) ~ . + strata(site)", {"weights": "w", "frequencies": "k", "offset": "o"}
KINDS = ["plain", "indicators", "outliers", "dependent", "no events", "first to die", "in order", "within strata"]


def drawn(kind, seed, n, p):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) * rng.choice([0, 1, 3])
    if kind == "indicators":
        X = 1.0 * (rng.random((n, p)) < rng.uniform(0.02, 0.5, p))
    if kind == "outliers":
        X = rng.standard_t(1.5, size=(n, p))
    if kind == "dependent":
        X[:, 3], X[:, 2] = X[:, 0] + X[:, 1], X[:, 4]
    eta = X @ (rng.normal(size=p) * (rng.random(p) < 0.5)) * rng.choice([0.1, 0.4, 1.5])
    t = (np.log(rng.exponential(size=n)) - eta).argsort().argsort()
    dead = (rng.random(n) < rng.choice([0.5, 0.8, 1])) | (t < 3)
    t, site = t // rng.choice([1, 2, n // 5]), rng.integers(rng.choice([1, 3, n // 6]), size=n)
    special = {"no events": ~dead * rng.uniform(1, 2, n) * (rng.random(n) < 0.5), "in order": -t}
    special |= {"first to die": dead & (t <= np.quantile(t, 0.2)), "within strata": site / 10}
    if kind in special:
        X[:, 2] = special[kind]
    own = {"w": rng.uniform(0.2, 3, n) ** (seed % 2), "k": rng.integers(1, 2 + seed % 3, n), "o": rng.normal(size=n)}
    return pd.DataFrame(X).add_prefix("x").assign(t=t, dead=dead, site=site, **own)


def likelihood(frame):
    return Likelihood(*(frame[name].to_numpy() for name in ("t", "dead", "site", "w", "k", "o")))


def columns(frame):
    return frame.filter(like="x").to_numpy()


def numbers(terms):
    return tuple(int(term[1:]) for term in terms)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_every_model_has_the_oracles_likelihood_and_flag(kind, seed):
    frame = drawn(kind, seed, (14, 24)[seed], 5)
    oracle = likelihood(frame)
    fits, table = oracle.every_subset(columns(frame)), fs.select(FORMULA, frame, "bic", top=32, **ROLES).table
    assert sorted(map(numbers, table["terms"])) == sorted(fits)
    for terms, bic, separated in zip(table["terms"], table["bic"], table["separated"], strict=True):
        fit = fits[numbers(terms)]
        assert bic == pytest.approx(oracle.score(fit, "bic"), abs=1e-6)
        assert separated == oracle.separates(columns(frame)[:, numbers(terms)])


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "tic"])
@pytest.mark.parametrize("seed", range(2))
def test_the_winners_have_the_oracles_scores_estimates_and_curves(criterion, seed):
    frame = drawn("plain", seed + 4, 40, 6)
    oracle, X = likelihood(frame), columns(frame)
    fits = oracle.every_subset(X)
    order = sorted(fits, key=lambda held: oracle.score(fits[held], criterion))[:3]
    result = fs.select(FORMULA, frame, criterion, top=3, **ROLES)
    assert result.proven
    assert list(map(numbers, result.table["terms"])) == order
    np.testing.assert_allclose(result.table[criterion], [oracle.score(fits[held], criterion) for held in order])
    for row, held in enumerate(order):
        model, fit, times = result.model(row), fits[held], [0, 1, 2.5, 9, 1e9]
        np.testing.assert_allclose(model.coef, fit.coef, rtol=1e-7)
        np.testing.assert_allclose(model.se, np.sqrt(fit.covariance.diagonal()), rtol=1e-5)
        eta = X[:, held] @ fit.coef
        relative = eta - np.average(eta, weights=frame["w"] * frame["k"]) + frame["o"]
        np.testing.assert_allclose(model.predict(frame), np.exp(relative), rtol=1e-6)
        curves = [oracle.survival(eta, eta[i] + frame["o"][i], frame["site"][i], times) for i in range(4)]
        np.testing.assert_allclose(model.predict(frame[:4], times=times), curves, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "n"), [(0, 25), (5, 300)])
def test_the_search_prunes_no_winner(kind, seed, n, monkeypatch):
    """The average fits every model, and the test above checks those fits."""
    frame = drawn(kind, seed, n, 9)
    every = fs.average(FORMULA, frame, "aic", top=512, max_size=9, **ROLES).table
    for top in (1, 6):
        np.testing.assert_allclose(
            fs.select(FORMULA, frame, "aic", top=top, max_size=9, **ROLES).table["aic"], every["aic"][:top]
        )
    least = every.groupby("size")["deviance"].min()
    for tactics in (engine.TACTICS, COUNTING):
        monkeypatch.setattr(engine, "TACTICS", tactics)
        np.testing.assert_allclose(fs.subsets(FORMULA, frame, **ROLES).table["deviance"], least, atol=1e-7)


def test_factors_interactions_and_constraints():
    frame = drawn("plain", 3, 50, 3).assign(g=np.resize(list("abc"), 50))
    X = np.column_stack([columns(frame), frame["g"] == "b", frame["g"] == "c", frame["x0"] * frame["x1"]])
    oracle, names = likelihood(frame), ["x0", "x1", "x2", "g", "x0:x1"]
    fits = oracle.every_subset(X, [[0], [1], [2], [3, 4], [5]])
    expected = {
        tuple(names[term] for term in held): oracle.score(fit, "aic")
        for held, fit in fits.items()
        if (4 not in held or {0, 1} <= set(held)) and not {2, 3} <= set(held) and (0 not in held or fit.coef[0] > 0)
    }
    formula = "Surv(t, dead) ~ x0 * x1 + x2 + g + strata(site) - 1"
    table = fs.select(formula, frame, "aic", top=32, exclusive=[["x2", "g"]], signs={"x0": 1}, **ROLES).table
    assert dict(zip(table["terms"], table["aic"], strict=True)) == pytest.approx(expected)


def test_the_answer_does_not_depend_on_how_the_rows_are_written():
    frame = drawn("plain", 5, 120, 8)
    expected = fs.subsets(FORMULA, frame, **ROLES).table
    unseen = frame[:5].assign(site=99, dead=False)
    variants = [
        frame.sample(frac=1, random_state=0),
        frame.loc[frame.index.repeat(frame["k"])].assign(k=1),
        frame.assign(t=np.sqrt(frame["t"]) * 1e-9, dead=frame["dead"] + 1, site=frame["site"].map("s{}".format)),
        frame.assign(t=(frame["t"] + 1 + frame["w"]) - frame["w"]),  # ties but for rounding
        frame.assign(
            x0=frame["x0"] * -1e9, x1=frame["x1"] + 1e5 * (1 + frame["site"]), o=frame["o"] + 900 * frame["site"]
        ),
        pd.concat([frame, unseen, frame[:5].assign(w=0.0)]),
    ]
    for variant in variants:
        table = fs.subsets(FORMULA, variant, **ROLES).table
        assert list(table["terms"]) == list(expected["terms"])
        np.testing.assert_allclose(table["deviance"], expected["deviance"], rtol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 32, 33, 45, 64, 65, 1000, 1_234_567])
def test_the_quadrature_of_a_large_tie_is_exact(count):
    _, fractions, shares = _draws(np.array([0.0, count]))
    assert len(shares) <= 200
    for others in (0.0, 1e-3, 5.0):
        exact = np.log(others + np.arange(1, count + 1) / count).mean()
        assert shares @ np.log(others + fractions) == pytest.approx(exact, rel=1e-13, abs=1e-15)


def test_large_ties_and_fractional_frequencies():
    frame = drawn("plain", 1, 20, 2).assign(t=np.arange(20) % 3, site=0, k=np.arange(20) + 5)
    fit, options = likelihood(frame).fit(columns(frame)), {"include": ["x0", "x1"], **ROLES}
    model = fs.select(FORMULA, frame, **options).best()
    assert model.loglik == pytest.approx(fit.loglik, rel=1e-12)
    assert model.score("tic") == pytest.approx(2 * fit.penalty - 2 * fit.loglik, rel=1e-9)
    for change in (-1e-9, 1e-9):
        near = fs.select(FORMULA, frame.assign(k=frame["k"] + change), **options).best()
        assert near.loglik == pytest.approx(fit.loglik, rel=1e-7)


def test_an_infinite_estimate_is_flagged_and_the_others_keep_their_limits():
    frame = drawn("plain", 0, 80, 2).assign(dead=np.arange(80) % 4 > 0)
    frame["x2"] = 1.0 * (np.arange(80) % 8 == 0)
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        model = fs.select(FORMULA, frame, include=["x0", "x1", "x2"], **ROLES).best()
    rest = frame[frame["x2"] == 0]
    fit = likelihood(rest).fit(columns(rest)[:, :2])
    assert model.separated
    assert model.loglik == pytest.approx(fit.loglik)
    np.testing.assert_allclose(model.coef[:2], fit.coef, rtol=1e-6)
    np.testing.assert_allclose(model.se, [*np.sqrt(fit.covariance.diagonal()), np.inf], rtol=1e-5)


def test_an_average_mixes_the_models_curves():
    frame, times = drawn("plain", 7, 60, 4), [1, 5, 20]
    oracle, X = likelihood(frame), columns(frame)
    fits = oracle.every_subset(X)
    scores = np.array([oracle.score(fit, "bic") for fit in fits.values()])
    weights, etas = np.exp((scores.min() - scores) / 2), [X[:, held] @ fit.coef for held, fit in fits.items()]
    curves = [oracle.survival(eta, eta[0] + frame["o"][0], frame["site"][0], times) for eta in etas]
    mixed = fs.average(FORMULA, frame, top=2, **ROLES)
    np.testing.assert_allclose(mixed.predict(frame[:1], times=times)[0], weights @ curves / weights.sum(), rtol=1e-7)
    assert fs.average(FORMULA, frame, within="occam", **ROLES).count == (weights >= 1 / 20).sum()


def test_held_out_error_is_the_cross_validated_partial_likelihood():
    frame, folds = drawn("plain", 2, 45, 3), np.arange(45) % 3
    errors, X = fs.cross_validate(FORMULA, frame, "aic", folds=folds, **ROLES).errors["aic"], columns(frame)
    for fold in range(3):
        oracle = likelihood(frame[folds != fold])
        held, fit = min(oracle.every_subset(X[folds != fold]).items(), key=lambda one: oracle.score(one[1], "aic"))
        added = fit.loglik - likelihood(frame).loglik(X[:, held] @ fit.coef)
        assert errors[fold] == pytest.approx(2 * added / frame["k"][folds == fold].sum())
