"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from oracles.linear import Oracle, base, correlated

import fastsubset as fs
from fastsubset._search import Controls

pytest.importorskip("sklearn")

import joblib
from sklearn.ensemble import AdaBoostRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from fastsubset import sklearn as estimators
from fastsubset.sklearn import BestSubsetRegressor, BestSubsetSelector


@pytest.fixture
def frame():
    X, y, *_ = base(0, 80, 5)
    return pd.DataFrame(X, columns=list("abcde")), pd.Series(y)


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning", "ignore:No features were selected")
@parametrize_with_checks([BestSubsetRegressor(), BestSubsetSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("estimator", [BestSubsetRegressor(), BestSubsetSelector()])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("seed", range(12))
def test_the_fit_is_the_best_subset(seed):
    X, y = correlated(seed)
    intercept, weighting = bool(seed % 2), ["frequencies", "weights", None][seed % 3]
    weights = np.random.default_rng(seed).integers(0, 4, len(y)) if weighting else None
    oracle = Oracle(X, y, intercept=intercept, **({weighting: weights} if weighting else {}))
    best = list(oracle.select("aic")[0].terms)
    options = {"fit_intercept": intercept, "weighting": weighting or "frequencies"}

    fitted = BestSubsetRegressor("aic", **options).fit(X, y, weights)
    plain = LinearRegression(fit_intercept=intercept).fit(X[:, best], y, weights)
    assert list(np.flatnonzero(fitted.coef_)) == list(np.flatnonzero(fitted.support_)) == best
    np.testing.assert_allclose(fitted.predict(X), plain.predict(X[:, best]), rtol=1e-8)
    np.testing.assert_array_equal(BestSubsetSelector("aic", **options).fit(X, y, weights).transform(X), X[:, best])


def test_options_and_results_use_the_feature_names(frame):
    X, y = frame
    options = {"include": ["e"], "exclude": ["c"], "groups": {"pair": ["d", "a"]}}
    fitted = BestSubsetRegressor(**options).fit(X, y)
    assert set(fitted.model_.terms) == {"pair", "e"}
    assert list(fitted.feature_names_in_[fitted.support_]) == ["a", "d", "e"]
    np.testing.assert_allclose(fitted.predict(X), fitted.model_.predict(X))
    selector = BestSubsetSelector(**options).set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.fit_transform(X, y), X[["a", "d", "e"]])


def test_weights_that_sum_to_one_stand_for_the_rows(frame):
    X, y = frame
    weighted, plain = (BestSubsetRegressor().fit(X, y, weights) for weights in (np.full(80, 1 / 80), None))
    assert weighted.model_.n == pytest.approx(80)
    np.testing.assert_allclose(weighted.coef_, plain.coef_)
    assert AdaBoostRegressor(BestSubsetRegressor(), n_estimators=3, random_state=0).fit(X, y).score(X, y) > 0.8


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
@pytest.mark.parametrize("estimator", [BestSubsetRegressor, BestSubsetSelector])
def test_wide_data_are_not_fitted_exactly(estimator):
    X, y, *_ = base(1, 14, 20)
    cap = int(14 / (np.log(20) * np.log(np.log(14))))
    for criterion in (None, "aic"):
        assert estimator(criterion).fit(X, y).support_.sum() == cap
    assert estimator(max_size=7).fit(X, y).support_.sum() == 7
    assert estimator(min_size=6).fit(X, y).support_.sum() >= 6


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
def test_ebic_finds_three_of_200_features_in_60_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    y = 2 * X[:, :3].sum(axis=1) + rng.normal(size=60)
    assert list(BestSubsetSelector("ebic", time_limit=0.5).fit(X, y).get_support(indices=True)) == [0, 1, 2]


def test_a_cut_search_warns():
    X, y, *_ = base(2, 200, 150)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        assert not BestSubsetRegressor("aic", time_limit=0).fit(X, y).result_.proven


def test_a_grid_search_over_a_pipeline_in_parallel(frame):
    pipeline = make_pipeline(StandardScaler(), BestSubsetSelector(), BestSubsetRegressor())
    grid = {"bestsubsetselector__max_size": [1, 2], "bestsubsetregressor__criterion": ["aic", fs.Penalty(5)]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs).fit(*frame) for jobs in (1, 2))
    np.testing.assert_allclose(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])
    assert list(parallel.best_estimator_[:-1].get_feature_names_out()) == ["a", "c"]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_parallel_fits_share_the_cores(backend, monkeypatch):
    def threads():
        return Controls(threads=estimators._share_of_cores()).thread_count

    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    cores = Controls().thread_count
    assert threads() == cores
    assert max(joblib.Parallel(2, backend)(joblib.delayed(threads)() for _ in range(4))) <= max(cores // 2, 1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert threads() == 1
