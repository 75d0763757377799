"""Sums that skip light branches: what they state is never less than the truth."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from oracles.average_problems import deficient
from oracles.averages import draw
from scipy.special import betaln, logsumexp

import fastsubset as fs
from fastsubset._search.averaging import passes, scope
from fastsubset._search.averaging.enumeration import Pass, Plan, Summand
from fastsubset._search.averaging.tangents import tangents

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


def problem(seed, n, p, rho=0.5, effect=4.0):
    """A third of the columns have effects, of about so many standard errors."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(rho ** np.abs(np.subtract.outer(range(p), range(p)))).T
    return X, X[:, ::3] @ rng.normal(0, effect / np.sqrt(n), len(range(0, p, 3))) + rng.standard_normal(n)


def brute_force(X, y, widths, penalty, allowed=lambda which, size, slopes: True):
    """Each term's inclusion and the best model's weight, from a regression for every choice of the terms."""
    X, y, (n, p) = X - X.mean(axis=0), y - y.mean(), X.shape
    which = (np.arange(2 ** len(widths))[:, None] >> np.arange(len(widths)) & 1).astype(bool)
    held, gram, cross = np.repeat(which, widths, axis=1), X.T @ X, X.T @ y
    size, slopes = held.sum(axis=1), np.zeros((len(which), p))
    for k in range(1, p + 1):
        rows = np.flatnonzero(size == k)
        columns = np.nonzero(held[rows])[1].reshape(-1, k)
        solved = np.linalg.solve(gram[columns[:, :, None], columns[:, None]], cross[columns][..., None])
        slopes[rows[:, None], columns] = solved[..., 0]
    scores = n * np.log(y @ y - slopes @ cross) + penalty(n, size, which.sum(axis=1))
    scores = np.where(allowed(which, size, slopes), scores, np.inf)
    weights = np.exp(-scores / 2 - logsumexp(-scores / 2))
    return weights @ which, weights.max()


def assert_within_its_bounds(mixed, inclusion, best_weight, tolerance):
    assert (mixed.method, mixed.converged) == ("exhaustive" if mixed.exact else "certified", True)
    assert mixed.exact == (mixed.skipped_weight == 0)
    assert np.abs(mixed.inclusion.to_numpy() - inclusion).max() <= mixed.error_bound + 1e-9
    assert mixed.error_bound <= tolerance
    left_out = 1 - best_weight / mixed.table["weight"].iloc[0]
    assert -1e-9 <= left_out <= mixed.skipped_weight + 1e-9
    return left_out


def bic(n, size, terms):
    return size * np.log(n)


PLAIN, WIDE = [1] * 16, [3, 1, 2, *[1] * 12, 2]
GROUPS = {"a": [0, 1, 2], "b": [4, 5], "c": [18, 19]}
CASES = {
    "bic": (PLAIN, "bic", bic, {}, None),
    "aicc": (PLAIN, "aicc", lambda n, size, terms: 2 * (size + 2) * n / (n - size - 3), {}, None),
    "factors": (WIDE, "bic", bic, {"groups": GROUPS}, None),
    "a prior on terms": (
        WIDE,
        fs.BIC(prior="beta-binomial"),
        lambda n, size, terms: size * np.log(n) - 2 * betaln(1 + terms, 17 - terms),
        {"groups": GROUPS},
        None,
    ),
    "sizes": (PLAIN, "bic", bic, {"min_size": 3, "max_size": 6}, lambda which, size, _: (size >= 3) & (size <= 6)),
    "links": (
        PLAIN,
        "bic",
        bic,
        {"exclusive": [[0, 4, 7]], "requires": {3: [2], 9: [3]}},
        lambda w, *_: (w[:, [0, 4, 7]].sum(axis=1) <= 1) & (w[:, 3] <= w[:, 2]) & (w[:, 9] <= w[:, 3]),
    ),
    "signs": (PLAIN, "bic", bic, {"signs": {0: 1, 5: -1}}, lambda _, size, b: (b[:, 0] >= 0) & (b[:, 5] <= 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_true_error_is_within_the_stated_one(case):
    widths, criterion, penalty, options, allowed = CASES[case]
    left_out = []
    for seed, n, rho in ((0, 30, 0.3), (1, 400, 0.8)):
        X, y = problem(seed, n, sum(widths), rho, 5.0)
        inclusion, best_weight = brute_force(X, y, widths, penalty, *[allowed] * bool(allowed))
        for tolerance in (0.3, 0.01, 1e-5):
            mixed = fs.average(X, y, criterion, method="certified", tolerance=tolerance, **options)
            left_out.append(assert_within_its_bounds(mixed, inclusion, best_weight, tolerance))
    assert max(left_out) > 1e-5  # something was skipped


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_on_a_whole_problem(seed, monkeypatch):
    """Above the weight of all the models, a threshold skips them all, as soon as their columns are independent."""
    if seed % 2:
        arguments, options, sizes, oracle = draw(seed)
    else:
        *arguments, options, sizes, oracle = deficient(seed)
    criterion, summands = ["aic", "aicc", "bic", "gprior", "dic", "ebic"][seed // 2 % 6], []
    if not oracle.select(criterion, **sizes):
        return
    monkeypatch.setattr(passes, "Summand", lambda *given: summands.append(Summand(*given)) or summands[0])
    fs.average(*arguments, criterion, **options, **sizes)
    (summand,), expected = summands, oracle.average(criterion, **sizes)
    if not passes.can_skip(summand.target.problem):
        return
    done = Pass(summand, 1, Plan(summand.peak + 100))
    done.work(False)
    log_total = summand.peak - math.log(expected.weights[0])
    weight, holding, lacking = done.skipped(log_total)
    totals = done.workers[0].sums.totals[0]
    scale = math.exp(totals["peak"] - log_total)
    summed, held = scale * totals["weight"], scale * done.workers[0].sums.inclusion
    assert summed + weight >= 1 - 1e-9
    assert (held + holding >= expected.inclusion - 1e-9).all()
    assert (summed - held + lacking >= 1 - expected.inclusion - 1e-9).all()


def test_the_bound_is_close_on_orthogonal_columns():
    raw = np.random.default_rng(0).standard_normal((200, 18))
    X = np.linalg.qr(raw - raw.mean(axis=0))[0]
    X, y = X[:, :17], X @ [*[5.0] * 4, *np.linspace(0, 2, 13), 14]
    mixed = fs.average(X, y, method="certified", tolerance=0.01)
    left_out = assert_within_its_bounds(mixed, *brute_force(X, y, [1] * 17, bic), 0.01)
    assert mixed.skipped_weight < 1.3 * left_out


@pytest.mark.parametrize("power", [0.5, 1.0, 4.0, 36.0, 1e3, 1e7])
def test_the_exponentials_cover_the_power(power):
    rates, heights = tangents(power)
    logs = np.linspace(0, 20, 20_001) / math.sqrt(max(power, 1))
    excess = logsumexp(heights - rates * np.exp(logs)[:, None], axis=1) + power * logs
    assert excess.min() >= -1e-8
    assert excess[:10_000].max() < 0.25 or power < 5


def awkward(seed):
    """Too many terms for brute force, with a factor, an interaction, forced columns and a dependence."""
    X, y = problem(seed, 300, 31, effect=[5.0, 40.0][seed % 2])
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=np.array(list("pqr"))[np.arange(300) % 3])
    frame["x1"] = frame["x0"] - frame["x3"] + [0.0, 1e-4, 1.0][seed % 3] * frame["x1"]
    forced = [f"x{j}" for j in range(19, 31)]
    return ("y ~ . + x6:g + x0:x9", frame, [fs.GPrior(g=50), "ebic", "aic"][seed % 3]), {"include": forced}


@pytest.mark.parametrize("seed", range(6))
def test_skipping_changes_no_exact_sum(seed, monkeypatch):
    arguments, options = awkward(seed)
    mixed = fs.average(*arguments, **options)
    certified = fs.average(*arguments, method="certified", **options)
    monkeypatch.setattr(passes, "_FEWEST", math.inf)
    whole = fs.average(*arguments, **options)
    assert (mixed.exact, mixed.error_bound, mixed.skipped_weight, mixed.count) == (True, 0, 0, whole.count)
    pd.testing.assert_frame_equal(mixed.coefficients, whole.coefficients, rtol=1e-8, atol=0)
    np.testing.assert_allclose(mixed.sizes, whole.sizes, rtol=1e-9, atol=1e-12)
    assert_within_its_bounds(certified, whole.inclusion, whole.table["weight"].iloc[0], 0.001)
    assert ((certified.coef - whole.coef).abs() <= 0.02 * whole.se).all()


def clear_effects(p, strong, n=2000):
    X, noise = problem(0, n, p, 0.3, 0.0)
    return X, X[:, :strong].sum(axis=1) + noise


def test_an_exact_sum_of_clear_effects_is_within_reach():
    X, y = clear_effects(44, 28)
    mixed, forced = fs.average(X, y, method="exhaustive"), fs.average(X, y, include=range(28))
    assert (mixed.exact, mixed.count) == (True, 2**44)
    pd.testing.assert_frame_equal(mixed.coefficients, forced.coefficients, rtol=1e-8, atol=0)


def test_an_exact_sum_keeps_the_models_of_a_hopeless_term():
    X, y = clear_effects(20, 10)
    X[:, 19] = X[:, 0] + np.random.default_rng(1).standard_normal(len(y))
    mixed = fs.average(X, y, exclusive=[[0, 19]])
    assert mixed.exact
    assert 0 < mixed.inclusion[19] < 1e-30
    assert mixed.conditional_coef[19] > 0.1


def test_the_default_is_certified_where_that_is_quick():
    X, y = clear_effects(45, 22)
    mixed, forced = fs.average(X, y, threads=1), fs.average(X, y, include=range(22))
    assert_within_its_bounds(mixed, forced.inclusion, forced.table["weight"].iloc[0], 0.001)
    assert (len(mixed), mixed.proven, mixed.mc_error.max()) == (10, True, 0)
    assert not mixed.exact
    assert "Not exact: every inclusion is proved to be within 0.0" in str(mixed)
    assert json.loads(mixed.to_json())["error_bound"] == mixed.error_bound
    assert pickle.loads(pickle.dumps(mixed)).error_bound == mixed.error_bound
    assert not fs.average(X, y, within="95%").exact


def test_threads_and_dry_passes_change_no_bound(monkeypatch):
    X, y = problem(3, 100, 27)
    plans, start = [], Pass.__init__
    monkeypatch.setattr(Pass, "__init__", lambda self, *given: plans.append(given[2]) or start(self, *given))
    monkeypatch.setattr("fastsubset._search.averaging.enumeration.ALONE", 0.0)
    one, three = (fs.average(X, y, method="certified", threads=threads, tolerance=2e-4) for threads in (1, 3))
    assert any(plan.dry for plan in plans)
    assert (one.count, one.error_bound) == (three.count, pytest.approx(three.error_bound))
    pd.testing.assert_frame_equal(one.coefficients, three.coefficients, rtol=1e-9)


def test_the_default_samples_where_it_is_not(monkeypatch):
    monkeypatch.setattr(scope, "QUICK", 0.01)
    mixed = fs.average(*problem(0, 200, 40, effect=1.0), "aic", tolerance=0.02)
    assert mixed.method == "sample"
    assert math.isnan(mixed.error_bound)
    assert json.loads(mixed.to_json())["error_bound"] is None


def test_a_hopeless_request_is_refused(monkeypatch):
    monkeypatch.setattr(scope, "DAY", 1.0)
    with pytest.raises(fs.UsageError, match="Raise tolerance"):
        fs.average(*problem(0, 300, 60, 0.0, 1.0), "aic", method="certified")


@pytest.mark.parametrize("limit", [0.01, 0.4])
def test_a_time_limit_leaves_the_bound_so_far(limit):
    with pytest.warns(fs.FastSubsetWarning, match="time ran out"):
        mixed = fs.average(*problem(0, 300, 48, 0.0, 1.0), "aic", method="certified", time_limit=limit)
    assert (mixed.exact, mixed.converged) == (False, False)
    assert not mixed.error_bound <= 0.001
    assert mixed.sizes.sum() == pytest.approx(1)


def test_a_certified_sum_that_skips_nothing_is_exact():
    X, y = problem(0, 12, 14)
    assert fs.average(X[:, :5], y, method="certified").exact
    assert fs.average(X, y, method="certified", max_size=3).exact
    assert fs.average(X[:, :3], y > 0, method="certified", family="binomial").exact
