"""A refit in statsmodels has the true values in any units, or is an error."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning", "ignore:cov_type not fully")

N = 120
FIRMS, YEARS = np.repeat(np.arange(20), 6), np.tile(np.arange(6), 20)
FAMILIES = {"gaussian": None, "poisson": sm.families.Poisson(), "binomial": sm.families.Binomial()}
COVARIANCES = {
    "nonrobust": None,
    "HC0": None,
    "HAC": {"maxlags": 2},
    "cluster": {"groups": FIRMS},
    "hac-panel": {"groups": FIRMS, "maxlags": 2},
    "hac-groupsum": {"time": YEARS, "maxlags": 2},
}
SHIFT, SCALE = np.array([2e13, 0.05, 1e7]), np.array([3e12, 0.01, 1])


def draw(family):
    rng = np.random.default_rng(1)
    Z = rng.normal(size=(N, 3))
    link = 0.5 + Z @ [0.5, 0.3, -0.4]
    responses = rng.normal(link, np.exp(Z[:, 0] / 2)), rng.poisson(np.exp(link)), 1.0 * (rng.logistic(size=N) < link)
    return Z, dict(zip(FAMILIES, responses, strict=True))[family], rng


def refit(X, y, family, rows=None, **fit):
    model = fs.select(X, y, "aic", family=family, min_size=X.shape[1], **rows or {}).best()
    return model.to_statsmodels(X, y, **rows or {}, **fit)


def direct(Z, y, family, **fit):
    X = sm.add_constant(Z)
    return sm.OLS(y, X).fit(**fit) if family == "gaussian" else sm.GLM(y, X, FAMILIES[family]).fit(tol=1e-13, **fit)


@pytest.mark.parametrize("cov_type", COVARIANCES)
@pytest.mark.parametrize("family", FAMILIES)
def test_units_change_nothing(family, cov_type):
    Z, y, _ = draw(family)
    fit = {"cov_type": cov_type, "cov_kwds": COVARIANCES[cov_type]}
    found, expected = refit(SHIFT + SCALE * Z, y, family, **fit), direct(Z, y, family, **fit)
    for name in ("params", "bse"):
        np.testing.assert_allclose(getattr(found, name)[1:] * SCALE, getattr(expected, name)[1:], rtol=1e-6)
    np.testing.assert_allclose(found.pvalues[1:], expected.pvalues[1:], rtol=1e-4)
    for name in ("fittedvalues", "df_model", "df_resid", "aic", *["fvalue", "rsquared"] * (family == "gaussian")):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(*(one.get_influence().hat_matrix_diag for one in (found, expected)), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_result_is_statsmodels_own(family):
    Z, y, _ = draw(family)
    X = pd.DataFrame(Z + 3, columns=list("abc"))
    found, expected = pickle.loads(pickle.dumps(refit(X, y, family))), direct(X, y, family)
    assert type(found) is type(expected)
    assert str(found.summary().tables[1]).replace("Intercept", "const    ") == str(expected.summary().tables[1])
    for value in (
        lambda one: one.get_prediction().summary_frame(),
        lambda one: one.predict([1, 2, 3, 4]),
        lambda one: one.f_test("a = b, c = 0").fvalue,
        lambda one: one.get_influence().cooks_distance[0],
        lambda one: one.condition_number if family == "gaussian" else one.null_deviance,
    ):
        np.testing.assert_allclose(value(found), value(expected), rtol=1e-5)


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("family", FAMILIES)
def test_hc_is_that_of_the_last_weighted_regression(family, kind):
    Z, y, rng = draw(family)
    counts = rng.integers(1, 4, N)
    found = refit(SHIFT + SCALE * Z, y, family, {"frequencies": counts}, cov_type=f"HC{kind}")
    Z, y = Z.repeat(counts, axis=0), y.repeat(counts)
    mean = direct(Z, y, family).fittedvalues
    variance = {"gaussian": 1.0, "poisson": mean, "binomial": mean * (1 - mean)}[family]
    expected = sm.WLS((y - mean) / variance, sm.add_constant(Z), weights=variance).fit(cov_type=f"HC{kind}")
    np.testing.assert_allclose(found.bse[1:] * SCALE, expected.bse[1:], rtol=1e-6)


@pytest.mark.parametrize("cov_type", ["cluster", "hac-panel", "hac-groupsum"])
@pytest.mark.parametrize("family", FAMILIES)
def test_labels_follow_their_rows(family, cov_type):
    Z, y, rng = draw(family)
    counts, X = rng.integers(0, 3, N), pd.DataFrame(Z, columns=list("abc"), index=YEARS).copy()
    X.iloc[[3, 50], 0] = np.nan
    copies = np.repeat(np.arange(N), counts * X.notna().all(axis=1))

    def fit(rows):
        keywords = {name: value[rows] if np.ndim(value) else value for name, value in COVARIANCES[cov_type].items()}
        return {"cov_type": cov_type, "cov_kwds": keywords}

    expected = direct(Z[copies], y[copies], family, **fit(copies))
    for rows in (slice(None), np.unique(copies), copies):
        np.testing.assert_allclose(refit(X, y, family, {"frequencies": counts}, **fit(rows)).bse, expected.bse, 1e-6)


def test_labels_of_any_kind_and_their_faults():
    Z, y, _ = draw("gaussian")
    frame = pd.DataFrame({"y": y, "x": Z[:, 0], "firm": [f"f{j}" for j in FIRMS], "year": YEARS}).set_axis(FIRMS)
    frame.iloc[0, [0, 2]] = None
    model = fs.select("y ~ x", frame).best()

    def covariance(groups):
        return model.to_statsmodels(frame, cov_type="cluster", cov_kwds={"groups": groups}).cov_params()

    expected = direct(Z[1:, 0], y[1:], "gaussian", cov_type="cluster", cov_kwds={"groups": (FIRMS[1:], YEARS[1:])})
    for groups in (frame[["firm", "year"]], (frame.firm, frame.year)):
        np.testing.assert_allclose(covariance(groups), expected.cov_params())
    holed = frame.firm.mask(frame.year == 2)
    for groups, fault in [(FIRMS[5:], "115 rows"), (frame.firm[::-1], "different index"), (holed, "is missing")]:
        with pytest.raises(fs.DataError, match=fault):
            covariance(groups)


def test_what_has_no_finite_value_is_an_error():
    Z, y, _ = draw("poisson")
    for family in ("gaussian", "poisson"):
        with pytest.raises(fs.UsageError, match="leverage 1"):
            refit(np.column_stack([Z, np.arange(N) == y.argmax()]), y, family, cov_type="HC3")
    with pytest.raises(fs.UsageError, match="separated"):
        refit(Z[:, :1], Z[:, 0] > 0, "binomial")
