"""Seeded families of regression problems, such as half40 or toep60: a family's name, then its number of terms."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations_with_replacement, islice
from math import isqrt
from pathlib import Path

import numpy as np
from numpy.random import Generator


@dataclass(frozen=True)
class Data:
    """A regression with an intercept."""

    X: np.ndarray
    y: np.ndarray
    groups: dict[str, list[int]] = field(default_factory=dict)  # columns that enter or leave together

    def rss(self, columns: list[int]) -> float:
        """The residual sum of squares of these columns, by a fit that no solver has a hand in."""
        X, y = self.X[:, columns] - self.X[:, columns].mean(axis=0), self.y - self.y.mean()
        basis = np.linalg.qr(X)[0]
        return float(np.sum((y - basis @ (basis.T @ y)) ** 2))


def _spaced(p: int, count: int) -> np.ndarray:
    """Coefficients of which `count`, evenly spaced, are 1."""
    beta = np.zeros(p)
    beta[np.round(np.linspace(0, p - 1, count)).astype(int)] = 1
    return beta


def _correlated(rng: Generator, n: int, p: int, rho: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows whose columns i and j have correlation rho^|i-j|, and that matrix."""
    correlation = rho ** np.abs(np.arange(p)[:, None] - np.arange(p))
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation).T, correlation


def _noisy(rng: Generator, signal: np.ndarray, snr: float) -> np.ndarray:
    return signal + signal.std() / np.sqrt(snr) * rng.standard_normal(len(signal))


def _half(rng: Generator, p: int) -> Data:
    """Independent columns, half of them with coefficient 1."""
    X = rng.standard_normal((1000, p))
    return Data(X, X[:, rng.choice(p, p // 2, replace=False)].sum(axis=1) + rng.standard_normal(1000))


def _noise(rng: Generator, p: int) -> Data:
    """Independent columns and no signal."""
    return Data(rng.standard_normal((100, p)), rng.standard_normal(100))


def _toeplitz(rng: Generator, p: int, n: int, rho: float, count: int, snr: float) -> Data:
    X, correlation = _correlated(rng, n, p, rho)
    beta = _spaced(p, count)
    return Data(X, X @ beta + np.sqrt(beta @ correlation @ beta / snr) * rng.standard_normal(n))


def _lowrank(rng: Generator, p: int) -> Data:
    """Five common factors carry about 80% of each column's variance."""
    X = rng.standard_normal((500, 5)) @ rng.standard_normal((5, p)) / np.sqrt(5) + 0.5 * rng.standard_normal((500, p))
    return Data(X, _noisy(rng, X @ _spaced(p, 10), snr=3))


def _skewed(rng: Generator, p: int) -> Data:
    """Correlated log-normal columns, then their squares and products, not centred."""
    mains = (isqrt(8 * p + 8) - 1) // 2  # the fewest that give p columns
    base = np.exp(0.5 * _correlated(rng, 500, mains, 0.5)[0]).T
    products = (a * b for a, b in combinations_with_replacement(base, 2))
    X = np.column_stack([*base, *islice(products, p - mains)])
    return Data(X, _noisy(rng, X / X.std(axis=0) @ _spaced(p, 10), snr=3))


def _uncentred(rng: Generator, p: int) -> Data:
    """Like temperatures or years: columns whose means are 1 to 100 times their spread, and their raw products."""
    mains = (isqrt(8 * p + 8) - 1) // 2
    base = (_correlated(rng, 400, mains, 0.5)[0] + 10 ** rng.uniform(0, 2, mains)).T
    products = (a * b for a, b in combinations_with_replacement(base, 2))
    X, centred = np.column_stack([*base, *islice(products, p - mains)]), base - base.mean(axis=1, keepdims=True)
    return Data(X, _noisy(rng, centred[::2].sum(axis=0) + 0.4 * (centred[:-1] * centred[1:]).sum(axis=0), snr=3))


def _dummies(rng: Generator, p: int) -> Data:
    """An indicator for every level of four factors, in half of the columns, as a table is often coded."""
    levels = 2 + rng.multinomial(max(p // 2 - 8, 0), [0.5, 0.25, 0.15, 0.1])
    indicators = [np.eye(count)[rng.choice(count, 500, p=rng.dirichlet(np.full(count, 5)))] for count in levels]
    X = np.hstack([*indicators, _correlated(rng, 500, p, 0.5)[0]])[:, :p]
    return Data(X, _noisy(rng, X @ _spaced(p, 10), snr=1))


def _factor(rng: Generator, p: int) -> Data:
    """Correlated terms, of which three in eight are cut into four-level factors."""
    latent = _correlated(rng, 500, p, 0.7)[0]
    y = _noisy(rng, latent @ _spaced(p, 10), snr=1)
    factors = set(rng.choice(p, 3 * p // 8, replace=False))
    columns, groups = [], {}
    for term, values in enumerate(latent.T):
        if term in factors:
            level = np.digitize(values, np.quantile(values, [0.25, 0.5, 0.75]))
            groups[f"factor{term}"] = list(range(len(columns), len(columns) + 3))
            columns += [level == 1, level == 2, level == 3]
        else:
            columns.append(values)
    return Data(np.column_stack(columns).astype(float), y, groups)


FAMILIES: dict[str, Callable[[Generator, int], Data]] = {
    "half": _half,
    "noise": _noise,
    "toep": partial(_toeplitz, n=500, rho=0.7, count=10, snr=1),
    "wide": partial(_toeplitz, n=100, rho=0.5, count=5, snr=2),
    "tall": partial(_toeplitz, n=20000, rho=0.9, count=10, snr=5),
    "lowrank": _lowrank,
    "skewed": _skewed,
    "factor": _factor,
    "uncentred": _uncentred,
    "dummies": _dummies,
}


def split_name(name: str) -> tuple[str, int] | None:
    """The family and the number of terms of a synthetic problem; None for any other name."""
    match = re.fullmatch(rf"({'|'.join(FAMILIES)})([1-9]\d*)", name)
    return (match[1], int(match[2])) if match else None


def generate(family: str, p: int, seed: int | None = None) -> Data:
    """A draw from a family. The default seed is p."""
    return FAMILIES[family](np.random.default_rng(p if seed is None else seed), p)


def read(path: Path, response: str | None = None) -> Data:
    """The complete rows of a file, with text columns as groups of dummies. By default the response comes first."""
    import pandas as pd

    from fastsubset._cli._reader import Settings, open_table

    with open_table(str(path), Settings()) as table:
        frame = pd.concat(table.chunks(table.names)).dropna()
    response = response or frame.columns[0]
    if response not in frame.select_dtypes("number"):
        raise ValueError(f"{path} has no numeric column {response!r} to be the response.")
    y = frame.pop(response)
    blocks, groups = [np.empty((len(y), 0))], {}
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            column = pd.get_dummies(column, drop_first=True)
            start = sum(block.shape[1] for block in blocks)
            if column.shape[1] > 1:
                groups[name] = list(range(start, start + column.shape[1]))
        blocks.append(column.to_numpy(float).reshape(len(y), -1))
    return Data(np.hstack(blocks), y.to_numpy(), groups)
