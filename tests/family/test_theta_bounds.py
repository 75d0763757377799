"""The bounds over θ, each against the likelihood itself."""

import math
from functools import partial

import numpy as np
import pytest
from oracles import theta as oracle
from scipy import stats

import fastsubset as fs
from fastsubset._core.problem import Rows
from fastsubset._family.theta import Stretch, ThetaProfile, least_between
from fastsubset._fitting.peak import FitAt, highest_peak

each_seed = pytest.mark.parametrize("seed", range(8))


def sample(seed, n=25):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    theta, offset = [0.3, 2, 20, 1e9][seed % 4], 0.3 * rng.normal(size=n)
    y = rng.poisson(np.exp(X @ [seed / 3, 0.7, 0] + offset) * rng.gamma(theta, 1 / theta, n))
    return X, y.astype(float), rng.uniform(0.5, 2, n), offset


def profile_of(X, y, weights, offset):
    return ThetaProfile(Rows(X, y, weights, np.ones(len(y)), offset))


def excess(alpha, X, y, weights, offset):
    """-2 log L at the best coefficients, over that of the saturated Poisson model."""
    return oracle.loss_at(alpha, X, y, weights, offset) + 2 * weights @ stats.poisson.logpmf(y, y)


def fit_at(data, alpha):
    X, y, weights, offset = data
    family = fs.NegativeBinomial(1 / alpha) if alpha else "poisson"
    model = fs.subsets(X, y, family=family, weights=weights, offset=offset, intercept=False, min_size=X.shape[1]).best()
    return FitAt(alpha, model.deviance, model.predict(X, offset=offset), lambda: X.T)


@each_seed
def test_the_saturated_part_and_its_slope(seed):
    _, y, weights, _ = data = sample(seed)
    profile, alpha = profile_of(*data), np.geomspace(1e-3, 1e3, 13)[:, None]
    expected = 2 * (stats.poisson.logpmf(y, y) - stats.nbinom.logpmf(y, 1 / alpha, 1 / (1 + alpha * y))) @ weights
    np.testing.assert_allclose(profile.saturated(alpha[:, 0])[0], expected, rtol=1e-9)
    alpha = np.geomspace(1e-12, 1e3, 16)
    above, below = (profile.saturated(alpha * (1 + step))[0] for step in (1e-4, -1e-4))
    np.testing.assert_allclose(profile.saturated(alpha)[1], (above - below) / (2e-4 * alpha), rtol=1e-6)
    assert np.ravel(profile.saturated(np.zeros(1))) == pytest.approx([0, weights @ y])


@each_seed
@pytest.mark.parametrize("points", [4, 12, 60])
def test_one_fit_bounds_every_theta(seed, points):
    data = sample(seed)
    profile, anchor = profile_of(*data), fit_at(data, [0.0, 0.1, 1.0][seed % 3])
    alpha = np.append(0.0, np.geomspace(1e-3, 30, points))
    lower, upper, reach = profile.bounds(alpha, anchor.alpha, anchor.mean, anchor.basis())
    value, slope = profile.saturated(alpha)
    deviance = excess(alpha, *data) - value
    assert (lower <= deviance + 1e-8).all()
    assert (deviance <= upper + 1e-8).all()
    between = excess(np.linspace(alpha[:-1], alpha[1:], 15).ravel(), *data).reshape(15, -1).min(axis=0)
    shortfall = between - least_between(alpha, lower, reach, value, slope)
    assert shortfall.min() > -1e-8
    assert points < 60 or shortfall[np.abs(alpha[1:] - anchor.alpha).argmin()] < 0.5


@each_seed
def test_a_corner_bounds_the_models_whose_theta_is_in_its_stretch(seed):
    X, y, weights, offset = data = sample(seed)
    profile, constant = profile_of(*data), 2 * weights @ stats.poisson.logpmf(y, y)
    for columns in ([0], [0, 1], [0, 2]):
        value, theta = oracle.peaks(X[:, columns], y, weights, offset)[0]
        low = min(theta, 1e5)
        for ends in [(0, theta * 3), (low / 9, math.inf), (low / 2, theta * 5), (low / 1.01, theta * 1.01)]:
            corner = profile.corner(Stretch(*ends))
            at = excess(1 / corner.theta, X[:, columns], *data[1:])[0] - corner.slack if corner.theta else corner.height
            assert at <= value + constant + 1e-8
        assert at > value + constant - 0.05


def two_peaks(steady):
    """Large counts that vary less than Poisson ones, and small ones that vary far more."""
    y = np.append(500.0 + np.arange(steady) % 3, [0, 0, 0, 0, 0, 9, 0, 14, 1, 0, 0, 7])
    return np.column_stack([np.ones(len(y)), y > 100]), y, np.ones(len(y)), np.zeros(len(y))


@pytest.mark.parametrize("steady", [3, 8, 12])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_the_higher_of_two_peaks_wins_from_either_side(steady, start):
    X, y, *_ = data = two_peaks(steady)
    (value, theta), _ = oracle.peaks(*data)
    assert (theta == math.inf) == (steady > 3)
    peak = highest_peak(profile_of(*data), partial(fit_at, data), start, timed=False)
    assert peak.fit.alpha == pytest.approx(1 / theta, rel=1e-5)
    model = fs.subsets(X[:, 1:], y, family="negative_binomial").best(size=1)
    assert (model.theta, -2 * model.loglik) == (pytest.approx(theta, rel=1e-5), pytest.approx(value, rel=1e-10))
