"""Under qaic and qaicc, variances include the dispersion."""

import json
import pickle

import numpy as np
import pytest
import statsmodels.api as sm

import fastsubset as fs


def overdispersed(seed, n=150):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 4))
    return X, rng.negative_binomial(np.exp(3 + 0.5 * X[:, 0]) / 9, 0.1) * 1.0


def pearson(X, y, family):
    fit = sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-13)
    return fit.pearson_chi2 / fit.df_resid


def test_intervals_cover():
    covered = []
    for seed in range(200):
        X, y = overdispersed(seed)
        ends = [fs.select(X, y, name, family="poisson").best().intervals().loc[0] for name in ("qaicc", "aicc")]
        covered.append([lower < 0.5 < upper for lower, upper in ends])
    quasi, plain = np.mean(covered, axis=0)
    assert 0.91 < quasi < 0.99
    assert plain < 0.6


def test_a_model_is_that_of_a_quasi_likelihood():
    X, y = overdispersed(0)
    found, dispersion = fs.select(X, y, "qaic", family="poisson"), pearson(X, y, sm.families.Poisson())
    model = pickle.loads(pickle.dumps(found.best()))
    design = sm.add_constant(X[:, list(model.terms)])
    fit = sm.GLM(y, design, sm.families.Poisson()).fit(scale=dispersion, tol=1e-13)
    assert model.dispersion == pytest.approx(dispersion)
    np.testing.assert_allclose(model.unadjusted[["se", "t", "p"]].T, [fit.bse, fit.tvalues, fit.pvalues], 1e-4)
    np.testing.assert_allclose(model.unadjusted[["lower", "upper"]], fit.conf_int(), 1e-6)
    np.testing.assert_allclose(
        model.predict(X[:5], interval="confidence")[["lower", "upper"]], fit.get_prediction(design[:5]).conf_int(), 1e-6
    )
    np.testing.assert_allclose(
        [row["se"] for row in json.loads(found.to_json())["best"]["coefficients"]], fit.bse, 1e-6
    )
    np.testing.assert_allclose(model.to_statsmodels(X, y).bse, fit.bse, 1e-6)
    assert f"allow for a dispersion of {dispersion:.4g}" in str(model.summary())


def test_the_criterion_that_chose_a_model_sets_its_dispersion():
    X, y = overdispersed(1)
    dispersion = pytest.approx(pearson(X, y, sm.families.Poisson()))
    both, by_size = fs.select(X, y, ["aic", "qaic"], family="poisson"), fs.subsets(X, y, family="poisson")
    assert both.best("aic").terms != both.best("qaic").terms
    assert [both.best().dispersion, both.best("qaic").dispersion] == [1, dispersion]
    assert [both.model(0).dispersion, both.model(-1).dispersion] == [1, dispersion]
    assert [by_size.best().dispersion, by_size.model(1).dispersion, by_size.best(size=1).dispersion] == [1, 1, 1]
    assert [by_size.best("qaicc").dispersion, by_size.best(fs.QAIC(3), size=2).dispersion] == [dispersion, 3]
    compared = fs.compare(X, y, ["qaic", "bic", "qaicc"], family="poisson")
    assert [compared.model(row).dispersion for row in range(3)] == [dispersion, 1, dispersion]
    linear = fs.select(X, y).best()
    assert linear.dispersion == pytest.approx(linear.rss / linear.df_residual)


def test_an_average_scales_only_the_variance_within_models():
    X, y = overdispersed(2)
    mixed = pickle.loads(pickle.dumps(fs.average(X, y, "qaic", family="poisson", top=16)))
    dispersion, weights = pearson(X, y, sm.families.Poisson()), mixed.table.weight.to_numpy()
    rows = np.vstack([np.eye(5), sm.add_constant(X)[:3]])
    means, variances = np.zeros((2, 16, len(rows)))
    for row, terms in enumerate(mixed.table.terms):
        held = [0, *(term + 1 for term in terms)]
        fit = sm.GLM(y, sm.add_constant(X)[:, held], sm.families.Poisson()).fit(tol=1e-13)
        means[row] = rows[:, held] @ fit.params
        variances[row] = np.diag(rows[:, held] @ fit.cov_params() @ rows[:, held].T)
    se = np.sqrt(weights @ (dispersion * variances + (means - weights @ means) ** 2))
    np.testing.assert_allclose(mixed.se, se[:5], 1e-6)
    link = mixed.predict(X[:3], scale="link", interval="confidence")
    np.testing.assert_allclose(link.upper - link.fit, 1.959964 * se[5:], 1e-6)
    assert np.diff(mixed.posterior(0).interval())[0] == pytest.approx(2 * 1.96 * se[1], rel=0.01)
    assert mixed.best().dispersion == pytest.approx(dispersion)
    assert mixed.median_model().dispersion == pytest.approx(dispersion)


def test_a_median_model_outside_the_table_has_the_dispersion():
    averages = (fs.average(*overdispersed(seed), "qaic", family="poisson", top=1, min_size=2) for seed in range(40))
    mixed = next(one for one in averages if one.median_model().terms != one.best().terms)
    assert mixed.median_model().dispersion == mixed.best().dispersion > 5


@pytest.mark.parametrize("unit", [0.37, 1e-6, 1e9 + 0.37])
def test_amounts_need_not_be_whole_and_their_unit_is_arbitrary(unit):
    X, y = overdispersed(3)
    counts, scaled = (fs.select(X, values, "qaicc", family="poisson").best() for values in (y, y * unit))
    assert scaled.terms == counts.terms
    assert scaled.dispersion == pytest.approx(counts.dispersion * unit)
    np.testing.assert_allclose(scaled.se, counts.se, 1e-6)


def test_only_quasi_criteria_take_amounts():
    X, y = overdispersed(3)
    shares = y / (y + 20.5)
    model = fs.select(X, shares, "qaic", family="binomial").best()
    assert model.dispersion == pytest.approx(pearson(X, shares, sm.families.Binomial()))
    np.testing.assert_allclose(model.to_statsmodels(X, shares).bse, model.se, 1e-6)
    assert " bic" not in str(model.summary())
    scaled, counts = (fs.cross_validate(X, v, "qaic", family="poisson", folds=3).table for v in (y / 7, y))
    assert scaled.iloc[0, 0] == pytest.approx(counts.iloc[0, 0] / 7)
    for criteria in ("aic", ["qaic", "bic"]):
        with pytest.raises(fs.FastSubsetError, match=r"not a whole number.*qaic"):
            fs.select(X, y / 7, criteria, family="poisson")
