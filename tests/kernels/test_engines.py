"""A small problem or two for every engine, against brute force. The last test repeats them all as plain Python."""

import os
import subprocess
import sys

import numpy as np
import pytest
from oracles import averages, families
from oracles.columns import Definitions, heavy
from oracles.drawn import draw
from oracles.generated import awkward, best_of_sizes, tangled
from oracles.glm import GlmOracle, draw_glm, respond
from oracles.linear import Oracle, assert_matches

import fastsubset as fs
from fastsubset._kernels.tree.layout import Strategy
from fastsubset._search.averaging import chains, scope, traces, walker
from fastsubset._search.averaging.glm import walker as glm_walker
from fastsubset._search.engines import linear

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")


@pytest.fixture(params=[0.0, 1.0, 1e9], ids=["backward", "mixed", "forward"])
def direction(request, monkeypatch):
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=request.param))


@pytest.mark.parametrize(("n", "p", "largest"), [(50, 12, 12), (40, 16, 4), (9, 15, 3)])
def test_least_squares_with_a_warm_start(n, p, largest, direction):
    X, y = tangled(p + 1, n, p)
    found, (terms, rss) = fs.subsets(X, y, max_size=largest, threads=1), best_of_sizes(X, y, range(largest + 1))
    assert (found.proven, list(found.table["terms"])) == (True, terms)
    np.testing.assert_allclose(found.table["rss"], rss, rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_groups_constraints_and_dependences(seed, direction):
    X, y, options, oracle = awkward(seed, 7)
    assert_matches(fs.subsets(X, y, top=2, threads=2, **options), oracle.subsets(2), rtol=1e-7)


def test_ridge():
    X, y = tangled(1, 12, 24)
    found, (terms, values) = fs.subsets(X, y, max_size=5, ridge=0.5), best_of_sizes(X, y, range(6), ridge=0.5)
    assert list(found.table["terms"]) == terms
    np.testing.assert_allclose(found.table["objective"], values, rtol=1e-8)


@pytest.mark.parametrize("name", ["tic", "press", "icomp", "fic"])
@pytest.mark.parametrize("rules", [{}, {"exclusive": [[0, 1, 4]], "include": [2]}], ids=["free", "constrained"])
def test_criteria_that_look_at_the_columns(name, rules):
    X, y = heavy(3, 25, 8)
    rows = Definitions(oracle := Oracle(X, y, **rules))
    value = rows.fic(np.append(1, X[0])[None]) if name == "fic" else getattr(rows, name)
    found = fs.select(X, y, fs.FIC(X[0]) if name == "fic" else name, top=2, **rules)
    assert_matches(found, sorted(oracle.capped(), key=value)[:2], rtol=1e-8)


@pytest.mark.parametrize("name", ["tic", "press"])
def test_columns_enough_for_the_prices_of_leverage(name):
    X, y = heavy(3, 25, 12)
    oracle = Oracle(X, y := y - X @ np.linalg.lstsq(X, y)[0] * 0.7)
    expected = sorted(oracle.capped(max_size=3), key=getattr(Definitions(oracle), name))[:2]
    assert_matches(fs.select(X, y, name, top=2, max_size=3), expected, rtol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_formulas_and_factors(seed):
    arguments, options, sizes, oracle = draw(seed)
    assert_matches(fs.select(*arguments, "aic", top=2, **options, **sizes), oracle.select("aic", 2, **sizes), 1e-8)


@pytest.mark.parametrize(("seed", "terms"), [(100, 6), (101, 6), (102, 8), (103, 8)])
def test_binomial_and_poisson(seed, terms):
    X, y, options, oracle = draw_glm(seed, terms)
    table, expected = fs.select(X, y, "aic", top=2, **options).table, oracle.select("aic", 2)
    assert list(table["terms"]) == [fit.terms for fit in expected]
    np.testing.assert_allclose(table["aic"], [oracle.score("aic", fit) for fit in expected], rtol=1e-9)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("probit", {"family": "binomial", "link": "probit"}),
        ("cloglog", {"family": "binomial", "link": "cloglog"}),
        ("gamma", {"family": "gamma"}),
        ("negative_binomial", {"family": fs.NegativeBinomial(theta=families.THETA)}),
    ],
)
def test_other_links_and_families(kind, options):
    X, ones = np.random.default_rng(0).standard_normal((60, 4)), np.ones(60)
    y = families.draw(kind, 0.5 * X[:, 0] - 0.3 * X[:, 2], ones, np.random.default_rng(1))
    logliks = families.every_loglik(kind, X, y, ones, 0 * ones, True)
    best = sorted(logliks, key=lambda held: len(held) - logliks[held])[:2]
    assert list(fs.select(X, y, "aic", top=2, **options).table["terms"]) == best


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_rows_enough_for_the_additive_bound(family):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 9)) + 0.5 * rng.standard_normal((200, 1))
    y = respond(rng, family, X @ np.linspace(-0.2, 0.2, 9), 1)
    found, expected = fs.select(X, y, "aic", family=family), GlmOracle(family, X, y).select("aic", 1)
    assert found.best().terms == expected[0].terms


def test_a_sum_of_small_models_among_many_terms():
    X, y = tangled(0, 30, 13)
    oracle = averages.Averager(X, y)
    averages.assert_same_average(fs.average(X, y, "bic", max_size=2), oracle.average("bic", max_size=2), oracle)


@pytest.mark.parametrize("seed", range(4))
def test_full_sums_and_windows(seed):
    arguments, options, sizes, oracle = averages.draw(seed)
    for within in (None, 20):
        models = [] if within is None else [oracle.window("bic", within, **sizes)]
        expected = oracle.average("bic", *models, **({} if models else sizes))
        averages.assert_same_average(fs.average(*arguments, "bic", within=within, **options, **sizes), expected, oracle)


def test_a_certified_sum():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 10))
    y = X[:, 1:5].sum(axis=1) + rng.standard_normal(40)
    options = {"groups": {"a": [0, 1], "b": [5, 6, 7]}, "signs": {9: 1}}  # with a sign, bounds go all the way down
    exact = fs.average(X, y, "ebic", **options)
    mixed = fs.average(X, y, "ebic", method="certified", tolerance=0.2, threads=1, **options)
    assert mixed.count < exact.count
    assert (mixed.inclusion - exact.inclusion).abs().max() <= mixed.error_bound <= 0.2


@pytest.mark.parametrize("swept", [True, False])
def test_the_sampler(swept, monkeypatch):
    monkeypatch.setattr(walker, "_suits_sweeps", lambda *_: swept)
    for name, value in {"LEAST_DRAWS": 40, "_SETTLING": 4, "_BURN_IN": 8}.items():
        monkeypatch.setattr(chains, name, value)
    monkeypatch.setattr(traces, "LEAST_DRAWS", 40)
    monkeypatch.setattr(traces, "RHAT", 1.1)
    X, y = tangled(0, 30, 3)
    exact, mixed = fs.average(X, y, "aic"), fs.average(X, y, "aic", method="sample", tolerance=0.1, threads=1)
    assert mixed.method == "sample"
    assert ((mixed.inclusion - exact.inclusion).abs() <= 5 * mixed.mc_error + 1e-3).all()


@pytest.mark.parametrize("method", ["exhaustive", "sample"])
def test_sums_and_samples_of_logistic_models(method, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((32, 3))
    y = respond(rng, "binomial", X[:, 0])
    listed = fs.average(X, y, "aic", family="binomial")
    settings = {
        scope: {"LISTED": 0},
        chains: {"LEAST_DRAWS": 4, "_SETTLING": 1, "_BURN_IN": 0, "_HEATING": (), "_APART": 9},
        traces: {"LEAST_DRAWS": 4, "RHAT": 9},
        glm_walker: {"_TRIAL_PATH": 4, "_TRIAL_STEPS": 4, "_LEAST_PATH": 1},
    }
    for module, values in settings.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    mixed = fs.average(X, y, "aic", family="binomial", method=method, top=1, tolerance=0.2, threads=1)
    assert mixed.method == method
    assert ((mixed.inclusion - listed.inclusion).abs() <= 5 * mixed.mc_error + 1e-9).all()
    np.testing.assert_allclose(mixed.se, listed.se, rtol=1e-6 if mixed.exact else 0.3)


def test_all_of_these_as_plain_python():
    command = [sys.executable, "-m", "pytest", __file__, "-qx", "-p", "no:cacheprovider", "-k", "not plain_python"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
