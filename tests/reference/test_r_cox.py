"""Cox models against survival's coxph and survfit."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from r_values import assert_named, each, read, side_by_side

import fastsubset as fs

LEVELS = {"sex": ["m", "f"], "celltype": ["squamous", "smallcell", "adeno", "large"]}


def from_survival(name):
    if shutil.which("Rscript") is None:
        pytest.skip(f"needs R, whose package survival has the {name} data")
    script = f"write.csv(survival::{name}, row.names = FALSE)"
    frame = pd.read_csv(io.BytesIO(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout))
    return frame.astype({label: pd.CategoricalDtype(levels) for label, levels in LEVELS.items() if label in frame})


@each("cox")
@pytest.mark.filterwarnings("ignore:Dropped")
def test_every_model_and_the_winner(case):
    frame = read("lives") if case["table"] == "lives" else from_survival(case["table"])
    formula, weights = case["formula"], "w" if case["weighted"] else None
    table = fs.select(formula, frame, ["aic", "bic", "tic"], top=200, weights=weights).table
    ours, theirs = side_by_side(table, case["models"])
    for criterion in ("tic", "bic", "aic"):
        np.testing.assert_allclose(ours[criterion], theirs[criterion], rtol=1e-9)
        model = fs.select(formula, frame, criterion, weights=weights).best()
        assert model.terms == ours["terms"][theirs[criterion].idxmin()]
    assert_named(model.coef, case["coef"], 1e-7)
    assert_named(model.se, case["se"], 1e-7)
    assert model.loglik == pytest.approx(case["loglik"], rel=1e-11)
    risks = model.predict(frame[:5])
    np.testing.assert_allclose(risks / risks[0], case["risks"], rtol=1e-7)
    np.testing.assert_allclose(model.predict(frame[:3], times=case["times"]), case["survival"], rtol=1e-6, atol=1e-12)
