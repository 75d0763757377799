"""Random problems to learn from."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.random import Generator

import fastsubset as fs
from benchmarks.problems import FAMILIES, Data

from .work import Solved, solve

_FAMILIES = ["half", "noise", "toep", "lowrank", "skewed", "factor"]
_SPARE_ROWS = 8
_TERMS = 24, 260
_OVERSHOOT = 4.0  # times the work that is aimed at, beyond which a problem is given up

Growing = Callable[[int], Data | None]  # a problem of so many terms, if there is one


def draw(rng: Generator, network: np.ndarray, works: tuple[float, float], tables: Sequence[Data]) -> Iterator[Solved]:
    """Problems whose work under this network is aimed between the two `works`."""
    while True:
        if rng.random() < 0.4:
            growing = _from_family(rng)
        else:
            growing = _from_table(
                rng, tables[rng.integers(len(tables))] if tables and rng.random() < 0.6 else _table(rng)
            )
        aim, work = rng.choice(["size", "size", "aic", "bic"]), np.exp(rng.uniform(*np.log(works)))
        try:
            solved = _grow(network, growing, aim, work)
        except fs.DataError:  # such as a response that the other columns fit exactly
            continue
        if solved is not None and solved.work > works[0] / _OVERSHOOT:
            yield solved


def _from_family(rng: Generator) -> Growing:
    """Its seed is beyond any that a benchmark uses."""
    family, seed = FAMILIES[rng.choice(_FAMILIES)], rng.integers(2**32, 2**63)
    return lambda terms: family(np.random.default_rng(seed), terms)


def _table(rng: Generator) -> Data:
    """Like observed data: common factors, near copies and sums, skewed and binary columns, and all sizes of effect."""
    rows, count = int(np.exp(rng.uniform(np.log(70), np.log(1500)))), rng.choice([14, 130])
    loadings = rng.standard_normal((20, count)) * np.arange(1, 21)[:, None] ** -rng.uniform(0.3, 1.5)
    X = rng.standard_normal((rows, 20)) @ (loadings / np.linalg.norm(loadings, axis=0))
    X += np.exp(rng.normal(rng.uniform(-1.5, 0.7), 0.5, count)) * rng.standard_normal((rows, count))
    for column in np.flatnonzero(rng.random(count) < rng.uniform(0, 0.5)):
        X[:, column] = X[:, rng.integers(count)] + np.exp(rng.uniform(-2.5, 0)) * X[:, column]
    for column in np.flatnonzero(rng.random(count) < rng.uniform(-0.1, 0.15)):
        parts = X[:, rng.choice(count, rng.integers(2, 6))]
        X[:, column] = parts @ rng.standard_normal(parts.shape[1]) + np.exp(rng.uniform(-3, -1)) * X[:, column]
    X /= X.std(axis=0)
    signal = X @ (rng.standard_normal(count) * rng.random(count) ** rng.uniform(0, 8))
    signal = signal / signal.std() + rng.uniform(0, 0.4) * np.tanh(X[:, :4] * X[:, 4:8]).sum(axis=1)
    kind = rng.random(count) / rng.uniform(0.1, 1)
    X = np.where(kind < 0.15, X > 0.5, np.where(kind < 0.6, np.exp(0.6 * X), X + rng.uniform(0, 6, count)))
    return Data(X, signal + np.exp(rng.uniform(-1.3, 0.5)) * rng.standard_normal(rows))


def _from_table(rng: Generator, table: Data) -> Growing:
    """Its columns in any order, perhaps with one of them for the response, perhaps as products."""
    X, y = rng.permutation(table.X[:, table.X.std(axis=0) > 0], axis=1), table.y
    if X.shape[1] > 20 and rng.random() < 0.3:
        X, y = X[:, 1:], X[:, 0]
    if X.shape[1] < 25:
        mains = X[:, : rng.integers(9, 15)]
        mains = mains - (rng.random() < 0.6) * mains.mean(axis=0)
        pairs = combinations_with_replacement(mains.T, 2)
        products = np.column_stack([a * b for a, b in pairs if not np.array_equal(a, b) or len(np.unique(a)) > 2])
        X = np.column_stack([mains, rng.permutation(products, axis=1)])
    return lambda terms: Data(X[:, :terms], y) if terms <= min(X.shape[1], len(y) - _SPARE_ROWS) else None


def _grow(network: np.ndarray, growing: Growing, aim: str, work: float) -> Solved | None:
    """Add terms until the search takes so much work."""
    terms, largest = _TERMS[0], None
    while terms < _TERMS[1] and (data := growing(terms)) is not None:
        if (solved := solve(network, data, aim, _OVERSHOOT * work)) is None:
            break
        largest = solved
        if solved.work > work:
            break
        terms = int(terms * (1.3 if solved.work < work / 8 else 1.12))
    return largest
