"""Least squares against R's leaps, lm, dredge and stepAIC."""

import math

import numpy as np
import pytest
from r_values import assert_named, each, read, side_by_side, split, terms_of, values

import fastsubset as fs


def subsets(case, **changes):
    # leaps lists neither the empty model nor the forced columns alone.
    smallest = len(case["options"]["include"]) + 1
    return fs.subsets(*split(case["data"]), min_size=smallest, **case["options"] | changes).table


@each("leaps", lambda key: "seqrep" not in key)
def test_leaps(case):
    table, theirs = subsets(case), case["models"]
    assert list(table["terms"]) == terms_of(theirs)
    for column in ("rss", "r2", "adjr2"):
        np.testing.assert_allclose(table[column], theirs[column], rtol=1e-8)
    assert np.ptp(table["bic"] - theirs["bic"]) < 1e-7
    if not case["options"]["exclude"]:  # there, leaps takes the variance from columns that it was told to leave out
        np.testing.assert_allclose(table["cp"], theirs["cp"], rtol=1e-8)


@each("leaps", lambda key: "seqrep" in key)
def test_no_worse_than_sequential_replacement(case):
    assert (subsets(case, method="exhaustive")["rss"] <= np.multiply(case["models"]["rss"], 1 + 1e-9)).all()


@each("submodels")
def test_every_model_and_the_winners(case):
    data, criteria = read(case["data"]), ["aic", "aicc", "bic", "adjr2"]
    weights = data[case["weights"]] if "weights" in case else None
    found = fs.select(case["formula"], data, criteria, weights=weights, top=1000)
    ours, theirs = side_by_side(found.table, case["models"])
    columns = ["size", "rss", *criteria]
    np.testing.assert_allclose(ours[columns], theirs[columns], rtol=1e-10, atol=1e-12)
    for criterion in ("aic", "aicc", "bic"):
        winner = fs.select(case["formula"], data, criterion, weights=weights).best()
        assert winner.terms == ours["terms"][theirs[criterion].idxmin()]


@pytest.mark.parametrize("name", values("steps"))
def test_step_aic(name):
    case, data = values("steps")[name], read("prostate_factors")
    found = fs.select("lcavol ~ .", data, fs.Penalty(case["penalty"]), method=name.split("_")[0])
    path = found.path
    steps = path["action"].map({"add": "+ ", "drop": "- "})[1:] + path["term"][1:]
    assert ["", *steps] == case["steps"]
    constant = len(data) * (math.log(2 * math.pi) + 1) + case["penalty"]
    np.testing.assert_allclose(path["penalty"] - constant, case["values"])
    assert_named(found.best().coef, case["coef"], 1e-9)


def test_the_full_fit():
    theirs, data = values("fit"), read("prostate_factors")
    model = fs.select("lcavol ~ .", data, min_size=10).best()
    ours = [model.coef, model.se, model.tvalues, model.pvalues, *model.intervals().to_numpy().T]
    np.testing.assert_allclose(ours, list(theirs["coefficients"].values()), rtol=1e-8)
    summary = {"sigma": model.sigma, "df_residual": model.df_residual, "r2": model.r2, "adjr2": model.score("adjr2")}
    assert summary == pytest.approx(theirs["summary"], rel=1e-10)

    diagnostics = model.diagnostics(data)
    np.testing.assert_allclose(diagnostics.vif, theirs["vif"], rtol=1e-10)
    np.testing.assert_allclose(diagnostics.gvif, theirs["gvif"], rtol=1e-10)
    for column, rows in theirs["rows"].items():  # the one row of level 8 has no studentised residual
        np.testing.assert_allclose(diagnostics.rows[column], np.array(rows, float), atol=1e-9)
