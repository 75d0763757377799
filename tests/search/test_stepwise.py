"""The stepwise methods against walks that refit every neighbour."""

import math

import numpy as np
import pytest
from oracles.drawn import draw
from oracles.linear import Oracle, base, correlated
from scipy.linalg import hadamard

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")

METHODS = ["forward", "backward", "stepwise"]


def neighbours(oracle, fit, method):
    moves = [term for term in oracle.terms if method != ("forward" if term in fit.terms else "backward")]
    return [oracle.fit(terms) for term in moves if oracle.allows(terms := set(fit.terms) ^ {term})]


def replay(found, oracle, start):
    """The fits along the path, each checked against the oracle."""
    fits = [oracle.fit(start)]
    for action, term in found.path[["action", "term"]][1:].itertuples(index=False):
        assert action == ("drop" if term in fits[-1].terms else "add")
        fits.append(oracle.fit(set(fits[-1].terms) ^ {term}))
    assert all(oracle.allows(fit.terms) for fit in fits)
    assert list(found.path["size"]) == [fit.size for fit in fits]
    np.testing.assert_allclose(found.path["rss"], [fit.rss for fit in fits], rtol=1e-8)
    return fits


def smallest(oracle):
    return min(oracle.models(), key=lambda fit: len(fit.terms)).terms


@pytest.mark.parametrize("seed", range(40))
def test_each_step_is_the_best_one(seed):
    arguments, options, _, oracle = draw(seed)
    criterion = ["aic", "bic", "gcv"][seed % 3]
    largest = fs.subsets(*arguments, method="forward", **options).table["terms"].iloc[-1]
    assert not neighbours(oracle, oracle.fit(largest), "forward")
    for method in METHODS:
        found = fs.select(*arguments, criterion=criterion, method=method, **options)
        fits = replay(found, oracle, largest if method == "backward" else smallest(oracle))
        for fit, following in zip(fits, [*fits[1:], fits[-1]], strict=True):
            choices = [fit, *neighbours(oracle, fit, method)]
            assert following == oracle.ranked(choices, lambda fit: oracle.score(criterion, fit))[0]
        assert (found.best().terms, found.proven) == (fits[-1].terms, False)
        if criterion != "gcv":
            excess = oracle.score(criterion, fits[-1]) - oracle.score(criterion, oracle.select(criterion)[0])
            assert excess <= found.gap + 1e-9


@pytest.mark.parametrize("seed", range(40, 60))
@pytest.mark.parametrize("method", METHODS)
def test_tables_hold_allowed_models_within_the_gap(seed, method):
    arguments, options, sizes, oracle = draw(seed)
    allowed = {fit.terms: fit for fit in oracle.models(**sizes)}
    least = {fit.size: fit.rss for fit in oracle.subsets(**sizes)}
    found = fs.subsets(*arguments, method=method, **options, **sizes)
    assert found.table["size"].is_unique
    for terms, size, rss in found.table[["terms", "size", "rss"]].itertuples(index=False):
        assert (size, rss) == (allowed[terms].size, pytest.approx(allowed[terms].rss))
        assert oracle.n * math.log(rss / least[size]) <= found.gap + 1e-9
    found = fs.select(*arguments, criterion=["aicc", "bic"], method=method, top=2, **options, **sizes)
    assert set(found.table["terms"]) <= set(allowed)
    assert list(found.path["guide"][found.path["action"] == "start"]) == ["aicc", "bic"]


def decoy():
    """The first column is the best alone, and useless beside the next two."""
    X, _, e, _ = base(0, 200, 5)
    X[:, 0] = X[:, 1] + X[:, 2] + 0.5 * X[:, 0]
    return X, X[:, 1] + X[:, 2] + 0.2 * e


def test_stepwise_drops_what_forward_is_stuck_with():
    assert fs.select(*decoy(), method="forward").best().terms == (0, 1, 2)
    found = fs.select(*decoy(), method="stepwise")
    assert found.best().terms == (1, 2)
    assert list(found.path["action"]) == ["start", "add", "add", "add", "drop"]
    assert 0 in fs.subsets(*decoy(), method="forward").best(size=2).terms
    found = fs.subsets(*decoy(), method="stepwise", top=2)
    assert [0 in terms for terms in found.table["terms"][found.table["size"] == 2]] == [False, True]


@pytest.mark.parametrize("method", METHODS)
def test_ties_go_to_earlier_terms(method):
    H = hadamard(16).astype(float)
    found = fs.subsets(H[:, 1:6], H[:, 1:4].sum(axis=1) + 0.5 * H[:, 9], method=method)
    assert list(found.table["terms"]) == [tuple(range(size)) for size in range(6)]


@pytest.mark.parametrize("method", METHODS)
def test_exact_fit(method):
    X, *_ = base(4, 30, 6)
    with pytest.warns(fs.FastSubsetWarning, match="exactly"):
        assert fs.select(X, 1 + 2 * X[:, 0] - 1.5 * X[:, 2], method=method).best().terms == (0, 2)


@pytest.mark.parametrize("method", METHODS)
def test_nearly_dependent_columns_keep_their_rss(method):
    t = np.linspace(1, 2, 60)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(6 * t) + 0.01 * np.random.default_rng(16).standard_normal(60)
    table, oracle = fs.subsets(X, y, method=method).table, Oracle(X, y)
    assert list(table["size"]) == list(range(9))
    np.testing.assert_allclose(table["rss"], [oracle.fit(terms).rss for terms in table["terms"]], rtol=1e-6)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize("method", METHODS)
def test_a_dependency_hidden_by_a_huge_mean(method, order):
    X, y, *_ = base(1, 50, 4)
    X[:, 0] += 1.7e9
    X[:, 2] = X[:, 0] + X[:, 1]
    assert fs.subsets(X[:, [*order, 3]], y, method=method).table["size"].max() == 3


@pytest.mark.parametrize("method", METHODS)
def test_more_columns_than_rows(method):
    X, y = correlated(3, n=12, p=30)
    oracle = Oracle(X, y)
    table = fs.subsets(X, y, method=method).table
    assert list(table["size"]) == list(range(11))
    np.testing.assert_allclose(table["rss"], [oracle.fit(terms).rss for terms in table["terms"]], rtol=1e-6)
    assert np.isfinite(fs.select(X, y, criterion="aicc", method=method).best().score("aicc"))


@pytest.mark.parametrize("method", METHODS)
def test_many_columns(method):
    X, y, *_ = base(0, 600, 200)
    found = fs.select(X, y, criterion="ebic", method=method, max_size=20)
    assert found.best().terms == (0, 2)
    assert found.best().rss == pytest.approx(Oracle(X, y).fit([0, 2]).rss, rel=1e-10)


def test_a_time_limit_ends_the_walk():
    found = fs.select(*decoy(), method="forward", time_limit=0)
    assert (found.best().terms, len(found.path)) == ((), 1)


def test_redundant_forced_terms_are_refused():
    X, y = decoy()
    X[:, 4] = X[:, 3]
    with pytest.raises(fs.UsageError, match="include"):
        fs.select(X, y, method="forward", include=[3, 4])
