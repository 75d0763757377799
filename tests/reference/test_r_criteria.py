"""TIC, PRESS, ICOMP, FIC, EIC and fitted distributions against R."""

import math

import numpy as np
import pandas as pd
import pytest
from r_values import read, side_by_side, values

import fastsubset as fs

DATA = read("prostate_factors")


def every_model(criterion):
    case = values("criteria")["columns"]
    return side_by_side(fs.select(case["formula"], DATA, criterion, top=100).table, case["models"])


def test_tic():
    ours, theirs = every_model("tic")
    np.testing.assert_allclose(ours["tic"], theirs["tic"], rtol=1e-10)


def test_press():
    ours, theirs = every_model(["press", "aic"])  # AIC brings in the models whose PRESS is infinite
    np.testing.assert_allclose(ours["press"], theirs["press"].fillna(np.inf), rtol=1e-10)


def test_icomp_is_mumins_with_a_row_for_the_variance():
    (ours, theirs), n = every_model("icomp"), len(DATA)
    for model, icomp in zip(theirs.itertuples(), ours["icomp"], strict=True):
        X = pd.get_dummies(DATA[model.terms.split()].assign(one=1), drop_first=True).to_numpy(float)
        k, v = model.size + 1, model.rss / n
        trace, row = v * np.trace(np.linalg.inv(X.T @ X)), 2 * v**2 / n
        change = (k + 1) * math.log((trace + row) / (k + 1)) - math.log(row) - k * math.log(trace / k)
        assert icomp == pytest.approx(model.icomp + change, rel=1e-9)


@pytest.mark.parametrize(("column", "sigma2"), [("fic", None), ("fic_unit", 1)])
def test_fic(column, sigma2):
    ours, theirs = every_model(fs.FIC(DATA.iloc[[-1]], sigma2=sigma2))
    np.testing.assert_allclose(ours["fic"], theirs[column], rtol=1e-9)


def test_eic_within_monte_carlo_error():
    theirs = values("criteria")["eic"]
    table = fs.select("lcavol ~ .", read("prostate"), fs.EIC(500), top=9).table.sort_values("size")
    spread = np.array(theirs["sd"])
    error = np.hypot(table["eic_se"], spread / math.sqrt(theirs["resamples"]))
    assert (np.abs(table["eic"] - theirs["eic"]) < 3.5 * error).all()
    np.testing.assert_allclose(table["eic_se"], spread / math.sqrt(500), rtol=0.25)


def test_distributions():
    fits, columns = values("distributions"), ["loglik", "aic", "bic"]
    table = fs.compare_distributions(read("lifetimes"), list(fits))
    assert list(table.index) == sorted(fits, key=lambda name: fits[name]["aic"])
    for name, fit in fits.items():
        assert list(table.loc[name, columns]) == pytest.approx([fit[column] for column in columns], rel=1e-10)
    weibull = table.loc["weibull", "parameters"]
    assert {"shape": weibull["c"], "scale": weibull["scale"]} == pytest.approx(fits["weibull"]["estimate"], rel=1e-5)
