"""Which method a model gets, and what users see of it."""

import json
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracles.generated import tangled
from oracles.inference import Lines, hybrid_interval, scheffe
from oracles.linear import base, correlated
from scipy import stats
from scipy.linalg import hadamard

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._inference import adjusting

X, y = correlated(1)
WIDE = tangled(1, 80, 16)  # too many terms to list


def methods(model):
    return set(model.inference()["method"])


def counts(family, seed=0, n=400, p=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)) + 1
    mean = np.exp(0.4 * X[:, 0] - 0.12 * X[:, 1])
    if "binomial" in family:
        return X, rng.binomial(1, mean / (1 + mean))
    return X, rng.gamma(3, mean / 3) if family == "gamma" else rng.poisson(mean * rng.gamma(8, 1 / 8, n))


def test_the_hybrid_from_the_rows_up():
    model = fs.select(X, y, "aic").best()
    lines, table = Lines(X, y, model.terms, lambda rss, k, *_: 40 * np.log(rss) + 2 * k), model.inference(0.9)
    assert list(table) == ["coef", "se", "p", "lower", "upper", "method"]
    assert methods(model) == {"hybrid"}
    points = np.linspace(-14, 14, 28001)
    for line, (_, row) in enumerate(table.iterrows()):
        changes = np.flatnonzero(np.diff(np.r_[0, lines.wins(line, points), 0]))
        ends = hybrid_interval(-14.0005 + 0.001 * changes.reshape(-1, 2), scheffe(7 + (line == 0), 32, 0.01), 32, 0.1)
        found = (row[["lower", "upper"]].to_numpy(float) - lines.coef[line]) / lines.se[line]
        np.testing.assert_allclose(found, ends, atol=0.02)
    pd.testing.assert_frame_equal(table[["lower", "upper"]], model.intervals(0.9))
    pd.testing.assert_frame_equal(table[["coef", "se", "p"]], pd.concat([model.coef, model.se, model.pvalues], axis=1))


def test_any_other_way_of_choosing_gets_the_simultaneous_interval():
    others = [
        fs.select(X, y, top=2).model(1),
        fs.subsets(X, y).model(3),
        fs.subsets(X, y, method="forward").best(size=3),
        fs.select(X, y, method="stepwise").best(),
        fs.select(X, y, ["bic", "press"]).best("press"),
        fs.select(X, y, fs.EIC(resamples=5)).best(),
        fs.cross_validate(X, y, folds=3).best(),
        fs.cross_validate(X, y, ["aic", "bic"], folds=3).best(),
        fs.average(X, y).model(1),
    ]
    for model in others:
        table, lines = model.inference(), Lines(X, y, model.terms, None)
        assert set(table["method"]) == {"simultaneous"}
        dimensions = [8] + [7] * model.size
        reach = lines.se * [scheffe(one, 32, 0.05) for one in dimensions]
        np.testing.assert_allclose(table[["lower", "upper"]].T, [lines.coef - reach, lines.coef + reach])
        t = np.abs(lines.coef / lines.se)
        bounds = stats.f.sf(t**2 / dimensions, dimensions, 32), 2**7 * 8 * 2 * stats.t.sf(t, 32)
        np.testing.assert_allclose(table["p"], np.minimum(*bounds))


def test_an_unproven_winner_gets_the_simultaneous_interval():
    model = fs.select(*tangled(2, 120, 90), "aic", time_limit=1e-9).best()
    assert not model.proven
    assert methods(model) == {"simultaneous"}


def test_every_route_to_a_winner_gives_the_same_table():
    expected = fs.select(X, y, "aic").best().inference()
    routes = [
        fs.select(X, y, "aic", top=3).model(0),
        fs.subsets(X, y).best("aic"),
        fs.compare(X, y, ["bic", "aic", "press"]).model(1),
        fs.average(X, y, "aic").best(),
        fs.select(X, y, lambda rss, k, n: rss * np.exp(2 * k / n)).best(),
    ]
    for model in routes:
        pd.testing.assert_frame_equal(model.inference(), expected, rtol=1e-6)


def test_a_limit_on_size_shortens_the_simultaneous_interval():
    X, y, _, _ = base(0, 200, 60)
    model = fs.select(X, y, max_size=2, top=2).model(1)
    table, full = model.inference(), fs.select(X, y, min_size=60).best()
    reach = stats.t.isf(0.025 / 3 / sum(math.comb(60, size) for size in range(3)), 139)
    assert reach < 0.6 * scheffe(60, 139, 0.05)
    np.testing.assert_allclose(table["upper"] - table["coef"], reach * model.se * full.sigma / model.sigma)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_where_nothing_was_chosen_the_tables_agree(family):
    X, y = counts(family)
    models = [
        fs.select(X, y, family=family, include=list(range(6))).best(),
        fs.select(X, y, family=family, include=[0, 1], exclude=[2, 3, 4, 5], method="forward").best(),
        fs.select(X, y, family=family, include=[0], max_size=1).best(),
        fs.subsets(X, y, family=family).best(size=0),
        fs.subsets(X, y, family=family).best(size=6),
    ]
    for model in models:
        columns = ["se", "p", "lower", "upper"]
        pd.testing.assert_frame_equal(model.inference()[columns], model.unadjusted[columns], check_exact=True)
        assert methods(model) == {"unadjusted"}
        assert "Nothing was chosen" in str(model.summary())
    known = models[0].inference(sigma=2)
    np.testing.assert_allclose(known["upper"] - known["coef"], 1.959964 * 2 * known["se"] / models[0].dispersion ** 0.5)


def test_without_an_estimate_of_sigma_there_is_nan_and_a_remedy():
    X, y, _, _ = base(0, 20, 30)
    found = fs.select(X, y, max_size=3)
    model = found.best()
    with pytest.warns(UserWarning, match=r"inference\(sigma="):
        assert model.pvalues.isna().all()
    with pytest.warns(UserWarning, match=r"inference\(sigma="):
        assert model.intervals().isna().all(axis=None)
    assert methods(model) == {"none: pass sigma"}
    assert "inference(sigma=" in str(model.summary())
    assert json.loads(found.to_json())["best"]["coefficients"][1]["p"] is None
    known = model.inference(sigma=1)
    assert set(known["method"]) == {"hybrid"}
    assert known["lower"][0] < 2 < known["upper"][0] < known["lower"][0] + 2


@pytest.mark.parametrize("seed", range(12))
def test_p_values_and_intervals_agree_about_zero_at_every_level(seed):
    X, y = correlated(seed, n=12 + 4 * seed)
    model = fs.select(X, y, "aic", top=2).model(int(seed % 4 == 3))
    p = model.pvalues.to_numpy()
    beside = np.outer(p[(p > 1e-9) & (p < 0.99)], [0.999, 1.001]).ravel()
    for alpha in [*beside, 0.9, 0.5, 0.1, 0.05, 0.01, 1e-6]:
        lower, upper = model.intervals(1 - alpha).to_numpy().T
        assert (lower < upper).all()
        np.testing.assert_array_equal((lower > 0) | (upper < 0), p < alpha)


def test_units_and_the_order_of_the_columns_do_not_matter():
    X, y = WIDE
    table = fs.select(X, y, "aic").best().inference()
    other = fs.select(pd.DataFrame(X * -1e4).iloc[:, ::-1], y * 1e-3, "aic").best().inference().loc[table.index]
    np.testing.assert_allclose(other["p"], table["p"], rtol=2e-3)
    np.testing.assert_allclose(other[["upper", "lower"]][1:] * -1e7, table[["lower", "upper"]][1:], rtol=1e-3)


def test_a_budget_repeats_says_so_and_only_lengthens(monkeypatch):
    complete = fs.select(*WIDE, "aic").best().inference()
    assert set(complete["method"]) == {"hybrid"}
    monkeypatch.setattr(adjusting, "BUDGET", 2e7)
    model = fs.select(*WIDE, "aic").best()
    short, none = model.inference(), model.inference(time_limit=0)
    pd.testing.assert_frame_equal(short, fs.select(*WIDE, "aic").best().inference(), check_exact=True)
    assert "hybrid, incomplete" in set(short["method"])
    assert "inference(time_limit=" in str(model.summary())
    for longer, shorter in [(none, short), (short, complete)]:
        assert (
            np.sign(longer[["lower", "upper", "p"]] - shorter[["lower", "upper", "p"]]).sum() * [-1, 1, 1] > 0
        ).all()
        assert (longer["lower"] < shorter["lower"] + 1e-8).all()
        assert (longer["upper"] > shorter["upper"] - 1e-8).all()
    np.testing.assert_allclose(none["upper"] - none["coef"], none["coef"] - none["lower"])
    pd.testing.assert_frame_equal(model.inference(time_limit=600), complete, check_exact=True)


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson", "gamma"])
def test_other_families_and_their_stored_models(family):
    found = fs.select(*counts(family), "qaic" if "quasi" in family else "aic", family=family, top=2)
    table, usual = found.best().inference(), found.best().unadjusted
    assert set(table["method"]) == {"hybrid"}
    assert methods(found.model(1)) == {"simultaneous"}
    assert (table["upper"] - table["lower"])[0] == pytest.approx((usual["upper"] - usual["lower"])[0], rel=0.3)
    for stored in (pickle.loads(pickle.dumps(found)).best(), pickle.loads(pickle.dumps(found.best()))):
        pd.testing.assert_frame_equal(stored.inference(), table, check_exact=True)


@pytest.mark.filterwarnings("ignore:Redundant terms")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("p", [6, 14])
def test_counts_so_large_that_they_are_normal_match_weighted_least_squares(intercept, p):
    rng = np.random.default_rng(p)
    X, offset = rng.normal(size=(60, p)) + rng.normal(size=(60, 1)) + 1, rng.uniform(15, 19, 60)
    X[:, -1] = X[:, 2] - X[:, 3]
    y = rng.poisson(np.exp(offset + X[:, :3] @ [1e-4, 6e-5, -8e-5]))
    table = fs.select(X, y, "aic", family="poisson", offset=offset, intercept=intercept).best().inference()
    normal = fs.select(X, np.log(y) - offset, fs.Cp(sigma2=1), weights=y, intercept=intercept).best().inference(sigma=1)
    assert len(table) > 2
    np.testing.assert_allclose(table[["lower", "upper"]], normal[["lower", "upper"]], atol=0.01 * table["se"].min())
    np.testing.assert_allclose(table["p"], normal["p"], rtol=0.02)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_degenerate_fits_get_the_simultaneous_interval():
    separated = fs.select(X, X[:, 0] > np.median(X[:, 0]), family="binomial").best()
    exact = fs.select(X, X[:, 0] + X[:, 1]).best()
    assert methods(separated) == methods(exact) == {"simultaneous"}
    assert separated.intervals().loc[0].tolist() == [-math.inf, math.inf]
    np.testing.assert_allclose(exact.intervals().loc[[0, 1]], 1)


@pytest.mark.parametrize("p", [10, 20])
def test_a_win_by_the_tie_rule_gives_the_longest_interval(p):
    signs = hadamard(32).astype(float)
    table = fs.subsets(signs[:, 1 : p + 1], signs[:, [1, 2, 3, 4, 25]].sum(axis=1)).best(size=2).inference()[1:]
    np.testing.assert_allclose(table["lower"] + table["upper"], 2)
    assert (table["upper"] - table["lower"] > 6 * table["se"]).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_model_stored_without_the_record_of_its_choice(family):
    found = fs.select(*counts(family), family=family)
    model, older = found.best(), found._origin._replace(sizes=None, largest=None)
    assert methods(type(model)(older, model._model, model._ratings)) == {"simultaneous"}
    assert methods(replace(found, _origin=older).best()) == {"simultaneous"}


@pytest.mark.parametrize(
    "options", [{"level": 1}, {"level": "95%"}, {"sigma": 0}, {"sigma": math.nan}, {"time_limit": -1}]
)
def test_bad_requests(options):
    with pytest.raises(fs.UsageError, match=f"{next(iter(options))} must be a finite number"):
        fs.select(X, y).best().inference(**options)


def test_the_json_the_command_line_and_the_report_have_both_tables(tmp_path, capsys):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    model, command = fs.subsets(frame, "y").best(), [str(tmp_path / "rows.csv"), "-r", "y"]
    assert main([*command, "--json"]) == 0
    rows = pd.DataFrame(json.loads(capsys.readouterr().out)["best"]["coefficients"]).set_index("name")
    expected = model.inference().join(model.unadjusted.add_prefix("unadjusted_").iloc[:, 2:])
    pd.testing.assert_frame_equal(rows[list(expected)], expected, check_names=False, check_index_type=False)
    assert main([*command, "--report", str(tmp_path / "report.html")]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert all(part in text for part in ("unadjusted p", "hybrid method", f"{model.pvalues.iloc[1]:.3g}"))


def test_a_search_does_not_load_the_inference():
    code = (
        "import sys, numpy, fastsubset as fs; X = numpy.random.default_rng(0).normal(size=(20, 4));"
        "fs.select(X[:, 1:], X[:, 0]).best().predict(X[:, 1:]); sys.exit('fastsubset._inference' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
