"""The negative binomial with θ fitted for each model."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count, islice

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracles import theta as oracle
from scipy import special, stats

import fastsubset as fs
from fastsubset._core import clock
from fastsubset._search.engines import profile, profile_worker
from fastsubset.plots._residuals import residual_panels
from fastsubset.sklearn import BestSubsetRegressor

FITTED = {"family": "negative_binomial"}


def problem(theta=2.0, seed=0, n=80, p=5, level=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    mean = np.exp(level + X[:, :3] @ [0.5, -0.4, 0.15])
    return X, rng.poisson(mean * rng.gamma(theta, 1 / theta, n)).astype(float)


@cache
def solved(seed):
    X, y = problem([0.2, 2, 30, 1e9][seed % 4], seed, n=[60, 25][seed % 2], level=seed / 2)
    weights = np.random.default_rng(seed).uniform(0.5, 3, len(y)) if seed % 3 == 1 else np.ones(len(y))
    options = {"weights": weights, "offset": 0.1 * np.cos(np.arange(len(y))), "intercept": seed != 2}
    return X, y, options | FITTED, oracle.every_model(X, y, **options)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("slack", [profile.SLACK, 30.0])
def test_the_search_agrees_with_every_subset(seed, slack, monkeypatch):
    monkeypatch.setattr(profile, "SLACK", slack)
    monkeypatch.setattr(profile_worker, "MISSES", seed % 2)
    X, y, options, truth = solved(seed)
    for criterion, price, top in (("aic", 2, 4), ("bic", np.log(len(y)), 1)):
        scores = {held: value + price * (len(held) + options["intercept"] + 1) for held, (value, _) in truth.items()}
        found, best = fs.select(X, y, criterion, top=top, **options), sorted(scores, key=scores.get)[:top]
        assert found.proven
        assert list(found.table["terms"]) == best
        np.testing.assert_allclose(found.table[criterion], [scores[held] for held in best], rtol=1e-10)
        np.testing.assert_allclose(1 / found.table["theta"], [1 / truth[held][1] for held in best], rtol=1e-4)
    by_size = [min((held for held in truth if len(held) == size), key=truth.get) for size in range(6)]
    assert list(fs.subsets(X, y, **options).table["terms"]) == by_size


def test_constraints():
    X, y, options, truth = solved(1)
    design = np.column_stack([X, np.ones(len(y))])

    def is_allowed(held):
        if 0 in held and 4 not in held:
            return False
        fixed = options | {"family": fs.NegativeBinomial(truth[held][1]), "intercept": False}
        return (
            1 not in held
            or fs.subsets(design[:, [*held, 5]], y, min_size=len(held) + 1, **fixed).best().coef[held.index(1)] > 0
        )

    ranked = sorted(truth, key=lambda held: truth[held][0] + 2 * len(held))
    found = fs.select(X, y, "aic", top=3, requires={0: [4]}, signs={1: +1}, **options)
    assert list(found.table["terms"]) == list(islice(filter(is_allowed, ranked), 3)) != ranked[:3]


def test_the_winner_may_have_a_theta_far_from_that_of_the_warm_start(monkeypatch):
    """Two nearly equal columns explain the counts only together."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(100, 9))
    X[:, 8] = X[:, 7] + 0.01 * X[:, 8]
    y = rng.poisson(np.exp(2 + 100 * (X[:, 8] - X[:, 7])))
    monkeypatch.setattr(profile.GlmEngine, "warm_start", lambda *_: iter(()))
    model = fs.select(X, y, max_size=2, **FITTED).best()
    assert model.terms == (7, 8)
    assert model.theta > 50 * fs.select(X, y, max_size=1, **FITTED).best().theta


@pytest.mark.parametrize("theta", [1.0, 1e9])
def test_the_bounds_prune(theta):
    assert fs.select(*problem(theta, n=600, p=36), **FITTED).proven  # 2^36 models could not be listed


def test_an_infinite_theta_is_the_poisson_with_one_more_parameter():
    X, _ = problem()
    y = np.rint(np.exp(1 + X[:, 0] / 2))
    ours, poisson = (fs.select(X, y, "aic", family=family).best() for family in ("negative_binomial", "poisson"))
    assert ours.theta == np.inf
    assert (ours.deviance, ours.score("aic")) == pytest.approx((poisson.deviance, poisson.score("aic") + 2))
    np.testing.assert_allclose([ours.coef, ours.se], [poisson.coef, poisson.se])
    assert ours.to_statsmodels(X, y).llf == pytest.approx(ours.loglik)
    assert fs.simulate(X, truth=ours, replicates=2, **FITTED).count == 2


def test_a_model_is_that_of_its_theta_fixed():
    X, y = problem()
    found = pickle.loads(pickle.dumps(fs.select(X, y, **FITTED)))
    model = found.best()
    fixed = fs.subsets(X[:, model.terms], y, family=fs.NegativeBinomial(model.theta)).best(size=model.size)
    np.testing.assert_allclose([model.coef, model.se], [fixed.coef, fixed.se])
    refit, saturated = model.to_statsmodels(X, y), stats.poisson.logpmf(y, y).sum()
    np.testing.assert_allclose([refit.params, refit.bse], [model.coef, model.se], rtol=1e-4)
    assert [fixed.loglik, refit.llf] == pytest.approx([model.loglik] * 2)
    assert model.deviance == pytest.approx(2 * (saturated - model.loglik))
    assert model.r2 == pytest.approx(1 - model.deviance / (oracle.peaks(np.ones((80, 1)), y)[0][0] + 2 * saturated))
    assert f"theta = {model.theta:.6g}, by maximum likelihood" in str(model.summary())
    assert json.loads(found.to_json())["best"]["theta"] == model.theta
    assert (model.intervals()["lower"] < model.coef).all()
    np.testing.assert_allclose(BestSubsetRegressor(**FITTED).fit(X, y).predict(X), model.predict(X))
    assert fs.select(X, y, method="stepwise", **FITTED).best().loglik == pytest.approx(model.loglik)


def test_the_residual_plot_has_the_variance_of_the_fitted_theta():
    X, y = problem(p=3)
    model = fs.subsets(X, y, **FITTED).best(size=3)
    fixed = fs.subsets(X, y, family=fs.NegativeBinomial(model.theta)).best(size=3)
    figures = [Figure(), Figure()]
    for one, figure in zip((model, fixed), figures, strict=True):
        residual_panels(one, X, y)["Binned residuals"](figure.subplots())
    np.testing.assert_allclose(*(figure.axes[0].collections[0].get_segments() for figure in figures))


def test_frequencies_are_copies():
    (X, y), copies = problem(), np.arange(80) % 3
    ours = fs.subsets(X, y, frequencies=copies, **FITTED).table
    theirs = fs.subsets(X.repeat(copies, axis=0), y.repeat(copies), **FITTED).table
    np.testing.assert_allclose(ours[["bic", "theta"]], theirs[["bic", "theta"]], rtol=1e-7)


@pytest.mark.parametrize("within", [None, 6])
def test_an_average_weighs_each_model_at_its_own_theta(within):
    X, y = problem(p=4)
    found = fs.select(X, y, top=16, **FITTED)
    scores = found.table["bic"].to_numpy()
    weights = special.softmax(-scores[scores <= scores[0] + (within or np.inf)] / 2)
    mixed = pickle.loads(pickle.dumps(fs.average(X, y, within=within, **FITTED)))
    np.testing.assert_allclose(mixed.predict(X), weights @ [found.model(row).predict(X) for row in range(len(weights))])


def test_held_out_rows_are_scored_at_the_training_theta():
    (X, y), held = problem(), np.arange(80) < 30
    errors = fs.cross_validate(X, y, "bic", folds=held.astype(int), **FITTED).errors["bic"]
    model = fs.select(X[~held], y[~held], **FITTED).best()
    ours = stats.nbinom.logpmf(y[held], model.theta, model.theta / (model.theta + model.predict(X[held])))
    expected = 2 * np.mean(stats.poisson.logpmf(y[held], y[held]) - ours)
    assert np.abs(errors - expected).min() < 1e-9


def test_resampling():
    X, y = problem(p=3)
    assert fs.stability(X, y, resamples=3, **FITTED).count == 3
    model = fs.select(X, y, **FITTED).best()
    study = fs.simulate(X, truth=model, replicates=3, **FITTED)
    assert study.table["error"].between(0, 0.2).all()
    assert study.errors.equals(fs.simulate(X, truth=model.coef, sigma=model.theta**-0.5, replicates=3, **FITTED).errors)


def test_separation_is_flagged():
    (X, y), rare = problem(p=3), np.arange(80) < 6
    y[rare] = 0
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        model = fs.subsets(np.column_stack([X, rare]), y, **FITTED).best(size=4)
    rest = fs.subsets(X[~rare], y[~rare], **FITTED).best(size=3)
    assert (model.separated, rest.separated) == (True, False)
    assert (model.loglik, model.theta) == pytest.approx((rest.loglik, rest.theta), rel=1e-7)
    np.testing.assert_allclose(model.se, [*rest.se, np.inf], rtol=1e-5)


def test_huge_counts_tend_to_gamma_amounts():
    X, y = problem(5.0, level=25)
    ours, gamma = fs.select(X, y, **FITTED).best(), fs.select(X, y, family="gamma").best()
    assert (ours.theta, ours.loglik) == pytest.approx((1 / gamma.dispersion, gamma.loglik), rel=1e-6)


def test_a_mean_may_be_far_above_its_count():
    X, y = problem(0.1, n=40, p=3)
    X[0, 0], y[0], y[1:] = 12, 0, np.where(X[1:, 0] > 0.5, 50 * y[1:], 0)
    model = fs.subsets(X[:, :1], y, weights=np.append(0.01, np.ones(39)), **FITTED).best(size=1)
    value, theta = oracle.peaks(np.column_stack([X[:, 0], np.ones(40)]), y, np.append(0.01, np.ones(39)))[0]
    assert model.predict(X[:1, :1])[0] > 1e20
    assert (-2 * model.loglik, model.theta) == (pytest.approx(value, rel=1e-9), pytest.approx(theta, rel=1e-4))


def test_stretches_travel_to_executors_and_into_checkpoints(tmp_path, monkeypatch):
    (X, y), path = problem(40.0, n=100, p=10), tmp_path / "state"
    expected, stretches = list(fs.select(X, y, "aic", top=3, **FITTED).table["terms"]), set()
    with ThreadPoolExecutor(2) as pool:
        assert list(fs.select(X, y, "aic", top=3, executor=pool, **FITTED).table["terms"]) == expected
    advance, calls = profile.ProfileWorker.advance, count()

    def stop_soon(worker, *arguments):
        if next(calls) % 12 == 11:
            clock.stop()
        return advance(worker, *arguments)

    monkeypatch.setattr(profile.ProfileWorker, "advance", stop_soon)
    for _ in range(100):
        found = fs.select(X, y, "aic", top=3, checkpoint=path, time_limit=100, threads=1, **FITTED)
        stretches |= set(map(tuple, json.loads(path.read_text())["state"].get("theta", [])))
        if found.proven:
            break
    assert (found.proven, list(found.table["terms"])) == (True, expected)
    assert len(stretches) > 1
    with pytest.raises(fs.UsageError, match="family"):
        fs.select(X, y, "aic", top=3, checkpoint=path, family=fs.NegativeBinomial(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"weights": [1, 2, 2, 1]}, "not a whole number in row 2"), ({"criterion": "tic"}, "such as 'aic' or 'bic'")],
)
def test_refusals(options, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        fs.select(np.arange(4.0)[:, None], [1, 2, 0.5, 3], **FITTED, **options)
