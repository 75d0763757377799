"""The rank rule, saturated tables, the count of free terms and the cap on size, in the cases that settle them."""

import json

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


def trial(control):
    rng = np.random.default_rng(0)
    arm = np.arange(180) % 3
    dose = np.where(arm == 0, 0.0, rng.uniform(1, 10, 180))
    y = dose * np.array([0, 2, -2])[arm] + rng.normal(size=180)
    return pd.DataFrame({"arm": np.array([control, "drugA", "drugB"])[arm], "dose": dose, "y": y})


@pytest.mark.parametrize("control", ["control", "placebo"])
@pytest.mark.parametrize("method", ["exhaustive", "backward"])
def test_c25_an_interaction_that_spans_its_margin(control, method):
    model = fs.select("y ~ arm*dose", trial(control), method=method).best()
    assert model.terms == ("arm", "dose", "arm:dose")
    assert model.score("bic") == pytest.approx(555.180, abs=1e-3)
    assert fs.average("y ~ arm*dose", trial(control)).inclusion["arm:dose"] == pytest.approx(1)


def test_c26_a_saturated_table():
    table = pd.DataFrame({"A": list("aabb"), "B": list("xyxy"), "s": [30, 72, 67, 14]}).eval("f = 100 - s")
    for criterion in ("aic", None):
        found = fs.select("cbind(s, f) ~ A*B", table, criterion, family="binomial")
        assert (found.best().terms, found.proven, found.size_cap) == (("A", "B", "A:B"), True, None)
    assert found.best().score("aic") == pytest.approx(27.01, abs=5e-3)
    assert fs.select("s ~ A*B", table, family="poisson").best().size == 3
    assert fs.select("s ~ cell", table.assign(cell=list("klmn")), family="poisson").best().size == 3
    with pytest.raises(fs.UsageError, match="dispersion="):
        fs.select("cbind(s, f) ~ A*B", table, "qaic", family="binomial")


def test_a_table_with_empty_cells_has_no_cap():
    cells = pd.DataFrame([(a, b) for a in "abcde" for b in "vwxyz"], columns=["A", "B"]).iloc[2:]
    cells["count"] = np.random.default_rng(0).integers(20, 900, len(cells))
    found = fs.select("count ~ A*B", cells, family="poisson")
    assert (found.best().size, found.size_cap) == (22, None)


@pytest.mark.parametrize("forced", [True, False])
def test_c27_a_factor_counts_as_one_term(forced):
    rng = np.random.default_rng(0)
    frame, site = pd.DataFrame(rng.normal(size=(1000, 11)), columns=list("yabcdefghij")), np.arange(1000) // 5
    frame["y"] += 0 if forced else 3 * rng.normal(size=200)[site]
    frame["site"], include = site.astype(str), ["site"] * forced
    terms = fs.select(frame, "y", "ebic", include=include).best().terms
    assert "site" in terms
    assert len(terms) <= 2
    inclusion = fs.average(frame, "y", fs.BIC(prior="beta-binomial"), include=include).inclusion
    assert inclusion.drop("site").median() < 0.05


def test_the_best_of_each_size_may_not_settle_a_criterion_that_counts_terms():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(60, 9)), columns=list("yabcdefgh"))
    frame["y"] += frame["a"] + frame["b"]
    options = {"groups": {"pair": ["g", "h"]}}
    model = fs.subsets(frame, "y", **options).best("ebic")
    assert not model.proven
    assert "select()" in str(model.summary())
    assert fs.subsets(frame, "y", top=30, **options).best("ebic").proven


def wide(n=60, p=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, 2 * X[:, :3].sum(axis=1) + rng.normal(size=n)


def test_c28_no_model_interpolates_the_rows():
    X, y = wide()
    found = fs.select(X, y, "ebic", time_limit=0.3)
    assert (found.best().terms, found.size_cap, json.loads(found.to_json())["size_cap"]) == ((0, 1, 2), 8, 8)
    assert "sizes above 8" in str(found)
    assert "sizes above 8" in str(found.best().summary())
    assert fs.select(X, y, "aic", method="forward").best().size == 8
    assert fs.select(X, y, "aic", method="forward", include=[7, 9]).best().size == 10
    assert fs.select(X, y, "aic", method="forward", min_size=11).best().size == 11
    assert fs.select(X, y, "aic", method="forward", max_size=20).size_cap is None
    assert fs.subsets(X, y, method="forward").table["size"].max() == 58
    with pytest.raises(fs.UsageError, match="BIC would favour"):
        fs.select(X, y)


@pytest.mark.filterwarnings("ignore:There is separation")
def test_the_cap_holds_for_every_function_and_family():
    X, y = wide(12, 14)
    counts = np.random.default_rng(1).poisson(5, 12)
    results = [
        fs.compare(X, y, ["aic", "press"]),
        fs.average(X, y, "aic"),
        fs.select(X, y > 0, "aic", family="binomial"),
        fs.select(X, counts, "aic", family="poisson"),
    ]
    for found in results:
        assert found.size_cap == 4
        assert found.table["size"].max() <= 4


def test_repeated_rows_are_capped_like_their_frequencies():
    X, y = wide(12, 14)
    listed = fs.select(np.tile(X, (2, 1)), np.tile(y, 2), "aic")
    counted = fs.select(X, y, "aic", frequencies=np.full(12, 2))
    assert listed.size_cap == counted.size_cap == 7
    assert listed.best().terms == counted.best().terms


def test_no_message_grows_with_its_input():
    with pytest.raises(fs.UsageError, match=r"^`include` names .* Choose from") as refusal:
        fs.select(*wide(20, 3), include="x" * 100_000)
    assert len(str(refusal.value)) <= 6000
