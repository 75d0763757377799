"""A survival response through the input layer, the results and the other entry points."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._fitting import baselines
from fastsubset.sklearn import BestSubsetRegressor, BestSubsetSelector

FORMULA, NAMES = "Surv(time, dead) ~ . + strata(site)", list("abcde")


def lives(n=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 5)).round(3), columns=NAMES)
    time = rng.exponential(np.exp(0.6 * frame["b"] - frame["a"]))
    return frame.assign(time=time.round(4), dead=1 * (rng.random(n) < 0.7), site=rng.choice(["x", "y"], n))


def test_the_ways_to_write_the_response_agree():
    frame = lives().drop(columns="site")
    expected = fs.select("Surv(time, dead) ~ .", frame).best()
    frame["status"], frame["fate"] = frame["dead"] + 1, np.where(frame["dead"], "died", "alive")
    lefts = ["time, status", "event=dead, time=time", "time / 7, fate == 'died'", "time, event = status == 2"]
    models = [fs.select(f"Surv({left}) ~ a + b + c + d + e", frame).best() for left in lefts]
    models += [fs.select(model.formula, frame, family="cox").best() for model in models]
    for y in (
        frame[["time", "dead"]],
        frame[["time", "status"]].to_numpy(),
        frame[["time"]].assign(x=frame["dead"] > 0),
    ):
        models.append(fs.select(frame[NAMES], y, family="cox").best())
    assert expected.formula == f"Surv(time, dead) ~ {' + '.join(expected.terms)}"
    for model in models:
        pd.testing.assert_series_equal(model.coef, expected.coef)


def test_strata_combine_and_leave_the_dot():
    frame = lives().assign(sex=np.arange(120) % 2)
    one = fs.select(
        "Surv(time, dead) ~ a + b + c + d + e + strata(both)", frame.assign(both=frame["site"] + frame["sex"].map(str))
    )
    for strata in ("strata(site, sex)", "strata(site) + strata(sex > 0)"):
        result = fs.select(f"Surv(time, dead) ~ . + {strata}", frame)
        assert list(result.which) == NAMES
        assert result.best().loglik == pytest.approx(one.best().loglik)
        assert fs.select(result.best().formula, frame).best().loglik == pytest.approx(one.best().loglik)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("time", -1.0, r"time is negative in row 7 .* Count"),
        ("time", np.inf, "infinite in row 7"),
        ("dead", 2, r"neither 0 nor 1 in row 7 .*status == 2"),
        ("dead", 0.5, "neither 0 nor 1 in row 7"),
    ],
)
def test_a_response_that_does_not_suit_is_refused_by_its_row(column, value, message):
    frame = lives().astype({"dead": float})
    frame.loc[7, column] = value
    with pytest.raises(fs.DataError, match=message):
        fs.select(FORMULA, frame)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: fs.select(FORMULA, f.assign(dead=0)), "No row in use has an event"),
        (lambda f: fs.select(FORMULA, f.assign(dead=1, time=3)), "No event has a survivor"),
        (lambda f: fs.select(FORMULA, f.assign(dead=f["site"])), "labels .* status == 'y'"),
        (lambda f: fs.select(FORMULA, f, family="poisson"), "Leave family out"),
        (lambda f: fs.select(FORMULA, f, "qaic"), "no meaning with family='cox'"),
        (lambda f: fs.select("time ~ a", f, family="cox"), "two columns"),
        (lambda f: fs.select("time ~ a + strata(site)", f), "is for a Surv"),
        (lambda f: fs.select("Surv(a, time, dead) ~ b", f), "Only right censoring"),
        (lambda f: fs.select("Surv(time, dead) ~ a * strata(site)", f), r"x:C\(g\)"),
        (lambda f: fs.select(FORMULA, f.assign(dead=1 * (f.index < 4))), "fit the 4 events exactly"),
        (lambda f: fs.simulate(FORMULA, f, truth={"a": 1}), "cannot draw survival times"),
        (lambda f: fs.select(FORMULA, f).best().predict(f.assign(site="z"), times=1), "did not see the stratum"),
        (lambda f: fs.select(FORMULA, f).best().predict(f, times=[1, -1]), "negative"),
        (lambda f: fs.select(FORMULA, f).best().predict(f, times=1, interval="confidence"), "no interval"),
        (lambda f: fs.select("time ~ a", f).best().predict(f, times=1), "no survival curve"),
        (lambda f: fs.select(FORMULA, f).best().to_statsmodels(f.assign(dead=1 - f["dead"])), "not the data"),
        (lambda f: fs.select(FORMULA, f.assign(w=2), weights="w").best().to_statsmodels(f.assign(w=2)), "no weights"),
    ],
)
def test_misuse_names_its_remedy(call, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        call(lives())


def test_missing_values_and_a_column_that_the_strata_fix():
    frame = lives().assign(rural=lambda f: 0.1 * (f["site"] == "x") + 0.3)
    frame.loc[0, "site"], frame.loc[1, "dead"] = None, np.nan
    with pytest.warns(fs.FastSubsetWarning) as caught:
        result = fs.subsets(FORMULA, frame)
    assert "2 rows with missing values in 'dead' (1), 'site' (1)" in str(caught[0].message)
    assert "Redundant terms, each constant or a combination of earlier ones: 'rural'" in str(caught[1].message)
    assert result.table["size"].max() == 5
    assert np.isnan(result.best("bic").predict(frame[:3], times=1)).tolist() == [True, False, False]


def test_a_long_list_keeps_its_later_baselines_at_knots(monkeypatch):
    frame, times = lives(4000), np.geomspace(1e-4, 50, 60)
    exact = fs.average(FORMULA, frame)
    monkeypatch.setattr(baselines, "_EXACT_CELLS", 1)
    thin = pickle.loads(pickle.dumps(fs.average(FORMULA, frame)))
    assert len(pickle.dumps(thin)) < len(pickle.dumps(exact)) / 4
    for row, tolerance in ((0, 0), (1, 5e-3)):
        curves = (mixed.model(row).predict(frame[:50], times=times) for mixed in (thin, exact))
        np.testing.assert_allclose(*curves, rtol=0, atol=tolerance)


def test_statsmodels_agrees():
    frame = lives().assign(time=lambda f: f["time"].round(1), k=np.arange(120) % 3 + 1)
    model = fs.select(f"{FORMULA} - e + offset(e)", frame, frequencies="k").best()
    refit = model.to_statsmodels(frame, start_params=None)
    np.testing.assert_allclose(refit.params, model.coef, rtol=1e-7)
    np.testing.assert_allclose(refit.bse, model.se, rtol=1e-6)
    assert refit.llf == pytest.approx(model.loglik)
    assert refit.model.exog_names == list(model.coef.index)


def test_every_way_to_search_finds_the_winner(tmp_path):
    frame = lives()
    expected, file = fs.select(FORMULA, frame).table, tmp_path / "state.json"
    with ThreadPoolExecutor(2) as pool:
        ways = [{"method": method} for method in ("forward", "backward", "stepwise")]
        for options in (*ways, {"executor": pool}, {"checkpoint": file}, {"checkpoint": file}, {"time_limit": 60}):
            pd.testing.assert_frame_equal(fs.select(FORMULA, frame, **options).table, expected)
    for other in (frame.assign(site=frame["site"].to_numpy()[::-1]), frame.assign(time=1 / frame["time"])):
        with pytest.raises(fs.UsageError, match="data"):
            fs.select(FORMULA, other, checkpoint=file)
    assert fs.compare(FORMULA, frame).best("bic").terms == ("a", "b")
    assert fs.stability(FORMULA, frame, resamples=4).inclusion["a"] == 1
    each = fs.select_each("Surv(time, dead) ~ .", frame, by="site")
    assert each["x"].best().loglik == fs.select(FORMULA, frame[frame["site"] == "x"]).best().loglik


def test_the_command_line_and_its_report(tmp_path, capsys):
    lives().to_csv(tmp_path / "rows.csv", index=False)
    assert main([str(tmp_path / "rows.csv"), FORMULA, "--json", "--report", str(tmp_path / "report.html")]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(fs.subsets(FORMULA, lives()).to_json())
    assert f"events = {lives()['dead'].sum()}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_estimators_take_two_columns():
    X, y = lives()[NAMES], lives()[["time", "dead"]]
    model, fitted = fs.select(X, y, family="cox").best(), BestSubsetRegressor(family="cox").fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), model.predict(X))
    assert fitted.score(X, y) == pytest.approx(model.loglik / len(X))
    assert np.isfinite(cross_val_score(fitted, X, y, cv=2)).all()
    assert BestSubsetSelector(family="cox").fit(X, y).get_feature_names_out().tolist() == list(model.terms)
