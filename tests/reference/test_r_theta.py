"""The negative binomial with theta fitted, against MASS::glm.nb."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from r_values import assert_named, each, read, side_by_side

import fastsubset as fs


def quine():
    if shutil.which("Rscript") is None:
        pytest.skip("needs R, whose package MASS has the quine data")
    script = "write.csv(MASS::quine, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout))


@each("theta")
@pytest.mark.filterwarnings("ignore:Redundant")
def test_every_model_and_the_winner(case):
    frame = quine() if case["table"] == "quine" else read(case["table"])
    options = {"family": "negative_binomial", "weights": "w" if case["weighted"] else None}
    table = fs.select(case["formula"], frame, ["aic", "bic"], top=200, **options).table
    ours, theirs = side_by_side(table, case["models"])
    np.testing.assert_allclose(ours["theta"], theirs["theta"], rtol=1e-6)
    for criterion in ("bic", "aic"):
        np.testing.assert_allclose(ours[criterion], theirs[criterion], rtol=1e-10)
        model = fs.select(case["formula"], frame, criterion, **options).best()
        assert model.terms == ours["terms"][theirs[criterion].idxmin()]
    assert_named(model.coef, case["coef"], 1e-5)
    assert_named(model.se, case["se"], 1e-6)
    assert model.loglik == pytest.approx(case["loglik"], rel=1e-10)
    np.testing.assert_allclose(model.predict(frame.head()), case["predictions"], rtol=1e-6)
