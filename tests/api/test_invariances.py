"""Answers that must not change when the same question is put another way. These need no reading of the rules."""

import numpy as np
import pandas as pd
import pytest
from oracles.linear import Oracle, assert_matches

import fastsubset as fs
from fastsubset._kernels.tree.layout import Strategy
from fastsubset._search.engines import linear

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
TERMS = ["g", "h", "x", "z", "w", "g:h", "g:x", "x:z", "h:w"]


def sparse_table(seed):
    """Two factors with empty cells; a column that is 0 at one level; perhaps a copied margin and a far row."""
    rng = np.random.default_rng([seed, 25])
    n = int(rng.choice([40, 90]))
    g, h = rng.permutation(np.arange(n) % 3), rng.permutation(np.arange(n) % 3)
    for level in rng.choice(3, rng.integers(0, 3), replace=False):  # empty cells
        h = np.where((g == level) & (h == rng.integers(3)), (h + 1) % 3, h)
    x, z, w = rng.normal(size=(3, n))
    x = (x + 3) * (g != rng.integers(4))
    z = [z, z, x, 1.0 * (g == 1), np.full(n, 2.0)][rng.integers(5)]
    w[0] *= 10.0 ** rng.choice([0, 0, 4])
    y = rng.normal(size=(3, 3))[g, h] * rng.choice([0, 1]) + x * rng.normal(size=3)[g] * rng.choice([0, 0.7])
    y = y + rng.choice([0, 0.4]) * x * z + 0.3 * w + rng.normal(size=n)
    labels = np.array(list("abc"))
    return pd.DataFrame({"g": labels[g], "h": labels[h], "x": x, "z": z, "w": w, "y": y}), rng


def oracle_of(frame, **rules):
    """Every indicator is a column, so that there is no reference level."""
    parts = {
        name: pd.get_dummies(frame[name]).to_numpy(float) if name in "gh" else frame[[name]].to_numpy()
        for name in "ghxzw"
    }
    blocks = {term: parts[term[0]] for term in TERMS[:5]}
    blocks |= {t: (parts[t[0]][:, :, None] * parts[t[2]][:, None, :]).reshape(len(frame), -1) for t in TERMS[5:]}
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    columns = {term: range(end - block.shape[1], end) for (term, block), end in zip(blocks.items(), ends, strict=True)}
    needs = [(term, margin) for term in TERMS[5:] for margin in term.split(":")]
    return Oracle(np.hstack(list(blocks.values())), frame["y"], columns, needs=needs, **rules)


@pytest.mark.parametrize("seed", range(16))
def test_margins_that_add_no_rank_against_brute_force(seed, monkeypatch):
    frame, rng = sparse_table(seed)
    include = [[], [], ["g"], ["g:x"]][seed % 4]
    oracle, formula = oracle_of(frame, include=include), f"y ~ {' + '.join(TERMS)}"
    largest = [None, 4 + 3 * len(include)][rng.integers(2)]
    for finish in (0.0, 1.0, 1e9):
        monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=finish))
        assert_matches(
            fs.subsets(formula, frame, top=3, include=include, max_size=largest),
            oracle.subsets(3, max_size=largest),
            1e-7,
        )
        for name in ("aic", "ebic"):
            assert_matches(fs.select(formula, frame, name, top=4, include=include), oracle.select(name, 4), 1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_names_and_orders_do_not_matter(seed):
    frame, rng = sparse_table(seed + 100)
    other = frame.iloc[rng.permutation(len(frame)), rng.permutation(6)].copy()
    for name in "gh":
        other[name] = other[name].map(dict(zip("abc", rng.permutation(list("pqr")), strict=True)))
    shuffled = [":".join(rng.permutation(term.split(":"))) for term in rng.permutation(TERMS)]
    hierarchy = seed % 4 > 0
    for criterion in ("aic", "bic", "ebic", "tic", "press"):
        one = fs.select(f"y ~ {' + '.join(TERMS)}", frame, criterion, top=5, hierarchy=hierarchy)
        two = fs.select(f"y ~ {' + '.join(shuffled)}", other, criterion, top=5, hierarchy=hierarchy)
        np.testing.assert_allclose(two.table[criterion], one.table[criterion], rtol=1e-7)
        np.testing.assert_allclose(two.best().predict(other), one.best().predict(frame)[other.index], atol=1e-6)


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
@pytest.mark.parametrize("seed", range(8))
def test_forcing_a_factor_in_is_removing_it_beforehand(seed, criterion):
    rng = np.random.default_rng([seed, 27])
    site, fine = np.arange(120) // 10, np.arange(120) // 5
    frame = pd.DataFrame(rng.normal(size=(120, 6)), columns=list("abcdef"))
    frame["y"] = frame @ rng.normal(0, 0.25, 6) + rng.normal(size=12)[site] + (seed % 2) * rng.normal(size=24)[fine]
    frame["y"] += rng.normal(size=120)
    found = fs.select(frame.assign(site=site.astype(str), fine=fine.astype(str)), "y", criterion, top=6, include="site")

    frame = frame.join(pd.get_dummies(fine, prefix="fine", dtype=float))
    within = frame - frame.groupby(site).transform("mean")
    groups = {"fine": [name for name in within if name.startswith("fine_")]}
    removed = fs.select(within, "y", criterion, top=6, groups=groups)
    assert [set(terms) - {"site"} for terms in found.table["terms"]] == [set(terms) for terms in removed.table["terms"]]
    np.testing.assert_allclose(np.diff(found.table[criterion]), np.diff(removed.table[criterion]), atol=1e-8)
