"""The scikit-learn classifier, and the selector for a binomial response."""

from itertools import compress, product

import numpy as np
import pandas as pd
import pytest
import sklearn

import fastsubset as fs

pytest.importorskip("sklearn")

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from fastsubset.sklearn import BestSubsetClassifier, BestSubsetSelector


def draw(seed, n=120):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 4)) + 0.5 * rng.standard_normal((n, 1))
    return X, np.where(rng.logistic(size=n) < 0.3 + X @ [1.5, 0, -0.5, 0.3], "yes", "no"), rng


# In 1.6 these checks give their two fits different labels.
BROKEN = {f"check_sample_weight_equivalence_on_{kind}_data": "a fault of 1.6" for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
@parametrize_with_checks(
    [BestSubsetClassifier()], expected_failed_checks=lambda _: BROKEN if sklearn.__version__.startswith("1.6.") else {}
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
def test_column_names_are_checked():
    check_dataframe_column_names_consistency("BestSubsetClassifier", BestSubsetClassifier())


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_is_the_best_logistic_regression(seed):
    X, y, rng = draw(seed)
    weights, intercept = rng.integers(0, 4, len(y)) if seed % 2 else None, seed < 2

    def fit(mask):
        columns = list(compress(range(4), mask))
        model = LogisticRegression(C=np.inf, fit_intercept=intercept, solver="newton-cholesky", tol=1e-12)
        chances = model.fit(X[:, columns], y, weights).predict_proba(X[:, columns])
        return 2 * log_loss(y, chances, normalize=False, sample_weight=weights) + 2 * len(columns), columns, chances

    _, columns, chances = min(fit(mask) for mask in product([0, 1], repeat=4) if any(mask))
    fitted = BestSubsetClassifier("aic", fit_intercept=intercept).fit(X, y, weights)
    assert list(np.flatnonzero(fitted.coef_[0])) == columns
    np.testing.assert_allclose(fitted.predict_proba(X), chances, atol=1e-6)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], fitted.model_.predict(X))
    np.testing.assert_array_equal(fitted.predict(X), np.where(chances[:, 1] > 0.5, "yes", "no"))
    selector = BestSubsetSelector("aic", family="binomial", fit_intercept=intercept).fit(X, y, weights)
    assert list(selector.get_support(indices=True)) == columns


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
def test_separated_classes_get_finite_scores():
    X = pd.DataFrame(draw(0)[0], columns=list("abcd"))
    fitted = BestSubsetClassifier().fit(X, X["b"] > 0.2)
    assert fitted.model_.terms == ("b",)
    assert np.isfinite(fitted.decision_function(X)).all()
    np.testing.assert_array_equal(fitted.predict(X), X["b"] > 0.2)


def test_more_classes_need_one_versus_rest():
    X, _, rng = draw(1, 300)
    y = (3 * X[:, :3] + rng.gumbel(size=(300, 3))).argmax(axis=1)
    with pytest.raises(fs.DataError, match="OneVsRestClassifier"):
        BestSubsetClassifier().fit(X, y)
    assert OneVsRestClassifier(BestSubsetClassifier()).fit(X, y).score(X, y) > 0.7
