"""Binomial and Poisson values computed in R, by glm, MuMIn and sandwich, and the best values known on real sets."""

import pandas as pd
import pytest

import fastsubset as fs


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
@pytest.mark.parametrize(
    ("name", "criterion", "value"),
    [
        ("breast", "aic", 147.037),
        ("breast", "bic", 192.363),
        ("spectf", "aic", 168.334),
        ("spectf", "bic", 196.818),
        ("biodeg", "aic", 653.287),
        ("seismic", "aic", 1097.109),
    ],
)
def test_real_sets_are_proved(shared, name, criterion, value):
    found = fs.select("y ~ .", pd.read_csv(shared / f"data/logit_{name}.csv"), criterion, family="binomial")
    assert found.proven
    assert found.best().score(criterion) == pytest.approx(value, abs=6e-4)
