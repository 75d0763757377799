"""Intervals and p values from given truncations, and the tails behind them."""

import math

import numpy as np
import pytest
from oracles.inference import hybrid_interval, scheffe
from scipy import integrate, special, stats

from fastsubset._inference.hybrid import Hybrid, Truncation
from fastsubset._inference.tails import Simultaneous, log_mass, log_tail

INF = math.inf
SETS = [
    [[-INF, INF]],
    [[-0.3, INF]],
    [[-INF, -5.0], [-0.02, INF]],
    [[-INF, -4.4], [-1.1, 0.6], [2.0, 7.0]],
    [[-1e-4, 2e-4], [9.0, INF]],
]


def hybrid_of(sets, t, df, dimensions=10):
    truncations = [Truncation(np.array(one), np.array(one), True) for one in sets]
    return Hybrid(truncations, np.array(t, float), Simultaneous(np.full(len(sets), dimensions), INF, df))


@pytest.mark.parametrize("df", [60, INF])
@pytest.mark.parametrize("alpha", [0.3, 0.05, 1e-4])
def test_intervals_against_a_plain_inversion(df, alpha):
    below, above = hybrid_of(SETS, [2.0] * len(SETS), df).reach(alpha)
    expected = [hybrid_interval(one, scheffe(10, df, alpha / 10), df, alpha) for one in SETS]
    np.testing.assert_allclose(np.column_stack([-below, above]), expected, atol=1e-6)


@pytest.mark.parametrize("df", [60, INF])
@pytest.mark.parametrize("t", [-3.0, 0.4, 2.5, 5.0])
def test_at_its_own_p_value_an_interval_ends_at_zero(df, t):
    for stretches, p in zip(SETS, hybrid_of(SETS, [t] * len(SETS), df).p, strict=True):
        ends = t + np.array(hybrid_interval(stretches, scheffe(10, df, p / 10), df, p))
        assert np.abs(ends).min() < 1e-5


def test_a_narrow_win_far_in_the_tail():
    """Every probability here is below the least float. Their ratio is that of the densities, nearly."""
    hybrid = hybrid_of([[[-0.05, INF]]], [45.0], INF, dimensions=3000)
    assert hybrid.p[0] == pytest.approx(2 * math.exp(-(45**2 - 44.95**2) / 2) / 0.9, rel=0.03)
    below, above = hybrid.reach(0.05)
    assert 45 < below[0] < scheffe(3000, INF, 0.005)
    assert abs(above[0]) < 2.1


def test_with_nothing_explored_the_interval_is_the_simultaneous_one():
    nothing = Truncation(np.zeros((0, 2)), np.array([[-INF, INF]]), False)
    hybrid = Hybrid([nothing], np.array([6.0]), Simultaneous(np.array([10]), INF, 30))
    np.testing.assert_allclose(hybrid.reach(0.05), scheffe(10, 30, 0.005))
    assert hybrid.p[0] == pytest.approx(10 * stats.f.sf(3.6, 10, 30))


@pytest.mark.parametrize(("df", "x"), [(5, 1e70), (200, 300.0), (200, 500.0), (3000, 45.0), (1e6, 36.0), (1e6, 80.0)])
def test_the_tail_of_t_beyond_the_least_float(df, x):
    def log_density(value):
        return -(df + 1) / 2 * math.log1p(value**2 / df) - special.betaln(df / 2, 0.5) - math.log(df) / 2

    step = (df + x * x) / df / x
    ratio = integrate.quad(lambda u: math.exp(log_density(x + u * step) - log_density(x)), 0, INF)[0] * step
    assert log_tail(np.array([x]), df)[0] == pytest.approx(log_density(x) + math.log(ratio), abs=1e-6)


def test_a_mass_is_the_same_in_either_tail():
    starts, ends = np.array([50.0, -50.1, -1.0, 3.0]), np.array([50.1, -50.0, 2.0, 3.0])
    masses = log_mass(starts, ends, INF)
    assert masses[0] == masses[1] == pytest.approx(stats.norm.logsf(50) + math.log1p(-math.exp(-5.007)), abs=1e-4)
    assert masses[2:].tolist() == pytest.approx([math.log(stats.norm.cdf(2) - stats.norm.cdf(-1)), -INF])


@pytest.mark.parametrize("df", [1, 19, 1e8, INF])
@pytest.mark.parametrize("pairs", [50.0, 1e30])
def test_the_constant_is_the_lesser_of_two_and_has_an_inverse(df, pairs):
    simultaneous = Simultaneous(np.array([1.0, 40.0]), math.log(pairs), df)
    expected = [min(scheffe(dimensions, df, 0.01), stats.t.isf(0.005 / pairs, df)) for dimensions in (1, 40)]
    np.testing.assert_allclose(simultaneous.constant(0.01), expected, rtol=1e-6)
    np.testing.assert_allclose(simultaneous.chance(simultaneous.constant(0.01)), 0.01, rtol=1e-5)
