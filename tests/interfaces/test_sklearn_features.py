"""To the estimators a frame means what it means to select, and a sparse matrix what its array means."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastsubset as fs
from fastsubset._input import features

pytest.importorskip("sklearn")

from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fastsubset.sklearn import BestSubsetClassifier, BestSubsetRegressor, BestSubsetSelector


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    zone, kind, flag, x = rng.integers(1, 4, 200), rng.choice(list("pqr"), 200), rng.random(200) < 0.5, rng.random(200)
    columns = {"zone": pd.Categorical(zone), "idle": rng.choice(list("uvw"), 200), "x": x, "kind": kind, "flag": flag}
    y = 3 * (zone == 2) + 4 * x - 2 * (kind == "r") + 2 * flag + rng.normal(size=200)
    return pd.DataFrame(columns, index=rng.permutation(200)), y


def test_factors_enter_whole_and_have_a_coefficient_for_each_column(data):
    X, y = data
    fitted, dummies = BestSubsetRegressor().fit(X, y), pd.get_dummies(X.drop(columns="idle"), drop_first=True)
    plain = LinearRegression().fit(dummies := dummies[["zone_2", "zone_3", "x", "kind_q", "kind_r", "flag"]], y)
    assert fitted.model_.terms == fs.select(X, y).best().terms == tuple(X.columns[fitted.support_])
    assert list(fitted.support_) == [True, False, True, True, True]
    assert " ".join(fitted.coef_names_) == "zone[T.2] zone[T.3] idle[T.v] idle[T.w] x kind[T.q] kind[T.r] flag"
    np.testing.assert_allclose(fitted.coef_, np.insert(plain.coef_, 2, [0, 0]))
    for new in (X, X.astype({"zone": int, "kind": "category", "x": object}), X.assign(idle="new")):
        np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(new[:3]), plain.predict(dummies[:3]))
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(fitted.predict(X.to_numpy()), plain.predict(dummies))


@pytest.mark.parametrize("form", ["positions", "polars", "grouped", "codes alone"])
def test_other_frames(data, form):
    X, y = data
    options = {"groups": {"pair": ["flag", "zone"]}, "exclude": ["idle"]} if form == "grouped" else {}
    X = X[["zone", "x"]] if form == "codes alone" else X
    expected = fs.select(X, y).best().predict(X)
    if form == "positions":
        X = X.set_axis([9, 8, 7, 6, 5], axis=1)
    if form == "polars":
        X = pytest.importorskip("polars").DataFrame(X.astype({"zone": str}).to_dict("list"))
    np.testing.assert_allclose(BestSubsetRegressor(**options).fit(X, y).predict(X), expected)
    pipeline = make_pipeline(BestSubsetSelector(**options), BestSubsetRegressor())
    np.testing.assert_allclose(pipeline.fit(X, y).predict(X), expected)


def test_the_selector_keeps_types_and_names(data):
    X, y = data
    for output in ("default", "pandas"):
        selector = BestSubsetSelector().set_output(transform=output)
        pd.testing.assert_frame_equal(selector.fit_transform(X, y), X.drop(columns="idle"))
    assert list(selector.get_feature_names_out()) == ["zone", "x", "kind", "flag"]


def test_the_classifier_takes_factors(data):
    X, y = data
    high, weights = y > 3, np.resize([1, 2, 0], 200)
    fitted = BestSubsetClassifier().fit(X, np.where(high, "yes", "no"), weights)
    expected = fs.select(X, high, family="binomial", frequencies=weights).best()
    assert "zone" in expected.terms
    assert fitted.coef_.shape == (1, 8)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], expected.predict(X))
    assert cross_val_score(BestSubsetClassifier(), X, high, cv=2).min() > 0.7


def test_a_feature_fitted_as_numbers_stays_numbers(data):
    X, y = data
    numbers = X[["zone", "x"]].astype(float)
    fitted = BestSubsetRegressor(min_size=2).fit(numbers, y)
    np.testing.assert_allclose(fitted.predict(X[["zone", "x"]]), numbers @ fitted.coef_ + fitted.intercept_)
    fitted = BestSubsetRegressor(exclude=["id"]).fit(named := numbers.assign(id=[f"n{j}" for j in range(200)]), y)
    np.testing.assert_allclose(fitted.predict(named), numbers @ fitted.coef_[:2] + fitted.intercept_)


def test_faults_of_a_frame_are_named(data):
    X, y = data
    fitted, holed = BestSubsetRegressor().fit(X, y), X.assign(kind=X.kind.mask(np.arange(200) == 7))
    for call, fault in [
        (lambda: BestSubsetRegressor().fit(holed, y), "'kind' is missing.* row 7"),
        (lambda: fitted.predict(holed), "'kind' is missing"),
        (lambda: fitted.predict(X.assign(kind="s")), "did not see"),
        (lambda: fitted.predict(X.iloc[:, ::-1]), "same order"),
        (lambda: BestSubsetRegressor().fit(X, y[1:]), "inconsistent numbers"),
        (lambda: BestSubsetRegressor().fit(X.assign(x=pd.Timestamp(0)), y), "days since"),
    ]:
        with pytest.raises(ValueError, match=fault):
            call()


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
@pytest.mark.parametrize("estimator", [BestSubsetRegressor(), BestSubsetRegressor("press"), BestSubsetClassifier()])
def test_sparse_features_give_the_dense_answer(data, estimator, monkeypatch):
    monkeypatch.setattr(features, "_BLOCK_CELLS", 300)
    X, y, weights = data[0].drop(columns="x"), data[1], np.resize([1, 2, 0], 200)
    y = y > 3 if isinstance(estimator, BestSubsetClassifier) else y
    answers = []
    for is_sparse in (True, False):
        pipeline = make_pipeline(OneHotEncoder(sparse_output=is_sparse), estimator)
        pipeline.fit(X, y, **{f"{pipeline.steps[1][0]}__sample_weight": weights})
        answers.append(np.append(estimator.coef_, pipeline.predict(X)))
    np.testing.assert_allclose(*answers)


@pytest.mark.parametrize("estimator", [BestSubsetRegressor(), BestSubsetClassifier(), BestSubsetSelector()])
def test_too_many_sparse_features_are_refused_before_they_are_dense(estimator):
    with pytest.raises(fs.DataError, match="limit is 10,000"):
        estimator.fit(sparse.eye(1_000_000, format="csr"), np.arange(1_000_000) % 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("kind", ["category", float])
def test_estimators_stored_by_the_first_release_answer_as_they_did(kind):
    """They were fitted on a categorical `zone`, as one slope."""
    stored = Path(__file__).parents[1] / "fixtures" / "estimators_0.1.0.pickle"
    regressor, classifier, selector = pickle.loads(stored.read_bytes())
    X = pd.DataFrame({"zone": [3, 2], "a": [-1.009618183538736, -0.20917557487171307], "b": 0.0}).astype({"zone": kind})
    np.testing.assert_allclose(regressor.predict(X), [3.8014949306107053, 3.4242270264172996])
    np.testing.assert_allclose(classifier.decision_function(X), [0.48126853744026477, -0.7173337608464401])
    np.testing.assert_array_equal(selector.transform(X), X[["zone", "a"]])
    assert list(regressor.coef_names_) == ["zone", "a", "b"]
