"""Binomial and Poisson models against R's glm, MuMIn and sandwich."""

import numpy as np
import pytest
from r_values import assert_named, each, read, side_by_side, values

import fastsubset as fs

CRITERIA = ["aic", "aicc", "bic", "qaic", "qaicc", "tic"]
each_regular_case = each("glm", lambda key: key != "separated")


def select(case, criterion, **options):
    return fs.select(case["formula"], read("mixed"), criterion, family=case["family"], **options)


@each_regular_case
def test_every_model_and_the_winners(case):
    ours, theirs = side_by_side(select(case, CRITERIA, top=100).table, case["models"])
    for column in ["size", "deviance", *CRITERIA]:
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-7, err_msg=column)
    for criterion in CRITERIA:
        assert select(case, criterion).best().terms == ours["terms"][theirs[criterion].idxmin()]


@each_regular_case
def test_the_largest_fit(case):
    model, theirs = select(case, "aic", min_size=max(case["models"]["size"])).best(), case["largest"]
    assert_named(model.coef, theirs["coef"], 1e-6)
    assert_named(model.se, theirs["se"], 1e-6)
    np.testing.assert_allclose(model.predict(read("mixed").head()), theirs["predictions"], rtol=1e-6)


def test_a_level_with_one_row_has_the_limit_of_the_deviance():
    case = values("glm")["separated"]
    with pytest.warns(fs.FastSubsetWarning, match="separation") as caught:
        found = fs.subsets(case["formula"], read("mixed"), family="binomial", top=100)
    assert len(caught) == 1
    assert list(found.table["separated"]) == list(found.which["rare"])
    ours, theirs = side_by_side(found.table, case["models"])
    np.testing.assert_allclose(ours["deviance"], theirs["deviance"], rtol=1e-8)
