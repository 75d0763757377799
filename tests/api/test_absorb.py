"""`absorb` against the same search with the dummies forced in."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._input.reduce import dummies
from fastsubset.sklearn import BestSubsetRegressor, BestSubsetSelector

FACTORS = ["person", "year"]
SLOPES = ["a", "b", "c", "d", "e"]
CRITERIA = [
    *("aic", "aicc", "bic", "hqic", "ebic", "ric", "dic", "gprior", "cp", "fpe", "gcv", "adjr2"),
    fs.Criterion(lambda rss, k, n: rss * (n + 2 * k) / (n - k)),
]


def panel(kind="unbalanced", seed=0, n=150):
    rng = np.random.default_rng(seed)
    person, year = rng.integers(12, size=n), rng.integers(6, size=n)
    if kind == "balanced":
        person, year = np.arange(n) // 6, np.arange(n) % 6
    if kind == "singletons":
        person[:5], year[7] = np.arange(20, 25), 9
    if kind == "disconnected":
        year = year % 2 + 2 * (person % 3)
    X = rng.normal(size=(n, 5)) + rng.normal(size=(30, 5))[person] + rng.normal(size=(10, 5))[year] + 3
    y = X @ [1, 0.25, 0, 0.15, 0] + rng.normal(size=30)[person] + rng.normal(size=10)[year] + rng.normal(size=n)
    labels = {"person": [f"p{one:02}" for one in person], "year": pd.Categorical(2000 + year)}
    return pd.DataFrame(X, columns=SLOPES).assign(y=y, **labels)


def both(function, frame, *arguments, factors=FACTORS, include=(), **options):
    absorbed = function(frame, "y", *arguments, absorb=factors, include=include, **options)
    return absorbed, function(frame, "y", *arguments, include=[*factors, *include], **options)


def listed(terms):
    return tuple(term for term in terms if term not in (*FACTORS, "firm"))


def assert_same_fit(one, other, frame, **new):
    assert one.terms == listed(other.terms)
    assert one.size + one.absorbed_rank == other.size + ("Intercept" in other.coef)
    for name in ("rss", "r2", "sigma", "df_residual", "loglik"):
        assert getattr(one, name) == pytest.approx(getattr(other, name), rel=1e-9), name
    assert_allclose(one.coef, other.coef[one.coef.index], rtol=1e-8, atol=1e-10)
    assert_allclose(one.unadjusted, other.unadjusted.loc[one.coef.index], rtol=1e-7)
    assert_allclose(one.predict(frame, **new), other.predict(frame, **new), atol=1e-8)


@pytest.mark.parametrize("factors", [FACTORS, FACTORS[::-1], ["person"]])
@pytest.mark.parametrize("kind", ["balanced", "unbalanced", "singletons", "disconnected"])
def test_equals_forced_dummies(kind, factors):
    frame = panel(kind, len(kind)).drop(columns=[name for name in FACTORS if name not in factors])
    one, other = both(fs.select, frame, CRITERIA, factors=factors)
    for name in one.criteria:
        assert one.best(name).terms == listed(other.best(name).terms)
        assert one.best(name).score(name) == pytest.approx(other.best(name).score(name), rel=1e-9)
    assert_same_fit(one.best(), other.best(), frame, interval="prediction")
    assert_allclose(one.table["r2"].max(), other.table["r2"].max())


@pytest.mark.parametrize("criterion", ["aic", "gprior"])
@pytest.mark.parametrize("method", ["exhaustive", "forward"])
def test_inference(criterion, method):
    one, other = (result.best() for result in both(fs.select, panel("singletons"), criterion, method=method))
    columns = ["coef", "se", "p", "lower", "upper"]
    assert_allclose(one.inference()[columns], other.inference().loc[one.coef.index, columns], rtol=1e-5)
    text, last = str(one.summary()), str(other.summary()).splitlines()
    assert "person[" not in text
    assert "Intercept" not in text
    assert next(line for line in last if "R2" in line and "adjusted" in line).partition("R2")[2] in text


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w"},
        {"frequencies": "f"},
        {"weights": "w", "frequencies": "f", "offset": "o"},
        {"method": "backward"},
        {"method": "stepwise"},
        {"include": ["e"], "exclusive": ["a", "b"], "requires": {"a": ["c"]}},
        {"signs": {"a": -1}},
        {"max_correlation": 0.1},
        {"groups": {"pair": ["b", "c"]}},
    ],
    ids=str,
)
def test_options(options):
    frame, rng = panel("singletons", 3), np.random.default_rng(1)
    extra = {"w": rng.uniform(0.1, 3, 150), "f": rng.integers(4, size=150), "o": rng.normal(size=150)}
    frame = frame.assign(**{name: values for name, values in extra.items() if name in list(options.values())})
    one, other = (result.best() for result in both(fs.select, frame, "aic", **options))
    used = frame[frame["f"] > 0] if "f" in frame else frame
    assert_same_fit(one, other, used, interval="confidence")
    own, theirs = one.diagnostics(frame, "y"), other.diagnostics(frame, "y")
    assert_allclose(own.rows, theirs.rows, atol=1e-7)
    assert_allclose(own.vif, theirs.vif[own.vif.index])
    assert_allclose(own.gvif, theirs.gvif[own.gvif.index])
    assert_allclose(own.tests[["statistic", "p"]], theirs.tests[["statistic", "p"]], rtol=1e-6)


def test_factors_as_values():
    frame = panel().set_axis(range(300, 150, -1))
    X, y, person, year = frame[SLOPES], frame["y"], frame["person"].factorize()[0], frame["year"].to_numpy(int)
    expected = fs.select(frame, "y", absorb=FACTORS).best().predict(frame)
    for given in (frame[FACTORS], [frame["person"], frame["year"]], dict(frame[FACTORS])):
        assert_allclose(fs.select(X, y, absorb=given).best().predict(frame), expected)
        assert_allclose(fs.select("y ~ .", frame, absorb=given).best().predict(frame), expected)
    assert list(X) == SLOPES
    new = np.column_stack([X, person, year])
    for given in ([person, year], new[:, 5:], (person.tolist(), year.tolist())):
        assert_allclose(fs.select(X=X.to_numpy(), y=y.to_numpy(), absorb=given).best().predict(new), expected)
    errors = fs.cross_validate(X.assign(year=year), y, folds=3, absorb="year").errors
    for data in (X, X.to_numpy()):
        assert_allclose(fs.cross_validate(data, y, folds=3, absorb=year).errors, errors)
    halves = (
        fs.select_each(X.to_numpy(), y, by=person % 2, absorb=year),
        fs.select_each(new[:, [0, 1, 2, 3, 4, 6]], y, by=person % 2, absorb=5),
    )
    assert_allclose(*(each.table["bic"] for each in halves))


def test_missing_values():
    frame = panel()
    frame.loc[3, "person"], frame.loc[5, "a"], frame.loc[frame["person"] == "p04", "y"] = None, np.nan, np.nan
    with pytest.warns(fs.FastSubsetWarning, match="missing values.*'person'"):
        one, other = (result.best() for result in both(fs.select, frame))
    assert_same_fit(one, other, frame[frame["person"] != "p04"])
    assert np.isnan(one.predict(frame.loc[[3]])).all()
    with pytest.raises(fs.DataError, match="level 'p04', which the fit did not see"):
        one.predict(frame)


def test_formulas_arrays_and_dates():
    frame = panel().assign(g=list("uvw") * 50)
    one = fs.select("y ~ . + a:g", frame, "aic", absorb=FACTORS, include="a:g").best()
    assert_same_fit(one, fs.select("y ~ . + a:g", frame, "aic", include=[*FACTORS, "a:g"]).best(), frame)
    plain = fs.select(frame, "y", absorb=FACTORS, exclude="g").best()
    array = np.column_stack([frame[SLOPES], frame["person"].factorize()[0], frame["year"].astype(int)])
    assert_allclose(fs.select(array, frame["y"], absorb=[5, 6]).best().predict(array), plain.predict(frame))
    dated = frame.assign(year=pd.to_datetime(frame["year"].astype(str)))
    assert_allclose(fs.select("y ~ . - g - 1", dated, absorb=FACTORS).best().predict(dated), plain.predict(frame))


@pytest.mark.parametrize("criterion", ["bic", "gprior"])
@pytest.mark.parametrize("kind", ["singletons", "disconnected"])
def test_averages(kind, criterion):
    frame = panel(kind)
    one, other = both(fs.average, frame, criterion)
    assert_allclose(one.coefficients, other.coefficients.loc[SLOPES], rtol=1e-7)
    assert_allclose(one.intervals(), other.intervals().loc[SLOPES], rtol=1e-5, atol=1e-9)
    assert_allclose(one.table[["K", "weight"]], other.table[["K", "weight"]])
    for interval in ("confidence", "prediction"):
        assert_allclose(one.predict(frame, interval=interval), other.predict(frame, interval=interval), atol=1e-8)


@pytest.mark.filterwarnings("ignore:In .* folds a held-out row")
@pytest.mark.parametrize("kind", ["unbalanced", "singletons", "disconnected"])
def test_cross_validation(kind):
    for criterion in (None, ["aic", "bic"]):
        one, other = both(fs.cross_validate, panel(kind), criterion, folds=4)
        if criterion or kind != "singletons":  # there a fold's dummies take up less of the size
            assert_allclose(one.errors, other.errors)
            assert_allclose(one.predictions, other.predictions)


def test_stability_and_simulation():
    one, other = both(fs.stability, panel("singletons"), "aic", resamples=12)
    assert one.which.equals(other.which[SLOPES])
    one, other = both(fs.simulate, panel(), truth={"a": 1, "b": 0.2}, replicates=12)
    assert_allclose(one.errors, other.errors)


def test_subsets_compare_and_each():
    frame = panel()
    one, other = both(fs.subsets, frame)
    assert_allclose(one.table["rss"], other.table["rss"])
    assert fs.compare(frame, "y", absorb=FACTORS).best("cp").terms == one.best("cp").terms
    frame["half"] = np.arange(150) % 2
    one, other = both(fs.select_each, frame, by="half")
    assert_allclose(one.table["bic"], other.table["bic"])
    assert list(one.coef.columns) == SLOPES
    assert_allclose(one.coef, other.coef[SLOPES])


@pytest.mark.parametrize("kind", ["unbalanced", "disconnected"])
def test_statsmodels(kind):
    pytest.importorskip("statsmodels")
    frame = panel(kind)
    one, other = (result.best().to_statsmodels(frame, "y", cov_type="HC1") for result in both(fs.select, frame))
    assert (one.df_resid, one.rsquared) == pytest.approx((other.df_resid, other.rsquared))
    assert (one.params["a"], one.bse["a"]) == pytest.approx((other.params["a"], other.bse["a"]))


@pytest.mark.parametrize("kind", ["unbalanced", "singletons", "disconnected"])
def test_two_large_factors_are_iterated(kind, monkeypatch):
    monkeypatch.setattr(dummies, "FEW_LEVELS", 1)
    frame = panel(kind)
    one, other = (result.best() for result in both(fs.select, frame))
    assert_same_fit(one, other, frame)
    with pytest.raises(fs.UsageError, match="leverages"):
        one.predict(frame, interval="confidence")


def test_three_factors():
    frame, factors = panel().assign(firm=np.random.default_rng(5).choice(list("klmn"), 150)), [*FACTORS, "firm"]
    one, other = both(fs.select, frame, factors=factors)
    assert_same_fit(one.best(), other.best(), frame)
    assert "conservative" in str(one)
    assert "conservative" not in str(fs.select(frame, "y", absorb=FACTORS))
    frame["firm"] = frame["year"].astype(int) - frame["person"].str[1:].astype(int)  # age, period and cohort
    columns = np.column_stack([pd.get_dummies(frame[name]) for name in factors]).astype(float)
    one = fs.subsets(frame, "y", absorb=factors)
    assert one.absorbed_rank == np.linalg.matrix_rank(columns) + 1
    assert json.loads(one.to_json())["absorbed"] == {"factors": factors, "rank": one.absorbed_rank, "exact": False}
    columns = np.column_stack([columns, frame[SLOPES]])
    assert_allclose(one.best(size=5).predict(frame), columns @ np.linalg.lstsq(columns, frame["y"])[0])


@pytest.mark.parametrize("few", [1, 2000])
@pytest.mark.parametrize("mean", [0, 1e6])
def test_a_column_that_the_factors_explain_is_constant(few, mean, monkeypatch):
    monkeypatch.setattr(dummies, "FEW_LEVELS", few)
    frame = panel()
    explained = np.sqrt(frame["year"].astype(int)) - np.log1p(frame["person"].factorize()[0]) + mean
    frame = frame.assign(age=explained, twin=frame["a"] + explained, faint=explained + 1e-6 * frame["y"] ** 2)
    with pytest.warns(fs.FastSubsetWarning, match="earlier ones: 'age', 'twin'\\."):
        assert fs.subsets(frame, "y", absorb=FACTORS).table["size"].max() == 6
    with pytest.raises(fs.DataError, match="fitted exactly by the factors"):
        fs.select(frame, "age", absorb=FACTORS)


def test_few_rows_to_spare():
    frame = panel("balanced", n=12).assign(f=np.arange(12.0) ** 3 % 7)
    with pytest.raises(fs.UsageError, match="can fit the 12 rows exactly"):
        fs.select(frame, "y", absorb=FACTORS)
    one, other = both(fs.subsets, frame)
    assert_allclose(one.table["rss"], other.table["rss"])
    one, other = both(fs.select, frame, "aic")
    assert one.best().terms == listed(other.best().terms)


def test_unlinked_levels_warn():
    model = fs.select(frame := panel("disconnected"), "y", absorb=FACTORS).best()
    with pytest.warns(fs.FastSubsetWarning, match="do not determine the prediction for 1 "):
        model.predict(frame[:2].assign(person="p00", year=[2000, 2002]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"criterion": name}, "depends on the columns") for name in ("icomp", "tic", "press", "eic")),
        ({"family": "gamma"}, "for least squares"),
        ({"absorb": "persn"}, "not a column"),
        ({"absorb": "y"}, "The response 'y' is in"),
        ({"absorb": np.arange(149) % 3}, "has 149 rows"),
        ({"absorb": pd.Series(np.arange(150) % 3, name="year")}, "differ from that column"),
        ({"absorb": "a"}, "different label in every row"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        fs.select(panel(), "y", **{"absorb": FACTORS} | options)


def test_later_refusals():
    frame = panel()
    with pytest.raises(fs.UsageError, match="Moments"):
        fs.select(fs.Moments().update(frame[SLOPES], frame["y"]), absorb="a")
    with pytest.raises(fs.UsageError, match="ridge"):
        fs.subsets(frame, "y", absorb=FACTORS, ridge=1)
    model = fs.select(frame, "y", absorb=FACTORS).best()
    with pytest.raises(fs.UsageError, match="depends on the columns"):
        model.score("icomp")
    with pytest.raises(fs.DataError, match="not the data"):
        model.diagnostics(frame.assign(person=frame["person"].to_numpy()[::-1]), "y")


def test_checkpoints_and_pickles(tmp_path):
    frame, path = panel(), tmp_path / "search"
    model = fs.select(frame, "y", absorb=FACTORS, checkpoint=path).best()
    assert fs.select(frame, "y", absorb=FACTORS, checkpoint=path).best().terms == model.terms
    with pytest.raises(fs.FastSubsetError, match="absorb"):
        fs.select(frame, "y", absorb="person", exclude="year", checkpoint=path)
    again = pickle.loads(pickle.dumps(model))
    assert again.predict(frame, interval="confidence").equals(model.predict(frame, interval="confidence"))
    assert str(again.summary()) == str(model.summary())


@pytest.mark.parametrize("response", [["--response", "y"], ["y ~ ."]])
def test_command_line(response, tmp_path, capsys):
    frame = panel()
    frame.to_csv(tmp_path / "panel.csv", index=False)
    assert main([str(tmp_path / "panel.csv"), *response, "--absorb", "person,year", "--json"]) == 0
    best = min(json.loads(capsys.readouterr().out)["models"], key=lambda model: model["bic"])
    assert best["bic"] == pytest.approx(fs.select(frame, "y", include=FACTORS).best().score("bic"))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("call", "steps", "keys"),
    [
        ("lag(a, by=person)", 1, ["person"]),
        ("lag(a, person)", 1, ["person"]),
        ("lag(a, 2, person)", 2, ["person"]),
        ("lag(a, k=-1, group=person)", -1, ["person"]),
        ("lag(a, by=[person, year])", 1, FACTORS),
        ("lag(a, 2)", 2, []),
    ],
)
def test_lag_stays_within_its_group(call, steps, keys):
    frame, groups, lagged = panel(), {}, np.full(150, np.nan)
    frame.loc[9, "person"] = None
    for row in range(150):
        if row != 9 or not keys:
            groups.setdefault(tuple(frame.at[row, key] for key in keys), []).append(row)
    for rows in groups.values():
        for place, row in enumerate(rows):
            if 0 <= place - steps < len(rows):
                lagged[row] = frame.at[rows[place - steps], "a"]
    one = fs.subsets(f"y ~ {call}", frame, absorb="year").best(size=1)
    other = fs.subsets("y ~ a", frame.assign(a=lagged), absorb="year").best(size=1)
    assert_allclose(one.predict(frame), other.predict(frame.assign(a=lagged)))


def test_estimators():
    frame = panel()
    X, model = frame.drop(columns="y"), fs.select(frame, "y", absorb=FACTORS).best()
    assert_allclose(BestSubsetRegressor(absorb=FACTORS).fit(X, frame["y"]).predict(X), model.predict(frame))
    assert list(BestSubsetSelector(absorb=FACTORS).fit(X, frame["y"]).transform(X)) == [*model.terms, *FACTORS]
    array = np.column_stack([frame[SLOPES], frame["person"].factorize()[0], frame["year"].astype(int)])
    assert_allclose(BestSubsetRegressor(absorb=[5, 6]).fit(array, frame["y"]).predict(array), model.predict(frame))
