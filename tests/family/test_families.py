"""The links that are not canonical, gamma, the negative binomial and the quasi families."""

import json
import pickle
from itertools import combinations

import numpy as np
import pytest
from oracles import families as oracle
from scipy import special

import fastsubset as fs
from fastsubset._family.gamma import FittedShape
from fastsubset.sklearn import BestSubsetClassifier, BestSubsetRegressor

OPTIONS = {
    "probit": {"family": "binomial", "link": "probit"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "gamma": {"family": "gamma"},
    "negative_binomial": {"family": fs.NegativeBinomial(theta=oracle.THETA)},
}
each_kind = pytest.mark.parametrize("kind", OPTIONS)


def problem(kind, seed=0, n=150, p=4, weighted=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    weights = rng.integers(1, 6, n).astype(float) if weighted else np.ones(n)
    return X, oracle.draw(kind, X[:, :3] @ [0.5, -0.4, 0.15] - 0.2, weights, rng), weights


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_every_subset(kind, seed):
    X, y, weights = problem(kind, seed, p=8 if seed == 0 else 6, weighted=seed == 1)
    offset, intercept = 0.3 * np.cos(np.arange(len(y))) * (seed > 0), seed != 2
    truth = oracle.every_loglik(kind, X, y, weights, offset, intercept)
    options = OPTIONS[kind] | {"weights": weights, "offset": offset, "intercept": intercept}
    for criterion, price in (("aic", 2), ("bic", np.log(len(y)))):
        scores = {held: price * (len(held) + intercept + (kind == "gamma")) - 2 * one for held, one in truth.items()}
        found, best = fs.select(X, y, criterion, top=5, **options), sorted(scores, key=scores.get)[:5]
        assert found.proven
        assert list(found.table["terms"]) == best
        np.testing.assert_allclose(found.table[criterion], [scores[held] for held in best], rtol=1e-9)
    by_size = [max((held for held in truth if len(held) == size), key=truth.get) for size in range(X.shape[1] + 1)]
    assert list(fs.subsets(X, y, **options).table["terms"]) == by_size


@each_kind
def test_the_bounds_prune_and_lose_no_winner(kind):
    X, y, _ = problem(kind, n=300, p=10)
    whole = fs.select(X, y, "aic", top=1024, **OPTIONS[kind]).table
    assert list(fs.select(X, y, "aic", top=3, **OPTIONS[kind]).table["terms"]) == list(whole["terms"][:3])
    assert fs.select(*problem(kind, n=1000, p=36)[:2], **OPTIONS[kind]).proven  # 2^36 models could not be listed


@each_kind
def test_the_other_functions(kind):
    (X, y, _), options = problem(kind), OPTIONS[kind]
    found = fs.select(X, y, top=16, **options)
    model = pickle.loads(pickle.dumps(found)).best()
    refit = model.to_statsmodels(X, y)
    np.testing.assert_allclose([refit.params, refit.bse], [model.coef, model.se], rtol=1e-4)
    assert refit.llf == pytest.approx(model.loglik)
    assert f"{model.link} link" in str(model.summary())
    assert json.loads(found.to_json())["family"] == model.family
    assert fs.select(X, y, method="stepwise", **options).best().terms == model.terms

    mixed, models = fs.average(X, y, **options), [found.model(row) for row in range(16)]
    weights = special.softmax(-found.table["bic"].to_numpy() / 2)
    np.testing.assert_allclose(mixed.predict(X), weights @ [one.predict(X) for one in models])
    assert mixed.dispersion == pytest.approx(weights @ [one.dispersion for one in models])

    errors = fs.cross_validate(X, y, folds=3, **options).table["error"]
    assert model.deviance / len(y) < errors[model.size] < errors[0]
    assert fs.stability(X, y, resamples=4, **options).count == 4
    study = fs.simulate(X, truth=model, replicates=4, **options)
    assert (study.table["error"].between(0, 0.2)).all()


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("outcome", [0, 1])
def test_separation_is_flagged_under_any_link(link, outcome):
    X, y, _ = problem(link, p=3)
    rare = np.arange(len(y)) < 6
    y[rare] = outcome
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        model = fs.subsets(np.column_stack([X, rare]), y, **OPTIONS[link]).best(size=4)
    rest = fs.subsets(X[~rare], y[~rare], **OPTIONS[link]).best(size=3)
    assert (model.separated, rest.separated) == (True, False)
    assert model.deviance == pytest.approx(rest.deviance, rel=1e-9)
    np.testing.assert_allclose(model.se, [*rest.se, np.inf], rtol=1e-5)
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        whole = fs.select(X, X[:, 0] > outcome, **OPTIONS[link]).best()
    assert (whole.terms, whole.separated) == ((0,), True)
    assert whole.deviance < 1e-9


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_millions_of_trials(link):
    rng, trials = np.random.default_rng(1), np.full(60, 1e7)
    X = rng.normal(size=(60, 5))
    y = oracle.draw(link, X[:, :2] @ [0.5, -0.3], trials, rng)
    truth = oracle.every_loglik(link, X, y, trials, 0.0, True)
    model = fs.select(X, y, "aic", weights=trials, **OPTIONS[link]).best()
    assert model.terms == max(truth, key=lambda held: truth[held] - len(held))
    assert model.loglik == pytest.approx(truth[model.terms], abs=1e-4)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_a_gamma_response_moves_only_the_intercept(unit):
    X, y, _ = problem("gamma")
    plain, scaled = (fs.select(X, y * factor, family="gamma").best() for factor in (1, unit))
    np.testing.assert_allclose(scaled.coef - plain.coef, [np.log(unit)] + [0] * plain.size, atol=1e-9)
    np.testing.assert_allclose(scaled.se, plain.se)
    assert scaled.loglik == pytest.approx(plain.loglik - len(y) * np.log(unit))


def test_the_gamma_likelihood_is_inverted_at_any_shape():
    likelihood, deviances = FittedShape(12.0, np.array([0.01, 1, 50]), np.array([5.0, 80, 15])), np.logspace(-20, 6, 99)
    np.testing.assert_allclose(likelihood.inverse(likelihood.of(deviances)), deviances, rtol=1e-12)
    assert list(likelihood.inverse(np.array([-np.inf, np.inf]))) == [-np.inf, np.inf]


@pytest.mark.parametrize(("seed", "spread"), [(0, 1.0), (1, 1.0), (2, 0.01), (3, 3.0)])
def test_tic_of_a_gamma_model_covers_its_shape(seed, spread):
    X, y, weights = problem("gamma", seed, n=60, p=6, weighted=seed == 1)
    y, copies = y**spread, 1 + np.arange(60) % 2 * (seed == 1)
    design = np.column_stack([X, np.ones(60)]).repeat(copies, axis=0)
    subsets = [held for size in range(7) for held in combinations(range(6), size)]
    truth = {
        held: oracle.gamma_tic(design[:, [*held, -1]], y.repeat(copies), weights.repeat(copies)) for held in subsets
    }
    options = {"family": "gamma", "weights": weights, "frequencies": copies}
    found, best = fs.select(X, y, "tic", top=3, **options), sorted(truth, key=truth.get)[:3]
    assert list(found.table["terms"]) == best
    np.testing.assert_allclose(found.table["tic"], [truth[held] for held in best], atol=1e-4)
    other = fs.select(X, y, "bic", **options).best()
    assert other.score("tic") == pytest.approx(truth[other.terms], abs=1e-4)


def test_a_huge_theta_is_poisson():
    X, y, _ = problem("negative_binomial")
    ours, poisson = (fs.select(X, y, family=family).best() for family in (fs.NegativeBinomial(1e12), "poisson"))
    assert ours.theta == 1e12
    assert ours.loglik == pytest.approx(poisson.loglik, rel=1e-9)
    np.testing.assert_allclose([ours.coef, ours.se], [poisson.coef, poisson.se], rtol=1e-8)


def test_a_quasi_family_has_one_dispersion_everywhere():
    X, y, _ = problem("negative_binomial")
    expected = fs.select(X, y, "qaic", family="poisson").best()
    found, sizes = fs.select(X, y, family="quasipoisson"), fs.subsets(X, y, family="quasipoisson")
    assert found.criteria == ("qaic",)
    for one in (found.best(), sizes.best(), sizes.best(size=1), fs.average(X, y, family="quasipoisson")):
        assert one.dispersion == pytest.approx(expected.dispersion)
    np.testing.assert_allclose(sizes.best().se, expected.se)
    assert "allow for a dispersion" in str(sizes.best(size=1).summary())
    assert fs.compare(X, y, family="quasipoisson").criteria == ("qaic", "qaicc")
    assert fs.cross_validate(X, y / 3, folds=3, family="quasipoisson").best().size > 0
    assert fs.simulate(X, truth=found.best(), replicates=3, family="quasipoisson").table.index[0] == "qaic"


def test_least_squares_has_a_log_likelihood():
    X, y, weights = problem("gamma", weighted=True)
    model = fs.select(X, y, weights=weights).best()
    assert model.loglik == pytest.approx(model.to_statsmodels(X, y, weights=weights).llf)


def test_the_estimators_take_a_family_and_a_link():
    X, y, _ = problem("gamma")
    expected = fs.select(X, y, family="gamma").best().predict(X)
    np.testing.assert_allclose(BestSubsetRegressor(family="gamma").fit(X, y).predict(X), expected)
    X, y, _ = problem("cloglog")
    classifier = BestSubsetClassifier(link="cloglog").fit(X, y)
    expected = fs.select(X, y, **OPTIONS["cloglog"]).best().predict(X)
    np.testing.assert_allclose(classifier.predict_proba(X)[:, 1], expected)
    np.testing.assert_array_equal(classifier.predict(X), expected > 0.5)


def test_a_checkpoint_knows_its_link(tmp_path):
    X, y, _ = problem("probit")
    fs.select(X, y, checkpoint=tmp_path / "state", **OPTIONS["probit"])
    with pytest.raises(fs.FastSubsetError, match="family"):
        fs.select(X, y, checkpoint=tmp_path / "state", **OPTIONS["cloglog"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, 0, 3], {"family": "gamma"}, r"not above 0 in row 2 .*quasipoisson"),
        ([1, 2, 0.5, 3], {"family": fs.NegativeBinomial(2)}, "not a whole number in row 2"),
        ([1, -2, 0, 3], {"family": "quasipoisson"}, "negative in row 1"),
        ([1, 2, 0, 3], {"family": "poisson", "link": "probit"}, "only the log link"),
        ([1, 0, 0, 1], {"family": "binomial", "link": "probitt"}, "Did you mean 'probit'"),
        ([1, 2, 0, 3], {"family": "quasipoisson", "criterion": "aic"}, "such as 'qaicc' or 'qaic'"),
        ([1, 2, 4, 3], {"family": fs.NegativeBinomial}, "not a class"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        fs.select(np.arange(4.0)[:, None], y, **options)
