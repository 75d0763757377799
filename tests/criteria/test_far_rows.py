"""Criteria and diagnostics where one row lies far from the others, or the units are extreme."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs


def far(size, seed=0, n=50, p=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[0, 0] = size
    return X, 2 * X[:, 0] + rng.normal(size=n)


def left_out_errors(X, y, columns):
    """By a fit without each row in turn."""
    errors = []
    for row in range(len(y)):
        others, responses = np.delete(X[:, list(columns)], row, axis=0), np.delete(y, row)
        centre, scale = others.mean(axis=0), others.std(axis=0)
        slopes = np.linalg.lstsq((others - centre) / scale, responses - responses.mean(), rcond=None)[0]
        errors.append(y[row] - responses.mean() - (X[row, list(columns)] - centre) / scale @ slopes)
    return np.array(errors)


@pytest.mark.parametrize("size", [1e2, 1e4, 1e6, 1e9])
@pytest.mark.parametrize(("seed", "n", "p"), [(0, 50, 3), (1, 20, 6), (2, 7, 8)])
def test_press_with_a_far_row_is_the_leave_one_out_error(size, seed, n, p):
    X, y = far(size, seed, n, p)
    subsets = [columns for count in range(4) for columns in combinations(range(p), count)]
    values = {columns: np.sum(left_out_errors(X, y, columns) ** 2) for columns in subsets}
    expected = sorted(values, key=values.get)[:3]
    found = fs.select(X, y, "press", top=3, max_size=3)
    assert found.proven
    assert list(found.table["terms"]) == expected
    np.testing.assert_allclose(found.table["press"], [values[columns] for columns in expected], rtol=1e-5)


def test_c31_press_is_no_worse_than_the_true_model():
    assert fs.select(*far(1e6), "press").best().score("press") < 2.65e10


def test_a_row_that_is_far_only_in_a_combination_of_columns():
    X, y = far(0.0, 3, 30, 3)
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 1] + (np.arange(30) == 0)
    found = fs.select(X, y, "press", include=[0, 1])
    assert found.table["press"][0] == pytest.approx(np.sum(left_out_errors(X, y, found.best().terms) ** 2), rel=1e-4)


def test_a_level_of_one_row_is_still_infinite():
    X, y = far(1e6)
    frame = pd.DataFrame(X, columns=list("abc")).assign(g=["lone" if row == 5 else "usual" for row in range(50)], y=y)
    assert not any("g" in terms for terms in fs.select(frame, "y", "press", top=20).table["terms"])


def test_the_influence_of_a_far_row_is_reported():
    X, y = far(1e7)
    model = fs.select(X, y, include=[0], max_size=1).best()
    cook = left_out_errors(X, y, [0])[0] ** 2 / (2 * model.sigma**2)
    assert model.diagnostics(X, y).rows["cooks_distance"][0] == pytest.approx(cook, rel=1e-5)


@pytest.mark.parametrize("truncated", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_fic_tables_are_in_order(seed, truncated):
    X, y = far(0.5, seed, 40, 5)
    if seed % 2:
        X[0] *= 10.0 ** (1 + seed // 2)
    else:
        X[:, 4] = X[:, 3] + 1e-7 * X[:, 4]
    for focus in (3, X[1], np.arange(5.0)):
        whole = fs.select(X, y, fs.FIC(focus, truncated=truncated), top=32).table
        values = whole["fic"].to_numpy()
        assert (values[:-1] <= values[1:] * (1 + 1e-6) + 1e-9).all()
        assert fs.select(X, y, fs.FIC(focus, truncated=truncated)).best().terms == whole["terms"][0]


@pytest.mark.parametrize("scale", [1e-200, 1e-60, 1e60, 1e200])
@pytest.mark.parametrize("truncated", [False, True])
def test_the_units_of_x_do_not_change_fics_winner(scale, truncated):
    X, y = far(0.5, 4, 40, 5)
    X[:, 0] += X[:, 1]
    plain, scaled = (fs.select(X * unit, y, fs.FIC(0, truncated=truncated), top=4) for unit in (1, scale))
    assert list(scaled.table["terms"]) == list(plain.table["terms"])
    if abs(math.log10(scale)) < 100:
        np.testing.assert_allclose(scaled.table["fic"] * scale**2, plain.table["fic"], rtol=1e-9)
