"""The search against brute force, with each of its strategies forced on and off."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles.generated import all_of_size, awkward, best_of_sizes, tangled
from oracles.linear import Oracle, assert_matches
from scipy.linalg import hadamard

import fastsubset as fs
from fastsubset._kernels.linear import workspace
from fastsubset._kernels.linear.advance import advance
from fastsubset._kernels.linear.warm import climb_towards
from fastsubset._kernels.tree.fit import fit
from fastsubset._kernels.tree.layout import Strategy
from fastsubset._search.engines import linear, walks
from fastsubset._search.run import driver
from fastsubset._search.run import threads as team

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

COLD = (linear, "_FEW_TERMS", 10**6)
SPLIT = [(driver, "ALONE", 0.0), (team, "SLICE", 1e-6), (walks, "_FEWEST", 8), (walks, "_FEWEST_PER_ENTRY", 0)]
MODES = {
    "default": (1, []),
    "cold": (1, [COLD]),
    "bound only": (1, [(linear, "STRATEGY", Strategy(finish=0.0))]),
    "bound only, cold": (1, [COLD, (linear, "STRATEGY", Strategy(finish=0.0))]),
    "no proofs": (1, [COLD, (linear, "STRATEGY", Strategy(finish=0.0, proofs=False))]),
    "walk": (1, [COLD, (linear, "STRATEGY", Strategy(finish=1e9))]),
    "one band": (1, [(linear, "STRATEGY", Strategy(finish=0.0, bend=1e9))]),
    "narrow bands": (1, [(linear, "STRATEGY", Strategy(finish=0.0, bend=-1.0))]),
    "full arena": (1, [COLD, (workspace, "ARENA", 0), (workspace, "SPARE_HITS", 8)]),
    "from the inverse": (1, [COLD, (linear, "INVERTED", 1), (workspace, "ARENA", 0)]),
    "2 threads": (2, [COLD, *SPLIT]),
    "8 threads": (8, [*SPLIT, (linear, "STRATEGY", Strategy(finish=0.0))]),
}


@pytest.fixture(params=MODES)
def threads(request, monkeypatch):
    count, patches = MODES[request.param]
    for patch in patches:
        monkeypatch.setattr(*patch)
    return count


def assert_best(found, terms, values, column="rss"):
    assert found.proven
    assert list(found.table["terms"]) == terms
    np.testing.assert_allclose(found.table[column], values, rtol=1e-8)


@cache
def plain_case(seed):
    X, y = tangled(seed, 50, 15)
    return X, y, *best_of_sizes(X, y, range(16), top=1 + 2 * (seed % 3 == 0))


def test_plain_columns(threads):
    for seed in range(16):
        X, y, terms, values = plain_case(seed)
        assert_best(fs.subsets(X, y, top=1 + 2 * (seed % 3 == 0), threads=threads), terms, values)
        aic = 50 * np.log(values) + [2 * len(held) for held in terms]
        assert fs.select(X, y, "aic", threads=threads).best().terms == terms[np.argmin(aic)]


@cache
def awkward_case(seed):
    X, y, options, oracle = awkward(seed)
    top = 1 + 3 * (seed % 2)
    return X, y, {**options, "top": top}, oracle.subsets(top), oracle.select("aicc", top)


def test_groups_constraints_and_dependences(threads):
    for seed in range(40):
        X, y, options, by_size, by_aicc = awkward_case(seed)
        assert_matches(fs.subsets(X, y, threads=threads, **options), by_size, rtol=1e-7)
        assert_matches(fs.select(X, y, "aicc", threads=threads, **options), by_aicc, rtol=1e-7)


@cache
def hierarchy_case(seed):
    X, y = tangled(seed, 12 if seed == 0 else 40, 4)
    pairs = [(a, b) for a in range(4) for b in range(a + 1, 4)]
    wide = np.column_stack([X, *(X[:, a] * X[:, b] for a, b in pairs)])
    y = y + wide[:, 5] / wide[:, 5].std() * y.std()
    names = [*"abcd", *(f"{'abcd'[a]}:{'abcd'[b]}" for a, b in pairs)]
    needs = [(name, margin) for name in names[4:] for margin in name.split(":")]
    exclusive = [["a:b", "c"]] * (seed % 2)
    oracle = Oracle(wide, y, {name: [j] for j, name in enumerate(names)}, needs=needs, exclusive=exclusive)
    return pd.DataFrame(X, columns=names[:4]).assign(y=y), exclusive, oracle.subsets(2)


def test_hierarchy(threads):
    for seed in range(4):
        frame, exclusive, expected = hierarchy_case(seed)
        assert_matches(
            fs.subsets("y ~ (a + b + c + d)**2", frame, exclusive=exclusive, top=2, threads=threads), expected, 1e-7
        )


@cache
def collinear_case(seed):
    rng = np.random.default_rng(seed)
    X, y = tangled(seed, 40, 9)
    for column in (1, 4, 8):
        X[:, column] = X[:, column - 1] + X[:, 2] * (column > 4) + 10.0 ** -rng.integers(3, 8) * rng.standard_normal(40)
    y = y + y.std() * (X[:, 1] - X[:, 0]) / (X[:, 1] - X[:, 0]).std()  # only the two together explain this part
    return X, y, Oracle(X, y).subsets()


def test_near_collinearity(threads):
    for seed in range(8):
        X, y, expected = collinear_case(seed)
        assert_matches(fs.subsets(X, y, threads=threads), expected, rtol=1e-6)


@cache
def indicator_case(seed):
    """An indicator for every level of some factors, of which the last may be nested in the first."""
    rng = np.random.default_rng(seed)
    X, y = tangled(seed, 60, 2)
    first = np.arange(60) % 4
    codes = [first, rng.permutation(60) % 3, rng.permutation(60) % 3 if seed % 2 else np.minimum(first, 2)]
    indicators = np.hstack([np.eye(code.max() + 1)[code] for code in codes])
    y = y + y.std() * indicators @ (rng.standard_normal(10) * rng.integers(0, 2, 10))
    X, top = rng.permutation(np.hstack([X, indicators]), axis=1), 1 + 2 * (seed % 3 == 0)
    exclusive = [[0, 5]] * (seed == 4)
    oracle = Oracle(X, y, exclusive=exclusive)
    return X, y, {"top": top, "exclusive": exclusive}, oracle.subsets(top), oracle.select("aic", top)


def test_an_indicator_for_every_level(threads):
    for seed in range(6):
        X, y, options, by_size, by_aic = indicator_case(seed)
        assert_matches(fs.subsets(X, y, threads=threads, **options), by_size, rtol=1e-7)
        assert_matches(fs.select(X, y, "aic", threads=threads, **options), by_aic, rtol=1e-7)


def test_the_best_of_every_indicator_is_the_best_over_all_reference_levels():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(6)[rng.permutation(300) % 6] for _ in range(3)] + [tangled(0, 300, 12)[0]])
    y = X[:, [1, 2, 9, 20]].sum(axis=1) + 2 * rng.standard_normal(300)
    ways = product(range(6), range(6, 12), range(12, 18))
    least = min(fs.select(np.delete(X, way, axis=1), y, "bic").table["bic"].iloc[0] for way in ways)
    found = fs.select(X, y, "bic", threads=1)
    assert found.table["bic"].iloc[0] == pytest.approx(least, rel=1e-12)


@pytest.mark.parametrize("p", [63, 64, 65, 200])
@pytest.mark.parametrize("cold", [False, True])
def test_many_columns(p, cold, monkeypatch):
    if cold:
        monkeypatch.setattr(*COLD)
    X, y = tangled(4 * p + 1, 2 * p, p)
    y = y + y.std() * X[:, -1]
    sizes = range(3 if p > 100 else 4)
    assert_best(fs.subsets(X, y, max_size=sizes[-1], top=2), *best_of_sizes(X, y, sizes, top=2))
    # Near the full model the same can be done from the inverse Gram matrix.
    centred = X - X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred)
    beta = inverse @ centred.T @ y
    pairs = np.column_stack(np.triu_indices(p, 1))
    cost = (np.linalg.solve(inverse[pairs[:, :, None], pairs[:, None]], beta[pairs, None])[..., 0] * beta[pairs]).sum(1)
    kept = fs.subsets(X, y, min_size=p - 2, max_size=p - 2).best().terms
    assert set(range(p)) - set(kept) == set(pairs[cost.argmin()])


@pytest.mark.parametrize("p", [63, 64, 65, 200])
def test_blocks_of_columns_on_their_own_rows(p):
    """Such blocks fit apart, so brute force within each gives the optimum of a criterion that is linear in RSS."""
    X, y, expected = np.zeros((30 * p, p)), np.zeros(30 * p), []
    for start in range(0, p, 8):
        stop = min(start + 8, p)
        block, response = tangled(4 * start + 1, 30 * (stop - start), stop - start)
        response = response / response.std()
        X[30 * start : 30 * stop, start:stop], y[30 * start : 30 * stop] = block, response
        fits = Oracle(block, response, intercept=False).models()
        expected += [start + term for term in min(fits, key=lambda fit: fit.rss / 0.2 + 2 * fit.size).terms]
    assert fs.select(X, y, fs.Cp(sigma2=0.2), intercept=False).best().terms == tuple(expected)


def test_more_columns_than_rows(threads):
    X, y = tangled(5, 15, 24)
    assert_best(fs.subsets(X, y, max_size=4, top=3, threads=threads), *best_of_sizes(X, y, range(5), top=3))


def test_a_large_top_lists_every_model(threads):
    X, y = tangled(2, 30, 11)
    assert_best(fs.subsets(X, y, top=500, threads=threads), *best_of_sizes(X, y, range(12), top=500))


@pytest.mark.parametrize(("n", "ridge"), [(40, 0.01), (10, 0.1), (10, 3.0)])
def test_ridge(n, ridge, threads):
    X, y = tangled(n + 1, n, 16)
    found = fs.subsets(X, y, max_size=6, ridge=ridge, top=2, threads=threads)
    assert_best(found, *best_of_sizes(X, y, range(7), top=2, ridge=ridge), column="objective")


def test_orthogonal_ties_at_60_columns():
    H = hadamard(64).astype(float)
    X, useful = H[:, 1:61], list(range(1, 60, 2))
    y = X[:, useful].sum(axis=1) + H[:, 63]
    order = useful + list(range(0, 60, 2))
    for threads in (1, 2):
        found = fs.subsets(X, y, threads=threads)
        assert list(found.table["terms"]) == [tuple(sorted(order[:size])) for size in range(61)]
    rivals = fs.subsets(X, y, min_size=10, max_size=10, top=3).table["terms"]
    assert list(rivals) == [(*useful[:9], last) for last in useful[9:12]]


@pytest.mark.parametrize(("n", "largest"), [(100, 60), (30, 5)])
def test_exact_fits_at_60_columns(n, largest):
    X, _ = tangled(1, n, 60)
    y = X[:, 50] - 2 * X[:, 55] + X[:, 7]
    assert fs.select(X, y, "aic", max_size=largest).best().terms == (7, 50, 55)
    padding = [term for term in range(60) if term not in (7, 50, 55)]
    found = fs.subsets(X, y, min_size=3, max_size=largest)
    assert list(found.table["terms"]) == [tuple(sorted([7, 50, 55, *padding[:k]])) for k in range(largest - 2)]


def test_many_copies_of_columns_do_not_multiply_the_work():
    X, y = tangled(1, 200, 30)
    assert list(fs.subsets(np.hstack([X, -2 * X]), y).table["terms"]) == list(fs.subsets(X, y).table["terms"])


def test_sizes_that_no_model_has_are_skipped():
    X, y = tangled(0, 300, 90)
    found = fs.subsets(X, y, groups={f"g{j}": [3 * j, 3 * j + 1, 3 * j + 2] for j in range(30)})
    assert list(found.table["size"]) == list(range(0, 91, 3))
    found = fs.subsets(X[:, :50], y, exclusive=[[2 * j, 2 * j + 1] for j in range(25)], min_size=24)
    assert list(found.table["size"]) == [24, 25]


def test_a_hopeless_request_names_a_feasible_size():
    X, y = tangled(0, 100, 1000)
    with pytest.raises(fs.FastSubsetError, match="max_size=4"):
        fs.subsets(X, y)
    subsets, rss = all_of_size(X[:, :300], y, 2)
    assert fs.subsets(X[:, :300], y, max_size=2).table["terms"].iloc[-1] == tuple(subsets[rss.argmin()])


def test_each_kernel_has_one_signature():
    X, y = tangled(0, 40, 12)
    fs.subsets(np.asfortranarray(X, dtype=np.float32), y, top=2, exclusive=[[0, 1]], groups={"g": [4, 5]})
    fs.select(X[:, ::2], y, max_size=2)
    assert [len(kernel.signatures) for kernel in (advance, fit, climb_towards)] == [1, 1, 1]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cold", [False, True])
def test_ridge_with_twice_as_many_columns_as_rows(seed, cold, monkeypatch):
    if cold:
        monkeypatch.setattr(*COLD)
    X, y = tangled(seed, 12, 24)
    ridge, top = (1e-9, 0.02, 0.5)[seed % 3], 1 + seed % 2
    found = fs.subsets(X, y, max_size=5, ridge=ridge, top=top)
    assert_best(found, *best_of_sizes(X, y, range(6), top, ridge), column="objective")
