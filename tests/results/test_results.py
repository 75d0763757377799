"""Tables, fitted models and their display."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from oracles.linear import base, correlated

import fastsubset as fs

X, y, *_ = base(10, 40, 5)


def test_tables():
    found = fs.select(X, y, criterion=["aic", "adjr2"], top=3)
    assert list(found.table) == ["terms", "size", "rss", "r2", "aic", "adjr2"]
    assert (found.criteria, found.path, found.method, found.n) == (("aic", "adjr2"), None, "exhaustive", 40)
    assert (found.which.dtypes == "bool").all()
    for row, terms in enumerate(found.table["terms"]):
        assert found.model(row).terms == terms == tuple(found.which.columns[found.which.loc[row]])
    assert found.model(-1).terms == found.table["terms"].iloc[-1]
    assert list(fs.subsets(X, y).table) == ["terms", "size", "rss", "r2", "bic", "aic", "aicc", "cp", "adjr2"]


def test_the_empty_model_explains_exactly_nothing():
    for seed in range(10):
        found = fs.subsets(*correlated(seed), max_size=0)
        assert (found.table["r2"][0], found.table["adjr2"][0], found.best().r2) == (0, 0, 0)


def test_best_refuses_what_the_search_cannot_vouch_for():
    found = fs.select(X, y)
    assert found.best("BIC").terms == found.best(fs.BIC()).terms == found.best(size=2).terms == (0, 2)
    for ask, message in [
        (lambda: found.best("aic"), "may not be in its table"),
        (lambda: found.best(fs.BIC(prior="beta-binomial")), "may not be in its table"),
        (lambda: found.best("bik"), "Did you mean 'bic'"),
        (lambda: found.best(size=4), "no model of size 4"),
        (lambda: found.model(1), "row must"),
    ]:
        with pytest.raises(fs.UsageError, match=message):
            ask()


def test_best_of_a_size_when_the_first_criterion_is_infinite_there():
    X, y = correlated(5, n=8, p=6)
    found, every = fs.select(X, y, criterion=["aicc", "aic"], top=64), fs.subsets(X, y)
    assert [found.best(size=size).terms for size in range(7)] == list(every.table["terms"])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_inference_against_statsmodels(intercept, weighted):
    sm = pytest.importorskip("statsmodels.api")
    X, y = correlated(1)
    weights = np.linspace(0.5, 3, len(y)) if weighted else np.ones(len(y))
    model = fs.subsets(X, y, intercept=intercept, weights=weights if weighted else None).best(size=4)
    design = X[:, list(model.terms)]
    design = sm.add_constant(design) if intercept else design
    fit = sm.WLS(y, design, weights).fit()
    for ours, theirs in [
        (model.coef, fit.params),
        (model.se, fit.bse),
        (model.tvalues, fit.tvalues),
        (model.unadjusted["p"], fit.pvalues),
        (model.unadjusted[["lower", "upper"]], fit.conf_int()),
        ([model.r2, model.score("adjr2"), model.score("aic")], [fit.rsquared, fit.rsquared_adj, fit.aic + 2]),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)
    expected = fit.get_prediction(design, weights=weights).summary_frame(alpha=0.2).to_numpy()[:5]
    np.testing.assert_allclose(model.predict(X[:5], interval="confidence", level=0.8), expected[:, [0, 2, 3]])
    ours = model.predict(X[:5], interval="prediction", level=0.8, weights=weights[:5] if weighted else None)
    np.testing.assert_allclose(ours, expected[:, [0, 4, 5]])


def test_bad_requests_for_intervals():
    model = fs.select(X, y, weights=np.arange(1, 41)).best()
    for options, message in [
        ({"interval": "prediction"}, "Pass weights="),
        ({"interval": "prediction", "weights": [1, 2]}, "one for each"),
        ({"interval": "prediction", "weights": 0}, "above 0"),
        ({"interval": "predict"}, "Did you mean"),
        ({"interval": "confidence", "level": 95}, "below 1"),
    ]:
        with pytest.raises(fs.UsageError, match=message):
            model.predict(X, **options)


def test_predictions_follow_the_rows():
    frame = pd.DataFrame(X, columns=list("abcde"), index=range(100, 140))
    model = fs.select(frame, y).best()
    assert model.predict(frame).shape == (40,)
    np.testing.assert_allclose(model.predict(frame[["c", "a"]]), model.predict(X))
    assert model.predict(frame, interval="prediction").index.equals(frame.index)
    frame.loc[101, "a"] = np.nan
    assert list(np.isnan(model.predict(frame[:3]))) == [False, True, False]


def test_coefficients_are_in_input_order_when_a_group_is_scattered():
    grouped = fs.subsets(X, y, groups={"ends": [0, 4]}).best(size=5)
    plain = fs.subsets(X, y).best(size=5)
    pd.testing.assert_series_equal(grouped.coef, plain.coef)
    pd.testing.assert_frame_equal(grouped.intervals(), plain.intervals())


def test_an_empty_cell_is_aliased():
    frame = pd.DataFrame({"f": list("pq") * 20, "g": list("uuvvww") * 6 + list("uuvv"), "y": y})
    fitted = frame[(frame["f"] != "q") | (frame["g"] != "v")]
    model = fs.subsets("y ~ f * g", fitted).best(size=4)
    (aliased,) = model.aliased
    assert (model.coef[aliased], np.isnan(model.se[aliased]), model.df_residual) == (0, True, len(fitted) - 5)
    assert f"determine them: {aliased}" in str(model.summary())
    np.testing.assert_allclose(model.predict(fitted), fitted.groupby(["f", "g"])["y"].transform("mean"))
    with pytest.warns(fs.FastSubsetWarning, match="for 7 of the new rows"):
        model.predict(frame)


def test_ridge_models_only_predict():
    found = fs.subsets(X, y, ridge=0.5)
    model = found.best(size=2)
    assert (list(found.table), found.criteria) == (["terms", "size", "rss", "r2", "objective"], ())
    assert found.best().size == 5
    np.testing.assert_allclose(model.predict(X), model.coef["Intercept"] + X[:, [0, 2]] @ model.coef[[0, 2]])
    assert "ridge = 0.5" in str(model.summary())
    for ask in (
        lambda: model.se,
        lambda: model.pvalues,
        lambda: model.score("aic"),
        lambda: model.predict(X, interval="confidence"),
        lambda: found.best("bic"),
    ):
        with pytest.raises(fs.UsageError, match="without ridge"):
            ask()


def test_results_are_frozen():
    found = fs.subsets(X, y)
    model = found.best()
    before = str(found), str(model.summary())
    for value in (found, model):
        with pytest.raises(dataclasses.FrozenInstanceError):
            value.proven = False
    table, which, coef = found.table, found.which, model.coef
    table.loc[:, ["size", "rss", "bic"]], which.iloc[:, :], coef.iloc[:] = 0, False, 0
    assert (str(found), str(model.summary())) == before
    assert found.which.any(axis=None)


@pytest.mark.parametrize("method", ["exhaustive", "stepwise"])
def test_results_pickle_even_with_a_lambda(method):
    found = fs.select(X, y, criterion=[lambda rss, k, n: rss + 2 * k, "bic"], top=2, method=method)
    copy, model = pickle.loads(pickle.dumps(found)), pickle.loads(pickle.dumps(found.best()))
    assert copy.to_json() == found.to_json()
    assert str(model.summary()) == str(copy.best("criterion").summary()) == str(found.best().summary())
    np.testing.assert_array_equal(model.predict(X), found.best().predict(X))


def test_results_keep_no_rows():
    small, large = (fs.subsets(*base(0, n, 5)[:2], weights=np.ones(n)) for n in (50, 50_000))
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100


def test_summary():
    model = fs.select(pd.DataFrame(X, columns=list("abcde")), y, criterion="gcv").best()
    text = str(model.summary())
    assert text.splitlines()[:2] == [model.formula, "Proven optimal."]
    assert sum("allow for the selection" in line for line in text.splitlines()) == 1
    assert f"gcv = {model.score('gcv'):.6g}" in text
    cells = next(line for line in text.splitlines() if line.startswith("c ")).split()[1:]
    expected = [model.coef["c"], model.se["c"], model.tvalues["c"], model.pvalues["c"], *model.intervals().loc["c"]]
    np.testing.assert_allclose([float(cell) for cell in cells], [*expected, model.unadjusted["p"]["c"]], rtol=5e-3)


def test_an_unproven_result_says_so_wherever_it_is_shown():
    found = fs.select(X, y, method="forward")
    summary = found.best().summary()
    for text in (str(found), repr(found), found._repr_html_(), repr(found.best()), str(summary), summary._repr_html_()):
        assert "not proven optimal" in text.lower()


def test_labels_stay_text():
    frame = pd.DataFrame(X[:, :3], columns=["<script>alert(1)</script>", "a&b", "red\x1b[31m\nline"])
    found = fs.subsets(frame, pd.Series(y, name="<b>"))
    summary = found.best(size=3).summary()
    for html in (found._repr_html_(), summary._repr_html_()):
        assert "&lt;script&gt;" in html
        assert not any(raw in html for raw in ("<script>", "<b>", "a&b"))
    for text in (str(found), str(summary), repr(found.best())):
        assert "\x1b" not in text
        assert "\nline" not in text


def test_a_long_table_is_cut_only_in_its_repr():
    found = fs.subsets(*correlated(0), top=100)
    assert len(str(found).splitlines()) == 4 + 128
    assert repr(found).endswith("68 more rows are in .table.")


@pytest.mark.parametrize("name", ["coef", "summary", "predict"])
def test_a_result_points_to_its_best_model_for_what_only_a_model_has(name):
    found = fs.select(np.eye(6, 2), np.arange(6.0))
    with pytest.raises(AttributeError, match=rf"Use \.best\(\)\.{name} "):
        getattr(found, name)
    with pytest.raises(AttributeError, match="has no attribute 'nonsense'"):
        found.nonsense  # noqa: B018
