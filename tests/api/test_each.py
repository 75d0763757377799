"""select_each equals a loop over select, whichever way each search goes."""

import csv
import io
import json
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._api.each import together

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

ROWS, TERMS = 60, list("abcdefghi")


def frame(seed=0, responses=4, rows=ROWS):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(TERMS))) + 0.7 * rng.normal(size=(rows, 1))
    Y = X @ (rng.normal(size=(len(TERMS), responses)) * (rng.random((len(TERMS), responses)) < 0.4))
    Y = (Y + 2 * rng.normal(size=Y.shape)) * 10.0 ** rng.integers(-3, 4, responses) + 5
    return pd.DataFrame(X + 3, columns=TERMS), pd.DataFrame(Y).add_prefix("y")


def assert_same(each, calls, compiled=None):
    """`calls` has a call of select for each label. `compiled` is how many must have stayed in the compiled loop."""
    assert list(each) == list(calls)
    table, which, coef = each.table, each.which, each.coef
    for row, (label, call) in enumerate(calls.items()):
        if (reason := table["error"].iloc[row]) is not None:
            with pytest.raises(fs.FastSubsetError, match=re.escape(reason.partition(" row ")[0])):
                call()
            assert not table["proven"].iloc[row]
            assert not which.iloc[row].any()
            assert coef.iloc[row].isna().all()
            continue
        result, expected = each[label], call()
        best = expected.best()
        pd.testing.assert_frame_equal(result.table, expected.table, rtol=1e-7)
        pd.testing.assert_series_equal(result.best().se, best.se, rtol=1e-7)
        assert result._origin.sizes == expected._origin.sizes
        assert (result.best().formula, result.n, result.size_cap) == (best.formula, expected.n, expected.size_cap)
        assert [result.best(name).terms for name in each.criteria] == [expected.best(c).terms for c in each.criteria]
        own, first = table.iloc[row], expected.table.iloc[0]
        assert (own["terms"], own["proven"], own["error"], own["n"]) == (best.terms, best.proven, None, expected.n)
        assert own[first.index[1:]].tolist() == pytest.approx(first.tolist()[1:], rel=1e-7)
        assert set(which.columns[which.iloc[row]]) == set(best.terms)
        assert coef.iloc[row][best.coef.index].tolist() == pytest.approx(best.coef.tolist(), rel=1e-6)
        assert not coef.iloc[row].drop(best.coef.index).any()
    assert compiled is None or len(each) - len(each._results) - len(each._errors) == compiled


def by_response(X, Y, *arguments, **options):
    return {label: lambda label=label: fs.select(X, Y[label], *arguments, **options) for label in Y}


def by_group(data, by, call):
    return {label: lambda rows=rows: call(rows.drop(columns=by)) for label, rows in data.groupby(by, observed=True)}


RNG = np.random.default_rng(1)
WEIGHTS, COUNTS = RNG.uniform(0.2, 3, ROWS), RNG.integers(0, 4, ROWS)
SIMPLE = ["aic", "aicc", "bic", "hqic", "cp", "fpe", "adjr2", "gcv", "ebic", "ric", "dic", "gprior"]
OPTIONS = [
    {},
    {"criterion": SIMPLE, "weights": WEIGHTS, "frequencies": COUNTS, "offset": np.arange(ROWS) / 1e3},
    {"criterion": SIMPLE[::-1], "intercept": False, "top": 3},
    {"criterion": [fs.Cp(sigma2=3), fs.GPrior(5, "beta-binomial"), fs.Penalty(0.3), fs.BIC(fs.BinomialPrior(0.2))]},
    {"criterion": "aic", "top": 40, "min_size": 2, "max_size": 4},
    {"include": ["h"], "exclude": ["a"], "exclusive": [["b", "c", "d"]], "groups": {"ei": ["e", "i"]}, "top": 2},
    {"requires": {"a": ["b"], "b": ["i"]}, "criterion": "aic"},
    {"max_size": 0},
    {"max_size": 2, "criterion": "adjr2"},
]


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_responses_with_gaps_of_their_own(seed):
    X, Y = frame(seed)
    X.iloc[3, 4] = Y.iloc[5:9, 1] = Y.iloc[0, 3] = np.nan
    assert_same(fs.select_each(X, Y, **OPTIONS[seed]), by_response(X, Y, **OPTIONS[seed]), compiled=4)


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_groups(seed):
    X, Y = frame(seed, rows=3 * ROWS)
    data, options = X.assign(y=Y["y0"], store=np.tile(["q", "p", "r"], ROWS)), dict(OPTIONS[seed])
    for name in {"weights", "frequencies", "offset"} & set(options):
        data[name], options[name] = np.repeat(options[name], 3), name
    data.loc[[4, 7], "y"] = data.loc[9, "c"] = np.nan
    calls = by_group(data, "store", lambda rows: fs.select(rows, "y", **options))
    assert_same(fs.select_each(data, "y", by="store", **options), calls, compiled=3)


def test_criteria_that_look_at_the_columns():
    X, Y = frame(responses=2)
    assert_same(fs.select_each(X, Y, ["tic", "bic"]), by_response(X, Y, ["tic", "bic"]), compiled=0)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": lambda rss, k, n: n * np.log(rss) + 3 * k},
        {"method": "forward"},
        {"top": 150},
        {"signs": {"a": 1, "b": -1, "c": 1}},
        {"max_correlation": 0.3},
        {"criterion": "ebic", "groups": {"abc": ["a", "b", "c"]}},
    ],
)
def test_what_the_loop_cannot_do_goes_through_select(options):
    X, Y = frame(responses=2)
    assert_same(fs.select_each(X, Y, **options), by_response(X, Y, **options), compiled=0)


def test_an_option_that_the_loop_does_not_know_keeps_it_out(monkeypatch):
    X, Y = frame(responses=2)
    monkeypatch.setattr(together, "_OBEYED", together._OBEYED - {"max_size"})
    assert_same(fs.select_each(X, Y, max_size=1), by_response(X, Y, max_size=1), compiled=0)


def test_other_families():
    X, Y = frame(responses=3)
    X, Y = X[TERMS[:4]], (Y.median() < Y).astype(int)
    Y.iloc[0, 2] = 7
    assert_same(fs.select_each(X, Y, family="binomial"), by_response(X, Y, family="binomial"))
    data = X.assign(s=Y["y0"] + Y["y1"], f=2, half=np.arange(ROWS) % 2)
    calls = by_group(data, "half", lambda rows: fs.select("s + f ~ .", rows, family="binomial", link="probit"))
    assert_same(fs.select_each("s + f ~ .", data, by="half", family="binomial", link="probit"), calls)


def test_absorbed_factors():
    X, Y = frame(responses=2)
    X = X[TERMS[:4]].assign(person=np.arange(ROWS) % 7)
    assert_same(fs.select_each(X, Y, absorb="person"), by_response(X, Y, absorb="person"), compiled=0)
    data = X.assign(y=Y.y0, half=np.arange(ROWS) % 2)
    calls = by_group(data, "half", lambda rows: fs.select("y ~ .", rows, absorb=["person"]))
    assert_same(fs.select_each("y ~ .", data, by="half", absorb=["person"]), calls, compiled=0)


def test_survival_times_are_one_response():
    X, Y = frame()
    data = X[TERMS[:3]].assign(time=Y.y0.rank(), dead=np.arange(ROWS) % 5 > 0, half=np.arange(ROWS) % 2)
    calls = by_group(data, "half", lambda rows: fs.select("Surv(time, dead) ~ .", rows))
    each = fs.select_each("Surv(time, dead) ~ .", data, by="half")
    assert_same(each, calls)
    apart = fs.select_each(data[TERMS[:3]], data[["time", "dead"]], by=data.half, family="cox")
    pd.testing.assert_frame_equal(apart.table, each.table)


def test_ties_exact_fits_and_bad_responses_beside_sound_ones():
    X = pd.DataFrame(np.array([[(row >> bit & 1) - 0.5 for bit in range(4)] for row in range(16)]), columns=TERMS[:4])
    rest = X.a * X.b * X.c
    Y = pd.DataFrame({"sound": 3 * X.a + X.b + rest, "tied": X.c + X.d + rest, "exact": X.a + 1, "flat": 2.0})
    Y = Y.assign(empty=np.nan, infinite=np.where(X.a > 0, np.inf, 1), text=list("ab" * 8), huge=1e200 * Y.sound)
    with pytest.warns(fs.FastSubsetWarning) as caught:
        each = fs.select_each(X, Y, max_size=1)
    assert [str(one.message)[:22] for one in caught] == ["5 of the 8 searches ga", "1 of the 8 searches ha"]
    assert_same(each, by_response(X, Y, max_size=1), compiled=1)
    assert each.table.loc["tied", "terms"] == ("c",)
    assert list(each.warnings) == ["exact"]
    assert not each.proven
    with pytest.raises(fs.DataError, match="'flat' gave no model. The response is constant"):
        each["flat"]
    with pytest.raises(KeyError, match="No search has the label"):
        each["other"]


def test_copies_and_huge_means():
    X, Y = frame(responses=3)
    assert_same(fs.select_each(X.assign(j=X.a), Y), by_response(X.assign(j=X.a), Y), compiled=0)
    X, Y = X + 2e4, Y + 1e4 * Y.std()
    assert_same(fs.select_each(X, Y, "aic"), by_response(X, Y, "aic"), compiled=3)


def test_groups_that_lack_a_level_or_rows():
    X, Y = frame(rows=150)
    data = X[TERMS[:5]].assign(y=Y.y0 + Y.y0.std() * (np.arange(150) % 3), kind=np.tile(list("uvw"), 50))
    data["g"] = np.repeat(np.arange(6), [40, 40, 40, 21, 8, 1])
    data.loc[(data.g == 1) & (data.kind == "u"), "kind"] = "v"
    data.loc[data.g == 2, "b"] = 1.0
    calls = by_group(data, "g", lambda rows: fs.select(rows, "y", "aicc"))
    each = fs.select_each(data, "y", "aicc", by="g")
    assert_same(each, calls, compiled=2)
    assert np.isnan(each.coef.loc[1, "kind[T.v]"])
    data.loc[45, "a"] = np.inf
    assert "in row 45 " in fs.select_each(data, "y", "aicc", by="g").table.error[1]


@pytest.mark.parametrize(
    ("right", "compiled"),
    [("a * C(kind) + log(b + 9) + offset(c)", 6), (". - a", 6), ("poly(a, 2) + b", 0), ("lag(a) + own(b)", 0)],
)
def test_formulas_with_several_responses_and_groups(right, compiled):
    def own(x):
        return x**2

    def select(left, rows, own=own):
        return fs.select(f"{left} ~ {right}", rows.drop(columns=["g", "y0" if "y1" in left else "y1"]))

    X, Y = frame(rows=150, responses=2)
    data = X.join(Y).assign(kind=np.tile([1, 2], 75), g=np.repeat([3, 1, 2], 50))
    calls = {
        (group, left): lambda left=left, rows=rows: select(left, rows)
        for group, rows in data.groupby("g")
        for left in ("y0", "I(y1 + 1)")
    }
    assert_same(fs.select_each(f"y0 + I(y1 + 1) ~ {right}", data, by="g"), calls, compiled)


def test_every_form_of_the_data_gives_one_answer():
    polars = pytest.importorskip("polars")
    X, Y = frame(rows=120, responses=2)
    keys = pd.DataFrame({"p": np.arange(120) % 2, "q": pd.Categorical(["z", "z", "m", "m"] * 30, ["z", "m", "n"])})
    data, weights = X.join(Y).join(keys), np.tile(WEIGHTS, 2)
    each = fs.select_each(data, ["y0", "y1"], by=["p", "q"], weights=weights)
    assert each.table.index.names == ["p", "q", "response"]
    assert list(each)[1:3] == [(0, "z", "y1"), (0, "m", "y0")]
    for other in (
        fs.select_each(X, Y, by=keys, weights=pd.Series(weights)),
        fs.select_each(X, Y, by=keys, weights=weights, criterion=[fs.BIC(), "press"]),
        fs.select_each(X.to_numpy(), Y.to_numpy(), by=(2 * keys.p + keys.q.cat.codes).tolist(), weights=weights),
        fs.select_each(polars.DataFrame(X.join(Y).to_dict("list")), Y.columns, by=keys, weights=list(weights)),
    ):
        np.testing.assert_allclose(other.coef, each.coef, rtol=1e-8)
    rows = (keys.p == 1) & (keys.q == "m")
    expected = fs.select(X[rows], Y.y1[rows], weights=weights[rows]).best().predict(X)
    np.testing.assert_allclose(each[1, "m", "y1"].best().predict(X), expected)
    arrays = fs.select_each(X.to_numpy(), Y.to_numpy())
    assert_same(arrays, {j: lambda j=j: fs.select(X.to_numpy(), Y.to_numpy()[:, j]) for j in (0, 1)}, compiled=2)


def test_against_every_subset_on_any_threads_or_executor():
    rng = np.random.default_rng(2)
    X, Y = rng.normal(size=(30, 8)), rng.normal(size=(30, 700))
    Y += 0.4 * X[:, :3].sum(axis=1, keepdims=True)
    subsets = np.array([[mask >> j & 1 for j in range(8)] for mask in range(256)], bool)
    designs = (np.column_stack([np.ones(30), X[:, held]]) for held in subsets)
    rss = np.array([((Y - A @ np.linalg.lstsq(A, Y)[0]) ** 2).sum(axis=0) for A in designs])
    best = subsets[(30 * np.log(rss) + 2 * subsets.sum(axis=1, keepdims=True)).argmin(axis=0)]
    with ThreadPoolExecutor(2) as executor:
        for options in ({"threads": 1}, {"threads": 3}, {"executor": executor}):
            assert (fs.select_each(X, Y, "aic", **options).which.to_numpy() == best).all()
        slow = fs.select_each(X, Y[:, :9], lambda rss, k, n: n * np.log(rss) + 2 * k, executor=executor)
    assert (slow.which.to_numpy() == best[:9]).all()


def test_one_warning_counts_the_dropped_rows_of_all_searches():
    X, Y = frame()
    Y.iloc[:2, 1:3] = np.nan
    with pytest.warns(fs.FastSubsetWarning, match="2 of the 4 searches have warnings.*'y1': Dropped 2 rows") as caught:
        fs.select_each(X, Y)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        fs.select_each(X, Y, weights=np.arange(ROWS) > 1)
    with pytest.warns(fs.FastSubsetWarning, match="Dropped 1 row with missing values in `by`"):
        assert fs.select_each(X, Y.y0, by=[None] + ["one"] * (ROWS - 1)).table.n.tolist() == [ROWS - 1]


def test_the_time_limit_and_ctrl_c_leave_what_was_found(monkeypatch):
    X, Y = frame(responses=40)
    late = fs.select_each(X, Y, time_limit=0)
    assert late.table.error.dropna().str.startswith("time_limit ran out").all()
    assert not late.proven
    assert late.table.error.count() >= 39
    take = together.Together._take

    def interrupt(self, *arguments):
        take(self, *arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(together.Together, "_take", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        fs.select_each(X, Y, threads=1)
    table = caught.value.result.table
    assert table.terms.iloc[0] == fs.select(X, Y.y0).best().terms
    assert table.error.iloc[-1].startswith("Ctrl-C")


def test_printing_export_and_pickling():
    X, Y = frame(responses=3)
    Y = Y.set_axis(["=cmd()", "a;@b", "<b>"], axis=1).assign(flat=1.0)
    Y.iloc[0, 1] = np.nan
    each = fs.select_each(X, Y)
    lines = str(each).splitlines()
    assert lines[1:3] == ["Every model is proven optimal.", "1 of the searches gave no model."]
    assert "error: The response is constant" in lines[-1]
    assert "<b>" not in each._repr_html_()
    rows = list(csv.DictReader(io.StringIO(each.to_csv())))
    assert [row["response"] for row in rows] == ["'=cmd()", "a;'@b", "<b>", "flat"]
    assert (json.loads(rows[0]["terms"]), rows[3]["bic"]) == (list(each.table.terms.iloc[0]), "")
    first, *_, last = json.loads(each.to_json())["searches"]
    assert {one["name"]: one["coef"] for one in first["coefficients"]} == pytest.approx(
        dict(each["=cmd()"].best().coef)
    )
    assert (last["label"], last["size"], last["terms"], last["proven"]) == ("flat", None, None, False)
    again = pickle.loads(pickle.dumps(each))
    assert again.to_json() == each.to_json()
    assert again["a;@b"].to_json() == each["a;@b"].to_json()
    assert "no model" in str(fs.select_each(X, Y.flat))


def test_it_keeps_no_rows_and_one_factor():
    sizes = [len(pickle.dumps(fs.select_each(*frame(rows=rows, responses=200)))) for rows in (50, 500)]
    assert sizes[1] < 1.01 * sizes[0] < 200 * 8 * (len(TERMS) + 1) ** 2 / 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["y9"], {}, "no column 'y9'"),
        (["y0"], {"by": "store"}, "no column 'store'"),
        (["y0"], {"by": [1, 2, 3.0]}, "`by` has 3 rows"),
        (["y0"], {"include": "zz"}, "not a term"),
        (["y0"], {"include": "zz", "method": "forward"}, "not a term"),
        (["y0"], {"checkpoint": "file"}, "leave out checkpoint"),
        (["y0", "qaic"], {}, "has no meaning"),
        ([["y0", "y0"]], {}, "y0"),
        ([np.ones((3, 2))], {}, "Y has 3 rows"),
        ([], {}, "responses are missing"),
    ],
)
def test_a_fault_of_the_whole_call_is_raised(arguments, options, message):
    with pytest.raises(fs.FastSubsetError, match=message):
        fs.select_each(pd.concat(frame(), axis=1), *arguments, **options)
