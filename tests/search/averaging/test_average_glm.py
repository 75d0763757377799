"""Sums and samples of the families that need the rows, against a fit of every model."""

import itertools
import pickle

import numpy as np
import pytest
from oracles import families
from oracles.glm import GlmOracle, draw_glm, irls, respond

import fastsubset as fs
from fastsubset._search.averaging import scope
from fastsubset._search.averaging.glm import summing, walker

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(separat|add nothing|adds nothing|constant):fastsubset.FastSubsetWarning"
)
MOMENTS = ("inclusion", "sizes", "coef", "se", "conditional_coef", "conditional_se")


@pytest.fixture(autouse=True)
def never_listed(monkeypatch):
    monkeypatch.setattr(scope, "LISTED", 0)
    monkeypatch.setattr(summing, "_BATCH", 40)
    monkeypatch.setattr(summing, "_LEAST_BATCH", 40)


def listed(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scope, "LISTED", 2**20)
        return fs.average(*arguments, **options)


def data(family, n=150, p=7, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1))
    eta = strength * X[:, :4] @ [0.7, -0.5, 0.25, 0.15]
    if family in ("binomial", "poisson"):
        return X + 3, respond(rng, family, eta)
    if family == "cox":
        ends, leaves = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
        return X, np.column_stack([np.minimum(ends, leaves).round(2) + 0.01, ends < leaves])
    return X, families.draw(family, eta, np.ones(n), rng)


def assert_same(mixed, expected, rtol=1e-6):
    assert (mixed.exact, mixed.method, mixed.count) == (True, "exhaustive", expected.count)
    np.testing.assert_allclose(mixed.table["weight"], expected.table["weight"], rtol=1e-8)
    np.testing.assert_array_equal(np.isinf(mixed.se), np.isinf(expected.se))
    for name in MOMENTS:
        np.testing.assert_allclose(getattr(mixed, name), getattr(expected, name), rtol, 1e-11 * (name == "sizes"))


def assert_covers(sampled, inclusion):
    assert (sampled.method, sampled.converged, sampled.exact) == ("sample", True, False)
    assert (np.abs(sampled.inclusion - inclusion) <= 4.5 * sampled.mc_error + 1e-9).all()


def oracle_inclusion(oracle, criterion):
    fits = oracle.capped()
    scores = np.array([oracle.score(criterion, fit) for fit in fits])
    weights = np.exp((scores.min() - scores) / 2)
    return weights @ np.array([[term in fit.terms for term in oracle.terms] for fit in fits]) / weights.sum()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("strength", [0.3, 2.0], ids=["all matter", "most are negligible"])
def test_every_moment_of_a_sum(family, strength):
    X, y = data(family, 400, strength=strength)
    ones, design = np.ones(len(y)), np.column_stack([np.ones(len(y)), X])
    scores, coef, variance = [], np.zeros((128, 8)), np.zeros((128, 8))
    for row, held in enumerate(which := np.array(list(itertools.product([True], *[[False, True]] * 7)))):
        deviance, eta = irls(family, design[:, held], y, ones, 0 * ones)
        curvature = np.exp(eta) / (1 + np.exp(eta) * (family == "binomial")) ** 2
        coef[row, held] = np.linalg.lstsq(design[:, held], eta)[0]
        variance[row, held] = np.linalg.inv(design[:, held].T * curvature @ design[:, held]).diagonal()
        scores.append(deviance + np.log(len(y)) * held.sum())
    weights = np.exp((min(scores) - np.array(scores)) / 2)
    weights /= weights.sum()
    mixed = fs.average(X, y, "bic", family=family)
    assert (mixed.count, mixed.exact) == (128, True)
    np.testing.assert_allclose(mixed.inclusion, weights @ which[:, 1:], rtol=1e-9)
    np.testing.assert_allclose(mixed.coef, weights @ coef, rtol=1e-7)
    np.testing.assert_allclose(mixed.se**2, weights @ (variance + (coef - weights @ coef) ** 2), rtol=1e-6)


@pytest.mark.parametrize("seed", range(16))
def test_sums_with_factors_dependences_constraints_and_separation(seed):
    X, y, options, oracle = draw_glm(seed, 6)
    mixed = pickle.loads(pickle.dumps(fs.average(X, y, "aic", threads=1 + seed % 2, **options)))
    np.testing.assert_allclose(mixed.inclusion, oracle_inclusion(oracle, "aic"), atol=1e-8)
    assert_same(mixed, listed(X, y, "aic", **options))


RULES = {
    "requires": {"requires": {4: [0], 5: [4, 6]}},
    "signs": {"signs": {1: +1, 4: -1, 5: +1}},
    "max_correlation": {"max_correlation": 0.3},
    "sizes": {"min_size": 2, "max_size": 4, "include": [6]},
    "surcharge": {"groups": {"g": [4, 5, 6]}, "criterion": fs.BIC(prior="beta-binomial")},
}
FAMILIES = {
    "probit": {"family": "binomial", "link": "probit"},
    "gamma": {"family": "gamma"},
    "negative_binomial": {"family": fs.NegativeBinomial(theta=families.THETA)},
    "poisson": {"family": "quasipoisson", "criterion": fs.QAIC(1.7)},
    "cox": {"family": "cox"},
}
CASES = [("binomial", {"family": "binomial"} | rules) for rules in RULES.values()] + list(FAMILIES.items())


@pytest.mark.parametrize(("family", "options"), CASES, ids=[*RULES, *FAMILIES])
def test_sums_and_samples_of_each_family_and_constraint(family, options):
    (X, y), options = data(family), {"criterion": "aic"} | options
    expected = listed(X, y, **options)
    assert_same(fs.average(X, y, **options), expected)
    sampled = fs.average(X, y, method="sample", tolerance=0.01, **options)
    assert_covers(sampled, expected.inclusion)
    assert ((sampled.coef - expected.coef).abs() <= 5 * sampled.coefficients["coef_mc_error"] + 1e-4).all()
    np.testing.assert_allclose(sampled.table["weight"], expected.table["weight"], rtol=0.05)


def test_a_theta_fitted_for_each_model():
    (X, y), options = data("negative_binomial", p=5), {"criterion": "aic", "family": "negative_binomial"}
    expected = listed(X, y, **options)
    assert_same(fs.average(X, y, **options), expected)
    assert_covers(fs.average(X, y, method="sample", tolerance=0.02, **options), expected.inclusion)


def test_a_term_of_next_to_no_weight_keeps_its_conditional_average():
    X, y = data("poisson", 300, 19, strength=1.5)
    options = {"family": "poisson", "groups": {"wide": list(range(5, 19))}}
    mixed = fs.average(X, y, **options)
    assert 0 < mixed.inclusion["wide"] < 1e-12
    assert_same(mixed, listed(X, y, **options))


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_samples_where_few_rows_spoil_the_surrogate(seed):
    X, y, options, oracle = draw_glm(seed, 6)
    assert_covers(fs.average(X, y, "aic", method="sample", tolerance=0.02, **options), oracle_inclusion(oracle, "aic"))


@pytest.mark.parametrize("skew", [1.0, 5.0], ids=["paths mend it", "screened steps mend it"])
def test_a_wrong_surrogate_changes_no_weight(skew, monkeypatch):
    def wrong(target, *_):
        target.rule.offset[:] += skew / 2 * np.arange(len(target.rule.offset))
        return target

    X, y = data("binomial", p=5)
    monkeypatch.setattr(walker, "calibrated", wrong)
    sampled = fs.average(X, y, "aic", family="binomial", method="sample", tolerance=0.01)
    assert_covers(sampled, oracle_inclusion(GlmOracle("binomial", X, y), "aic"))


def test_many_terms_are_sampled_alike_on_any_threads():
    X, y = data("binomial", 300, 30)
    one, other, third = (
        fs.average(X, y, family="binomial", tolerance=0.02, **own)
        for own in ({"threads": 1}, {"threads": 3}, {"seed": 1})
    )
    assert (one.method, one.converged, one.count) == ("sample", True, other.count)
    np.testing.assert_allclose(one.inclusion, other.inclusion, rtol=1e-12)
    np.testing.assert_allclose(one.se, other.se, rtol=1e-9)
    assert not np.allclose(one.inclusion, third.inclusion, rtol=1e-6)
    assert pickle.loads(pickle.dumps(one)).predict(X[:3]) == pytest.approx(third.predict(X[:3]), abs=0.01)


def test_a_cumulative_set_is_that_of_the_list():
    X, y = data("binomial")
    assert_same(*(way(X, y, "aic", family="binomial", within="90%") for way in (fs.average, listed)))


def test_a_sum_that_is_cut_short_says_so_and_has_the_best_model(monkeypatch):
    X, y = data("binomial")
    monkeypatch.setattr(summing, "time_left", lambda: 0.0)
    mixed = fs.average(X, y, family="binomial", method="exhaustive", top=3)
    assert (mixed.exact, mixed.count) == (False, 3)
    assert mixed.table["weight"].sum() == pytest.approx(1)
