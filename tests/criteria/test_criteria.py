"""Rules and their inverses, the user's own criteria, and the names of criteria."""

import dataclasses
import math

import numpy as np
import pytest
from oracles.linear import base, correlated

import fastsubset as fs
from fastsubset._criteria import NAMED, SelectOnly, Setting
from fastsubset._family.families import GAUSSIAN
from fastsubset._input import prepare

BY_RSS = [value for value in NAMED.values() if value.ground in GAUSSIAN.grounds and not isinstance(value, SelectOnly)]
VALUES = [
    fs.Penalty(0),
    fs.Cp(sigma2=3),
    fs.GPrior(g=1e6, prior="beta-binomial"),
    fs.BIC(prior=fs.BinomialPrior(0.01)),
    fs.Criterion(lambda rss, k, n: n * rss / (n - k) ** 2),
    fs.Criterion(lambda rss, k, n: math.log(rss) + k / n if k < 5 else math.inf),
]


@pytest.mark.parametrize("criterion", [*BY_RSS, *VALUES], ids=lambda criterion: criterion.name)
@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
@pytest.mark.filterwarnings("error")
def test_a_threshold_inverts_the_score(criterion, unit):
    X, y = correlated(0, n=9)
    problem = prepare(X, unit * y).problem
    setting = Setting(problem, range(8))
    rule, size = criterion.bind(setting), np.arange(8)
    for rss in np.geomspace(setting.largest.deviance[0], problem.total, 7):
        scores = rule.score(np.full(8, rss), size)
        assert not np.isnan(scores).any()
        for own in np.flatnonzero(np.isfinite(scores)):
            value = scores[own]
            thresholds = rule.threshold(value, size)
            assert thresholds[own] >= rss
            assert (thresholds[np.isinf(scores)] <= 0).all()
            inside = (thresholds > setting.largest.deviance[0]) & (thresholds < problem.total)
            assert rule.score(thresholds[inside], size[inside]) == pytest.approx(
                value, rel=1e-9, abs=1e-12 * (criterion.name == "cp")
            )
            assert (scores[thresholds < rss] > value).all()


def test_dic_against_posterior_draws():
    X, y, _, rng = base(0, 15, 3)
    weights = rng.uniform(0.5, 3, 15)
    design = np.column_stack([np.ones(15), X])
    covariance = np.linalg.inv(design.T * weights @ design)
    centre = covariance @ design.T @ (weights * y)
    variances = weights @ (y - design @ centre) ** 2 / rng.chisquare(15 - 4, 400_000)
    betas = centre + np.sqrt(variances)[:, None] * rng.multivariate_normal(np.zeros(4), covariance, len(variances))

    def deviance(beta, variance):
        return (
            15 * np.log(2 * np.pi * variance) - np.log(weights).sum() + (y - beta @ design.T) ** 2 @ weights / variance
        )

    dic = 2 * deviance(betas, variances).mean() - deviance(betas.mean(axis=0), variances.mean())
    assert fs.subsets(X, y, weights=weights).best(size=3).score("dic") == pytest.approx(dic, abs=0.05)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda rss, k, n: -rss, "does not rise"),
        (lambda rss, k, n: k, "does not rise"),
        (lambda rss, k, n: 1.0, "does not rise"),
        (lambda rss, k, n: np.abs(rss - 100), "does not rise"),
        (lambda rss, k, n: rss * (4.5 - k), "does not rise with RSS at k=5"),
        (lambda rss, k, n: rss + np.sqrt(4 - k), "gives nan"),
        (lambda rss, k, n: rss + np.log(k - 1), "gives -inf"),
        (lambda rss, k: rss, r"f\(rss, k, n\)"),
        (lambda rss, k, n: "low", "gives a number"),
    ],
)
def test_a_function_that_cannot_be_searched_is_refused(f, message):
    X, y, *_ = base(0, 40, 5)
    with pytest.raises(fs.UsageError, match=message):
        fs.select(X, y, criterion=fs.Criterion(f))


def test_a_function_need_only_be_defined_at_the_sizes_searched():
    X, y, *_ = base(0, 40, 5)
    assert fs.select(X, y, criterion=lambda rss, k, n: rss / (4.5 - k), max_size=3).best().terms == (0, 2)


def test_criteria_that_share_a_name_are_numbered():
    X, y, *_ = base(0, 40, 5)
    mine = fs.Criterion(lambda rss, k, n: rss + k, name="mine")
    found = fs.select(X, y, criterion=[fs.EBIC(0.5), "EBIC", fs.EBIC(), fs.Penalty(0), fs.Penalty(900), mine])
    assert found.criteria == ("ebic_1", "ebic", "penalty_1", "penalty_2", "mine")
    assert (found.best(fs.Penalty(0)).size, found.best("penalty_2").size) == (5, 0)
    assert found.best(mine).score("mine") == pytest.approx(found.best("mine").rss + found.best(mine).size + 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fs.Cp(sigma2=0), "sigma2"),
        (lambda: fs.EBIC(gamma=-1), "gamma"),
        (lambda: fs.Penalty(math.nan), "c must"),
        (lambda: fs.Penalty("2"), "c must"),
        (lambda: fs.GPrior(g=math.inf), "g must"),
        (lambda: fs.BIC(prior="betabinomial"), "Did you mean 'beta-binomial'"),
        (lambda: fs.GPrior(prior=0.3), "model prior"),
        (lambda: fs.BinomialPrior(1), "below 1"),
        (lambda: fs.BetaBinomialPrior(b=0), "b must"),
        (lambda: fs.Criterion("aic"), "function"),
        (lambda: fs.Criterion(max, name="rss"), "name"),
        (lambda: fs.Criterion(max, name="proven"), "name"),
        (lambda: fs.Criterion(max, name="=1+1"), "name"),
    ],
)
def test_bad_parameters(make, message):
    with pytest.raises(fs.UsageError, match=message):
        make()


def test_criteria_are_values():
    assert {fs.EBIC(0.5), fs.EBIC(gamma=0.5), fs.EBIC()} == {fs.EBIC(0.5), fs.EBIC(1)}
    with pytest.raises(dataclasses.FrozenInstanceError):
        fs.EBIC().gamma = 2
