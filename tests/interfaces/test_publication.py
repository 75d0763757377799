"""Tables and pictures for a paper: an average's likelihoods and intervals, ratios, and held-out predictions."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import roc_auc_score

import fastsubset as fs
from fastsubset._cli import main

rng = np.random.default_rng(17)
X = pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd"), index=np.arange(150) * 2 + 7)
y = 1 + X["a"] + 0.18 * X["b"] + rng.normal(size=150)
event = (y > 1).astype(int)


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize(("family", "response", "extra"), [("gaussian", y, 2), ("binomial", event, 1)])
def test_an_averages_table_has_the_likelihood_and_k(family, response, extra):
    table = fs.average(X, response, "aic", family=family).table
    np.testing.assert_array_equal(table["K"], table["size"] + extra)
    np.testing.assert_allclose(2 * table["K"] - 2 * table["loglik"], table["aic"])
    fit = (sm.OLS if family == "gaussian" else sm.Logit)(response, sm.add_constant(X[list(table["terms"][0])]))
    assert table["loglik"][0] == pytest.approx(fit.fit(**{"disp": 0} if family == "binomial" else {}).llf)


def test_an_averages_intervals_cut_the_tails_of_the_mixture():
    mixed = fs.average(X, y, "aic", top=16)
    ends = mixed.intervals(0.9)
    for name in ("Intercept", "a", "b"):
        for end, tail in zip(ends.loc[name], (0.05, 0.95), strict=True):
            below = spike = 0.0
            for terms, weight in mixed.table[["terms", "weight"]].to_numpy():
                fit = sm.OLS(y, X[list(terms)].assign(Intercept=1.0)).fit()
                if name in fit.params:
                    below += weight * stats.t.cdf(end, fit.df_resid, fit.params[name], fit.bse[name])
                else:
                    spike += weight
            assert below + spike * (end > 0) - 1e-7 <= tail <= below + spike * (end >= 0) + 1e-7
    assert f"{ends.loc['a', 'upper']:.6g}" in str(mixed.summary(0.9))
    assert tuple(fs.average(X, y).intervals(0.5).loc["d"]) == (0, 0)


@pytest.mark.parametrize(("family", "name"), [("binomial", "odds ratio"), ("poisson", "rate ratio")])
def test_models_and_averages_give_ratios(family, name):
    mixed = fs.average(X, event, family=family)
    for fitted, digits in ((mixed, 6), (mixed.best(), 4)):
        np.testing.assert_allclose(fitted.intervals(exponentiate=True), np.exp(fitted.intervals()))
        text = str(fitted.summary(exponentiate=True))
        assert name in text
        for value in (fitted.coef["a"], *fitted.intervals().loc["a"]):
            assert f"{np.exp(value):.{digits}g}" in text


@pytest.mark.parametrize("mode", [[], ["--average"]])
def test_the_command_line_gives_ratios(mode, tmp_path, capsys):
    X.assign(event=event).to_csv(tmp_path / "data.csv", index=False)
    assert main([str(tmp_path / "data.csv"), "-r", "event", "--family", "binomial", "--exponentiate", *mode]) == 0
    assert "odds ratio" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:There is separation")
def test_a_coefficient_without_an_estimate_has_an_endless_interval():
    mixed = fs.average(X, X["a"] > 0, family="binomial")
    assert tuple(mixed.intervals().loc["a"]) == (-np.inf, np.inf)
    assert np.isfinite(fs.plots.coefficients(mixed, exponentiate=True).get_xlim()).all()


@pytest.mark.parametrize("exponentiate", [False, True])
@pytest.mark.parametrize("averaged", [False, True])
def test_the_forest_plot_shows_the_intervals(averaged, exponentiate):
    fitted = fs.average(X, event, family="binomial") if averaged else fs.select(X, event, family="binomial").best()
    ax, scale = (
        fs.plots.coefficients(fitted, level=0.9, exponentiate=exponentiate),
        np.exp if exponentiate else np.array,
    )
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(fitted.coef.index[1:])
    drawn = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(drawn, scale(fitted.intervals(0.9).iloc[1:]))
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), scale(fitted.coef.iloc[1:]))
    assert ax.get_xlabel() == f"{'Odds ratio' if exponentiate else 'Estimate'}, with 90% interval"


def test_held_out_predictions_are_those_of_the_other_folds():
    folds, gappy = np.arange(150) % 5, X.mask((X.index == 9)[:, None] & (X.columns == "c"))
    with pytest.warns(fs.FastSubsetWarning, match="Dropped 1 row"):
        cv = fs.cross_validate(gappy, event, ["aic", "bic"], folds=folds, family="binomial")
    kept = X.index != 9
    assert list(cv.predictions.index) == list(X.index[kept])
    for fold in range(5):
        train, test = kept & (folds != fold), kept & (folds == fold)
        model = fs.select(X[train], event[train], "aic", family="binomial").best()
        np.testing.assert_allclose(cv.predictions.loc[X.index[test], "aic"], model.predict(X[test]), rtol=1e-7)
    assert cv.table.loc["bic", "auc"] == pytest.approx(roc_auc_score(event[kept], cv.predictions["bic"]))
    ax = fs.plots.calibration(cv, "bic")
    assert f"AUC {cv.table.loc['bic', 'auc']:.3f}" in ax.get_title("left")
    assert np.mean(ax.containers[0].lines[0].get_ydata()) == pytest.approx(event[kept].mean(), abs=0.01)


def test_predictions_include_the_offset_and_reproduce_the_error():
    cv = fs.cross_validate(X.to_numpy(), y.to_numpy(), offset=X["d"].to_numpy())
    np.testing.assert_allclose(cv.predictions.sub(y.to_numpy(), axis=0).pow(2).mean(), cv.table["error"])
    assert "auc" not in cv.table


def test_the_report_of_a_binary_response_has_the_held_out_auc(tmp_path):
    X.assign(event=event).to_csv(tmp_path / "data.csv", index=False)
    page = tmp_path / "report.html"
    assert main([str(tmp_path / "data.csv"), "-r", "event", "--family", "binomial", "--report", str(page)]) == 0
    auc = fs.cross_validate(X, event, "bic", family="binomial").table["auc"].iloc[0]
    assert f"the AUC is {auc:.3f}" in page.read_text()
