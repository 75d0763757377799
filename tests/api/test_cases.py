"""Inputs on which other packages refuse or answer wrongly. The rounded figures check the oracle as well."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles.linear import Oracle, assert_matches, base
from scipy.linalg import hadamard

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("error::fastsubset.FastSubsetWarning")

PROSTATE = Path(fs.__file__).parent / "data/prostate.csv"


def near(value, digits=5):
    return pytest.approx(value, abs=10.0**-digits)


def lstsq(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y, rcond=None)[0]


def named(frame):
    return {name: [j] for j, name in enumerate(frame)}


def test_c1_constant_duplicate_and_dependent_columns():
    X, y, *_ = base(1, 40, 7)
    X[:, 1], X[:, 4], X[:, 6] = 0.1, X[:, 3], X[:, 3] + X[:, 5]
    with pytest.warns(fs.FastSubsetWarning, match="Redundant.*: 1, 4, 6\\.") as caught:
        found = fs.subsets(X, y)
    assert len(caught) == 1
    assert_matches(found, Oracle(X, y).subsets())
    assert found.table["size"].max() == 4
    model = found.best()
    assert (model.terms, model.rss) == ((0, 2), near(25.70109))
    np.testing.assert_allclose(model.coef, lstsq(X[:, [0, 2]], y))


def test_c2_dummy_trap():
    X, y, *_ = base(2, 60, 3)
    group = np.arange(60) % 3
    X, y = np.column_stack([X, np.eye(3)[group]]), y + 3 * (group == 2)
    with pytest.warns(fs.FastSubsetWarning, match="Redundant"):
        found = fs.select(X, y, top=100)
    assert_matches(found, Oracle(X, y).select(top=100))
    assert not found.which[[3, 4, 5]].all(axis=1).any()
    assert (found.best().terms, found.best().score("bic")) == ((0, 2, 5), near(207.0456, 4))


def test_c3_more_columns_than_rows():
    X, y, *_ = base(3, 10, 12)
    found = fs.subsets(X, y)
    assert_matches(found, Oracle(X, y).subsets(), rtol=1e-7)
    assert list(found.table["size"]) == list(range(9))
    assert (found.best(size=2).terms, found.best(size=2).rss) == ((0, 2), near(8.08429))
    assert "cp" not in found.table
    model = fs.select(X, y, criterion="aicc").best()
    assert (model.terms, model.score("aicc")) == ((0, 2, 9), near(39.7628, 4))
    with pytest.raises(fs.UsageError, match="sigma2"):
        fs.select(X, y, criterion="cp")
    assert found.best(fs.Cp(sigma2=1)).terms == fs.select(X, y, criterion=fs.Cp(sigma2=1)).best().terms


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "adjr2", "gcv", "fpe", "cp", "gprior", "dic"])
def test_c4_exact_fit(criterion):
    X, *_ = base(4, 30, 6)
    with pytest.warns(fs.FastSubsetWarning, match="exactly") as caught:
        found = fs.select(X, 1 + 2 * X[:, 0] - 1.5 * X[:, 2], criterion=criterion, top=5)
    assert len(caught) == 1
    assert found.best().terms == (0, 2)
    assert (found.table["rss"] > 0).all()
    assert np.isfinite(found.table[criterion]).all()


def test_c5_aicc_with_few_rows():
    X, y, *_ = base(5, 7, 5)
    model = fs.select(X, y, criterion="aicc").best()
    assert (model.terms, model.score("aicc")) == ((0,), near(32.9705, 4))
    assert list(np.isinf(fs.subsets(X, y).table["aicc"])) == [False] * 4 + [True] * 2


def test_c6_zero_weights():
    X, y, *_ = base(6, 60, 6)
    weights = np.repeat([0.0, 1.0], [20, 40])
    found = fs.select(X, y, weights=weights)
    assert (found.n, found.best().terms, found.best().score("bic")) == (40, (0, 2), near(134.9370, 4))
    pd.testing.assert_frame_equal(fs.subsets(X, y, weights=weights).table, fs.subsets(X[20:], y[20:]).table)
    np.testing.assert_allclose(found.best().se, fs.select(X[20:], y[20:]).best().se)
    for bad in (-weights, 0 * weights):
        with pytest.raises(fs.FastSubsetError, match="eights"):
            fs.select(X, y, weights=bad)


def test_c7_frequencies_and_precisions():
    X, y, _, rng = base(7, 30, 6)
    w = rng.integers(1, 6, 30)
    counted, repeated = fs.select(X, y, frequencies=w), fs.select(np.repeat(X, w, axis=0), np.repeat(y, w))
    assert (counted.n, counted.best().terms, counted.best().score("bic")) == (91, (0, 2, 3, 4), near(243.0558, 4))
    np.testing.assert_allclose(counted.best().se, repeated.best().se)
    weighted, scaled = fs.select(X, y, weights=w, top=64), fs.select(X, y, weights=1000 * w, top=64)
    assert (weighted.n, weighted.best().terms) == (30, (0, 2, 4))
    assert list(weighted.table["terms"]) == list(scaled.table["terms"])
    np.testing.assert_allclose(weighted.table["bic"], scaled.table["bic"])


def test_c8_offset():
    X, y, *_ = base(8, 50, 5)
    offset = 3 * X[:, 4]
    model = fs.select(X, y + offset, offset=offset).best()
    assert (model.terms, model.rss) == ((0, 2), near(38.67823))
    np.testing.assert_allclose(model.predict(X, offset=offset), fs.select(X, y).best().predict(X) + offset)
    with pytest.raises(fs.FastSubsetError, match="offset"):
        model.predict(X)


def test_c9_missing_values():
    X = pd.read_csv(PROSTATE).astype(float)
    y = X.pop("lcavol")
    X.loc[:9, "pgg45"] = y.loc[7:14] = np.nan
    with pytest.warns(fs.FastSubsetWarning, match="15") as caught:
        found = fs.subsets(X, y)
    assert len(caught) == 1
    assert "pgg45" in str(caught[0].message)
    assert found.n == 82
    assert_matches(found, Oracle(X[15:], y[15:], named(X)).subsets())
    X.loc[40, "age"] = np.inf
    with pytest.raises(fs.DataError, match="age"):
        fs.select(X, y)


def test_c10_no_intercept():
    X, y, *_ = base(10, 40, 5)
    X += 2
    found = fs.subsets(X, y, intercept=False)
    assert_matches(found, Oracle(X, y, intercept=False).subsets())
    model = found.best()
    assert (model.terms, model.rss, model.df_residual, list(model.coef.index)) == ((0, 2), near(28.46734), 38, [0, 2])
    assert found.best(size=0).rss == near(284.83526)
    assert not found.best(size=0).predict(X).any()
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
    np.testing.assert_allclose(fs.subsets("y ~ . - 1", frame).table["bic"], found.table["bic"])


def test_c11_forced_in_and_out():
    X = pd.read_csv(PROSTATE)
    y = X.pop("lcavol")
    options = {"criterion": ["bic", "cp"], "include": ["lweight", "gleason"], "top": 256}
    found = fs.select(X, y, exclude=["lpsa"], **options)
    assert (len(found), found.best().terms, found.best().rss) == (32, ("lweight", "lcp", "gleason"), near(68.86277))
    assert found.best().size == 3
    pd.testing.assert_frame_equal(found.table, fs.select(X.drop(columns="lpsa"), y, **options).table)
    for bad in ({"include": ["lwait"]}, {"include": ["age"], "exclude": ["age"]}):
        with pytest.raises(fs.FastSubsetError, match="lwait|age"):
            fs.select(X, y, **bad)


@pytest.fixture
def pupils():
    rng = np.random.default_rng(12)
    X = pd.DataFrame({name: rng.choice(["a", "b"], 80) for name in ("Group", "Sex", "School")})
    X["Age"] = pd.Categorical(rng.choice(["F0", "F1", "F2", "F3"], 80), ["F0", "F1", "F2", "F3", "F4"])
    return X, (X["Group"] == "b") + rng.normal(size=80)


def test_c12_factor_with_an_unused_level(pupils):
    X, y = pupils
    found = fs.select(X, y, criterion="aic", top=100)
    age = found.table[found.table["terms"] == ("Age",)]
    within = np.sum((y - y.groupby(X["Age"].astype(str)).transform("mean")) ** 2)
    assert (len(found), age["size"].item(), age["rss"].item()) == (16, 3, near(within, 9))
    assert age["aic"].item() == near(80 * (np.log(2 * np.pi * within / 80) + 1) + 2 * 5, 9)
    X["Age"] = pd.Categorical(X["Age"].astype(str), ["F2", "F3", "F1", "F0"])
    pd.testing.assert_frame_equal(fs.select(X, y, criterion="aic", top=100).table, found.table)


def test_c13_levels_at_predict(pupils):
    X, y = pupils
    model = fs.select(X, y, criterion="aic", include=["Age"]).best()
    dummies = pd.get_dummies(X[list(model.terms)].astype(str), drop_first=True).to_numpy(float)
    coefficients = lstsq(dummies, y)
    rows = (X["Age"] == "F2").to_numpy()
    new = X[rows].astype(str)
    np.testing.assert_allclose(model.predict(new), (coefficients[0] + dummies @ coefficients[1:])[rows])
    new.iloc[0, new.columns.get_loc("Age")] = "F9"
    with pytest.raises(fs.DataError, match="Age.*F9|F9.*Age"):
        model.predict(new)


def test_c14_hierarchy():
    X, _, e, _ = base(14, 80, 3)
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2"]).assign(y=2 * X[:, 0] * X[:, 1] + e)
    found = fs.select("y ~ (x0 + x1 + x2)**2", frame, top=100)
    assert (len(found), found.best().terms, found.best().rss) == (18, ("x0", "x1", "x0:x1"), near(70.53121))
    found = fs.select("y ~ (x0 + x1 + x2)**2", frame, top=100, hierarchy=False)
    assert (len(found), found.best().terms, found.best().rss) == (64, ("x0:x1",), near(70.93008))


def test_c15_huge_means_and_mixed_scales():
    plain, y, *_ = base(15, 50, 5)
    X = plain * [1, 1e12, 1e-9, 1, 1] + [1.7e9, 0, 0, 0, 0]
    found = fs.subsets(X, y, top=10)
    assert_matches(found, Oracle(X, y).subsets(top=10))
    model, untouched = found.best(), fs.select(plain, y).best()
    assert (model.terms, model.rss, found.best(size=5).rss) == ((0, 2), near(44.85369, 4), near(43.95913, 4))
    np.testing.assert_allclose(model.coef[[0, 2]], untouched.coef[[0, 2]] * [1, 1e9], rtol=1e-6)
    np.testing.assert_allclose(model.se[[0, 2]], untouched.se[[0, 2]] * [1, 1e9], rtol=1e-6)
    for interval in (None, "confidence"):
        expected = untouched.predict(plain, interval=interval)
        np.testing.assert_allclose(model.predict(X, interval=interval), expected, atol=1e-5)


def test_c16_nearly_dependent_powers():
    t = np.linspace(1, 2, 60)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(6 * t) + 0.01 * np.random.default_rng(16).standard_normal(60)
    found = fs.subsets(X, y)
    assert_matches(found, Oracle(X, y).subsets(), rtol=1e-6)
    assert (found.best(size=4).terms, found.best(size=4).rss) == ((4, 5, 6, 7), near(0.02213))
    full = found.best(size=8)
    assert full.rss == pytest.approx(0.004152466, rel=1e-6)
    assert np.sum((y - full.predict(X)) ** 2) == pytest.approx(full.rss, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "terms", "rss"),
    [
        ("longley", ("GNP", "Unemployed", "Armed.Forces", "Year"), near(0.85868)),
        ("meatspec", ("V4", "V7", "V10"), near(6276.2843, 3)),
    ],
)
def test_c16_nearly_dependent_data(shared, name, terms, rss):
    data = pd.read_csv(shared / f"data/{name}.csv")
    X, y = data.iloc[:, 1:11], data.iloc[:, 0]
    model = fs.select(X, y).best()
    assert (model.terms, model.rss) == (terms, rss)
    assert_matches(fs.subsets(X, y), Oracle(X, y, named(X)).subsets(), rtol=1e-6)


@pytest.mark.parametrize("threads", [1, 2])
def test_c17_ties(threads):
    H = hadamard(16).astype(float)
    X, y = H[:, 1:6], H[:, 1:4].sum(axis=1) + 0.5 * H[:, 9]
    found = fs.subsets(X, y, top=3, threads=threads)
    assert list(found.table["terms"][1:7]) == [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]
    np.testing.assert_allclose(found.table["rss"][1:7], [36] * 3 + [20] * 3)
    assert_matches(found, Oracle(X, y).subsets(top=3))
    for size, terms in ((1, (0,)), (2, (0, 1)), (4, (0, 1, 2, 3))):
        assert fs.subsets(X, y, min_size=size, max_size=size, threads=threads).best().terms == terms


@pytest.mark.parametrize("labels", [["body mass", "größe", "a:b", "class", "2020"], [4, 3, 2, 1, 0]])
def test_c18_odd_names(labels):
    X, y, *_ = base(18, 40, 5)
    frame = pd.DataFrame(X, columns=labels)
    found = fs.select(frame, y)
    model = found.best()
    assert (model.terms, model.rss) == (tuple(labels[::2]), near(32.36964))
    assert (list(model.coef.index), list(found.which.columns)) == (["Intercept", *labels[::2]], labels)
    assert fs.select(frame, y, include=[labels[1]], max_size=1).best().rss == pytest.approx(Oracle(X, y).fit([1]).rss)
    with pytest.raises(fs.DataError, match=str(labels[0])):
        fs.select(frame.set_axis([labels[0], *labels[:-1]], axis=1), y)


def test_c19_dtypes():
    X, y, *_ = base(19, 200, 4)
    frame = pd.DataFrame({0: np.float32(X[:, 0] + 1000), 1: X[:, 1] > 0, 2: np.round(10 * X[:, 2]), 3: X[:, 3]})
    frame = frame.astype({2: "Int64", 3: "Float64"})
    found = fs.subsets(frame, y)
    pd.testing.assert_frame_equal(found.table, fs.subsets(frame.astype("float64"), y).table, rtol=1e-12)
    assert (found.best().terms, found.best().rss) == ((0, 2), near(200.37455))
    frame.loc[3, 2] = pd.NA
    with pytest.warns(fs.FastSubsetWarning):
        assert fs.select(frame, y).n == 199


@pytest.mark.parametrize("arrange", [np.array, np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[:, ::2]])
@pytest.mark.parametrize("writeable", [True, False])
def test_c19_layouts(arrange, writeable):
    X, y, *_ = base(19, 200, 4)
    given, response = arrange(X), y.copy()
    given.flags.writeable = response.flags.writeable = writeable
    assert_matches(fs.subsets(given, response), Oracle(X, y).subsets())
    assert np.array_equal(given, X)
    assert np.array_equal(response, y)


def test_c21_scales_of_criteria():
    found = fs.select("lcavol ~ .", pd.read_csv(PROSTATE), criterion=["bic", "aic"])
    model = found.best()
    assert (model.terms, model.rss) == (("lcp", "lpsa"), near(47.278093, 6))
    expected = {"aic": 213.563672, "aicc": 213.998455, "bic": 223.862516, "cp": 5.546572}
    assert {name: model.score(name) for name in expected} == near(expected, 6)
    assert found.best("aic").terms == ("age", "lbph", "lcp", "lpsa")
    assert found.best("aic").score("aic") == near(212.5109, 4)


def test_c22_both_ends_of_the_sizes():
    X, _, e, _ = base(22, 100, 6)
    model = fs.select(X, e).best()
    assert (model.terms, model.rss) == ((), near(116.69449))
    np.testing.assert_allclose(model.predict(X), np.full(100, e.mean()))
    X, _, e, _ = base(22, 100, 10)
    model = fs.select(X, X.sum(axis=1) + e).best()
    assert (model.terms, model.rss) == (tuple(range(10)), near(55.10998))


@pytest.mark.parametrize("top", [5, 256])
def test_c23_full_and_conditional_averages(top):
    mixed = fs.average("lcavol ~ .", pd.read_csv(PROSTATE), "aicc", top=top)
    assert (mixed.table["weight"][0], mixed.inclusion["age"]) == pytest.approx((0.0744, 0.6193), abs=5e-5)
    assert (mixed.coef["age"], mixed.conditional_coef["age"]) == near((0.0117035, 0.0188991), 7)
