"""Formulas as users of R type them, against the models that R made of them (scripts/formula_values.R)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastsubset._core.errors import FastSubsetWarning, UsageError
from fastsubset._input import prepare

VALUES = json.loads((Path(__file__).parents[1] / "fixtures" / "formulas.json").read_text())
ROWS, NEW = pd.DataFrame(VALUES["rows"]), pd.DataFrame(VALUES["new"])


@pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
@pytest.mark.parametrize("case", VALUES["cases"], ids=lambda case: case["formula"])
def test_c33_the_model_is_rs(case):
    """A random response has the same RSS on two matrices only if they span the same space."""
    problem, encoder = prepare(case["formula"], ROWS, keep_rows=True)
    rows = problem.rows

    def design(X):
        return np.c_[np.ones((len(X), int(problem.intercept))), X]

    scales = np.maximum(np.linalg.norm(design(rows.X), axis=0), 1)
    X, y = design(rows.X) / scales, rows.y - rows.offset
    coef, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-11)
    assert (len(y), len(encoder.terms), rank) == (case["n"], case["terms"], case["rank"])
    assert np.sum((y - X @ coef) ** 2) == pytest.approx(case["rss"], rel=1e-8)
    everything = [True] * len(encoder.terms)
    if case["predictions"]:
        predicted = design(encoder.transform(NEW, everything)) / scales @ coef + encoder.offset(NEW)
        np.testing.assert_allclose(predicted, np.array(case["predictions"], dtype=float), rtol=1e-6)
    assert prepare(encoder.formula(everything), ROWS).encoder.columns == encoder.columns


def test_c33_a_power_of_one_term_warns():
    with pytest.warns(FastSubsetWarning, match=r"leaves 'x' unchanged.*I\(") as caught:
        assert prepare("y ~ x + x^2", ROWS).encoder.terms == ("x",)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("right", ["x + (1|g)", "x + (x | g)", "(1 || g)"])
def test_c33_there_are_no_random_effects(right):
    with pytest.raises(UsageError, match="no random effects"):
        prepare(f"y ~ {right}", ROWS)


@pytest.mark.parametrize("right", ["1 / x", "a:1", "1 * a", "b + -a * c"])
def test_a_term_that_r_would_lose_in_silence_is_refused(right):
    with pytest.raises(UsageError, match="no term on one side"):
        prepare(f"y ~ {right}", ROWS)


def test_levels_have_rs_names_and_order():
    right = "relevel(factor(k), '6') + cut(x, c(0, 3, 10), include.lowest = TRUE) + factor(g, c('w', 'v', 'u'))"
    levels = [factor.levels for factor in prepare(f"y ~ {right}", ROWS).encoder.layout.factors.values()]
    assert levels == [(6, 2, 4, 10), ("[0,3]", "(3,10]"), ("w", "v", "u")]


def test_a_term_is_named_as_it_was_typed():
    terms = ("as.factor(k)", "I(x > 3 & a < 7)", "I(g %in% c('u'))", "poly(x, 2, raw=TRUE)")
    design = prepare("y ~ " + " + ".join(terms), ROWS, include=terms)
    assert design.encoder.terms == terms
    assert design.problem.forced.all()


def test_columns_and_the_callers_names_come_before_rs():
    pi = 3  # noqa: F841
    X = prepare("y ~ I(T * pi) + I(c * sum(c(1, 2)))", ROWS.rename(columns={"a": "T"}), keep_rows=True).problem.rows.X
    np.testing.assert_allclose(X, 3 * ROWS[["a", "c"]])
