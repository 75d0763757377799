"""Random problems to learn from, each with its optimum already known to its goal."""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
from numpy.random import Generator

import fastsubset as fs
from benchmarks.problems import FAMILIES, Data, generate
from fastsubset._criteria import NAMED
from fastsubset._input import prepare
from fastsubset._search import Controls, size_range
from fastsubset._search.best import find
from fastsubset._search.goals import BestByRules, BestBySize, Goal
from fastsubset._search.linear import LinearEngine
from fastsubset._search.setting import setting_of

_FIRST_SEED = 1000  # above any that a benchmark uses by default
_MOST_ROWS = 2000
_SPARE_ROWS = 8
_TERMS = 24, 260
_NODES = 5e2, 2e4  # between which the size of a tree is aimed

Growing = Callable[[int], Data | None]  # a problem of so many terms, if there is one


def draw(rng: Generator, tables: list[Data]) -> Iterator[tuple[LinearEngine, Goal]]:
    while True:
        growing = _from_table(rng, tables[rng.integers(len(tables))]) if tables and rng.random() < 0.55 else _made(rng)
        try:
            found = _grow(growing, rng.choice(["size", "size", "aic", "bic"]), np.exp(rng.uniform(*np.log(_NODES))))
        except fs.DataError:  # such as a response that the other columns fit exactly
            continue
        if found is not None:
            yield found


def _made(rng: Generator) -> Growing:
    family, seed = rng.choice([name for name in FAMILIES if name != "wide"]), int(rng.integers(_FIRST_SEED, 10**6))

    def growing(terms: int) -> Data:
        data = generate(family, terms, seed)
        return Data(data.X[:_MOST_ROWS], data.y[:_MOST_ROWS], data.groups)

    return growing


def _from_table(rng: Generator, table: Data) -> Growing:
    """Its columns in any order, perhaps with one of them for the response, perhaps as products."""
    X, y = rng.permutation(table.X[:, table.X.std(axis=0) > 0], axis=1), table.y
    if X.shape[1] > 20 and rng.random() < 0.4:
        X, y = X[:, 1:], X[:, 0]
    if X.shape[1] < 25 or rng.random() < 0.3:
        mains = X[:, : rng.integers(8, 15)]
        mains = mains - (rng.random() < 0.6) * mains.mean(axis=0)
        products = np.column_stack([a * b for a, b in combinations(mains.T, 2)])
        X = np.column_stack([mains, rng.permutation(products, axis=1)])
    return lambda terms: Data(X[:, :terms], y) if terms <= min(X.shape[1], len(y) - _SPARE_ROWS) else None


def _grow(growing: Growing, aim: str, nodes: float) -> tuple[LinearEngine, Goal] | None:
    """Add terms until the tree has so many nodes."""
    terms, largest = _TERMS[0], None
    while terms < _TERMS[1] and (data := growing(terms)) is not None:
        problem = prepare(data.X, data.y, groups=data.groups or None).problem
        sizes = size_range(problem, None, None)
        goal = BestBySize(problem, sizes, 1)
        if aim != "size":
            goal = BestByRules(problem, sizes, 1, [NAMED[aim].bind(setting_of(problem, sizes))])
        found = find(problem, sizes, goal, Controls(threads=1, time_limit=0.6, progress=False))
        if not found.proven:
            break
        largest = (LinearEngine(problem, sizes), goal) if found.nodes > 300 else largest
        if found.nodes > nodes:
            break
        terms = int(terms * (1.3 if found.nodes < nodes / 8 else 1.12))
    return largest
