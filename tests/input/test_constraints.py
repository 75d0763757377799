"""`requires` and `max_correlation`, and how the constraints reach the interfaces."""

import json

import numpy as np
import pandas as pd
import pytest
from oracles.constraints import SignedGlmOracle, correlated_pairs, respond
from oracles.linear import Oracle, assert_matches, correlated

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._input import prepare
from fastsubset._input.recounting import recount
from fastsubset.sklearn import BestSubsetRegressor


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((80, 4)), columns=list("abcd"))
    frame["b"] += 2 * frame.a
    return frame.assign(y=3 * frame.a - 2 * frame.b + frame.c + 0.1 * rng.standard_normal(80))


@pytest.mark.parametrize("seed", range(4))
def test_requires_matches_every_subset(seed):
    X, y = correlated(seed)
    terms = {0: [0], 1: [1], "g": [2, 3], 4: [4], 5: [5], 6: [6]}
    oracle = Oracle(X, y, terms, needs=[(0, 1), (1, "g"), ("g", 6), (4, 1)], exclusive=[[5, 6]])
    found = fs.subsets(X, y, requires={0: 1, 1: [2], 3: [6], 4: [1]}, groups={"g": [2, 3]}, exclusive=[5, 6], top=2)
    assert_matches(found, oracle.subsets(2))


def test_requires_chains_with_the_hierarchy_include_and_exclude(frame):
    def models(**options):
        return [set(terms) for terms in fs.subsets("y ~ a*b + c + d", frame, top=9, **options).table["terms"]]

    assert all(held >= {"a", "b", "c", "d"} for held in models(requires={"c": "b:a", "a": "d"}, include="c"))
    assert set.union(*models(requires={"c": "a:b", "a": "d"}, exclude="d")) == {"b"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"requires": {"a": "c", "c": "d", "d": "a"}}, "'a', 'c', 'd' each need the other"),
        ({"requires": {"a": "a:b"}}, "and the hierarchy"),
        ({"requires": {"a": "a"}}, "needs itself"),
        ({"requires": {"c": "d"}, "include": "c", "exclude": "d"}, "needs a term in `exclude`"),
        ({"requires": {"c": "a:b"}, "exclusive": ["a", "c"]}, "holds both 'a' and 'c'"),
        ({"requires": {"c": "e"}}, "not a term"),
        ({"requires": ["c", "d"]}, "must map"),
        ({"max_correlation": 1.5}, "from 0 to 1"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(fs.UsageError, match=message):
        fs.select("y ~ a*b + c + d", frame, **options)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_max_correlation_matches_every_subset(seed, intercept):
    (X, y), weights = correlated(seed), np.random.default_rng(seed).exponential(size=40)
    pairs = correlated_pairs(X, 0.6, weights)
    assert pairs
    expected = Oracle(X, y, weights=weights, intercept=intercept, exclusive=pairs).subsets(2)
    options = {"max_correlation": 0.6, "intercept": intercept, "top": 2}
    assert_matches(fs.subsets(X, y, weights=weights, **options), expected)
    assert_matches(fs.subsets(fs.Moments().update(X, y, weights=weights), **options), expected)


def test_max_correlation_in_another_family():
    X = correlated(1, 120)[0]
    y = respond("poisson", 0.2 * (X - X.mean(axis=0)) @ (1 / X.std(axis=0)), np.random.default_rng(0))
    oracle = SignedGlmOracle("poisson", X, y, exclusive=correlated_pairs(X, 0.5))
    table = fs.subsets(X, y, family="poisson", max_correlation=0.5).table
    assert list(table["terms"]) == [fit.terms for fit in oracle.subsets()]


def test_margins_forced_pairs_and_factors_are_exempt(frame):
    def largest(formula, **options):
        return set(fs.subsets(formula, frame, max_correlation=0.7, **options).table["terms"].iloc[-1])

    frame["d"] += 20
    frame["g"] = np.where(frame.a > 0, "high", "low")
    assert largest("y ~ c*d") == {"c", "d", "c:d"}
    assert len(largest("y ~ c*d", hierarchy=False)) == 2
    assert largest("y ~ a + b + g", include=["a", "b"]) == {"a", "b", "g"}
    assert largest("y ~ a + b + g", include="a") == {"a", "g"}


@pytest.mark.parametrize("intercept", [True, False])
def test_a_resample_judges_by_its_own_rows(intercept):
    X, y = correlated(0)
    problem = prepare(X, y, max_correlation=0.5, exclusive=[0, 1], intercept=intercept, keep_rows=True).problem
    counts = np.random.default_rng(0).poisson(0.4, 40).astype(float)
    expected = {(0, 1), *correlated_pairs(X, 0.5, counts)}
    assert (
        set(map(tuple, recount(problem, problem.rows, counts).clashes)) == expected != set(map(tuple, problem.clashes))
    )


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr("fastsubset._input.correlation.MAX_CLASHES", 5)
    with pytest.raises(fs.UsageError, match="rules out over 5 pairs"):
        fs.select(*correlated(0), max_correlation=0.01)


@pytest.mark.parametrize(
    ("options", "flags", "terms"),
    [
        ({"requires": {"c": ["d"]}}, ["--requires", "c=d"], ["a", "b", "c", "d"]),
        ({"signs": {"b": 1, "c": 1}}, ["--signs", "b=+,C=+1"], ["a", "c"]),
        ({"max_correlation": 0.7}, ["--max-correlation", "0.7"], ["b", "c"]),
    ],
)
def test_the_estimators_and_the_command_line(frame, tmp_path, capsys, options, flags, terms):
    assert list(BestSubsetRegressor(**options).fit(frame[list("abcd")], frame.y).model_.terms) == terms
    frame.to_csv(tmp_path / "data.csv", index=False)
    main([str(tmp_path / "data.csv"), "-r", "y", "-c", "bic", "--json", *flags])
    assert json.loads(capsys.readouterr().out)["best"]["terms"] == terms
