"""cross_validate, stability and simulate, against plain loops over select and subsets."""

import dataclasses
import multiprocessing
import pickle
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastsubset as fs
from fastsubset._api.resampling import cross_validate, simulate, stability
from fastsubset._api.resampling.folds import _deal
from fastsubset._search import Controls
from fastsubset._search.run.replicates import repeat

FAMILIES = ("gaussian", "binomial", "poisson")


def data(family="gaussian", n=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    frame["g"] = rng.choice(list("pqr"), n)
    frame["w"], frame["f"], frame["o"] = rng.integers(1, 4, n), rng.integers(1, 4, n), rng.normal(0, 0.3, n)
    eta = 0.7 * frame.a + 0.25 * frame.b + 0.5 * (frame.g == "q") + frame.o
    draws = {"gaussian": rng.normal(eta), "binomial": rng.binomial(1, stats.logistic.cdf(eta))}
    return frame.assign(y=draws.get(family, rng.poisson(np.exp(eta))))


def arrays(n=60, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] + 0.4 * X[:, 1] + rng.normal(size=n)


def unit_deviance(family, y, mean):
    if family == "gaussian":
        return (y - mean) ** 2
    law = stats.bernoulli if family == "binomial" else stats.poisson
    return 2 * (law.logpmf(y, y) - law.logpmf(y, mean))


def generators(seed, count):
    return map(np.random.default_rng, np.random.SeedSequence(seed).spawn(count))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("criteria", [None, ["aic", "bic", "tic"]])
def test_cross_validation_is_a_plain_loop(family, criteria):
    frame, formula = data(family), "y ~ a*b + c + g"
    options = {"family": family, "weights": "w", "frequencies": "f", "offset": "o", "include": ["c"]}
    labels = np.arange(len(frame)) % 4
    found = cross_validate(formula, frame, criteria, folds=labels, **options)
    for fold in range(4):
        training, test = frame[labels != fold], frame[labels == fold]
        own = (
            fs.select(formula, training, criteria, **options) if criteria else fs.subsets(formula, training, **options)
        )
        for choice in found.table.index:
            model = own.best(choice) if criteria else own.best(size=choice)
            loss = np.average(test.w * unit_deviance(family, test.y, model.predict(test)), weights=test.f)
            assert found.errors.loc[fold, choice] == pytest.approx(loss, rel=1e-5)
    assert found.proven


def test_leave_one_out_of_one_model_is_press():
    X, y = arrays(25, 3)
    found = cross_validate(X, y, folds=25, min_size=3)
    assert 25 * found.table["error"][3] == pytest.approx(fs.select(X, y, "press", min_size=3).best().score("press"))


@pytest.mark.parametrize(
    "term", ["I(a > a.median())", "cr(a, df=3, constraints='center')", "scale(a):b", "bs(a, df=5)"]
)
def test_transforms_learn_from_the_training_rows_alone(term):
    frame, labels = data(), np.arange(120) % 3
    found = cross_validate(f"y ~ {term}", frame, folds=labels, include=[term])
    term = term.replace("df=5", f"df=5, lower_bound={frame.a.min()}, upper_bound={frame.a.max()}")
    for fold in range(3):
        test = frame[labels == fold]
        model = fs.subsets(f"y ~ {term}", frame[labels != fold], min_size=1).model(0)
        assert found.errors.iloc[fold, 0] == pytest.approx(np.mean((test.y - model.predict(test)) ** 2))
    whole = fs.subsets(found.best().formula, frame, min_size=1).model(0)
    assert found.best().predict(frame) == pytest.approx(whole.predict(frame))


def test_a_rare_level_gets_the_mean_effect_whatever_the_reference():
    tables = []
    for rare in "az":
        frame = data()
        frame.loc[7, "g"] = rare
        with pytest.warns(fs.FastSubsetWarning, match="In 1 of the 10 folds a held-out row has a level") as caught:
            found = cross_validate("y ~ a + g", frame, include=["g"])
        assert [warning.filename for warning in caught] == [__file__]
        assert "next size below stands in" in str(found)
        tables.append(found.errors)
    pd.testing.assert_frame_equal(*tables)


def test_a_forced_column_may_vanish():
    X, y = arrays()
    X[:, 5] = np.arange(60) == 3
    assert (cross_validate(X, y, include=[5]).inclusion.loc[5] == 1).all()
    assert stability(X, y, include=[5], resamples=20).inclusion[5] == 1


def test_a_size_beyond_the_training_rows_is_never_the_choice():
    found = cross_validate(*arrays(10, 8), folds=2)
    assert found.table["mean_size"].tolist() == [0, 1, 2, 3, 3, 3, 3, 3, 3]
    assert found.choice <= 3


def test_every_way_to_give_folds_agrees_with_missing_rows_and_a_repeated_index():
    frame = data()[["y", "a", "b", "g"]].set_axis(np.arange(120) // 7)
    frame.iloc[[3, 50], 1] = np.nan
    labels = np.random.default_rng(1).choice(list("uvw"), 120)
    complete = frame.a.notna().to_numpy()
    expected = cross_validate("y ~ .", frame[complete], folds=labels[complete]).errors
    pairs = [(np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in "uvw"]
    for arguments, folds in [
        (("y ~ .", frame), list(labels)),
        (("y ~ .", frame), iter(pairs)),
        (("y ~ .", frame.assign(site=labels)), "site"),
        ((frame.assign(site=labels), "y"), "site"),
        ((frame.drop(columns="y"), frame.y), pd.Series(labels, frame.index)),
    ]:
        with pytest.warns(fs.FastSubsetWarning, match="Dropped 2 rows") as caught:
            found = cross_validate(*arguments, folds=folds)
        assert len(caught) == 1
        pd.testing.assert_frame_equal(found.errors, expected)


def test_a_splitter_may_leave_rows_out_of_training():
    splitter, (X, y) = pytest.importorskip("sklearn.model_selection").TimeSeriesSplit(3), arrays()
    expected = [np.mean((y[b] - fs.select(X[a], y[a]).best().predict(X[b])) ** 2) for a, b in splitter.split(X)]
    assert cross_validate(X, y, "bic", folds=splitter).errors["bic"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("most", [1, 9])
def test_random_folds_are_even_in_each_stratum_and_split_copies(most):
    rng = np.random.default_rng(0)
    units, strata = rng.integers(1, most + 1, 53), (np.arange(53) < 7) * 1.0
    held = np.array([fold.split(units * 1.0)[1] for fold in _deal(units, strata, 5, rng)])
    assert (held.sum(axis=0) == units).all()
    assert max(np.ptp(held @ part) for part in (strata, 1 - strata, np.ones(53))) <= 1


def test_two_events_are_never_held_out_together():
    X, y = arrays(40)[0], np.arange(40) < 2
    for seed in range(10):
        assert cross_validate(X, y, family="binomial", folds=2, seed=seed, max_size=0).count == 2
    with pytest.raises(fs.DataError, match="outside fold 0.*constant"):
        cross_validate(X, y, family="binomial", folds=np.arange(40) // 20, max_size=0)


def test_the_one_standard_error_choice():
    found = cross_validate(*arrays(100), seed=2)
    error, se = found.errors.mean(), found.errors.sem()
    assert found.table[["error", "se"]].to_numpy() == pytest.approx(np.column_stack([error, se]))
    assert found.choice == error.idxmin() == found.best().size
    assert found.choice_1se == (error <= error.min() + se[found.choice]).idxmax() == found.best(one_se=True).size
    assert found.choice_1se < found.choice


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["exhaustive", "forward"])
def test_stability_is_a_plain_loop(family, method):
    frame, formula = data(family), "y ~ a*b + c + d + g"
    options = {"family": family, "weights": "w", "offset": "o", "method": method}
    found = stability(formula, frame, "aic", resamples=15, seed=4, frequencies="f", **options)
    expected = []
    for rng in generators(4, 15):
        counts = rng.multinomial(frame.f.sum(), frame.f / frame.f.sum())
        expected.append(fs.select(formula, frame.loc[frame.index.repeat(counts)], "aic", **options).which.iloc[0])
    assert (found.which.to_numpy() == np.array(expected)).all()
    assert found.inclusion.tolist() == pytest.approx(np.mean(expected, axis=0))
    assert found.table["frequency"].tolist() == pytest.approx(
        pd.DataFrame(expected).value_counts(normalize=True).tolist()
    )
    assert found.proven == (method == "exhaustive") != ("Not proven" in str(found))


def test_subsamples_hold_no_row_twice():
    X, y = arrays()
    found = stability(X, y, "aic", resamples=10, subsample=0.5)
    for rng, which in zip(generators(0, 10), found.which.to_numpy(), strict=True):
        kept = rng.multivariate_hypergeometric(np.ones(60, int), 30) > 0
        assert (fs.select(X[kept], y[kept], "aic").which.iloc[0] == which).all()


def test_resamples_that_fail_are_counted_in_one_warning():
    X, y = arrays(30)[0], np.arange(30) == 0
    lost = sum(rng.multinomial(30, np.full(30, 1 / 30))[0] == 0 for rng in generators(0, 40))
    with pytest.warns(fs.FastSubsetWarning, match=f"{lost} of the 40 resamples gave no model") as caught:
        found = stability(X, y, family="binomial", resamples=40, max_size=0)
    assert (len(caught), found.count) == (1, 40 - lost)
    assert f"{lost} resamples gave no model" in str(found)


def test_resamples_that_could_be_fitted_exactly_need_a_decision():
    X, y = arrays(14, 10)
    with pytest.raises(fs.UsageError, match="distinct rows.*max_size"):
        stability(X, y)
    with pytest.warns(fs.FastSubsetWarning, match="fits the rows exactly") as caught:
        stability(X, y, "bic", resamples=10)
    assert len(caught) == 1


def test_a_simulation_is_a_plain_loop():
    slopes = np.array([1, 0.3, 0, 0, 0])
    found = simulate(lambda rng: rng.normal(size=(40, 5)), truth=slopes, sigma=1.5, replicates=12, seed=3)
    for number, rng in enumerate(generators(3, 12)):
        X, new = rng.normal(size=(2, 40, 5))
        own = fs.select(X, rng.normal(X @ slopes, 1.5), ["aic", "bic"])
        for name in own.criteria:
            assert found.recovered[name][number] == (own.best(name).terms == (0, 1))
            assert found.errors[name][number] == pytest.approx(
                np.mean((own.best(name).predict(new) - new @ slopes) ** 2)
            )
    assert found.table[["recovered", "overfit", "underfit"]].sum(axis=1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("family", FAMILIES)
def test_fitting_the_true_model_costs_one_unit_for_each_coefficient(family):
    frame = data().drop(columns="y")
    truth = {"Intercept": 0.2, "a": 0.5, "g[T.q]": -0.4}
    options = {"family": family, "weights": "w", "frequencies": "f", "offset": "o", "min_size": 3}
    table = simulate("~ a + g", frame, "bic", truth=truth, replicates=150, **options).table
    assert table["recovered"]["bic"] == 1
    assert table["error"]["bic"] == pytest.approx(4 / frame.f.sum(), abs=3.5 * table["error_se"]["bic"])


def test_the_truth_may_be_a_fitted_model_and_holds_its_margins():
    frame = data()
    model = fs.select("y ~ a + b + c + g", frame).best()
    by_model = simulate("y ~ a + b + c + g", frame, truth=model, replicates=5)
    by_label = simulate(frame[list("abcg")], truth=dict(model.coef), sigma=model.sigma, replicates=5)
    pd.testing.assert_frame_equal(by_model.table, by_label.table)
    assert by_model.truth == model.terms
    fresh = simulate("z ~ a*b + c", lambda rng: data(seed=rng)[list("abc")], truth={"a:b": 1}, replicates=2)
    assert fresh.truth == ("a", "b", "a:b")


CALLS = {
    "folds": lambda X, y, **options: cross_validate(X, y, repeats=8, **options),
    "resamples": lambda X, y, **options: stability(X, y, resamples=80, **options),
    "replicates": lambda X, y, **options: simulate(X, truth={0: 0.4}, replicates=80, **options),
}


@pytest.mark.parametrize("unit", CALLS)
def test_results_follow_the_seed_alone_and_are_frozen_and_picklable(unit, capsys):
    X, y = arrays(300)
    with warnings.catch_warnings(action="error"):
        one, many = CALLS[unit](X, y, threads=1), CALLS[unit](X, y, threads=4, progress=True)
    assert unit in capsys.readouterr().err
    assert one.table.equals(many.table)
    assert not one.table.equals(CALLS[unit](X, y, seed=1).table)
    pickled = pickle.dumps(one)
    assert str(pickle.loads(pickled)) == str(one)
    assert X[17, 2].tobytes() not in pickled
    assert "Every search was proven" in one._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.count = 0


def test_other_processes_give_the_same_results():
    frame = data()
    calls = [
        lambda **options: cross_validate("y ~ bs(a, df=4) + g", frame, **options),
        lambda **options: stability("y ~ .", frame, resamples=30, method="forward", **options),
        lambda **options: simulate(lambda rng: rng.normal(size=(30, 2)), truth=[1, 0], replicates=30, **options),
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for call in calls:
            assert call(executor=pool).table.equals(call().table)


def test_a_time_limit_is_for_the_whole_call():
    found = stability(*arrays(), resamples=10**6, time_limit=0.2)
    assert f"Stopped after {found.count} of 1000000" in str(found)
    rng = np.random.default_rng(0)
    hard = cross_validate(rng.normal(size=(400, 150)), rng.normal(size=400), folds=2, time_limit=0.1)
    assert (hard.proven, hard.count) == (False, 2)
    assert "time_limit cut 3 of the searches short" in str(hard)


def test_ctrl_c_keeps_the_resamples_so_far(monkeypatch, without_loop):
    without_loop()
    module = sys.modules[fs.stability.__module__]
    expected, calls, counted = stability(*arrays(), resamples=5).which, iter(range(99)), module.counted

    def interrupting(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return counted(*arguments)

    monkeypatch.setattr(module, "counted", interrupting)
    with pytest.raises(KeyboardInterrupt) as stopped:
        stability(*arrays(), threads=1)
    assert stopped.value.result.which.equals(expected)


def test_the_loop_shares_work_that_leaves_the_gil():
    def work(replicate):
        time.sleep(0.005)
        return threading.get_ident(), replicate.rng.random()

    threads, values = zip(*repeat(work, 100, 1, Controls(threads=4)).values, strict=True)
    assert len(set(threads)) > 1
    assert list(values) == [rng.random() for rng in generators(1, 100)]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (cross_validate, {"folds": 1}, "from 2 to 60"),
        (cross_validate, {"folds": 2.5}, "whole number"),
        (cross_validate, {"folds": [0, 1]}, "has 2 rows"),
        (cross_validate, {"folds": [0] * 60}, "at least two"),
        (cross_validate, {"folds": [0, 1, None] * 20}, "missing"),
        (cross_validate, {"folds": [0, 1] * 30, "repeats": 2}, "repeats"),
        (cross_validate, {"folds": [([0, 1], [1])]}, "overlap"),
        (cross_validate, {"folds": [([0, 1], [99])]}, "positions"),
        (cross_validate, {"folds": "site"}, "no column 'site'"),
        (cross_validate, {"top": 2}, "leave out top"),
        (stability, {"criterion": ["aic", "bic"]}, "one criterion"),
        (stability, {"subsample": 1}, "below 1"),
        (stability, {"checkpoint": "file"}, "leave out checkpoint"),
        (simulate, {"truth": [1, 2]}, "one slope for each"),
        (simulate, {"truth": {"a": 1}}, "not the label of a coefficient"),
        (simulate, {"truth": {0: 1}, "sigma": 0}, "above 0"),
    ],
)
def test_bad_requests_name_their_cause(function, options, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        function(*arrays(), **options)
