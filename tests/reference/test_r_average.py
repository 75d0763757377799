"""Model weights and averages against R's MuMIn, BMA and BMS."""

import numpy as np
from r_values import assert_named, each, side_by_side, split, terms_of

import fastsubset as fs


@each("mumin")
def test_mumin(case):
    mixed = fs.average(*split("prostate_factors"), case["criterion"], within=case["within"], top=20)
    assert mixed.count == case["count"]
    np.testing.assert_allclose(mixed.table["weight"], case["weights"], rtol=1e-9)
    assert_named(mixed.inclusion, case["inclusion"], 1e-9)
    assert_named(mixed.coef, case["full"]["coef"], 1e-8)
    assert_named(mixed.se, case["full"]["se"], 1e-8)
    assert_named(mixed.conditional_coef, case["conditional"]["coef"], 1e-8)
    assert_named(mixed.conditional_se, case["conditional"]["se"], 1e-8)


@each("bicreg")
def test_bicreg(case):
    """bicreg rounds R² to five decimals before it takes BIC, and inclusion to three."""
    mixed = fs.average(*split(case["data"]), within=case["within"], top=1000)
    ours, theirs = side_by_side(mixed.table, case["models"])
    np.testing.assert_allclose(ours["weight"], theirs["weight"], rtol=1e-3)
    np.testing.assert_allclose(mixed.inclusion, case["inclusion"], atol=1e-3)
    np.testing.assert_allclose(mixed.coef, case["coef"], rtol=2e-3)
    np.testing.assert_allclose(mixed.se, case["se"], rtol=1e-3)
    np.testing.assert_allclose(mixed.conditional_se.fillna(0), case["conditional_se"], rtol=1e-3)


def g_prior(case):
    share = case["share"]
    priors = {"uniform": "uniform", "fixed": fs.BinomialPrior(share), "random": fs.BetaBinomialPrior(1, 1 / share - 1)}
    return fs.GPrior(case["g"], priors[case["prior"]])


@each("bms")
def test_the_most_probable_models_under_a_g_prior(case):
    table = fs.select(*split("correlated"), g_prior(case), include=case["include"], top=10).table
    assert list(table["terms"]) == terms_of(case["models"])
    constant = table["gprior"] + 2 * np.array(case["models"]["log_posterior"])
    assert np.ptp(constant) < 1e-8
    if case["prior"] == "uniform":
        assert abs(constant[0]) < 1e-8


@each("bms")
def test_averages_under_a_g_prior(case):
    mixed = fs.average(*split("correlated"), g_prior(case), include=case["include"])
    np.testing.assert_allclose(mixed.inclusion, case["inclusion"], rtol=1e-8)
    np.testing.assert_allclose(mixed.coef[1:], case["coef"], rtol=1e-7)
    np.testing.assert_allclose(mixed.se[1:], case["se"], rtol=1e-7)
