"""TIC, PRESS, ICOMP and FIC against brute force."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracles.columns import Definitions, heavy
from oracles.drawn import draw
from oracles.linear import Oracle, assert_matches, base

import fastsubset as fs
from benchmarks.problems import generate
from fastsubset._kernels.columnwise.walk import walk
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")
NAMES = ["tic", "press", "icomp"]
SEEDS = range(int(os.environ.get("FASTSUBSET_SEEDS", 30)))


def check(found, name, oracle, value, top, **sizes):
    expected = oracle.ranked(oracle.capped(**sizes), lambda fit: float(f"{value(fit) + 1:.10e}"))[:top]
    assert found.proven
    assert_matches(found, expected, rtol=1e-8)
    np.testing.assert_allclose(found.table[name], [value(fit) for fit in expected], rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_heavy_tails(name, seed):
    X, y = heavy(seed, [12, 25, 60][seed % 9 // 3])
    oracle, top = Oracle(X, y), [1, 5][seed % 2]
    check(fs.select(X, y, name, top=top), name, oracle, getattr(Definitions(oracle), name), top)


@pytest.mark.parametrize("seed", SEEDS)
def test_factors_constraints_weights_and_dependencies(seed):
    arguments, options, sizes, oracle = draw(seed)
    for name in NAMES:
        value, top = getattr(Definitions(oracle), name), [1, 4][seed % 2]
        if any(value(fit) < np.inf for fit in oracle.capped(**sizes)):
            check(fs.select(*arguments, name, top=top, **options, **sizes), name, oracle, value, top, **sizes)


@pytest.mark.parametrize(("name", "seed"), [("tic", 88), ("press", 99), ("icomp", 82), ("fic", 3)])
def test_winners_far_from_the_best_rss_of_their_size(name, seed):
    X, y = heavy(seed, 12, 8)
    found = fs.select(X, y, fs.FIC(X[0]) if name == "fic" else name, max_size=4)
    model, rows = found.best(), Definitions(oracle := Oracle(X, y))
    value = rows.fic(np.append(1, X[0])[None]) if name == "fic" else getattr(rows, name)
    check(found, name, oracle, value, 1, max_size=4)
    assert sum(fit.rss < model.rss * (1 - 1e-9) for fit in oracle.models(model.size, model.size)) >= 6


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("max_size", [2, None])
def test_more_columns_than_rows(name, max_size):
    X, y = heavy(3, 7, 9)
    oracle = Oracle(X, y)
    found = fs.select(X, y, name, top=3, max_size=max_size)
    check(found, name, oracle, getattr(Definitions(oracle), name), 3, max_size=max_size)


@pytest.mark.parametrize("seed", SEEDS[:24])
def test_fic(seed):
    rng = np.random.default_rng(seed)
    X, y = heavy(seed, 40, 8)
    rules = [{}, {"include": [2], "weights": rng.uniform(0.3, 2, 40)}, {"exclusive": [[0, 1, 4]]}][seed % 3]
    sizes = [{}, {"min_size": 3}, {}, {"max_size": 4}, {}][seed % 5]
    oracle, top = Oracle(X, y, **rules), [1, 6][rng.integers(2)]
    rows = X[: [1, 3, 7, 40][rng.integers(4)]]
    focus, foci = rows, np.column_stack([np.ones(len(rows)), rows])
    if seed % 4 == 0:
        focus = ["Intercept", 2, 5][rng.integers(3)]
        foci = np.eye(1, 9, 0 if focus == "Intercept" else focus + 1)
    parameters = {"sigma2": [None, 0.7][rng.integers(2)], "truncated": bool(rng.integers(2))}
    found = fs.select(X, y, fs.FIC(focus, **parameters), top=top, **rules, **sizes)
    check(found, "fic", oracle, Definitions(oracle).fic(foci, **parameters), top, **sizes)


def test_fic_takes_raw_rows_with_factors_and_moments():
    X, y = heavy(1, 40, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(f=np.tile(list("pqrs"), 10), y=y)
    design = np.column_stack([X, np.tile(np.eye(4)[:, 1:], (10, 1))])
    oracle = Oracle(design, y, {"a": [0], "b": [1], "c": [2], "f": [3, 4, 5]})
    value = Definitions(oracle).fic(np.append(1, design[6])[None])
    for focus in (frame.iloc[6], frame.iloc[[6]], frame.iloc[6].to_dict()):
        check(fs.select("y ~ .", frame, fs.FIC(focus), top=4), "fic", oracle, value, 4)
    moments = fs.Moments()
    moments.update(frame.drop(columns="y"), frame["y"])
    check(fs.select(moments, criterion=fs.FIC(frame.iloc[6]), top=4), "fic", oracle, value, 4)
    check(fs.select(moments, criterion="icomp"), "icomp", oracle, Definitions(oracle).icomp, 1)


@pytest.mark.parametrize("family", ["toep", "half", "skewed"])
def test_pruning_loses_nothing(family):
    """Against the same search with room for every model, which cannot prune."""
    data = generate(family, 13)
    X, y = data.X[:60], data.y[:60]
    for criterion in (*NAMES, fs.FIC(X[0]), fs.FIC(X[:3], truncated=True), fs.FIC(X[:9]), fs.FIC(X), fs.FIC(4)):
        every = fs.select(X, y, criterion, top=2**13, threads=1)
        assert len(every) == 2**13
        assert fs.select(X, y, criterion, top=3).table.equals(every.table[:3])


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_groups_among_many_terms(seed):
    X, y = heavy(seed, 30, 14)
    groups = {"a": [0, 1, 2], "b": [5, 6], "c": [11, 12, 13]}
    terms = {"a": groups["a"], 3: [3], 4: [4], "b": groups["b"], **{j: [j] for j in range(7, 11)}, "c": groups["c"]}
    rules = {"exclusive": [["b", 9]], "include": [8]} if seed % 2 else {}
    rows = Definitions(oracle := Oracle(X, y, terms, **rules))
    for name in (*NAMES, "fic"):
        value = rows.fic(np.column_stack([np.ones(30), X])) if name == "fic" else getattr(rows, name)
        check(
            fs.select(X, y, fs.FIC(X) if name == "fic" else name, groups=groups, top=2, **rules), name, oracle, value, 2
        )


@pytest.mark.parametrize("criterion", [*NAMES, fs.FIC(0)])
def test_threads_change_nothing(criterion, monkeypatch):
    monkeypatch.setattr(team, "SLICE", 2e-5)
    data = generate("toep", 24)
    alone, shared = (fs.select(data.X, data.y, criterion, top=7, threads=threads) for threads in (1, 4))
    assert alone.table.equals(shared.table)
    assert len(walk.signatures) == 1


def test_a_time_limit_gives_a_true_gap():
    data = generate("toep", 40)
    cut, whole = fs.select(data.X, data.y, "tic", time_limit=0), fs.select(data.X, data.y, "tic")
    assert not cut.proven
    assert cut.best().score("tic") - cut.gap <= whole.best().score("tic") <= cut.best().score("tic")
    assert 0 < cut.gap < 200


def test_executors_and_checkpoints_change_nothing(tmp_path):
    data = generate("toep", 34)
    arguments, path = (data.X, data.y, ["tic", "bic", fs.FIC(data.X[0])]), tmp_path / "search.json"
    expected = fs.select(*arguments, top=3).table
    with ThreadPoolExecutor(2) as executor:
        assert fs.select(*arguments, top=3, executor=executor).table.equals(expected)
    assert not fs.select(*arguments, top=3, checkpoint=path, time_limit=0).proven
    for _ in ("resumed", "finished"):
        assert fs.select(*arguments, top=3, checkpoint=path).table.equals(expected)
    with pytest.raises(fs.UsageError, match="differs in criteria"):
        fs.select(data.X, data.y, ["tic", "bic", fs.FIC(data.X[1])], top=3, checkpoint=path)


def test_ties_by_the_million_are_pruned():
    X, y, *_ = base(1, 200, 60)
    assert fs.select(X, y, fs.FIC(0), include=[0], min_size=1, max_size=1).best().terms == (0,)
    noise = y - np.column_stack([np.ones(200), X]) @ np.linalg.lstsq(np.column_stack([np.ones(200), X]), y)[0]
    found = fs.select(X, noise + X[:, 3], fs.FIC(7), min_size=20)
    assert found.proven
    assert found.best().terms == (*range(7), *range(8, 21))


@pytest.mark.parametrize("name", NAMES)
def test_an_exact_fit_takes_the_smallest_model(name):
    X, *_ = base(4, 60, 30)
    with pytest.warns(fs.FastSubsetWarning, match="exactly"):
        found = fs.select(X, 1 + 2 * X[:, 0] - 1.5 * X[:, 2], name)
    assert found.best().terms == (0, 2)
    assert np.isfinite(found.best().score(name))


@pytest.mark.parametrize("name", ["tic", "press"])
def test_huge_means_and_near_collinearity(name):
    X, y, *_ = base(15, 50, 5)
    moved = (X + [1.7e9, 0, 0, 0, 0]) * [1, 1e12, 1e-9, 1, 1]
    plain, found = (fs.select(columns, y, name, top=5).table for columns in (X, moved))
    assert list(found["terms"]) == list(plain["terms"])
    np.testing.assert_allclose(found[name], plain[name], rtol=1e-6)
    t = np.linspace(1, 2, 60)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(6 * t) + 0.01 * np.random.default_rng(16).standard_normal(60)
    oracle = Oracle(X, y)
    expected = oracle.ranked(oracle.models(), getattr(Definitions(oracle), name))[:5]
    assert_matches(fs.select(X, y, name, top=5), expected, rtol=1e-6)


def test_a_mixture_gives_each_criterion_its_own_winner():
    X, y = heavy(5)
    criteria = ["press", "bic", fs.FIC(1), "tic", fs.EIC(10), "aic", "icomp"]
    found = fs.select(X, y, criteria, top=2)
    assert found.table["press"].is_monotonic_increasing
    assert found.table["terms"].is_unique
    for name, criterion in zip(found.criteria, criteria, strict=True):
        alone = fs.select(X, y, criterion, top=2)
        assert set(alone.table["terms"]) <= set(found.table["terms"])
        for result in (found, pickle.loads(pickle.dumps(found))):
            assert result.best(name).terms == alone.best().terms
            assert result.best(name).score(name) == pytest.approx(alone.best().score(name), rel=1e-12)


def test_best_of_a_size_follows_the_criterion():
    X, y = heavy(2, 25)
    found = fs.select(X, y, ["icomp", "aic", "press"], top=128)
    for name in found.criteria:
        rows = found.table[found.table["size"] == 3]
        assert found.best(name, size=3).terms == rows["terms"][rows[name].idxmin()]


def test_any_model_can_be_scored():
    X, y = heavy(0)
    model, rows = fs.subsets(X, y).best(size=3), Definitions(oracle := Oracle(X, y))
    fit = oracle.fit(model.terms)
    assert model.score("icomp") == pytest.approx(rows.icomp(fit))
    assert model.score(fs.FIC(X[1])) == pytest.approx(rows.fic(np.append(1, X[1])[None])(fit))
    assert model.score("tic", X, y) == pytest.approx(rows.tic(fit))
    assert model.score("press", X, y) == pytest.approx(rows.press(fit))
    with pytest.raises(fs.UsageError, match="needs the rows"):
        model.score("tic")


def test_refusals():
    X, y = heavy(0)
    moments = fs.Moments()
    moments.update(X, y)
    twice = np.column_stack([X, X[:, 0]])
    for message, call in [
        ("tic needs the rows, which Moments", lambda: fs.select(moments, criterion="tic")),
        ("eic needs the rows, which Moments", lambda: fs.select(moments, criterion=["aic", "eic"])),
        ("method='forward'", lambda: fs.select(X, y, "press", method="forward")),
        ("search of its own", lambda: fs.subsets(X, y).best("icomp")),
        ("needs a focus", lambda: fs.select(X, y, "fic")),
        ("not the label of a coefficient", lambda: fs.select(X, y, fs.FIC(9))),
        ("missing values", lambda: fs.select(X, y, fs.FIC(X[0] * np.nan))),
        ("do not determine", lambda: fs.select(twice, y, fs.FIC(0))),
        ("more coefficients than", lambda: fs.select(X[:5], y[:5], fs.FIC(0, sigma2=1))),
        ("FIC\\(sigma2", lambda: fs.select(X[:8], y[:8], fs.FIC(0))),
        ("truncated must be", lambda: fs.FIC(0, truncated="no")),
        ("no executor or checkpoint", lambda: fs.select(X, y, "eic", checkpoint="unused")),
        ("resamples must be", lambda: fs.EIC(1)),
    ]:
        with pytest.raises(fs.FastSubsetError, match=message):
            call()
