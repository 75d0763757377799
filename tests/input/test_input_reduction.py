"""The triangular factor, against exact rational arithmetic and plain least squares."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from fastsubset._input import prepare

EPS = np.finfo(float).eps


def exact_rss(X, y):
    """With an intercept, by elimination on the exact cross-products."""
    Z = np.array([[Fraction(cell) for cell in row] for row in np.column_stack([np.ones(len(y)), X, y]).tolist()])
    gram = Z.T @ Z
    while len(gram) > 1:
        gram = gram[1:, 1:] - np.outer(gram[1:, 0], gram[0, 1:]) / gram[0, 0]
    return float(gram[0, 0])


def rss(problem, columns):
    return np.linalg.qr(problem.factor[:, [*columns, -1]], mode="r")[-1, -1] ** 2 * problem.total


@pytest.mark.parametrize("seed", range(60))
def test_factor_has_the_weighted_cross_products(seed):
    rng = np.random.default_rng(seed)
    p = int(rng.choice([1, 4, 20, 130]))
    n = int(rng.choice([2, max(p, 2), p + 1, p + 2, p + 3, 700, 4000]))
    Z = np.asarray(rng.standard_normal((n, p + 1)) + rng.standard_normal((n, 1)) + 3, order=rng.choice(["C", "F"]))
    if p > 1 and rng.random() < 0.5:
        Z[:, 0] = Z[:, 1] - 2 * Z[:, 2]
    w = rng.exponential(size=n) if rng.random() < 0.5 else None
    intercept = bool(rng.integers(2))
    problem = prepare(Z[:, :-1], Z[:, -1], weights=w, intercept=intercept).problem

    means = np.average(Z, axis=0, weights=w) * intercept
    centred = (Z - means) * (1 if w is None else np.sqrt(w)[:, None])
    lengths = np.linalg.norm(centred, axis=0)
    R = problem.factor
    assert R.shape == (min(n, p + 1), p + 1)
    assert R.flags.c_contiguous
    assert not np.tril(R, -1).any()
    np.testing.assert_allclose(problem.means, means, atol=1e-12)
    np.testing.assert_allclose(problem.scales, lengths, rtol=1e-11)
    np.testing.assert_allclose(R.T @ R, (centred / lengths).T @ (centred / lengths), atol=1e-11)


@pytest.mark.parametrize("gap", 10.0 ** -np.arange(8))
@pytest.mark.parametrize("where", ["response", "column"])
def test_rss_is_accurate_on_both_sides_of_the_switch_to_qr(gap, where):
    rng = np.random.default_rng(1)
    X, e = rng.standard_normal((40, 3)), rng.standard_normal(40)
    if where == "column":
        X[:, 1] = X[:, 0] + gap * X[:, 1]
    y = X.sum(axis=1) + (gap if where == "response" else 1) * e
    assert rss(prepare(X, y).problem, [0, 1, 2]) == pytest.approx(exact_rss(X, y), rel=1e-12 + 10 * EPS / gap, abs=0)


@pytest.mark.parametrize("scales", [(1, 1e12, 1e-9), (1e200, 1e-200, 1), (1e-290, 1e-160, 1e160)])
def test_c15_huge_means_and_mixed_scales(scales):
    rng = np.random.default_rng(15)
    X = rng.standard_normal((50, 3))
    y = X.sum(axis=1) + rng.standard_normal(50) + 1e12
    X = (X + np.array([1.7e9, 0, 0])) * scales
    problem = prepare(X, y).problem
    assert rss(problem, [0, 1, 2]) == pytest.approx(exact_rss(X, y), rel=1e-12)
    np.testing.assert_allclose(problem.noise / EPS, [1.7e9, 1, 1], rtol=0.3)


def test_c16_near_collinearity():
    t = np.linspace(1, 2, 60)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(6 * t) + 0.01 * np.random.default_rng(16).standard_normal(60)
    assert rss(prepare(X, y).problem, range(8)) == pytest.approx(exact_rss(X, y), rel=1e-7)


def test_a_heavy_row_far_from_the_rest():
    rng = np.random.default_rng(2)
    X, y, w = rng.standard_normal((1000, 2)), rng.standard_normal(1000), np.ones(1000)
    X[1], w[1] = 1e6, 1e18
    expected = np.sqrt(w @ (X - X[1]) ** 2)
    np.testing.assert_allclose(prepare(X, y, weights=w).problem.scales[:2], expected, rtol=1e-12)


@pytest.mark.parametrize("n", [3, 50, 30_000])
def test_constant_columns_are_exactly_zero(n):
    rng = np.random.default_rng(n)
    x = rng.standard_normal(n)
    wobble = np.where(np.arange(n) % 2, 0.1 + 0.2, 0.3)
    X = np.column_stack([np.full(n, 0.1), x, np.zeros(n), wobble, np.full(n, 1e200), 1e12 + x])
    problem = prepare(X, rng.standard_normal(n), weights=rng.exponential(size=n)).problem
    assert problem.factor.any(axis=0).tolist() == [False, True, False, False, False, True, True]
    assert problem.scales[[0, 2, 3, 4]].tolist() == [1, 1, 1, 1]
    assert prepare(X, x, intercept=False).problem.factor[:, 0].any()


@pytest.mark.parametrize("dependent", [False, True])
def test_the_rows_are_not_copied(dependent):
    X = np.random.default_rng(3).standard_normal((100_000, 20))
    y = X[:, 0] + (0 if dependent else X[::-1, 1])
    tracemalloc.start()
    prepare(X, y, exclude=[5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5
