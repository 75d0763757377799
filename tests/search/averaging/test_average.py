"""Exact averages against brute force: all the models, and sets of them."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from oracles.averages import Averager, assert_same_average, draw
from oracles.linear import base, correlated
from scipy.special import betaln

import fastsubset as fs
from fastsubset._search.averaging import scope, windows
from fastsubset._search.averaging.counting import count_models
from fastsubset._search.run import driver
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


@pytest.mark.parametrize("seed", range(60))
def test_every_sum_and_set_on_drawn_problems(seed):
    arguments, options, sizes, oracle = draw(seed)
    criterion = ["aic", "aicc", "bic", "gprior", "dic", "ebic"][seed % 6]
    g, within = oracle.n if criterion == "gprior" else None, [3, "occam", "strict", "90%", 1e4][seed % 5]
    if not oracle.select(criterion, **sizes):
        with pytest.raises(fs.UsageError):
            fs.average(*arguments, criterion, **options, **sizes)
        return
    mixed = fs.average(*arguments, criterion, **options, **sizes)
    assert_same_average(mixed, oracle.average(criterion, g=g, **sizes), oracle)
    mixed = fs.average(*arguments, criterion, within=within, **options, **sizes)
    assert_same_average(mixed, oracle.average(criterion, oracle.window(criterion, within, **sizes), g), oracle)


def _factors(X):
    terms = {"a": [0, 1, 2], "b": [3], "c": [4, 5], "d": [6, 7, 8, 9], "e": [10], "f": [11, 12], "g": [13]}
    return {"groups": terms}, {"terms": terms}


def _two_factors(X):
    X[:, 3] = X[:, 0] + X[:, 10]
    groups = {"a": [0, 1], "b": [2, 3]}
    return {"groups": groups}, {"terms": groups | {j: [j] for j in range(4, 11)}}


def _dependent(X):
    X[:, 7], X[:, 8], X[:, 2] = X[:, 0], X[:, 1] - X[:, 4], 3.0
    return {}, {}


def _exclusive(X):
    rules = {"exclusive": [[0, 5, 8], [3, 4], [4, 7]], "include": [2]}
    return rules, rules


@pytest.mark.parametrize(
    ("n", "p", "change", "sizes"),
    [
        (40, 12, None, {}),
        (40, 14, _factors, {}),
        (40, 14, _factors, {"min_size": 4, "max_size": 7}),
        (40, 10, _dependent, {}),
        (40, 10, _exclusive, {}),
        (8, 10, None, {}),
        (20, 11, None, {"max_size": 3}),
        (12, 40, None, {"max_size": 2}),
        (40, 10, _dependent, {"max_size": 3}),
        (40, 10, _exclusive, {"min_size": 3, "max_size": 3}),
        (40, 11, _two_factors, {"max_size": 4}),
    ],
)
def test_tails_of_every_kind(n, p, change, sizes):
    X, y = correlated(p, n, p)
    options, rules = change(X) if change else ({}, {})
    oracle = Averager(X, y, **rules)
    if "max_size" in sizes and p > 20:
        fits = [oracle.fit({i, j} - {p}) for i in range(p + 1) for j in range(i + (i < p), p + 1)]
        expected = oracle.average("aic", fits)
    else:
        expected = oracle.average("aic", **sizes)
    assert_same_average(fs.average(X, y, "aic", **options, **sizes), expected, oracle)


def test_hierarchy_under_a_tight_limit_on_size():
    X, y = correlated(3, 40, 4)
    frame, pairs = pd.DataFrame(X, columns=list("abcd")), list(combinations("abcd", 2))
    design = frame.assign(**{f"{a}:{b}": frame[a] * frame[b] for a, b in pairs})
    needs = [(f"{a}:{b}", margin) for a, b in pairs for margin in (a, b)]
    oracle = Averager(design, y, {name: [j] for j, name in enumerate(design)}, needs=needs)
    for most in (1, 3, 4):
        mixed = fs.average("y ~ .**2", frame.assign(y=y), "aic", max_size=most)
        assert_same_average(mixed, oracle.average("aic", max_size=most), oracle)


@pytest.mark.parametrize("within", [None, 1e6])
def test_nearly_dependent_columns(within):
    t = np.linspace(1, 2, 60)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(6 * t) + 0.01 * np.random.default_rng(16).standard_normal(60)
    oracle, mixed = Averager(X, y), fs.average(X, y, within=within)
    assert_same_average(mixed, oracle.average(), oracle, rtol=1e-5)
    expected = oracle.average(rows=np.insert(X, 0, 1, axis=1))
    band = mixed.predict(X, interval="confidence", level=0.6827)
    np.testing.assert_allclose(band["fit"], expected.coef, atol=1e-6)
    np.testing.assert_allclose(band["upper"] - band["fit"], expected.se, rtol=0.02)


@pytest.mark.parametrize("noise", [1e-3, 1e-7])
def test_a_close_fit_keeps_the_digits_of_its_errors(noise):
    X, y, e, _ = base(4, 30, 7)
    y = y - e * (1 - noise)
    oracle = Averager(X, y)
    for most in (2, 3, 7):
        assert_same_average(fs.average(X, y, max_size=most), oracle.average(max_size=most), oracle, 1e-12 / noise)


def test_many_rows_and_extreme_units_do_not_overflow():
    X, y, _, _ = base(3, 200, 6)
    plain = fs.average(X, y, frequencies=np.full(200, 10**6))
    scaled = fs.average(X * [1e100, 1, 1e-100, 1, 1, 1], y * 1e40, frequencies=np.full(200, 10**6))
    assert plain.sizes.sum() == pytest.approx(1)
    np.testing.assert_allclose(scaled.inclusion, plain.inclusion, atol=1e-6)
    np.testing.assert_allclose(scaled.se, plain.se * [1e40, 1e-60, 1e40, 1e140, 1e40, 1e40, 1e40], rtol=1e-5)


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        (fs.BinomialPrior(0.2), lambda k: k * math.log(0.2) + (7 - k) * math.log(0.8)),
        (fs.BetaBinomialPrior(2, 5), lambda k: betaln(2 + k, 12 - k)),
    ],
)
def test_model_priors(prior, log_prior):
    X, y = correlated(5)
    oracle = Averager(X, y)
    expected = oracle.average(lambda o, fit: o.score("bic", fit) - 2 * log_prior(fit.size))
    assert_same_average(fs.average(X, y, fs.BIC(prior=prior)), expected, oracle)
    expected = oracle.average(lambda o, fit: o.gprior(fit, 9) - 2 * log_prior(fit.size), g=9)
    assert_same_average(fs.average(X, y, fs.GPrior(9, prior)), expected, oracle)


@pytest.mark.parametrize("within", [None, 3, "strict", "90%"])
@pytest.mark.parametrize("criterion", ["tic", "icomp"])
def test_criteria_that_look_at_the_columns(criterion, within):
    X, y = correlated(2, 40, 6)
    table = fs.select(X, y, criterion, top=64).table
    values, oracle = dict(zip(table["terms"], table[criterion], strict=True)), Averager(X, y)

    def score(_, fit):
        return values[fit.terms]

    expected = oracle.average(score, within and oracle.window(score, within))
    assert_same_average(fs.average(X, y, criterion, within=within), expected, oracle)


def test_moments_give_the_same_average():
    X, y = correlated(1)
    moments, oracle = fs.Moments(), Averager(X, y)
    moments.update(X[:25], y[:25])
    moments.update(X[25:], y[25:])
    assert_same_average(fs.average(moments), oracle.average(), oracle)


def test_threads_and_top_change_no_sum(monkeypatch):
    X, y = correlated(3, 60, 19)
    alone = fs.average(X, y, "aic", threads=1, top=1)
    monkeypatch.setattr(driver, "ALONE", 0.0)
    monkeypatch.setattr(team, "SLICE", 2e-5)
    shared = fs.average(X, y, "aic", threads=5, top=50)
    assert (len(alone), len(shared), shared.count) == (1, 50, 2**19)
    pd.testing.assert_frame_equal(alone.coefficients, shared.coefficients, rtol=1e-10)
    assert alone.posterior(3).interval() == pytest.approx(shared.posterior(3).interval())


@pytest.mark.parametrize(("p", "most"), [(15, 15), (55, 3)])
def test_a_sum_agrees_with_a_list_of_all_its_models(p, most):
    X, y = correlated(8, 50, p)
    summed, listed = (fs.average(X, y, "aic", max_size=most, within=within) for within in (None, 1e5))
    assert listed.count == summed.count == sum(math.comb(p, size) for size in range(most + 1))
    pd.testing.assert_frame_equal(summed.coefficients, listed.coefficients, rtol=1e-9)
    for name in (0, 6):
        points = summed.coef[name] + summed.se[name] * np.arange(-2, 3)
        np.testing.assert_allclose(summed.posterior(name).cdf(points), listed.posterior(name).cdf(points), atol=0.01)
    weights = fs.average(X, y, "aic", max_size=most, top=10_000).table["weight"]
    assert fs.average(X, y, "aic", max_size=most, within="80%").count == (weights.cumsum() < 0.8).sum() + 1


def test_a_window_far_beyond_enumeration():
    X, y, _, _ = base(5, 300, 70)
    mixed, best = fs.average(X, y, within="occam", top=1000), fs.select(X, y, top=1000).table
    assert mixed.exact
    assert list(mixed.table["terms"]) == list(best["terms"][best["bic"] <= best["bic"][0] + 2 * math.log(20)])


def test_a_window_on_an_executor_and_from_a_checkpoint(tmp_path):
    X, y = correlated(4, 60, 14)
    expected, path = fs.average(X, y, within=5).coefficients, tmp_path / "search.json"
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(fs.average(X, y, within=5, executor=pool).coefficients, expected)
        with pytest.raises(fs.UsageError, match="Leave out executor"):
            fs.average(X, y, executor=pool)
    for _ in range(2):
        pd.testing.assert_frame_equal(fs.average(X, y, within=5, checkpoint=path).coefficients, expected)
    with pytest.raises(fs.UsageError, match="differs in within"):
        fs.average(X, y, within=6, checkpoint=path)
    with pytest.raises(fs.UsageError, match="cannot be saved"):
        fs.average(X, y, checkpoint=path)


def test_a_set_beyond_the_limit_is_refused(monkeypatch):
    X, y = correlated(4, 60, 14)
    count = fs.average(X, y, within=8).count
    monkeypatch.setattr(windows, "SET_LIMIT", count)
    assert fs.average(X, y, within=8).count == count
    for within in (8.5, "99.9999%"):
        with pytest.raises(fs.UsageError, match="holds more than"):
            fs.average(X, y, within=within)


def test_sums_that_would_take_days_are_refused(monkeypatch):
    X, y, _, _ = base(1, 100, 60)
    with pytest.raises(fs.UsageError, match="would not end"):
        fs.average(X, y, method="exhaustive")
    with pytest.raises(fs.UsageError, match="one by one"):
        fs.average(X, y, "tic")
    monkeypatch.setattr(scope, "DAY", 0.5)
    with pytest.raises(fs.UsageError, match="At its pace"):
        fs.average(X[:, :40], y, method="exhaustive")


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ .", {"exclusive": [["a", "b", "c"]]}), ("y ~ (a + b + c + d + e)**2", {}), ("y ~ .**2", {"max_size": 4})],
)
def test_the_count_that_chooses_the_method(formula, options):
    X, y = correlated(0, 60, 8)
    mixed = fs.average(formula, pd.DataFrame(X, columns=list("abcdefgh")).assign(y=y), **options)
    problem = mixed._origin.problem
    counted = count_models(problem, range(options.get("max_size", problem.columns) + 1))
    assert counted == pytest.approx(mixed.count, rel=0.3 if len(problem.needs) else 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "cp"}, "gives no weights"),
        ({"criterion": ["aic", "bic"]}, "one criterion"),
        ({"within": 0.95}, "'95%' or 'delta:0.95'"),
        ({"within": -1}, "within must be"),
        ({"within": "120%"}, "within must be"),
        ({"within": "occam:0.5"}, "within must be"),
        ({"within": True}, "within must be"),
        ({"within": 2, "method": "sample"}, "found exactly"),
        ({"method": "forward"}, "exhaustive, sample"),
        ({"seed": -1}, "seed"),
        ({"tolerance": 0}, "tolerance"),
        ({"witin": 2}, "Did you mean 'within'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fs.UsageError, match=message):
        fs.average(*correlated(0), **options)


def test_columns_that_can_fit_the_rows_need_a_choice():
    with pytest.raises(fs.UsageError, match="Set max_size"):
        fs.average(*base(3, 10, 12)[:2])


@pytest.mark.parametrize("within", [None, "occam"])
@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_c4_an_exact_fit(criterion, within):
    X, y, e, _ = base(4, 30, 6)
    with pytest.warns(fs.FastSubsetWarning, match="exactly"):
        mixed = fs.average(X, y - e, criterion, within=within)
    oracle = Averager(X, y - e)
    assert mixed.best().terms == (0, 2)
    expected = oracle.average(criterion, within and oracle.window(criterion, within))
    np.testing.assert_allclose(mixed.inclusion, expected.inclusion, rtol=1e-9)
    np.testing.assert_allclose(mixed.coef, [1, 2, 0, -1.5, 0, 0, 0], atol=1e-12)
    assert (mixed.se < 1e-10).all()


def test_c5_an_infinite_aicc_has_no_weight():
    mixed = fs.average(*base(5, 7, 5)[:2], "aicc", top=100)
    assert mixed.best().terms == (0,)
    assert mixed.table["aicc"][0] == pytest.approx(32.9705, abs=1e-4)
    assert mixed.table["weight"].sum() == pytest.approx(1)
    assert (mixed.sizes[4:] == 0).all()


def test_c24_a_sum_of_67_million_models():
    X, y, _, _ = base(24, 200, 26)
    mixed = fs.average(X, y)
    assert (mixed.exact, mixed.count) == (True, 2**26)
    assert mixed.sizes @ mixed.sizes.index == pytest.approx(mixed.inclusion.sum())
    np.testing.assert_allclose(mixed.inclusion, fs.average(X, y, within=24).inclusion, atol=0.01)


def test_an_average_of_arrays_imports_no_heavy_library():
    code = (
        "import sys, numpy, fastsubset; X = numpy.random.default_rng(0).random((30, 5)); "
        "fastsubset.average(X[:, 1:], X[:, 0]); print({'pandas', 'scipy.stats', 'tqdm'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "set()"
