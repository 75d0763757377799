"""Tables of counts: empty cells, structural zeros, zero counts, copied margins and saturated models."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles.glm import GlmOracle, respond
from test_glm_search import TACTICS

import fastsubset as fs
from fastsubset._search.engines import glm as engine

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
TERMS = ["a", "b", "c", "x", "a:b", "a:c", "b:c", "a:x", "a:b:c"]
FORMULA = f"y ~ {' + '.join(TERMS)}"


def draw_table(seed):
    """The frame, the options and the oracle, in which every indicator is a column."""
    rng = np.random.default_rng([seed, 26])
    family = ("binomial", "poisson")[seed % 2]
    cells = np.array(list(product(range(rng.integers(2, 4)), range(rng.integers(2, 4)), range(2))))
    a, b, c = np.tile(cells[np.sort(rng.permutation(len(cells))[rng.integers(3) :])], (rng.choice([1, 1, 3]), 1)).T
    c = (a > 0) * 1 if rng.random() < 0.2 else c  # a copied margin
    x = [rng.uniform(1, 3, len(a)) * (a > 0), rng.normal(size=len(a)), 1.0 * (b == 1)][rng.integers(3)]
    eta = rng.normal(0, rng.choice([0.3, 1.5]), (3, 3))[a, b] + rng.normal(0, 0.5, 3)[a] * x + 0.3 * c
    trials = rng.integers(2, 30, len(a))
    y = respond(rng, family, eta + 2 * (family == "poisson"), trials) * (rng.random(len(a)) > rng.choice([0, 0.2]))
    y[:2] = 0.0, 1.0
    labels = np.array(list("pqr"))
    frame = pd.DataFrame({"a": labels[a], "b": labels[b], "c": labels[c], "x": x, "y": y})
    options = {"weights": trials} if family == "binomial" else {}
    options["include"] = [[], [], ["b"], ["a:x"]][rng.integers(4)]

    parts = {"a": np.eye(3)[a], "b": np.eye(3)[b], "c": np.eye(2)[c], "x": x[:, None]}
    blocks = [
        np.array([np.prod(one, axis=0) for one in product(*(parts[name].T for name in term.split(":")))]).T
        for term in TERMS
    ]
    ends = np.cumsum([block.shape[1] for block in blocks])
    columns = {term: range(end - block.shape[1], end) for term, block, end in zip(TERMS, blocks, ends, strict=True)}
    needs = [(one, other) for one, other in product(TERMS, TERMS) if set(other.split(":")) < set(one.split(":"))]
    oracle = GlmOracle(family, np.hstack(blocks), y, columns, needs=needs, **options)
    return frame, options | {"family": family, "max_size": len(y) - 1}, oracle


@pytest.mark.parametrize("seed", [*range(10), 65, 117])
def test_sparse_tables_against_brute_force(seed, monkeypatch):
    frame, options, oracle = draw_table(seed)
    fits = {fit.terms: fit for fit in oracle.models()}
    aic = {terms: oracle.score("aic", fit) for terms, fit in fits.items()}

    def check(table, column, expected):
        """Each model is valid and has its own value; and those values are the ones expected."""
        assert table["size"].tolist() == [fits[terms].size for terms in table.terms]
        np.testing.assert_allclose(table.deviance, [fits[terms].rss for terms in table.terms], 1e-7, 1e-7)
        if expected is not None:
            np.testing.assert_allclose(table[column], expected, 1e-6, 1e-6)

    for tactics in TACTICS.values():
        monkeypatch.setattr(engine, "TACTICS", tactics)
        monkeypatch.setattr(engine, "_FEW_TERMS", 7 if tactics == TACTICS["default"] else 99)
        for top in (1, 3):
            check(
                fs.subsets(FORMULA, frame, top=top, **options).table, "deviance", [f.rss for f in oracle.subsets(top)]
            )
            check(fs.select(FORMULA, frame, "aic", top=top, **options).table, "aic", sorted(aic.values())[:top])
    monkeypatch.undo()

    by_tic = fs.select(FORMULA, frame, "tic", top=2, **options).table
    check(by_tic, "tic", sorted(oracle.score("tic", fit) for fit in fits.values())[:2])
    for method in ("forward", "backward", "stepwise"):
        table = fs.select(FORMULA, frame, "aic", method=method, **options).table
        check(table, "aic", [aic[terms] for terms in table.terms])
    mixed = fs.average(FORMULA, frame, "aic", **options)
    weights = np.exp((min(aic.values()) - np.array(list(aic.values()))) / 2)
    assert mixed.count == len(fits)
    held = [[term in terms for term in TERMS] for terms in fits]
    np.testing.assert_allclose(mixed.inclusion[TERMS], weights @ held / weights.sum(), atol=1e-7)
    assert not mixed.se.isna().any()
    assert not ((mixed.se > 1e3) & (mixed.se < np.inf)).any()


@pytest.mark.parametrize("seed", range(0, 24, 2))
def test_grouping_binomial_rows_is_listing_them(seed):
    frame, options, _ = draw_table(seed)
    trials = options.pop("weights")
    successes = np.rint(frame.y * trials).astype(int)
    listed = frame.loc[frame.index.repeat(trials)]
    listed = listed.assign(y=np.concatenate([np.arange(m) < s for s, m in zip(successes, trials, strict=True)]))
    one = fs.select(FORMULA, frame, "aic", top=3, weights=trials, **options)
    two = fs.select(FORMULA, listed, "aic", top=3, **options)
    assert one.table.terms.tolist() == two.table.terms.tolist()
    np.testing.assert_allclose(np.diff(one.table.aic), np.diff(two.table.aic), atol=1e-7)
    np.testing.assert_allclose(one.best().se, two.best().se, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_a_saturated_model_prints_predicts_exports_and_refits():
    successes = np.array([30, 72, 67, 14])
    frame = pd.DataFrame({"A": list("aabb"), "B": list("xyxy"), "s": successes, "f": 100 - successes})
    formula = "cbind(s, f) ~ A*B"
    found = fs.select(formula, frame, "aic", family="binomial")
    model = pickle.loads(pickle.dumps(found.best()))
    assert (model.terms, model.df_residual, model.separated, model.dispersion) == (("A", "B", "A:B"), 0, False, 1)
    assert model.score("aic") == pytest.approx(27.01, abs=0.005)
    assert model.se.iloc[-1] == pytest.approx(np.sum(1 / frame.s + 1 / frame.f) ** 0.5)
    assert "Residual deviance 0 on 0 degrees" in str(model.summary())
    assert "nan" not in f"{found}{model.summary()}"
    np.testing.assert_allclose(model.predict(frame, interval="confidence").fit, successes / 100)
    assert json.loads(found.to_json())["best"]["deviance"] == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(model.to_statsmodels(frame).bse, model.se, 1e-6)
    assert fs.average(formula, frame, "aic", family="binomial").se.iloc[-1] == pytest.approx(model.se.iloc[-1])
    with pytest.raises(fs.FastSubsetError, match="Supply it with QAIC"):
        fs.select(formula, frame, "qaic", family="binomial")
    np.testing.assert_allclose(fs.select(formula, frame, fs.QAIC(4), family="binomial").best().se, 2 * model.se)
