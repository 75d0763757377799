"""Ranked distributions and distances, against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import fastsubset as fs


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_criteria_and_weights(unit):
    x = unit * np.random.default_rng(0).gamma(3, 2, 50)
    table = fs.compare_distributions(x, ["norm", stats.expon, "weibull_min", ("t", {"df": 4}), "uniform"], "bic")
    normal, exponential = table.loc["norm"], table.loc["expon"]
    D = 50 * (math.log(2 * math.pi * x.var()) + 1)
    trace = 1 + (stats.kurtosis(x, fisher=False) - 1) / 2
    expected = [D + 4, D + 4 + 12 / 47, D + 2 * math.log(50), D + 2 * trace]
    assert list(normal[["aic", "aicc", "bic", "tic"]]) == pytest.approx(expected, abs=1e-5)
    assert exponential["tic"] + 2 * exponential["loglik"] == pytest.approx(2 * x.var() / x.mean() ** 2, rel=1e-5)
    assert exponential["fitted"].mean() == pytest.approx(x.mean())
    assert table["k"].to_dict() == {"norm": 2, "expon": 1, "weibull_min": 2, "t": 2, "uniform": 2}
    assert table.loc["uniform", "tic"] == math.inf
    assert table["bic"].is_monotonic_increasing
    weights = np.exp((table["bic"].min() - table["bic"]) / 2)
    np.testing.assert_allclose(table["weight"], weights / weights.sum())
    plain = fs.compare_distributions(x / unit, [*table.index.drop("t"), ("t", {"df": 4})], "bic")
    np.testing.assert_allclose(table["delta"], plain["delta"], atol=1e-6)


def test_a_candidate_that_cannot_hold_the_sample_ranks_last():
    x = np.random.default_rng(0).standard_normal(30)
    with pytest.warns(fs.FastSubsetWarning, match="gamma.*weibull_min"):
        table = fs.compare_distributions(x, ["gamma", "weibull_min", "norm"])
    assert table["weight"].to_dict() == {"norm": 1, "gamma": 0, "weibull_min": 0}


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (1, 2), (40, 0.01), (-3, 1e4)])
def test_distances_between_normals(mean, sd):
    f, g, both = stats.norm(), stats.norm(mean, sd), 1 + sd**2
    affinity = math.sqrt(2 * sd / both) * math.exp(-(mean**2) / (4 * both))
    squared = (1 + 1 / sd) / (2 * math.sqrt(math.pi)) - 2 * stats.norm(0, both**0.5).pdf(mean)
    assert fs.distance(f, g) == pytest.approx(math.log(sd) + (1 + mean**2) / (2 * sd**2) - 0.5, rel=1e-8)
    assert fs.distance(f, g, "hellinger") == pytest.approx(math.sqrt(1 - affinity), rel=1e-8)
    assert fs.distance(f, g, "L2") == pytest.approx(math.sqrt(max(squared, 0)), rel=1e-8, abs=1e-8)


def test_other_closed_forms():
    assert fs.distance(stats.norm(), stats.norm(1), "l1") == pytest.approx(4 * stats.norm.cdf(0.5) - 2)
    assert fs.distance(stats.expon(), stats.expon(scale=3)) == pytest.approx(math.log(3) - 2 / 3)
    assert fs.distance(stats.t(3), stats.norm()) == pytest.approx(
        math.log(2 * math.pi) / 2 + 1.5 - stats.t(3).entropy()
    )
    assert fs.distance(stats.norm(), stats.laplace()) == pytest.approx(
        math.log(2) + (2 / math.pi) ** 0.5 - stats.norm.entropy()
    )
    assert fs.distance(stats.uniform(), stats.uniform(0.5), "l1") == pytest.approx(1)
    assert fs.distance(stats.gamma(0.5), stats.expon(), "hellinger") ** 2 == pytest.approx(
        1 - math.gamma(0.75) / math.pi**0.25
    )
    assert fs.distance(stats.poisson(2), stats.poisson(5)) == pytest.approx(2 * math.log(0.4) + 3)


def test_infinite_distances():
    assert fs.distance(stats.norm(), stats.expon()) == math.inf
    assert fs.distance(stats.cauchy(), stats.norm()) == math.inf
    assert fs.distance(stats.t(2), stats.norm()) == math.inf
    assert fs.distance(stats.poisson(2), stats.binom(3, 0.5)) == math.inf
    assert fs.distance(stats.gamma(0.3), stats.expon(), "l2") == math.inf


def test_refusals():
    x = [1.0, 2.0, 4.0]
    for message, call in [
        ("Did you mean 'weibull'", lambda: fs.compare_distributions(x, ["weibul"])),
        ("continuous distribution such", lambda: fs.compare_distributions(x, [stats.poisson])),
        ("no parameter 'shape'", lambda: fs.compare_distributions(x, [("gamma", {"shape": 1})])),
        ("Two candidates", lambda: fs.compare_distributions(x, ["norm", "norm"])),
        ("two different values", lambda: fs.compare_distributions([1, 1], "norm")),
        ("must be numbers", lambda: fs.compare_distributions(["a", "b"], "norm")),
        ("No candidate", lambda: fs.compare_distributions([-1, 2], "gamma")),
        ("frozen", lambda: fs.distance(stats.norm(), stats.poisson(1))),
        ("out of range", lambda: fs.distance(stats.norm(), stats.norm(0, -1))),
        ("are arrays", lambda: fs.distance(stats.norm(), stats.norm([0, 1]))),
        ("Unknown kind", lambda: fs.distance(stats.norm(), stats.norm(), "l3")),
    ]:
        with pytest.raises(fs.FastSubsetError, match=message):
            call()
