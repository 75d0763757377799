"""Forced columns that are taken out once, and large factors that are reduced from their group means."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastsubset as fs
from fastsubset._input import prepare
from fastsubset._input.design.factors import Coded
from fastsubset._search import forced


def panel(seed, levels, place, n=500):
    rng = np.random.default_rng(seed)
    person = np.append(np.arange(levels), rng.integers(levels, size=n - levels))
    X = rng.normal(size=(n, 6)) + rng.normal(size=(levels, 6))[person]
    frame = pd.DataFrame(X + 50, columns=list("abcdef")).assign(g=rng.choice(list("uvw"), n))
    frame.insert(place, "person", pd.Categorical(person))
    return frame.assign(y=X @ [1, 0, 0.1, 0.2, 0, 0.05] + rng.normal(size=levels)[person] + rng.normal(size=n))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("place", [0, 3, 7])
def test_a_large_factor_is_reduced_without_its_dummies(place, intercept, monkeypatch):
    frame, weights = panel(place, 150, place).drop(columns="g"), np.random.default_rng(0).uniform(0.2, 5, 500)
    frame.loc[400, "a"] = np.nan
    monkeypatch.setattr(Coded, "__getitem__", None)
    problem = prepare(frame, "y", weights=weights, intercept=intercept).problem
    frame, weights = frame.drop(index=400), np.delete(weights, 400)
    parts = [pd.get_dummies(frame[name], drop_first=intercept) if name == "person" else frame[name] for name in frame]
    dense = np.column_stack(parts).astype(float)
    means = np.average(dense, axis=0, weights=weights) * intercept
    root, dense = problem.factor * problem.scales, (dense - means) * np.sqrt(weights)[:, None]
    assert_allclose(problem.means, means, rtol=1e-12)
    assert_allclose(root.T @ root, dense.T @ dense, rtol=1e-11, atol=1e-9)
    assert not np.tril(root, -1).any()


@pytest.mark.filterwarnings("ignore:Redundant")
@pytest.mark.parametrize("place", [0, 7])
def test_a_column_that_a_large_factor_explains(place):
    frame = panel(1, 120, place, n=3000)
    frame.insert(3, "age", np.sqrt(frame["person"].astype(float)) + 1e3)
    table = fs.subsets(frame, "y", include="person").table
    assert table["size"].max() == 119 + 8
    assert not any("age" in terms for terms in table["terms"])


@pytest.mark.parametrize(("levels", "place"), [(40, 0), (40, 4), (110, 7)])
def test_the_search_without_the_forced_columns_is_brute_force(levels, place, monkeypatch):
    frame, removed, remove = panel(place, levels, place), [], forced._remove
    monkeypatch.setattr(forced, "_remove", lambda *arguments: removed.append(1) or remove(*arguments))
    blocks = {name: frame[[name]].to_numpy() for name in "abcdef"} | {"g": pd.get_dummies(frame["g"], drop_first=True)}
    fits = []
    for terms in (terms for count in range(7) for terms in combinations("abcdfg", count) if not {"a", "d"} <= {*terms}):
        X = np.column_stack([pd.get_dummies(frame["person"]), *map(blocks.get, ("e", *terms))]).astype(float)
        rss = np.sum((frame["y"] - X @ np.linalg.solve(X.T @ X, X.T @ frame["y"])) ** 2)
        aic = 500 * np.log(2 * np.pi * rss / 500) + 500 + 2 * (X.shape[1] + 1)
        fits.append({"terms": {"person", "e", *terms}, "size": X.shape[1] - 1, "rss": rss, "aic": aic})
    fits, options = pd.DataFrame(fits), {"include": ["person", "e"], "exclusive": ["a", "d"]}
    for found, expected in [
        (fs.select(frame, "y", "aic", top=5, **options).table, fits.nsmallest(5, "aic")),
        (fs.subsets(frame, "y", **options).table, fits.loc[fits.groupby("size")["rss"].idxmin()]),
    ]:
        assert [*map(set, found["terms"])] == [*expected["terms"]]
        assert_allclose(found[["size", "rss"]], expected[["size", "rss"]])
    assert len(removed) == 2


@pytest.mark.parametrize("place", [0, 4, 7])
def test_the_coefficients_of_a_large_factor(place):
    frame = panel(place, 140, place)
    model = fs.select(frame, "y", include="person").best()
    X = pd.get_dummies(frame[list(model.terms)], drop_first=True, prefix_sep="[T.").astype(float).assign(Intercept=1.0)
    X = X.rename(columns=lambda name: name + "]" * ("[" in name))[model.coef.index].to_numpy()
    assert_allclose(model.coef, np.linalg.lstsq(X, frame["y"])[0], rtol=1e-7)
    assert_allclose(model.se, model.sigma * np.linalg.norm(np.linalg.pinv(X), axis=1))


def test_penalties_on_terms_and_limits_on_size(monkeypatch):
    frame, criteria = panel(5, 40, 2), ["ebic", fs.BIC("beta-binomial"), "cp"]
    tables = []
    for fewest in (1, 999):
        monkeypatch.setattr(forced, "FEWEST", fewest)
        tables.append(fs.select(frame, "y", criteria, include="person", top=4, min_size=41, max_size=43).table)
    pd.testing.assert_frame_equal(*tables)
