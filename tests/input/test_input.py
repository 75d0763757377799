"""Arrays and frames: types, labels, constraints, weights, missing values and new rows."""

import pickle
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fastsubset._core.errors import DataError, FastSubsetWarning, UsageError
from fastsubset._input import prepare


def base(seed, n, p):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 1 + 2 * X[:, 0] - 1.5 * X[:, 2] + rng.standard_normal(n)


def rss(problem, columns):
    R = problem.factor
    residual = R[:, -1] - R[:, columns] @ np.linalg.lstsq(R[:, columns], R[:, -1])[0]
    return residual @ residual * problem.total


def assert_same(a, b):
    np.testing.assert_allclose(a.factor.T @ a.factor, b.factor.T @ b.factor, atol=1e-12)
    np.testing.assert_allclose(a.scales, b.scales, rtol=1e-12)
    np.testing.assert_allclose(a.means, b.means, rtol=1e-12, atol=1e-12)
    assert (a.n, a.intercept, a.starts.tolist()) == (b.n, b.intercept, b.starts.tolist())


def everything(encoder):
    return np.ones(len(encoder.terms), dtype=bool)


@pytest.fixture
def frame():
    return pd.DataFrame(base(0, 30, 3)[0], columns=["a", "b", "c"]).assign(g=list("uvw") * 10)


@pytest.fixture
def y():
    return base(0, 30, 3)[1]


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_array,
        pd.DataFrame,
        lambda X: np.repeat(X, 2, axis=0)[::2],
        lambda X: X.astype(np.int16),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: dict(enumerate(X.T)),
        lambda X: np.rec.fromarrays(X.T),
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pd.DataFrame(X).map(Decimal),
        lambda X: pd.DataFrame(X).astype("Sparse[float]"),
        lambda X: pytest.importorskip("polars").DataFrame(X),
    ],
)
def test_every_container_gives_the_same_problem(convert):
    X, y = base(1, 40, 20)
    X = np.round(100 * X)
    assert_same(prepare(convert(X), y).problem, prepare(X, y).problem)


def test_input_is_neither_changed_nor_shared():
    X, y = base(1, 40, 3)
    w = np.linspace(1, 2, 40)
    for array in (X, y, w):
        array.flags.writeable = False
    rows = prepare(X, y, weights=w, frequencies=w, offset=w, keep_rows=True).problem.rows
    assert not any(np.shares_memory(kept, given) for kept in vars(rows).values() for given in (X, y, w))
    np.testing.assert_array_equal(rows.y, y)


def test_arrays_do_not_import_pandas_or_formulaic():
    code = (
        "import sys, numpy; from fastsubset._input import prepare; prepare(numpy.eye(5)[:, :2], numpy.arange(5));"
        "sys.exit(bool({'pandas', 'formulaic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_c19_dtypes():
    X, y = base(19, 200, 4)
    columns = [(X[:, 0] + 1000).astype("f4"), X[:, 1] > 0, pd.array(np.round(10 * X[:, 2]), "Int64"), pd.array(X[:, 3])]
    frame = pd.DataFrame(dict(enumerate(columns)))
    design = prepare(frame, y)
    assert_same(design.problem, prepare(frame.astype("float64"), y).problem)
    assert design.encoder.columns == (0, 1, 2, 3)
    assert rss(design.problem, [0, 2]) == pytest.approx(200.37455, abs=1e-5)


def test_polars_matches_pandas(frame, y):
    pl = pytest.importorskip("polars")
    flags = [None, *[True, False, False, True, True, False] * 5][:30]
    columns = {"a": frame.a.tolist(), "g": frame.g.tolist(), "f": flags, "e": ["z", "y"] * 15}
    ours = pl.DataFrame(columns).with_columns(pl.col("g").cast(pl.Categorical), pl.col("e").cast(pl.Enum(["z", "y"])))
    theirs = pd.DataFrame(columns).astype({"f": "boolean", "e": pd.CategoricalDtype(["z", "y"])})
    with pytest.warns(FastSubsetWarning, match="1 row with missing values in 'f'"):
        a, b = prepare(ours, pl.Series("out", y)), prepare(theirs, y)
    assert_same(a.problem, b.problem)
    assert a.encoder.columns == b.encoder.columns == ("a", "g[T.v]", "g[T.w]", "f", "e[T.y]")
    assert a.encoder.response == "out"
    with pytest.raises(DataError, match="LazyFrame"):
        prepare(ours.lazy(), y)


def test_factor_drops_unused_levels_and_numeric_text_is_a_factor(frame, y):
    frame["g"] = pd.Categorical(frame.g, ["empty", "w", "v", "u"])
    frame["t"], frame["one"] = ["1", "2"] * 15, "same"
    design = prepare(frame, y)
    assert design.encoder.columns == ("a", "b", "c", "g[T.v]", "g[T.u]", "t[T.2]", "one[same]")
    assert design.problem.starts.tolist() == [0, 1, 2, 3, 5, 6, 7]
    assert not design.problem.factor[:, 6].any()


def test_without_an_intercept_every_factor_keeps_every_level(frame, y):
    encoder = prepare(frame[["g"]].assign(h=["p", "q"] * 15), y, intercept=False).encoder
    assert encoder.columns == ("g[u]", "g[v]", "g[w]", "h[p]", "h[q]")
    assert encoder.formula([False, True]) == "y ~ h - 1"
    assert encoder.formula([False, False]) == "y ~ 0"


def test_c18_integer_labels_are_not_positions():
    X, y = base(18, 40, 5)
    design = prepare(pd.DataFrame(X, columns=[4, 3, 2, 1, 0]), y, include=0, exclude=np.array([3]))
    assert design.encoder.terms == (4, 2, 1, 0)
    assert design.problem.forced.tolist() == [False, False, False, True]
    assert rss(design.problem, [0, 1, 3]) == pytest.approx(32.36964, abs=1e-5)


def test_the_response_can_be_an_integer_label():
    X, y = base(18, 40, 3)
    assert_same(prepare(pd.DataFrame(np.c_[y, X]), 0).problem, prepare(X, y).problem)


def test_an_arrow_table_keeps_its_names(frame, y):
    assert prepare(pytest.importorskip("pyarrow").table(frame), y).encoder.terms == ("a", "b", "c", "g")


def test_excluding_equals_deleting_even_with_gaps(frame, y):
    spoilt = frame.assign(b=np.where(frame.b > 0, np.nan, np.inf), when=pd.Timestamp(0))
    with warnings.catch_warnings(action="error"):
        assert_same(prepare(spoilt, y, exclude=["b", "when"]).problem, prepare(frame.drop(columns="b"), y).problem)
    assert prepare(frame, y, exclude=frame.columns).problem.factor.shape == (1, 1)


def test_groups_and_exclusive(frame, y):
    design = prepare(frame, y, groups={"ends": ["g", "a"]}, exclusive=[("a", "b"), ["b", "c", "ends"]], include="a")
    encoder = design.encoder
    assert encoder.terms == ("ends", "b", "c")
    assert [encoder.columns[j] for j in encoder.input_order] == ["a", "b", "c", "g[T.v]", "g[T.w]"]
    assert design.problem.starts.tolist() == [0, 3, 4, 5]
    assert design.problem.forced.tolist() == [True, False, False]
    assert design.problem.clashes.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert encoder.formula([True, False, False]) == "y ~ a + g"
    assert prepare(frame, y, exclusive=["a", "c"]).problem.clashes.tolist() == [[0, 2]]


def test_grouped_array_columns_are_gathered():
    X, y = base(2, 30, 4)
    design = prepare(X, y, groups={"pair": [0, 3]}, keep_rows=True)
    assert design.encoder.columns == (0, 3, 1, 2)
    np.testing.assert_array_equal(design.problem.rows.X, X[:, [0, 3, 1, 2]])
    np.testing.assert_array_equal(design.encoder.transform(X, [True, False, True]), X[:, [0, 3, 1, 2]] * [1, 1, 0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["A"]}, "Did you mean 'a'"),
        ({"exclude": [0]}, "names 0, which is not a term"),
        ({"include": [True, False]}, "not a mask"),
        ({"include": "a", "exclude": "a"}, "in both"),
        ({"include": ["a", "b"], "exclusive": [["a", "b"]]}, "only one"),
        ({"groups": [["a", "b"]]}, "must map"),
        ({"groups": {"x": []}}, "empty"),
        ({"groups": {"c": ["a", "b"]}}, "Rename the group"),
        ({"groups": {"x": ["a"], "z": ["a", "b"]}}, "Keep it in one"),
        ({"groups": {"x": ["a", "b"]}, "exclusive": [["a", "b"]]}, "one group"),
        ({"weights": "weight"}, "no column 'weight'"),
        ({"family": "binomal"}, "Did you mean 'binomial'"),
    ],
)
def test_bad_options(frame, y, options, message):
    with pytest.raises(UsageError, match=message):
        prepare(frame, y, **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f, y: (f, y[1:]), "29 rows, but the data have 30"),
        (lambda f, y: (f, pd.Series(y)[::-1]), "different index"),
        (lambda f, y: (f[:0], y[:0]), "no rows"),
        (lambda f, y: (f[:1], y[:1]), "only one row"),
        (lambda f, y: (f, 0 * y + 0.1), "is constant"),
        (lambda f, y: (f, 1e200 * y), "Rescale"),
        (lambda f, y: (f, np.c_[y, y]), "2 columns"),
        (lambda f, y: (f, f.g), "holds the labels"),
        (lambda f, y: (f, 3.0), "one value for each row"),
        (lambda f, y: (f.assign(b=f.b.mask(f.index == 7, -np.inf)), y), "'b' is infinite in row 7"),
        (lambda f, y: (f.assign(a=np.nan), np.r_[np.inf, y[1:]]), "response is infinite in row 0"),
        (lambda f, y: (f.assign(a=np.nan), y), "No row is complete.*'a'"),
        (lambda f, y: (f.assign(a=1.7e308 * np.sign(f.a)), y), "'a'.*too large"),
        (lambda f, y: (f.assign(a=[*y[:4], "n/a", *y[5:]]), y), "'n/a' in row 4"),
        (lambda f, y: (f.assign(a=y.astype(str)), y), "different label in every row"),
        (lambda f, y: (f.assign(a=pd.Timestamp(0)), y), "'a' holds datetime"),
        (lambda f, y: (f.assign(a=1j * y), y), "complex"),
        (lambda f, y: (f.set_axis(list("abag"), axis=1), y), "duplicated: 'a'"),
        (lambda f, y: (f.assign(**{"g[T.v]": y}), y), "duplicated"),
        (lambda f, y: (f.assign(Intercept=1.0), y), "intercept=False"),
        (lambda f, y: (f.to_numpy().astype(str), y), "array of text"),
        (lambda f, y: (np.ones((30, 2, 2)), y), "shape"),
        (lambda f, y: ([[1, 2], [3]], y[:2]), "differ in length"),
        (lambda f, y: (None, y), "NoneType"),
        (lambda f, y: (np.zeros((30, 10_001)), y), "limit is 10,000"),
    ],
)
def test_bad_data(frame, y, spoil, message):
    with warnings.catch_warnings(action="error"), pytest.raises(DataError, match=message):
        prepare(*spoil(frame, y))


def test_too_many_levels_are_refused():
    with pytest.raises(DataError, match=r"limit is 10,000.*'id'"):
        prepare({"id": (np.arange(40_000) // 2).astype(str)}, np.arange(40_000))


def test_missing_values_are_dropped_with_one_warning(frame, y):
    holed = frame.astype({"b": "Float64"})
    holed.loc[[1, 2], "b"], holed.loc[3, "g"], holed.loc[1, "g"] = pd.NA, None, "only here"
    with pytest.warns(FastSubsetWarning) as caught:
        design = prepare(holed, np.ma.masked_array(y, np.arange(30) == 0))
    [warning] = caught
    assert str(warning.message) == "Dropped 4 rows with missing values in 'b' (2), 'y' (1), 'g' (1)."
    assert caught[0].filename == __file__
    assert_same(design.problem, prepare(frame[4:], y[4:]).problem)
    assert design.encoder.rows(holed, y)[1].tolist() == [0, *range(4, 30)]


def test_c6_zero_weights_remove_rows():
    X, y = base(6, 60, 6)
    X[0, 0] = np.nan
    with warnings.catch_warnings(action="error"):
        assert_same(prepare(X, y, weights=np.arange(60) >= 20).problem, prepare(X[20:], y[20:]).problem)
    for weights, message in [(np.zeros(60), "all zero"), (1 - np.arange(60), "negative in row 2"), ([1], "1 rows")]:
        with pytest.raises(DataError, match=message):
            prepare(X, y, weights=weights)


def test_c7_frequencies_repeat_rows_and_weights_do_not():
    X, y = base(7, 30, 6)
    w = np.arange(30) % 5 + 1
    assert_same(prepare(X, y, frequencies=w).problem, prepare(X.repeat(w, axis=0), y.repeat(w)).problem)
    problem = prepare(X, y, weights=w, frequencies=w[::-1]).problem
    assert (problem.n, problem.weight_sum) == (90, w @ w[::-1])
    assert problem.log_weights == pytest.approx(np.log(w) @ w[::-1])


def test_c8_offset():
    X, y = base(8, 50, 5)
    offset = 3 * X[:, 4]
    design = prepare(X, y + offset, offset=offset)
    assert_same(design.problem, prepare(X, y).problem)
    np.testing.assert_array_equal(design.encoder.offset(X[:2], [5, 6]), [5, 6])
    with pytest.raises(UsageError, match="Pass `offset=`"):
        design.encoder.offset(X)
    with pytest.raises(UsageError, match="without an offset"):
        prepare(X, y).encoder.offset(X, offset)
    with pytest.raises(DataError, match="less the offset is constant"):
        prepare(X, 1e6 * offset + 0.1, offset=1e6 * offset)


def test_columns_with_another_role_are_not_candidates(frame, y):
    w = np.linspace(1, 2, 30)
    whole = frame.assign(w=w, o=w**2, out=y)
    design = prepare(whole, "out", weights="w", offset="o")
    assert_same(design.problem, prepare(frame, y, weights=w, offset=w**2).problem)
    assert design.encoder.formula([True, False, False, False]) == "out ~ a + offset(o)"
    np.testing.assert_array_equal(design.encoder.offset(whole), w**2)
    np.testing.assert_array_equal(design.encoder.rows(whole)[0].weights, w)


def test_c13_new_rows(frame, y):
    encoder = pickle.loads(pickle.dumps(prepare(frame, y).encoder))
    which = np.array([True, False, False, True])
    new = pd.DataFrame({"g": ["w", None, "w"], "extra": 0, "a": [1, 2, pd.NA]})
    nan = np.nan
    np.testing.assert_array_equal(
        encoder.transform(new, which), [[1, 0, 0, 0, 1], [2, 0, 0, nan, nan], [nan, 0, 0, 0, 1]]
    )
    for row in (new.iloc[0], {"a": 1, "g": "w"}, [1, 7, 7, "w"]):
        np.testing.assert_array_equal(encoder.transform(row, which), [[1, 0, 0, 0, 1]])
    assert encoder.transform(new[:0], which).shape == (0, 5)
    for rows, message in [
        (new.assign(g="F9"), "'g' has the level 'F9'"),
        (new.assign(g=1.0), "'g' has the level 1.0"),
        (new.assign(a="one"), "the fit had numbers"),
        (new.assign(a=np.inf), "infinite"),
        (new[["a"]], "no column 'g'"),
        (np.ones((2, 2)), "2 columns, but the fit had 4"),
    ]:
        with pytest.raises((DataError, UsageError), match=message):
            encoder.transform(rows, which)


def test_new_rows_for_an_array_keep_excluded_columns():
    X, y = base(3, 20, 4)
    encoder = prepare(X, y, exclude=[1]).encoder
    for new in (X[:1], X[0], pd.DataFrame(X[:1], columns=list("wxyz")), pd.DataFrame(X[:1]).iloc[:, ::-1]):
        np.testing.assert_array_equal(encoder.transform(new, everything(encoder)), X[:1, [0, 2, 3]])


def test_encoder_holds_no_rows():
    X, y = base(4, 20_000, 3)
    assert len(pickle.dumps(prepare(X, y, weights=np.abs(y), offset=X[:, 0]).encoder)) < 2000


class TestFamilies:
    X = base(5, 6, 3)[0]
    hits = np.array([0, 1, 1, 0, 0, 1])

    @pytest.mark.parametrize(
        ("y", "classes"),
        [
            (hits, None),
            (hits == 1, None),
            (np.array(["no", "yes"])[hits], ("no", "yes")),
            (pd.Categorical.from_codes(2 * hits, ["well", "unused", "ill"]), ("well", "ill")),
        ],
    )
    def test_binary_responses(self, y, classes):
        design = prepare(self.X, y, family="binomial")
        np.testing.assert_array_equal(design.problem.rows.y, self.hits)
        assert design.encoder.classes == classes
        np.testing.assert_array_equal(design.encoder.rows(self.X[1:3], y[1:3])[0].y, [1, 1])

    def test_successes_out_of_trials(self):
        data = pd.DataFrame({"s": [0, 1, 2, 0, 5, 1], "f": [2, 1, 6, 0, 0, 3], "x": self.X[:, 0]}).eval("n = s + f")
        for design in (
            prepare(data[["x"]], data[["s", "f"]], family="binomial"),
            prepare(data[["x"]], data[["s", "f"]].to_numpy(), family="binomial"),
            prepare(data[["x"]], data.s / data.n, weights=data.n, family="binomial"),
            prepare("s / n ~ x", data, weights="n", family="binomial"),
            *(prepare(f"{left} ~ x", data, family="binomial") for left in ("s + f", "cbind(s, n - s)", "s / n")),
        ):
            np.testing.assert_array_equal(design.problem.rows.y, [0, 0.5, 0.25, 1, 0.25])
            np.testing.assert_array_equal(design.problem.rows.weights, [2, 2, 8, 5, 4])

    @pytest.mark.parametrize(
        ("family", "y", "message"),
        [
            ("binomial", [0, 1, 0, 2, 1, 0], "outside 0 to 1 in row 3"),
            ("binomial", [0, 1, 0.5, 0, 1, 0], "neither 0 nor 1 in row 2"),
            ("binomial", list("bbcabc"), "'a' in row 3"),
            ("binomial", np.c_[hits, -hits], "failures is negative in row 1"),
            ("binomial", [1] * 6, "constant"),
            ("poisson", [1, 2, 3, 4, -1, 0], "negative in row 4"),
            ("poisson", [1, 2.5, 3, 4, 1, 0], "whole number in row 1"),
            ("poisson", [0] * 6, "constant"),
        ],
    )
    def test_out_of_range(self, family, y, message):
        with pytest.raises(DataError, match=message):
            prepare(self.X, y, family=family)

    def test_equal_counts_with_an_offset_are_not_constant(self):
        rows = prepare(self.X, [2] * 6, offset=self.hits, family="poisson").problem.rows
        np.testing.assert_array_equal([rows.y, rows.offset], [[2] * 6, self.hits])
