"""Sampled averages against exact ones, and averages that are cut short."""

import os
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from oracles.averages import draw
from oracles.linear import base, correlated

import fastsubset as fs
from benchmarks.mixing import orthogonal
from fastsubset._search.averaging import chains, compile_sampler, compile_sums, scope, walker

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


@pytest.mark.parametrize("seed", range(16))
def test_samples_agree_with_the_sums_on_drawn_problems(seed):
    arguments, options, sizes, oracle = draw(seed)
    if not oracle.models(**sizes):
        pytest.skip("the constraints leave no model")
    exact = fs.average(*arguments, "gprior", **options, **sizes)
    mixed = fs.average(*arguments, "gprior", method="sample", tolerance=0.01, **options, **sizes)
    assert (mixed.exact, mixed.converged, mixed.method) == (False, True, "sample")
    assert ((mixed.inclusion - exact.inclusion).abs() <= 5 * mixed.mc_error + 2e-4).all()
    assert ((mixed.coef - exact.coef).abs() <= 0.05 * exact.se + 1e-9).all()
    assert list(mixed.table["terms"]) == list(exact.table["terms"])
    np.testing.assert_allclose(mixed.table["weight"], exact.table["weight"], rtol=0.02)


def test_the_stated_errors_have_the_right_size():
    X, y = correlated(3, 60, 16)
    exact = fs.average(X, y, "aic").coefficients
    runs = [fs.average(X, y, "aic", method="sample", seed=seed, tolerance=0.01) for seed in range(8)]
    undecided = exact["inclusion"].between(0.05, 0.95)
    inclusion = [((run.inclusion - exact["inclusion"]) / run.mc_error)[undecided] for run in runs]
    coef = [(run.coef - exact["coef"]) / run.coefficients["coef_mc_error"] for run in runs]
    assert 0.75 < np.sqrt(np.mean(np.square(inclusion))) < 1.4
    assert 0.75 < np.sqrt(np.mean(np.square(coef))) < 1.4


def test_one_size_with_terms_of_unequal_widths_is_still_explored():
    X, y = correlated(6, 40, 6)
    options = {"groups": {"g": [0, 1, 2]}, "min_size": 3, "max_size": 3}
    y = np.random.default_rng(0).permutation(y)
    mixed, exact = fs.average(X, y, method="sample", tolerance=0.02, **options), fs.average(X, y, **options)
    assert 0.05 < exact.inclusion["g"] < 0.95
    assert ((mixed.inclusion - exact.inclusion).abs() <= 5 * mixed.mc_error).all()


def test_a_seed_fixes_the_draws_for_any_thread_count():
    X, y, _, _ = base(2, 100, 32)
    options = {"method": "sample", "tolerance": 0.01}
    one, three, other = (fs.average(X, y, seed=s, threads=t, **options) for s, t in [(1, 1), (1, 3), (2, 1)])
    assert one.method == "sample"
    assert one.inclusion.equals(three.inclusion)
    pd.testing.assert_frame_equal(one.coefficients, three.coefficients)
    pd.testing.assert_frame_equal(one.table, three.table)
    assert not one.inclusion.equals(other.inclusion)


def test_more_columns_than_rows():
    X, y, _, _ = base(7, 20, 70)
    exact, mixed = (fs.average(X, y, max_size=3, method=method, tolerance=0.01) for method in (None, "sample"))
    assert exact.exact
    assert ((mixed.inclusion - exact.inclusion).abs() <= 5 * mixed.mc_error + 5e-4).all()


@pytest.mark.parametrize("kind", ["plain", "grouped", "powers"])
def test_the_screen_rejects_only_what_the_fit_would(kind, monkeypatch):
    X, y = correlated(4, 40, 10)
    X[:, 9], options = X[:, 0] - X[:, 3], {"groups": {"g": [2, 3, 4]}} if kind == "grouped" else {}
    if kind == "powers":
        t = np.linspace(1, 2, 40)
        X, y = t[:, None] ** np.arange(1, 10), np.sin(6 * t) + 0.001 * y
    monkeypatch.setattr(chains._Team, "_batch", 100)  # the rounds would otherwise follow the work
    screened = fs.average(X, y, method="sample", tolerance=0.05, **options)
    new_screen = walker.new_screen
    monkeypatch.setattr(walker, "new_screen", lambda *given: new_screen(*given)._replace(least=np.inf))
    assert screened.coefficients.equals(fs.average(X, y, method="sample", tolerance=0.05, **options).coefficients)


def test_a_cumulative_set_with_a_sampled_total():
    X, y, _, _ = base(2, 100, 14)
    exact, mixed = (fs.average(X, y, within="80%", method=method) for method in (None, "sample"))
    assert (exact.exact, mixed.exact) == (True, False)
    assert mixed.count == pytest.approx(exact.count, rel=0.1)


def test_chains_that_disagree_give_a_warning(monkeypatch):
    monkeypatch.setattr(chains, "_PATIENCE", 1e8)
    with pytest.warns(fs.FastSubsetWarning, match="not converged"):
        mixed = fs.average(*correlated(3, 60, 16), method="sample", tolerance=1e-5)
    assert not mixed.converged
    assert "have not converged" in str(mixed)


def test_a_set_whose_edge_rests_on_such_chains_has_not_converged(monkeypatch):
    monkeypatch.setattr(chains, "_PATIENCE", 1e8)
    with pytest.warns(fs.FastSubsetWarning, match="edge may be far off"):
        mixed = fs.average(*correlated(3, 60, 12), within="80%", method="sample", tolerance=1e-5)
    assert not mixed.converged


def test_the_total_weight_where_no_model_is_drawn_twice():
    Q = orthogonal(np.random.default_rng(0), 5000, 45)
    y = Q[:, 44] + Q[:, :44] @ np.linspace(0, 2.0, 44) / np.sqrt(5000)
    mixed = fs.average(Q[:, :44], y, "aic", method="sample", tolerance=0.02)
    odds = np.exp(np.linspace(0, 2.0, 44) ** 2 / 2 - 1)  # with so many rows the terms are all but independent
    assert mixed.table["weight"][0] == pytest.approx(np.prod(np.maximum(odds, 1) / (1 + odds)), rel=0.3)


@pytest.mark.filterwarnings("ignore:The chains")
@pytest.mark.parametrize("limit", [0, 0.2])
@pytest.mark.parametrize("options", [{}, {"method": "exhaustive"}, {"within": 1}])
def test_a_time_limit_gives_an_inexact_answer(options, limit):
    X, _, e, _ = base(24, 300, 200)
    mixed = fs.average(X, e, fs.Penalty(3), time_limit=limit, **options)
    assert not mixed.exact
    assert "Not exact" in str(mixed)
    assert mixed.sizes.sum() == pytest.approx(1)
    assert np.isfinite(mixed.se).all()
    assert mixed.table["weight"].sum() <= 1 + 1e-9


@pytest.mark.filterwarnings("ignore:The chains")
def test_a_sum_that_would_overrun_its_limit_gives_way(monkeypatch):
    monkeypatch.setattr(scope, "FULL_SUM", 2**40)
    assert fs.average(*base(1, 100, 40)[:2], time_limit=0.5).method != "exhaustive"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("options", [{"method": "exhaustive"}, {"method": "sample", "tolerance": 1e-9}])
def test_ctrl_c_keeps_what_was_found(options, capsys):
    X, y, _, _ = base(1, 100, 38)
    compile_sums()
    compile_sampler()
    fs.select(X, y)
    timer = threading.Timer(0.8, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        fs.average(X, y, progress=True, **options)
    timer.join()
    assert not caught.value.result.exact
    assert caught.value.result.inclusion[0] > 0.99
    assert ("of the models" if options["method"] == "exhaustive" else "Monte Carlo") in capsys.readouterr().err
