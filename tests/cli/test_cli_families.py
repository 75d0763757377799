"""The command line's families and links."""

import json

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._cli import main


@pytest.mark.parametrize(
    ("response", "arguments", "options"),
    [
        ("event", "--family binomial --link probit", {"family": "binomial", "link": "probit"}),
        ("count", "--family negative_binomial --theta 2", {"family": fs.NegativeBinomial(2)}),
        ("count", "--family negative_binomial", {"family": "negative_binomial"}),
        ("count", "--family gamma", {"family": "gamma"}),
        ("count", "--family quasipoisson", {"family": "quasipoisson"}),
    ],
)
def test_it_agrees_with_the_library(response, arguments, options, tmp_path, capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)).round(3), columns=["a", "b"])
    frame["count"] = 1 + rng.poisson(np.exp(1 + frame["a"] + rng.normal(size=80) / 2))
    frame["event"] = (frame["count"] > 3).astype(int)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    formula, report = f"{response} ~ a + b", tmp_path / "report.html"
    assert main([str(tmp_path / "rows.csv"), formula, *arguments.split(), "--json", "--report", str(report)]) == 0
    assert arguments.split()[1] in report.read_text(encoding="utf-8")
    expected = fs.subsets(formula, frame, **options)
    assert json.loads(capsys.readouterr().out) == json.loads(expected.to_json())
