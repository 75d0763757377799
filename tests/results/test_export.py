"""JSON and CSV."""

import csv
import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest
from oracles.linear import base

import fastsubset as fs

X, y, *_ = base(5, 7, 5)


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_json_is_strict_and_loses_no_digits():
    found = fs.subsets(X, y)
    document = strict(found.to_json())
    assert [document[key] for key in ("n", "proven", "gap", "terms")] == [7, True, 0, [0, 1, 2, 3, 4]]
    assert [model["rss"] for model in document["models"]] == list(found.table["rss"])
    assert [tuple(model["terms"]) for model in document["models"]] == list(found.table["terms"])
    assert document["models"][-1]["aicc"] is None
    coefficients = {entry["name"]: entry["coef"] for entry in document["best"]["coefficients"]}
    assert coefficients == found.best().coef.to_dict()


def test_json_of_a_path_and_of_ridge():
    found = fs.select(X, y, criterion="aicc", method="forward")
    document = strict(found.to_json())
    assert (document["proven"], document["method"]) == (False, "forward")
    assert [(step["action"], step["term"]) for step in document["path"]] == [("start", None), ("add", 0)]
    document = strict(fs.subsets(X, y, ridge=0.5).to_json())
    assert (document["ridge"], list(document["best"]["coefficients"][0])) == (0.5, ["name", "coef"])


def test_labels_of_any_type():
    labels = pd.Index([np.int64(7), ("a", 1), datetime.date(2020, 1, 2), 2.5, "größe"], tupleize_cols=False)
    found = fs.subsets(pd.DataFrame(X, columns=labels), y)
    assert strict(found.to_json())["terms"] == [7, ["a", 1], "2020-01-02", 2.5, "größe"]
    assert list(found.best(size=5).coef.index) == ["Intercept", *labels]
    assert list(found.which.columns) == list(labels)


def test_csv_holds_the_table(tmp_path):
    found = fs.subsets(pd.DataFrame(X, columns=["größe", "a,b", 'c"d', "e\nf", "g"]), y, method="forward")
    found.to_csv(tmp_path / "models.csv")
    assert (tmp_path / "models.csv").read_text(encoding="utf-8") == found.to_csv()
    table = pd.read_csv(tmp_path / "models.csv", converters={"terms": lambda cell: tuple(json.loads(cell))})
    pd.testing.assert_frame_equal(table, found.table.assign(proven=False))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "007", "MAR1", "a;=1+1;"])
def test_a_name_stays_text_in_a_spreadsheet(name):
    text = fs.subsets(pd.DataFrame({name: X[:, 0]}), y).to_csv()
    cell = list(csv.reader(io.StringIO(text)))[2][0]
    assert cell.startswith("[")
    assert json.loads(cell) == [name]
    assert not set(text) & set(";\t\r")
