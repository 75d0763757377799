"""Transforms that learn from the rows, and input that is too large."""

import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastsubset import Moments
from fastsubset._core.errors import DataError, FastSubsetError, FastSubsetWarning, UsageError
from fastsubset._input import prepare
from fastsubset._input.formula.formulaic_parts import describe_contrasts, restore_contrasts
from fastsubset._input.recounting import locate_rows, relearn


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.uniform(0, 9, (60, 3)), columns=["y", "x", "z"])
    days = pd.to_timedelta(rng.permutation(60), unit="D")
    return numbers.assign(g=list("uvw") * 20, day=pd.Timestamp("2020-01-01") + days)


def standardise(x):
    return (x - x.mean()) / x.std()


def trim(x):
    return x.clip(upper=x.quantile(0.99))


def fit(term, frame):
    problem, encoder = prepare(f"y ~ {term}", frame, keep_rows=True)
    return problem.rows.X, pickle.loads(pickle.dumps(encoder))


LEARNERS = [
    "pd.qcut(x, 3, labels=['lo', 'mid', 'hi'])",
    "pd.qcut(x, 4)",
    "pd.qcut(x, [0, 0.3, 1], labels=False)",
    "pd.cut(x, 3)",
    "pd.cut(x, 3, right=False, labels=False)",
    "pd.cut(x, x.quantile([0, 0.5, 1]), include_lowest=True)",
    "C(pd.qcut(x, 3), contr.sum)",
    "cut(x, 3)",
    "cut(x, quantile(x, c(0, 0.4, 1)), include.lowest=TRUE)",
    "np.digitize(x, np.quantile(x, [0.3, 0.6]))",
    "bs(x, knots=quantile(x, c(0.3, 0.6)))",
    "bs(x, df=5)",
    "ns(x, df=4)",
    "cr(x, df=4)",
    "poly(x, z, degree=2)",
    "scale(log(x))",
    "I(x > x.median())",
    "I(x / sd(x) - mean(z))",
]
OTHERS = [
    "as.numeric(factor(g))",
    "factor(g, labels=c('A', 'B', 'C'))",
    "relevel(factor(g), 2)",
    "I((day - day.min()).dt.days)",
    "x.map(lambda v: v - z.mean())",
    "g.str.upper()",
    "hashed(g, levels=5)",
]


@pytest.mark.parametrize("term", LEARNERS + OTHERS)
def test_c32_a_row_is_encoded_alike_in_every_batch(frame, term):
    X, encoder = fit(term, frame)
    for rows in (np.argsort(frame.x.to_numpy())[:6], [7], [59, 2, 2], np.flatnonzero(frame.g == "w")):
        np.testing.assert_allclose(encoder.transform(frame.iloc[rows], [True]), X[rows], atol=1e-12)


@pytest.mark.parametrize("term", LEARNERS + OTHERS)
def test_what_a_call_learns_is_plain(frame, term):
    def check(value):
        if isinstance(value, dict | list | tuple):
            return all(map(check, value.values() if isinstance(value, dict) else value))
        return value is None or isinstance(value, str | int | float | np.generic | np.ndarray | pd.Timestamp)

    [[expression]] = fit(term, frame)[1].layout.effects.values()
    assert check(vars(expression))


@pytest.mark.parametrize(
    "call", ["pd.qcut(x, 4)", "pd.cut(x, 3)", "pd.cut(x, [1, 4, 9], right=False)", "pd.cut(x, 4, precision=1)"]
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_bins_are_those_of_pandas(frame, call):
    frame["x"] = frame.x.round()  # so that values fall on the edges
    theirs = pd.get_dummies(eval(call, {"pd": pd, "x": frame.x}).dropna(), drop_first=True)
    X, encoder = fit(call, frame)
    assert encoder.columns == tuple(f"{call}[T.{level}]" for level in theirs)
    np.testing.assert_array_equal(X, theirs)


def test_c32_learned_bins_are_open_at_the_ends(frame):
    beyond = {"x": [-5, 50, np.nan]}
    for term in ("pd.qcut(x, 3)", "pd.cut(x, 3)", "cut(x, 3)"):
        np.testing.assert_array_equal(fit(term, frame)[1].transform(beyond, [True]), [[0, 0], [0, 1], [np.nan] * 2])
    assert np.isnan(fit("cut(x, c(0, 4, 9))", frame)[1].transform(beyond, [True])).all()


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "standardise(x)",
        "trim(x)",
        "x.groupby(g).transform('mean')",
        "g.astype('category').cat.codes",
        "pd.get_dummies(g)",
        "I(x / x.size)",
        "I(x - x[0])",
        "np.sort(x)",
        "I(x.rank() + z.cumsum())",
    ],
)
def test_c32_what_cannot_be_repeated_serves_only_the_fits_rows(frame, term):
    X, encoder = fit(term, frame)
    np.testing.assert_array_equal(encoder.transform(frame, [True]), X)
    for rows in (frame[:1], frame[:6], frame[::-1]):
        with pytest.raises(UsageError, match="depend on the other rows"):
            encoder.transform(rows, [True])
    assert not encoder.transform(frame[:6], [False]).any()
    _, places, table = locate_rows(encoder, frame, "y")
    with pytest.raises(UsageError, match="depend on the other rows"):
        relearn(encoder, table, places, places >= 10)


def test_c32_a_dependence_that_only_new_rows_show_is_refused(frame):
    def cap(x):
        return x.clip(upper=100 * x.median())

    encoder = prepare("y ~ cap(x)", frame).encoder
    with pytest.raises(UsageError, match="depend on the other rows"):
        encoder.transform({"x": [*[1.0] * 50, 1e4, *[1.0] * 50]}, [True])


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "call", ["x.shift(2)", "x.diff()", "x.cumsum()", "x.rolling(3).mean()", "x.groupby(g).shift()", "np.log(x.shift())"]
)
def test_c32_lags_use_the_rows_of_their_batch(frame, call):
    new = frame[20:30]
    expected = eval(call, {"np": np, **new})
    np.testing.assert_allclose(fit(call, frame)[1].transform(new, [True])[:, 0], expected)


def test_c32_a_b_spline_extrapolates_with_a_warning(frame):
    X, encoder = fit("bs(x, df=5)", frame)
    top = frame.x.max()
    near = top - np.arange(4) / 10
    cubics = np.polyfit(near - top, encoder.transform({"x": near}, [True]), 3)
    with pytest.warns(FastSubsetWarning, match="beyond the boundary") as caught:
        new = encoder.transform({"x": [frame.x[0], top + 0.01]}, [True])
    np.testing.assert_allclose(new, [X[0], np.polyval(cubics, 0.01)], atol=1e-10)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("term", LEARNERS)
def test_a_fold_learns_what_a_fit_to_its_rows_would(frame, term):
    X, encoder = fit(term, frame)
    _, places, table = locate_rows(encoder, frame, "y")
    training = ((frame.x > 2) & (places % 4 > 0)).to_numpy()
    design, own = relearn(encoder, table, places, training), fit(term, frame[training])[0]
    spans = [np.c_[np.ones(len(own)), part] for part in (design[training], own, np.c_[design[training], own])]
    assert len({np.linalg.matrix_rank(span, tol=1e-8) for span in spans}) == 1
    assert np.isfinite(design).all()
    assert not np.allclose(design, X)
    np.testing.assert_array_equal(encoder.transform(frame, [True]), X)


@pytest.mark.parametrize(
    "term",
    ["cr(x, df=9000)", "cc(x, 9000)", "ns(x, 9000)", "bs(x, degree=9000)", "cr(x, knots=np.linspace(2, 7, 9000))"],
)
def test_c39_a_basis_wider_than_the_rows_is_refused_before_it_is_built(frame, term):
    prepare("y ~ cr(x, df=3)", frame)  # for the imports
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="9000 columns cannot be fitted to 40 rows"):
            prepare(f"y ~ {term}", frame[:40])
        assert tracemalloc.get_traced_memory()[1] < 9000**2
    finally:
        tracemalloc.stop()


def test_a_polynomial_needs_more_distinct_values_than_its_degree(frame):
    with pytest.raises(DataError, match="distinct values, which is 3"):
        prepare("y ~ poly(x, 3)", frame.assign(x=[0.1, 0.2, 0.7] * 20))


LONG, HUGE = "q" * 100_000, 10**400
ROWS = {"y": [1, 2, 4, 3, 7], "x": [1, 5, 2, 3, 4]}
OVERSIZED = {
    "cell": (lambda: prepare(ROWS | {"x": [1, HUGE, 2, 3, 4]}, "y"), "too large for floating point in row 1"),
    "cell in a list": (lambda: prepare([[1], [2], [-HUGE]], [1, 2, 4]), "too large for floating point in row 2"),
    "cell in a call": (lambda: prepare("y ~ log(x)", ROWS | {"x": [1, HUGE, 2, 3, 4]}), "too large.*row 1"),
    "response": (lambda: prepare(ROWS["x"], [1, 2, HUGE, 3, 4]), "too large.*row 2"),
    "weight": (lambda: prepare(ROWS, "y", weights=[HUGE] * 5), "too large.*row 0"),
    "chunk": (lambda: Moments().update(ROWS | {"x": [HUGE] * 5}, "y"), "too large.*row 0"),
    "n": (lambda: Moments.from_covariance(np.eye(2), 10**5000), r"1\.000e\+5000"),
    "constant": (lambda: prepare("y ~ I(x * 10**400)", ROWS), "too large for floating point"),
    "literal": (lambda: prepare(f"y ~ I(x * {HUGE})", ROWS), "too large for floating point"),
    "tower": (lambda: prepare("y ~ I(x + 9^9^9^9)", ROWS), "too large for floating point"),
    "degree": (lambda: prepare(f"y ~ poly(x, {HUGE})", ROWS), "limit is 10,000"),
    "bins": (lambda: prepare("y ~ cut(x, 10^10)", ROWS), "limit is 10,000"),
    "minus signs": (lambda: prepare(f"y ~ I({'-' * 100_000}x)", ROWS), "too long or too deep"),
    "fewer minus signs": (lambda: prepare(f"y ~ I({'-' * 900}x)", ROWS), "too long or too deep"),
    "negations": (lambda: prepare(f"y ~ I({'!' * 100_000}x)", ROWS), "too long or too deep"),
    "brackets": (lambda: prepare(f"y ~ {'(' * 100_000}x", ROWS), "never closed"),
    "nul": (lambda: prepare("y ~ I(x" + "\0" * 100_000 + ")", ROWS), "cannot be read"),
    "value": (lambda: prepare(f"y ~ x + {'7' * 100_000}", ROWS), "as a term"),
    "name": (lambda: prepare(f"y ~ {LONG}", ROWS), "not a column"),
    "function": (lambda: prepare(f"y ~ {LONG}(x)", ROWS), "not a known function"),
    "attribute": (lambda: prepare(f"y ~ x.{LONG}()", ROWS), "cannot be computed"),
    "reference": (lambda: prepare(f"y ~ C(x > 2, Treatment('{LONG}'))", ROWS), "do not fit"),
    "label": (lambda: prepare(ROWS | {LONG: [np.inf] * 5}, "y"), "infinite"),
    "choices": (lambda: prepare(ROWS | {LONG: [1] * 5}, "other"), "no column"),
    "text": (lambda: prepare(ROWS | {"x": [1, LONG, 2, 3, 4]}, "y"), "mixes numbers with text"),
    "levels": (lambda: prepare(ROWS | {"x": [LONG + j for j in "abcde"]}, "y"), "different label"),
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_c39_an_error_is_clear_and_short(kind):
    call, message = OVERSIZED[kind]
    with pytest.raises(FastSubsetError, match=message) as raised:
        call()
    assert len(str(raised.value)) < 600


def test_the_warning_counts_each_columns_gaps_over_all_chunks(frame):
    frame = frame[["y", "x", "z"]].copy()
    frame.loc[:1, "x"] = frame.loc[[1, 30, 50], "z"] = frame.loc[40, "y"] = np.nan
    moments = sum(Moments().update(frame[start : start + 20], "y") for start in (0, 20, 40))
    for arguments in ((frame, "y"), ("y ~ .", frame), (moments,)):
        with pytest.warns(FastSubsetWarning) as caught:
            prepare(*arguments)
        assert str(caught[0].message) == "Dropped 5 rows with missing values in 'z' (3), 'x' (2), 'y' (1)."


@pytest.mark.parametrize(
    "contrasts",
    ["contr.treatment", "Treatment('v')", "contr.SAS", "Helmert(scale=True)", "{'a': [1, 0, 0], 'b': [0, 1, 3]}"],
)
def test_contrasts_have_a_plain_form(frame, contrasts):
    [factor] = fit(f"C(g, {contrasts})", frame)[1].layout.factors.values()
    plain = describe_contrasts(factor.contrasts)
    assert b"formulaic" not in pickle.dumps(plain)
    again = factor._replace(contrasts=restore_contrasts(*plain))
    assert again.names(True) == factor.names(True)
    np.testing.assert_array_equal(again.coding(True), factor.coding(True))


def test_one_file_imports_formulaic():
    files = (Path(__file__).parents[2] / "fastsubset").rglob("*.py")
    importing = [file.name for file in files if re.search(r"(from|import) formulaic\b", file.read_text("utf-8"))]
    assert importing == ["formulaic_parts.py"]
