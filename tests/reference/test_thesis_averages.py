"""Averages against MuMIn, BMA, BMS and the thesis."""

import json

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs


def reference(shared, name):
    return json.loads((shared / "reference" / f"{name}.json").read_text())


def data(shared, name, factors=True, split=False):
    frame = pd.read_csv(shared / "data" / f"{name}.csv")
    X, y = frame.iloc[:, 1:], frame.iloc[:, 0]
    if name == "prostate" and factors:
        X = X.astype({"svi": "category", "gleason": "category"})
    if split:
        blocks = [pd.get_dummies(X[[name]], prefix_sep="", drop_first=True, dtype=float) for name in X]
        X = pd.concat(blocks, axis=1)
    return X, y


def assert_named(ours, theirs, **tolerance):
    """R calls a dummy gleason7, and leaves out the coefficients that no model has."""
    names = {"".join(filter(str.isalnum, name.replace("[T.", "["))): value for name, value in ours.items()}
    for name, value in theirs.items():
        assert names["".join(filter(str.isalnum, name))] == pytest.approx(value, **tolerance), name


def test_the_thesis(shared):
    thesis = reference(shared, "thesis")["prostate"]
    mixed, rows = fs.average(*data(shared, "prostate"), "aic", within=2), thesis["akaike_weights"]["table"]
    assert [set(terms) for terms in mixed.table["terms"]] == [set(row["terms"]) for row in rows]
    np.testing.assert_allclose(mixed.table["weight"], [row["weight"] for row in rows], atol=1e-8)
    assert_named(mixed.coef, thesis["averaged_coefficients"]["values"], abs=1e-7)
    strict = fs.average(*data(shared, "prostate", split=True), within="strict").table
    assert (list(strict["terms"]), list(strict["weight"])) == ([("lcp", "lpsa")], [1])
