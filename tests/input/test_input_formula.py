"""Formulas: their terms, the coding of factors, the hierarchy, transforms and new rows."""

import itertools
import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

from fastsubset._core.errors import FastSubsetError, FastSubsetWarning, UsageError
from fastsubset._input import prepare


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.uniform(1, 2, (120, 4)), columns=["y", "a", "b", "c"])
    return numbers.assign(g=list("uvw") * 40, h=list("pppqqq") * 20, k=list("rrrrrrssssss") * 10)


def columns(formula, frame, **options):
    design = prepare(formula, frame, keep_rows=True, **options)
    return pd.DataFrame(design.problem.rows.X, columns=design.encoder.columns)


def rank(*blocks):
    return np.linalg.matrix_rank(np.column_stack(blocks))


@pytest.mark.parametrize(
    "right",
    [
        "a * b + log(c) + g",
        "(a + b + g + h) ** 3 - a:b:g",
        "[a + b + g] ^ 2",
        "g / a + h / b",
        "g * h * k",
        "(a + b):(c + g) + a + b",
        "0 + a + g",
        "poly(a, 2) * g + bs(b, df=4) + scale(c) + I(a * b)",
        "C(g, contr.sum) * a + C(h, Treatment('q')) + C(k, levels=['s', 'r'])",
        "C(g, contr.helmert) + C(h, contr.poly)",
    ],
)
def test_columns_match_formulaic(frame, right):
    theirs = model_matrix(right, frame, context={}).drop(columns="Intercept", errors="ignore")
    ours = columns(f"y ~ {right}", frame)
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_every_allowed_subset_spans_its_cells(frame, seed):
    """Whatever the formula leaves out, a model spans what its terms' full indicators span."""
    rng = np.random.default_rng(seed)
    pool = [term for size in (1, 2, 3) for term in itertools.combinations("aghk", size)]
    terms = [pool[j] for j in sorted(rng.choice(len(pool), 5, replace=False))]
    hierarchy, intercept = rng.integers(2, size=2).astype(bool).tolist()
    include = [":".join(terms[0])] * int(rng.integers(2))
    formula = "y ~ " + " + ".join(map(":".join, terms))
    problem = prepare(formula, frame, hierarchy=hierarchy, intercept=intercept, include=include, keep_rows=True).problem

    def cells(term):
        factors = [name for name in term if name != "a"]
        indicators = pd.get_dummies(frame[factors].sum(axis=1)).to_numpy(float) if factors else np.ones((120, 1))
        return indicators * (frame[["a"]].to_numpy() if "a" in term else 1)

    ours, theirs = np.split(problem.rows.X, problem.starts[1:-1], axis=1), [cells(term) for term in terms]
    ones = np.full(120, float(intercept))
    below = [[i, j] for i in range(5) for j in range(5) if hierarchy and set(terms[j]) < set(terms[i])]
    assert problem.needs.tolist() == below
    for which in map(np.array, itertools.product([False, True], repeat=5)):
        if all(which[j] for i, j in below if which[i]) and which[problem.forced].all():
            mine, full = list(itertools.compress(ours, which)), list(itertools.compress(theirs, which))
            assert rank(ones, *mine) == rank(ones, *full) == rank(ones, *mine, *full)
    for i in range(5):  # an interaction must not swallow what comes with it, or no valid model could hold it
        held = [j for j in range(5) if [i, j] in below or (problem.forced[j] and set(terms[j]) < set(terms[i]))]
        others = [ours[j] for j in held]
        assert rank(ones, ours[i], *others) == rank(ones, *others) + ours[i].shape[1]


def test_a_basis_that_sums_to_one_loses_a_column_like_a_factor(frame):
    X = columns("y ~ cr(a, df=4) * h", frame)
    assert rank(np.ones(120), X) == X.shape[1] + 1 == 8


def test_include_and_exclude_close_over_the_hierarchy(frame):
    design = prepare("y ~ a * b * g", frame, include="b : a", exclude="g")
    assert design.encoder.terms == ("a", "b", "a:b")
    assert design.problem.forced.all()
    loose = prepare("y ~ a * b", frame, include="a:b", exclude="a", hierarchy=False)
    assert (loose.encoder.terms, loose.problem.forced.tolist()) == (("b", "a:b"), [False, True])
    assert prepare("y ~ a * b", frame, exclude=["a", "b"]).encoder.terms == ()
    assert prepare("y ~ a + I(a ** 2)", frame, include="I(a^2)").problem.forced.tolist() == [False, True]
    with pytest.raises(UsageError, match="needs a term in `exclude`"):
        prepare("y ~ a * b", frame, include="a:b", exclude="a")


def test_needs_pass_through_groups(frame):
    design = prepare("y ~ a * b + c * g", frame, groups={"both": ["c", "a:b"]})
    assert design.encoder.terms == ("a", "b", "both", "g", "c:g")
    assert design.problem.needs.tolist() == [[2, 0], [2, 1], [4, 0], [4, 1], [4, 2], [4, 3]]
    with pytest.raises(UsageError, match="each need the other"):
        prepare("y ~ a * b * c", frame, groups={"ends": ["a", "a:b:c"]})


def test_dot_leaves_out_columns_with_another_role(frame):
    assert prepare("log(y / c) ~ . - k + offset(b)", frame, weights="a").encoder.terms == ("b", "g", "h")
    assert prepare("y~.", frame).encoder.terms == ("a", "b", "c", "g", "h", "k")


@pytest.mark.parametrize(
    "name", ["body mass", "größe", "µg", "a:b", "class", "lambda", "2020", 7, "Armed.Forces", "t`k", "it's", "C", "log"]
)
def test_c18_odd_names_survive_a_round_trip(frame, name):
    odd = frame[["y", "a", "g"]].rename(columns={"a": name})
    encoder = prepare("y ~ .", odd).encoder
    assert encoder.terms == (name, "g")
    quoted = encoder.formula([True, False]).removeprefix("y ~ ")
    formula = f"y ~ {quoted} * C(g) + log({quoted})"
    np.testing.assert_array_equal(columns(formula, odd), columns("y ~ a * C(g) + log(a)", frame))
    again = prepare(formula, odd).encoder
    assert prepare(again.formula([True] * 4), odd).encoder.columns == again.columns


def test_names_from_r_need_no_quotes(frame):
    odd = frame.rename(columns={"y": "yield", "a": "Sepal.Length"})
    np.testing.assert_allclose(columns("log(yield) ~ I((Sepal.Length + 1)^2)", odd).iloc[:, 0], (frame.a + 1) ** 2)


def test_the_callers_functions_resolve_and_pickle(frame):
    power, I = 3, np.eye(2)  # noqa: E741, F841

    def bend(x):
        return x**power

    encoder = prepare("y ~ bend(a) + I(b * power * math.pi) + c.map(lambda v: abs(-v))", frame).encoder
    encoded = pickle.loads(pickle.dumps(encoder)).transform(frame, [True] * 3)
    np.testing.assert_allclose(encoded, np.c_[bend(frame.a), frame.b * 3 * math.pi, frame.c])


def test_new_rows_use_what_the_fit_learned(frame):
    frame.loc[0, "a"] = np.nan
    formula = "y ~ bs(a, df=4) + cr(a, df=3) + scale(a) + poly(b, 2):g + I(c - c.mean()) + I(c / np.std(c))"
    with pytest.warns(FastSubsetWarning, match="Dropped 1 row "):
        design = prepare(formula, frame, keep_rows=True)
    encoder, which = pickle.loads(pickle.dumps(design.encoder)), [True] * 6
    np.testing.assert_allclose(encoder.transform(frame[5:6], which), design.problem.rows.X[4:5])
    assert np.isnan(encoder.transform(frame[:1], which)).any()
    rows, index = encoder.rows(formula, frame)
    np.testing.assert_allclose(rows.X, design.problem.rows.X)
    assert index.equals(frame.index[1:])


def test_a_missing_input_stays_missing_unless_it_is_handled(frame):
    frame.loc[:4, "a"] = np.nan
    for term in ("I(a > 1.5)", "np.where(a > 1.5, 'high', 'low')"):
        with pytest.warns(FastSubsetWarning, match="Dropped 5 rows"):
            assert prepare(f"y ~ {term}", frame).problem.n == 115
    with warnings.catch_warnings(action="error"):
        assert prepare("y ~ a.fillna(0) + a.isna()", frame).problem.n == 120


def test_small_integers_and_booleans_compute_as_numbers(frame):
    small = frame.assign(i=np.arange(120, dtype=np.int8), f=frame.a > 1.5)
    X = columns("y ~ I(i ** 2) + I(f + f) + I(~f) + i:f + exp10(b)", small)
    i, f = np.arange(120), small.f.to_numpy(float)
    np.testing.assert_allclose(X, np.c_[i**2, 2 * f, 1 - f, 10**frame.b, i * f])


def test_offsets_add_up_and_are_found_in_new_rows(frame):
    design = prepare("y ~ a + offset(log(b)) + offset(c)", frame)
    expected = np.log(frame.b) + frame.c
    np.testing.assert_allclose(design.problem.factor, prepare(frame[["a"]], frame.y - expected).problem.factor)
    np.testing.assert_allclose(design.encoder.offset(frame), expected)
    assert design.encoder.formula([False]) == "y ~ offset(log(b)) + offset(c)"
    with pytest.raises(UsageError, match="no column 'b'"):
        design.encoder.offset(frame[["a"]])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "needs a response"),
        ("~ a", "needs a response"),
        ("y ~ a +", "cannot be read"),
        ("y ~ log(a", "cannot be read"),
        ("y ~ a | b", "no meaning"),
        ("y ~ 2 * a", r"I\(2 \* x\)"),
        ("y ~ a ** 0.5", "positive whole number"),
        ("y + a ~ b", "one response"),
        ("y ~ y + a", "both sides"),
        ("y ~ . - aa", "Did you mean 'a'"),
        ("y ~ lg(a)", "Did you mean 'log'"),
        ("y ~ I(outside)", "outside the data"),
        ("y ~ a:offset(b)", "interaction"),
        ("y ~ log(a - a)", "infinite in row 0"),
        ("y ~ log(-a)", "undefined in row 0"),
        ("y ~ log(g)", "cannot be computed"),
        ("y ~ a.mean()", "single value"),
        ("y ~ a.head()", "5 values for 120 rows"),
        ("y ~ C(g, Treatment('z'))", "do not fit its levels"),
        ("y ~ C(g, levels=['u', 'v'])", "another in row 2"),
        ("y ~ poly(a, 1000000)", "limit is 10,000"),
        ("y ~ poly(a, 30):poly(b, 30):poly(c, 30)", "limit is 10,000"),
    ],
)
def test_bad_formulas(frame, formula, message):
    outside = frame.a  # noqa: F841
    with pytest.raises(FastSubsetError, match=message):
        prepare(formula, frame)


def test_expansion_is_bounded():
    names = [f"x{j}" for j in range(1500)]
    wide = pd.DataFrame(np.random.default_rng(1).standard_normal((5, 1501)), columns=["y", *names])
    for right in (". ** 2", "*".join(names[:60]), f"({'+'.join(names[:30])}) ** 30"):
        with pytest.raises(UsageError, match="expands past the limit"):
            prepare(f"y ~ {right}", wide)
    assert prepare("y ~ (x0 + x1 + x2) ** 1000000000", wide).problem.terms == 7
    assert prepare("y ~ " + "+".join(names), wide).problem.terms == 1500


@pytest.mark.parametrize("name", ["body mass", "od280/od315", "pro-line", "mass (kg)"])
def test_a_name_that_needs_backticks_is_told_so(frame, name):
    frame = frame.rename(columns={"a": name})
    with pytest.raises(UsageError, match="in backticks") as raised:
        prepare(f"y ~ {name} + b", frame)
    assert f"`{name}`" in str(raised.value)
    assert prepare(f"y ~ `{name}` + b", frame).problem.terms == 2
