"""Large factors in `include`, which are absorbed, against the same search with their dummies."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastsubset as fs
from fastsubset._inference.tails import Simultaneous, Split
from fastsubset._input.design import included
from fastsubset.sklearn import BestSubsetRegressor
from tests.api.test_absorb import CRITERIA, FACTORS, SLOPES, panel


@pytest.fixture
def both(monkeypatch):
    """The answers of a call with the factors absorbed, and with their dummies."""
    monkeypatch.setattr(included, "_SECOND", 2)

    def call(function, *arguments, **options):
        answers = []
        for large in (8, 10**6):
            monkeypatch.setattr(included, "LARGE", large)
            answers.append(function(*arguments, **options))
        return answers

    return call


def assert_same_model(one, other, frame, *data):
    assert one._origin.encoder.whole is not None
    for name in ("terms", "formula", "size", "aliased", "absorbed_rank", "df_residual"):
        assert getattr(one, name) == getattr(other, name), name
    pd.testing.assert_series_equal(one.coef, other.coef, rtol=1e-8, atol=1e-9)
    pd.testing.assert_frame_equal(one.unadjusted, other.unadjusted, rtol=1e-6, atol=1e-9)
    assert_allclose(*(model.predict(frame, interval="confidence") for model in (one, other)), atol=1e-8)
    own, theirs = (model.diagnostics(*data) for model in (one, other))
    assert_allclose(own.rows, theirs.rows, atol=1e-7)
    pd.testing.assert_series_equal(own.vif, theirs.vif)
    if len(one._origin.encoder.absorbed) == 1 or not one.aliased:
        pd.testing.assert_series_equal(own.gvif, theirs.gvif)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("factors", [FACTORS, FACTORS[::-1], ["person"]])
@pytest.mark.parametrize("kind", ["unbalanced", "singletons", "disconnected"])
def test_equals_the_dummies(kind, factors, intercept, both):
    frame = panel(kind, len(kind))[["a", factors[0], "b", "c", *factors[1:], "d", "e", "y"]]
    one, other = both(fs.select, frame, "y", CRITERIA, include=factors, intercept=intercept, top=2)
    pd.testing.assert_frame_equal(one.table, other.table)
    pd.testing.assert_frame_equal(one.which, other.which)
    assert str(one) == str(other)
    assert_same_model(pickle.loads(pickle.dumps(one.best())), other.best(), frame, frame, "y")


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "frequencies": "f"},
        {"method": "stepwise"},
        {"min_size": 21, "max_size": 26},
        {"include": [*FACTORS, "e"], "exclusive": ["a", "b"], "requires": {"a": ["c", "year"]}, "signs": {"c": 1}},
        {"include": "person", "absorb": "year"},
        {"include": ["person", "time"], "groups": {"time": ["year", "e"]}},
    ],
    ids=str,
)
def test_options(options, both):
    frame, rng = panel("singletons", 3), np.random.default_rng(1)
    frame.loc[0, "a"] = np.nan
    if "weights" in options:
        frame = frame.assign(w=rng.uniform(0.1, 3, 150), f=rng.integers(1, 4, size=150))
    one, other = both(fs.subsets, frame, "y", **{"include": FACTORS} | options)
    pd.testing.assert_frame_equal(one.table, other.table)
    assert one.path is None or list(one.path["size"]) == list(other.path["size"])
    size = int(one.table["size"].iloc[2])
    one, other = one.best(size=size), other.best(size=size)
    assert_same_model(one, other, frame[1:], frame, "y")
    slopes = one.coef.index.intersection(SLOPES)
    pd.testing.assert_frame_equal(one.inference().loc[slopes], other.inference().loc[slopes], rtol=1e-5)
    assert_allclose(one.to_statsmodels(frame, "y").params[one.coef.index], one.coef, atol=1e-8)


def test_formulas_interactions_and_criteria_of_columns(both):
    frame = panel().assign(person=lambda frame: frame["person"].factorize()[0])
    found = both(fs.select, "y ~ a * year + b + C(person) + c", frame, include=["C(person)", "a:year"])
    one, other = (result.best() for result in found)
    assert_same_model(one, other, frame, frame)
    for name in ("press", "tic", "icomp"):
        assert one.score(name, frame) == pytest.approx(other.score(name, frame))
    with pytest.raises(fs.UsageError, match="Pass the data too"):
        one.score("icomp")
    documents = [json.loads(result.to_json()) for result in found]
    assert documents[0].keys() == documents[1].keys()
    assert documents[0]["terms"] == documents[1]["terms"]


def test_estimators_and_many_searches(both):
    frame = panel(n=400).assign(half=[0, 1] * 200)
    one, other = both(fs.select_each, frame, "y", ["aic", CRITERIA[-1]], by="half", include=FACTORS)
    for name in ("table", "which", "coef"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))
    X = frame.drop(columns="y")
    one, other = both(lambda: BestSubsetRegressor(include=FACTORS).fit(X, frame["y"]))
    assert one.model_._origin.encoder.whole is not None
    assert_allclose([one.intercept_, *one.coef_], [other.intercept_, *other.coef_])
    assert list(one.support_) == list(other.support_)


@pytest.mark.parametrize("criterion", [None, "aic"])
def test_resampling(criterion, both):
    frame, options = panel(n=400), {"include": FACTORS, "max_size": 19}
    one, other = both(fs.cross_validate, frame, "y", criterion, folds=3, **options)
    assert one.result._origin.encoder.whole is not None
    for name in ("table", "inclusion", "predictions"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))
    one, other = both(fs.stability, frame, "y", criterion, resamples=6, **options)
    assert (str(one), dict(one.sizes)) == (str(other), dict(other.sizes))


@pytest.mark.filterwarnings("ignore:In . of the 3 folds")
def test_a_fold_that_lacks_levels_gets_no_further_terms_for_them(both):
    frame = panel("singletons")
    listed = both(fs.cross_validate, frame, "y", folds=3, include=FACTORS)[0]
    assert_allclose(listed.errors, fs.cross_validate(frame, "y", folds=3, absorb=FACTORS).errors)


def test_what_needs_the_dummies_still_has_them(both):
    frame = panel()
    for options in (
        {"criterion": "press"},
        {"signs": {"person[T.p03]": -1}},
        {"exclusive": ["person", "a"]},
    ):
        one, other = both(fs.select, frame, "y", include="person", **options)
        assert str(one) == str(other)
    with pytest.raises(fs.UsageError, match="adds nothing"), pytest.warns(fs.FastSubsetWarning, match="Redundant"):
        both(fs.select, frame.assign(team=frame["person"].str[-1]), "y", include=["person", "team"])
    with pytest.raises(fs.UsageError, match="No model meets max_size=5"):
        both(fs.select, frame, "y", include="person", max_size=5)
    with pytest.warns(fs.FastSubsetWarning, match="fits the response exactly"):
        one, other = both(fs.select, frame.assign(y=frame["person"].str[1:].astype(float)), "y", include="person")
    assert one.best().terms == other.best().terms == ("person",)


def test_more_levels_than_the_limit_on_columns():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(12_000), 3)
    X, effect = rng.normal(size=(len(person), 3)), rng.normal(size=12_000)
    frame = pd.DataFrame(X, columns=list("abc")).assign(person=pd.Categorical(person))
    frame["y"] = 2 * X[:, 0] + effect[person] + rng.normal(size=len(person))
    model = fs.select(frame, "y", include="person").best()
    assert (model.terms, model.size) == (("a", "person"), 12_000)
    means = (frame["y"] - model.coef["a"] * frame["a"]).groupby(person).mean()
    assert_allclose(model.coef["person[T.1]":], means[1:] - means[0], atol=1e-10)
    assert model.coef["Intercept"] == pytest.approx(means[0])
    found = model.inference()
    assert set(found["method"]) == {"hybrid", "simultaneous"}
    assert ((found["p"] < 0.05) == (found["lower"] * found["upper"] > 0)).all()
    assert "person[T.11999]" in str(model.summary())
    with pytest.raises(fs.DataError, match="needs the dummies"):
        model.to_statsmodels(frame, "y")


def test_the_intervals_of_levels_cover_in_the_chosen_model(both):
    """The candidates are noise that differs between the persons, so choosing one moves their coefficients."""
    rng, person, missed = np.random.default_rng(0), np.repeat(np.arange(8), 5), []
    X = rng.normal(size=(40, 6)) + 5 * rng.normal(size=(8, 6))[person]
    frame = pd.DataFrame(X).assign(person=pd.Categorical(person))
    for _ in range(50):
        model = both(fs.select, frame, rng.normal(size=40), "aic", include="person")[0].best()
        ends = model.intervals(0.9).iloc[-7:]
        missed.append(ends["lower"] * ends["upper"] > 0)
    assert 0 < np.mean(missed) < 0.1


@pytest.mark.parametrize("df", [1.0, 7.0, 1e6, np.inf])
def test_the_split_constant_and_its_inverse(df):
    borrowed = np.array([0.0, 0.02, 0.5, 0.99])
    split = Split(np.sqrt(1 - borrowed**2), borrowed, Simultaneous(np.array([9.0]), 8.0, df))
    for chance in (0.9, 0.05, 1e-8):
        assert_allclose(split.chance(split.constant(chance)), chance, rtol=1e-4)
    assert list(split.chance(np.array([0, 0, 1e200, 1e200])).round(6)) == [1, 1, 0, 0]
