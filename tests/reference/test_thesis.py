"""The results printed in Georgatou-Politou (2017), which are kept outside the repository."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs

FACTORS = {"prostate": ["svi", "gleason"], "birthwt": ["race"]}


def reference(shared, name):
    return json.loads((shared / f"reference/{name}.json").read_text())


def read(shared, name):
    return pd.read_csv(shared / f"data/{name}.csv").dropna().astype(dict.fromkeys(FACTORS.get(name, []), "category"))


def test_the_winners_of_the_thesis(shared):
    prostate, numeric = read(shared, "prostate"), pd.read_csv(shared / "data/prostate.csv")
    thesis, n = reference(shared, "thesis")["prostate"], len(prostate)
    halved = fs.Penalty(math.log(math.log(n)))
    found = fs.compare("lcavol ~ .", prostate, ["aic", "bic", halved, "cp"])
    assert [list(terms) for terms in found.table["terms"]] == [thesis[k]["terms"] for k in ("AIC", "BIC", "HQIC", "Cp")]
    constant = n * (math.log(2 * math.pi) + 1)
    values = np.diag(found.table[list(found.criteria)]) - [constant + 2, constant + math.log(n), constant + halved.c, 0]
    assert values == pytest.approx([thesis[name]["value"] for name in ("AIC", "BIC", "HQIC", "Cp")], abs=1e-5)

    found = fs.compare("lcavol ~ .", numeric, [fs.FIC(numeric.iloc[-1], sigma2=1), "eic"])
    assert [list(terms) for terms in found.table["terms"]] == [thesis[name]["terms"] for name in ("FIC", "EIC")]
    assert found.best("fic").score("fic") == pytest.approx(20.60186, abs=5e-6)


def test_the_residuals_of_the_full_model(shared):
    prostate = read(shared, "prostate")
    residuals = fs.select("lcavol ~ .", prostate, min_size=10).best().diagnostics(prostate).rows["residual"]
    quartiles = reference(shared, "thesis")["prostate"]["full_model"]["residual_quartiles"]
    assert list(residuals.quantile([0, 0.25, 0.5, 0.75, 1])) == pytest.approx(quartiles, abs=1e-5)
