"""Signs, in every engine, against every subset."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracles.columns import Definitions
from oracles.constraints import SignedCoxOracle, SignedGlmOracle, SignedOracle, respond
from oracles.families import THETA
from oracles.glm import GlmOracle
from oracles.linear import assert_matches, correlated

import fastsubset as fs
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.engines.signed import SignedEngine

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")
FAMILIES = {
    "binomial": {"family": "binomial"},
    "poisson": {"family": "poisson"},
    "probit": {"family": "binomial", "link": "probit"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "gamma": {"family": "gamma"},
    "negative_binomial": {"family": fs.NegativeBinomial(THETA)},
}


def some_signs(rng, p, share=0.6):
    return {j: int(rng.choice([-1, 1])) for j in range(p) if rng.random() < share or j == 2}


def drawn(seed, p=9):
    """X, y, the options and the oracle, with a mix of the other constraints and of dependent columns."""
    rng, (X, y) = np.random.default_rng([seed, 1]), correlated(seed, 40, p)
    options, rules, terms = {"signs": some_signs(rng, p)}, {}, {j: [j] for j in range(p)}
    if seed % 5 == 1:
        X[:, 5] = -2 * X[:, 2] if seed % 2 else X[:, 2] - X[:, 3] * X[:, 2].std() / X[:, 3].std()
    if seed % 4 == 2:
        options["groups"] = {"g": [0, 1]}
        terms = {"g": [0, 1]} | {j: [j] for j in range(2, p)}
    if seed % 3 == 1:
        options |= {"requires": {3: [2], 4: [3]}, "exclusive": [[6, 7]]}
        rules |= {"needs": [(3, 2), (4, 3), (4, 2)], "exclusive": [[6, 7]]}
    if seed % 7 == 3:
        options["include"] = rules["include"] = [8]
    if seed % 6 == 5:
        options["intercept"] = rules["intercept"] = False
    return X, y, options | {"threads": 1}, SignedOracle(X, y, terms, signs=options["signs"], **rules)


@pytest.mark.parametrize("seed", range(24))
def test_least_squares_matches_every_subset(seed):
    X, y, options, oracle = drawn(seed)
    if not (fits := oracle.models()):
        with pytest.raises(fs.UsageError, match="No model"):
            fs.subsets(X, y, **options)
        return
    oracle.models = lambda *_, **__: fits
    for top in (1, 3):
        assert_matches(fs.subsets(X, y, top=top, **options), oracle.subsets(top))
        assert_matches(fs.select(X, y, "aic", top=top, **options), oracle.select("aic", top))
    expected, mixed = oracle.average("aic"), fs.average(X, y, "aic", **options)
    np.testing.assert_allclose(mixed.inclusion, expected.inclusion, atol=1e-9)
    np.testing.assert_allclose(mixed.coef, expected.coef, rtol=1e-7, atol=1e-9)
    window = oracle.average("aic", expected.fits[: np.count_nonzero(expected.scores <= expected.scores[0] + 4)])
    np.testing.assert_allclose(fs.average(X, y, "aic", within=4, **options).inclusion, window.inclusion, atol=1e-9)


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_column_criteria(seed):
    X, y, options, oracle = drawn(seed)
    definitions, fits = Definitions(oracle), oracle.models()
    for name in ("tic", "press"):
        assert_matches(fs.select(X, y, name, top=2, **options), oracle.ranked(fits, getattr(definitions, name))[:2])


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(FAMILIES)))
def test_families_match_every_subset(seed, kind):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((150, 8)) + rng.standard_normal((150, 1))
    y = respond(kind, X @ np.array([0.4, -0.4, 0.3, -0.2, 0, 0, 0.1, 0]), rng)
    X[:, 7] = -X[:, 2] if seed % 2 else X[:, 7]
    signs = some_signs(rng, 8) | {0: -1, 2: -1}
    oracle = SignedGlmOracle(kind, X, y, signs=signs, needs=[(6, 5)])
    for top in (1, 2):
        table = fs.subsets(X, y, signs=signs, requires={6: 5}, top=top, **FAMILIES[kind]).table
        assert list(table["terms"]) == [fit.terms for fit in oracle.subsets(top)]
    if kind in ("binomial", "poisson"):
        plain, valid = GlmOracle(kind, X, y), oracle.models()
        expected = oracle.ranked(valid, lambda fit: fit.rss + 2 * plain.trace(fit.terms))[0]
        assert fs.select(X, y, "tic", signs=signs, requires={6: 5}, family=kind).best().terms == expected.terms
    for method in ("exhaustive", "stepwise", "backward"):
        best = fs.select(X, y, "aic", signs=signs, requires={6: 5}, method=method, **FAMILIES[kind]).best()
        assert oracle.allows(best.terms)


def test_cox_matches_every_subset():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 8)) + rng.standard_normal((100, 1))
    y = np.column_stack([rng.exponential(np.exp(X[:, :3] @ [-0.6, 0.4, -0.4])), rng.random(100) < 0.8])
    signs = {0: -1, 1: -1, 2: -1, 5: 1}
    table = fs.subsets(X, y, family="cox", signs=signs, top=2).table
    assert list(table["terms"]) == [fit.terms for fit in SignedCoxOracle(X, y, signs=signs).subsets(2)]


@pytest.mark.parametrize("kind", ["binomial", "probit"])
def test_a_forced_term_that_the_data_oppose_leaves_no_model(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 40))
    y = respond(kind, X[:, 0] + 0.5 * X[:, 1], rng)
    for response, family in ((y, FAMILIES[kind]), (X[:, 0] + y, {})):
        with pytest.raises(fs.UsageError, match="No model"):
            fs.select(X, response, include=0, signs={0: -1}, **family)


@pytest.mark.parametrize("kind", ["gaussian", "theta", *FAMILIES])
def test_the_bounds_lose_no_model_that_sifting_finds(kind, monkeypatch):
    """With enough terms for the additive bound, which every subset of a few never reaches."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((400, 11 if kind == "theta" else 14)) + 0.7 * rng.standard_normal((400, 1))
    eta = X[:, :6] @ [0.5, -0.5, 0.3, -0.3, 0.2, -0.2]
    y = (
        eta + rng.standard_normal(400)
        if kind == "gaussian"
        else respond(kind.replace("theta", "negative_binomial"), eta, rng)
    )
    family = {"family": "negative_binomial"} if kind == "theta" else FAMILIES.get(kind, {})
    options = {"signs": {0: 1, 3: -1 if kind == "theta" else 1, 4: -1, 9: 1, 10: -1}, "top": 3, **family}
    bounded = list(fs.select(X, y, "aic", **options).table["terms"])
    monkeypatch.setattr("fastsubset._search.best.SignedLinearEngine", LinearEngine)
    monkeypatch.setattr("fastsubset._search.best.under_signs", SignedEngine)
    assert bounded == list(fs.select(X, y, "aic", **options).table["terms"])


def test_a_later_copy_wins_when_the_earlier_has_the_wrong_sign():
    X, y = correlated(3, 60, 9)
    y = y + 5 * X[:, 0] / X[:, 0].std()
    X[:, 8] = X[:, 0]
    assert 8 in fs.select(X, y, signs={0: -1}).best().terms
    assert 0 in fs.select(X, y).best().terms


def test_a_zero_coefficient_agrees_with_either_sign():
    X = np.array([[a, b, c] for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)], float)
    y = X[:, 0] + 0.1 * X.prod(axis=1)
    for sign in (1, -1):
        assert fs.select(X, y, include=[1], signs={1: sign, 0: 0}).best().terms == (0, 1)


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
@pytest.mark.parametrize("seed", [0, 2, 4, 7])
def test_walks_visit_only_models_with_the_signs(seed, method):
    X, y, options, oracle = drawn(seed)
    terms = list(fs.subsets(X, y, method=method, **options).table["terms"])
    assert any(terms)
    assert all(map(oracle.allows, terms))


def test_the_sampler_agrees_with_the_sum():
    X, y, options, oracle = drawn(0)
    mixed = fs.average(X, y, "aic", method="sample", tolerance=0.01, **options)
    np.testing.assert_allclose(mixed.inclusion, oracle.average("aic").inclusion, atol=0.04)


def test_moments_executors_and_checkpoints(tmp_path):
    X, y, options, oracle = drawn(0)
    expected, path = oracle.subsets(), tmp_path / "search.json"
    assert_matches(fs.subsets(fs.Moments().update(X, y), **options), expected)
    with ThreadPoolExecutor(2) as pool:
        assert_matches(fs.subsets(X, y, executor=pool, **options), expected)
    for _ in range(2):
        assert_matches(fs.subsets(X, y, checkpoint=path, **options), expected)
    for other in (None, {2: -options["signs"][2]}):
        with pytest.raises(fs.UsageError, match="differs in signs"):
            fs.subsets(X, y, checkpoint=path, signs=other)


def test_each_resample_keeps_to_the_signs():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 4))
    y = 2 * X[:, 0] + 2 * X[:, 1] + rng.standard_normal(80)
    assert fs.stability(X, y, signs={0: -1, 1: 1}, resamples=5).inclusion.to_numpy().ravel()[:2].tolist() == [0, 1]
    assert 0 not in fs.select(X, y, fs.EIC(resamples=5), signs={0: -1}).best().terms


def test_names():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.standard_normal(90), "g": list("abc") * 30})
    frame["y"] = frame.x**2 + 3 * (frame.g == "b") + 0.1 * rng.standard_normal(90)

    def terms(signs, **options):
        return fs.select("y ~ I(x**2) + g", frame, signs=signs, **options).best().terms

    (level,) = (name for name in fs.select("y ~ g", frame).best().coef.index if "b]" in name)
    assert terms({level: 1, "I(x^2)": 1}) == terms(None)
    assert terms({level: -1}) == terms({level: -1}, exclude="g") == terms(None)[:1]
    faults = {"Name its coefficients": {"g": 1}, "not a coefficient": {"z": 1}, "Use .1, -1": {level: 2}}
    for message, signs in (faults | {"must map": ["x"], "intercept": {"Intercept": 1}}).items():
        with pytest.raises(fs.UsageError, match=message):
            terms(signs)
