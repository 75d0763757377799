"""The answer on all the rows starts each search of a series, and changes none."""

import numpy as np
import pytest
from oracles.glm import respond

import fastsubset as fs
from fastsubset._search.run import driver


@pytest.fixture
def offered(monkeypatch):
    """The starts of each search, none of which ends before it is given them."""
    seen, offer = [], driver.offer_starts
    monkeypatch.setattr(driver, "offer_starts", lambda *arguments: (seen.append(arguments[2]), offer(*arguments)))
    monkeypatch.setattr(driver.Team, "run_alone", lambda *_, **__: None)
    return seen


def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 7)) + 0.65 * rng.standard_normal((120, 1))
    return X, respond(rng, "binomial", X @ np.linspace(-0.6, 0.7, 7))


@pytest.mark.parametrize("criterion", [None, "aic", "tic"])
@pytest.mark.parametrize("rules", [{}, {"max_correlation": 0.3}, {"signs": {2: -1, 3: +1, 4: +1}, "include": [0]}])
def test_starts_change_no_fold(criterion, rules, offered, monkeypatch):
    options = {"family": "binomial", "folds": 4, "threads": 1} | rules
    started = fs.cross_validate(*data(), criterion, **options)
    assert len(offered) >= 4
    monkeypatch.setattr(driver, "offer_starts", lambda *_: None)
    plain = fs.cross_validate(*data(), criterion, **options)
    assert started.errors.equals(plain.errors)
    assert started.inclusion.equals(plain.inclusion)


def test_resamples_start_from_the_winner_unless_they_may_be_cut_short(offered):
    options = {"family": "binomial", "resamples": 3, "threads": 1}
    fs.stability(*data(), time_limit=60, **options)
    assert not offered
    winner = fs.stability(*data(), **options).result.which.to_numpy()
    assert [starts.tolist() for starts in offered] == [winner.tolist()] * 3
