"""Diagnostics and refits, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles.columns import heavy
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox, het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson

import fastsubset as fs


@pytest.mark.parametrize("option", [None, "weights", "frequencies", "offset"])
def test_against_statsmodels(option):
    X, y = heavy(3, 60, 4)
    values = np.random.default_rng(0).integers(1, 30 if option == "frequencies" else 4, 60)
    options = {option: values} if option else {}
    model = fs.select(X, y, min_size=4, **options).best()
    ours = model.diagnostics(X, y, **options)

    copies = np.repeat(np.arange(60), options.get("frequencies", 1))
    design, root = sm.add_constant(X)[copies], np.sqrt(options.get("weights", np.ones(60)))[copies]
    fit = sm.OLS((y - options.get("offset", 0))[copies] * root, design * root[:, None]).fit()
    influence, rows = fit.get_influence(), ours.rows.iloc[copies]
    np.testing.assert_allclose(rows["residual"], fit.resid / root)
    np.testing.assert_allclose(rows["fitted"] + rows["residual"], y[copies])
    np.testing.assert_allclose(rows["standardised"], influence.resid_studentized_internal)
    np.testing.assert_allclose(rows["studentised"], influence.resid_studentized_external)
    np.testing.assert_allclose(rows["leverage"], influence.hat_matrix_diag)
    np.testing.assert_allclose(rows["cooks_distance"], influence.cooks_distance[0])
    if option != "weights":
        np.testing.assert_allclose(ours.vif, [variance_inflation_factor(design, j) for j in range(1, 5)])
    expected = [
        stats.shapiro(fit.resid),
        stats.jarque_bera(fit.resid),
        het_breuschpagan(fit.resid, design)[:2],
        (durbin_watson(fit.resid), np.nan),
        acorr_ljungbox(fit.resid, [10]).iloc[0],
    ]
    np.testing.assert_allclose(ours.tests[["statistic", "p"]], [tuple(pair) for pair in expected], rtol=1e-6)

    refit = model.to_statsmodels(X, y, **options, cov_type="HC3")
    np.testing.assert_allclose(refit.params, model.coef)
    np.testing.assert_allclose(refit.bse, fit.HC3_se)


@pytest.fixture
def frame():
    X, y = heavy(1, 48, 2)
    frame = pd.DataFrame({"a": X[:, 0], "unused": X[:, 1], "g": np.tile(list("pqr"), 16), "<y>": y + 3 * X[:, 0]})
    return frame.set_axis([f"row{i}" for i in range(48)])


def test_the_rows_and_the_encoding_are_those_of_the_search(frame):
    frame.loc["row5", "unused"] = np.nan
    with pytest.warns(fs.FastSubsetWarning, match="Dropped 1"):
        model = fs.select("`<y>` ~ a * g + unused", frame, include="a:g", max_size=5).best()
    diagnostics, refit = model.diagnostics(frame), model.to_statsmodels(frame)
    assert list(diagnostics.rows.index) == list(refit.resid.index) == list(frame.index.drop("row5"))
    pd.testing.assert_series_equal(refit.params, model.coef, check_names=False, check_index_type=False)
    np.testing.assert_allclose(refit.bse, model.se)
    assert refit.aic == pytest.approx(model.score("aic") - 2)
    assert "breusch_pagan" in repr(diagnostics)
    assert "<y>" not in diagnostics._repr_html_()


@pytest.mark.parametrize("intercept", [True, False])
def test_a_model_without_terms(intercept):
    X, y = heavy(0)
    diagnostics = fs.select(X, y, max_size=0, intercept=intercept).best().diagnostics(X, y)
    np.testing.assert_allclose(diagnostics.rows["leverage"], intercept / 40)
    assert diagnostics.vif.empty
    assert "jarque_bera" in str(diagnostics)


def test_aliased_columns_and_extreme_units():
    X, y = heavy(0, 40, 3)
    X = np.column_stack([X[:, 0] + 1.7e9, X[:, 1] * 1e-9, X[:, 2], 2 * X[:, 2]])
    model = fs.select(X, y, groups={"pair": [2, 3]}, min_size=3).best()
    assert np.isinf(model.diagnostics(X, y).vif).tolist() == [False, False, False, True]
    np.testing.assert_allclose(model.to_statsmodels(X, y).params, model.coef.drop(3), rtol=1e-4)


def test_other_data_are_refused():
    X, y = heavy(0)
    model = fs.select(X, y).best()
    for data, message in [
        ((X[1:], y[1:]), "39 complete rows"),
        ((X, y[::-1]), "not the data"),
        ((X + 1, y), "not the"),
    ]:
        with pytest.raises(fs.DataError, match=message):
            model.diagnostics(*data)
    with pytest.raises(fs.UsageError, match="ridge"):
        fs.subsets(X, y, ridge=1).best().to_statsmodels(X, y)
