"""Other links, gamma, the negative binomial and the quasi families, against R's glm and MASS."""

import numpy as np
import pytest
from r_values import assert_named, each, read, side_by_side

import fastsubset as fs


def select(case, **options):
    own = {"family": fs.NegativeBinomial(**case["options"])} if "theta" in case["options"] else case["options"]
    return fs.select(case["formula"], read("outcomes"), case["criterion"], **own, **options)


@each("families")
def test_every_model_and_the_winner(case):
    ours, theirs = side_by_side(select(case, top=16).table, case["models"])
    np.testing.assert_allclose(ours["deviance"], theirs["deviance"], rtol=1e-9)
    np.testing.assert_allclose(ours[case["criterion"]], theirs["value"], rtol=1e-7)
    assert select(case).best().terms == ours["terms"][theirs["value"].idxmin()]


@each("families")
def test_the_largest_fit(case):
    model = select(case, min_size=5).best()
    assert_named(model.coef, case["coef"], 1e-5)
    assert_named(model.se, case["se"], 1e-6)
    assert model.dispersion == pytest.approx(case["dispersion"], rel=1e-6)
    assert model.loglik == pytest.approx(case["loglik"] or np.nan, rel=1e-9, nan_ok=True)
    np.testing.assert_allclose(model.predict(read("outcomes").head()), case["predictions"], rtol=1e-6)
