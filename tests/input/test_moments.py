"""Moments give the problem that the same rows give in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest

from fastsubset._core.errors import DataError, FastSubsetError, FastSubsetWarning, UsageError
from fastsubset._input import Moments, prepare


def assert_same(a, b):
    assert (a.encoder.terms, a.encoder.columns) == (b.encoder.terms, b.encoder.columns)
    a, b = a.problem, b.problem
    assert a.factor.shape == b.factor.shape
    assert a.factor.flags.c_contiguous
    assert not np.tril(a.factor, -1).any()
    np.testing.assert_allclose(a.factor.T @ a.factor, b.factor.T @ b.factor, atol=1e-12)
    np.testing.assert_allclose(a.scales, b.scales, rtol=1e-12)
    np.testing.assert_allclose(a.means, b.means, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose([a.n, a.weight_sum, a.log_weights], [b.n, b.weight_sum, b.log_weights], atol=1e-9)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((60, 3)) + 5, columns=["a", "b", "c"])
    return frame.assign(y=frame.a + rng.standard_normal(60))


@pytest.mark.parametrize("seed", range(30))
def test_any_split_into_chunks_equals_the_whole(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([6, 40, 300]))
    X = pd.DataFrame(rng.standard_normal((n, 5)) * [1, 1e200, 1e-200, 0, 1] + [1e12, 0, 0, 0.1, 0], columns=[*"abcde"])
    X["g"] = np.sort(rng.choice(list("uvw"), n))[::-1]  # the reference level comes last
    y = rng.standard_normal(n) + 1e9
    rows = {name: rng.integers(1, 4, n) for name in ("weights", "frequencies", "offset") if rng.random() < 0.4}
    parts = [Moments(), Moments(), Moments()]
    for chunk in np.split(np.arange(n), np.sort(rng.integers(0, n, 6))):
        shuffled = X.iloc[chunk, rng.permutation(6) if parts[0].n else slice(None)]
        part = parts[rng.integers(3) if parts[0].n else 0]
        part.update(shuffled, y[chunk], **{name: values[chunk] for name, values in rows.items()})
    options = {"intercept": bool(rng.integers(2)), "exclude": ["b"] * int(rng.integers(2)), "groups": {"G": ["a", "e"]}}
    assert_same(prepare(pickle.loads(pickle.dumps(sum(parts))), **options), prepare(X, y, **rows, **options))


def test_adding_leaves_both_unchanged_and_so_does_a_refused_chunk(data):
    first, second = Moments().update(data[:20], "y"), Moments().update(data[20:], "y")
    total = first + second
    (Moments() + first).update(data, "y")
    for chunk, message in [(data.drop(columns="b"), "same columns.*'b'"), (data.assign(b="x"), "labels in others")]:
        with pytest.raises(DataError, match=message):
            total.update(chunk, "y")
    assert (first.n, second.n, repr(total)) == (20, 40, "Moments(n=60, columns=3)")
    assert_same(prepare(total), prepare(data, "y"))


def test_missing_rows_are_reported_once(data):
    data.loc[:9, "a"] = data.loc[50, "y"] = np.nan
    moments = sum(Moments().update(data[start : start + 10], "y") for start in range(0, 60, 10))
    with pytest.warns(FastSubsetWarning, match="Dropped 11 rows with missing values in 'a' .10., 'y' .1.") as caught:
        design = prepare(moments)
    assert len(caught) == 1
    assert_same(design, prepare(data.dropna(), "y"))


def test_unused_levels_are_dropped(data):
    data["g"] = pd.Categorical(["w"] * 30 + ["u"] * 30, ["none", "w", "v", "u"])
    design = prepare(Moments().update(data[30:], "y").update(data[:30], "y"))
    assert_same(design, prepare(data, "y"))
    np.testing.assert_array_equal(design.encoder.transform({"g": ["u"]}, [False, False, False, True]), [[0, 0, 0, 1]])


@pytest.mark.parametrize("intercept", [True, False])
def test_from_covariance(data, intercept):
    data["b"] = 2.0
    moments = Moments.from_covariance(data.cov(), 60, means=data.mean()[::-1], response="a")
    assert_same(prepare(moments, intercept=intercept), prepare(data, "a", intercept=intercept))


def test_a_covariance_array_keeps_positions_as_labels(data):
    encoder = prepare(Moments.from_covariance(np.cov(data.T), 60, response=0)).encoder
    assert encoder.terms == (1, 2, 3)
    np.testing.assert_array_equal(encoder.transform([[7, 8, 9]], [True, False, True]), [[7, 0, 9]])


def test_dependent_columns_in_a_covariance_stay_within_their_noise(data):
    data["c"] = data.a + 0.3 * data.b
    problem = prepare(Moments.from_covariance(data.cov(), 60)).problem
    assert np.linalg.svd(problem.factor[:, :3], compute_uv=False)[-1] < problem.noise.min() < 1e-12


@pytest.mark.parametrize(
    ("covariance", "options", "message"),
    [
        (np.ones((2, 3)), {}, "square"),
        ([[1, 0.5], [0, 1]], {}, "symmetric"),
        ([[1, 2], [2, 1]], {}, "semidefinite"),
        ([[-1, 0], [0, 1]], {}, "semidefinite"),
        ([[1, np.nan], [np.nan, 1]], {}, "finite"),
        (np.eye(2), {"n": 2.5}, "number of rows"),
        (np.eye(5), {"n": 5}, "rank 5"),
        (np.eye(2), {"means": [1]}, "1 values"),
        (np.eye(2), {"response": "y"}, "no column 'y'"),
    ],
)
def test_bad_covariances(covariance, options, message):
    with pytest.raises(FastSubsetError, match=message):
        Moments.from_covariance(covariance, **{"n": 30, **options})


def test_what_moments_cannot_do(data):
    moments, centred = Moments().update(data, "y"), Moments.from_covariance(data.cov(), 60)
    for call, message in [
        (lambda: prepare(moments, keep_rows=True), "needs the rows"),
        (lambda: prepare(moments, family="poisson"), "needs the rows"),
        (lambda: prepare(moments, weights=data.a), "Moments.update"),
        (lambda: prepare(moments, data.y), "alone"),
        (lambda: prepare(centred, intercept=False), "needs the means"),
        (lambda: moments + centred, "without their means"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
    with pytest.raises(DataError, match="no rows"):
        prepare(Moments())
