"""How often the 95% intervals of the chosen terms cover, and how long they are beside the usual ones."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import fastsubset as fs

from .tables import markdown

EFFECTS = {"none": 0.0, "weak": 2.0, "strong": 10.0}  # of every third column, in standard errors were it alone
CRITERIA = ("aic", "bic")


class Setup(NamedTuple):
    family: str
    rows: int
    columns: int
    share: float = 1.0  # of the intervals asked for, since some take longer


SETUPS = {
    "small": Setup("gaussian", 30, 10),
    "medium": Setup("gaussian", 100, 10),
    "large": Setup("gaussian", 1000, 40, 0.25),
    "logistic": Setup("binomial", 300, 10, 0.25),
    "poisson": Setup("poisson", 150, 10, 0.25),
    "cox": Setup("cox", 200, 10, 0.25),
}
_INFORMATION = {"gaussian": 1.0, "binomial": 0.25, "poisson": 1.0, "cox": 0.75}  # of a row, without effects


class Coverage(NamedTuple):
    intervals: int
    covered: float
    usual: float  # the share that the unadjusted ones cover
    median: float  # length, in multiples of the unadjusted one
    longest: float  # its 95th percentile


def draw(family: str, X: np.ndarray, eta: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A response, and the information about the slopes at their true values."""
    if family == "cox":
        death, censoring = rng.exponential(np.exp(-eta)), rng.exponential(3.0, len(eta))
        times, events = np.minimum(death, censoring), death < censoring
        shares = (times >= times[events, None]) * np.exp(eta)  # of each row, in each event's risk set
        shares /= shares.sum(axis=1, keepdims=True)
        return np.column_stack([times, events]), X.T * shares.sum(axis=0) @ X - (shares @ X).T @ (shares @ X)
    if family == "gaussian":
        y, weights = rng.normal(eta), np.ones(len(eta))
    elif family == "binomial":
        mean = 1 / (1 + np.exp(-eta))
        y, weights = rng.binomial(1, mean), mean * (1 - mean)
    else:
        y, weights = rng.poisson(np.exp(eta)), np.exp(eta)
    centred = X - np.average(X, axis=0, weights=weights)
    return y, centred.T * weights @ centred


def measure(setup: Setup, effect: str, criterion: str, intervals: int, seed: int, threads: int | None) -> Coverage:
    """Draw data sets until their winners have had so many slopes."""
    family, n, p, _ = setup
    rng = np.random.default_rng([seed, n, list(EFFECTS).index(effect), CRITERIA.index(criterion)])
    mixing = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p)))).T
    slopes = np.resize([1, 0, 0, -1, 0, 0], p) * EFFECTS[effect] / np.sqrt(n * _INFORMATION[family])
    rows: list[tuple[bool, bool, float]] = []
    while len(rows) < intervals:
        X = rng.standard_normal((n, p)) @ mixing
        y, information = draw(family, X, X @ slopes, rng)
        model = fs.select(X, y, criterion, family=family, threads=threads).best()
        if held := list(model.terms):
            # Exact for least squares, and for any model that holds every real term; otherwise to first order.
            target = np.linalg.solve(information[np.ix_(held, held)], information[held] @ slopes)
            ends = np.array([model.intervals().to_numpy(), model.unadjusted.to_numpy()[:, -2:]])[:, -len(held) :]
            lower, upper = ends.transpose(2, 0, 1)
            rows += zip(*(lower <= target) & (target <= upper), np.divide(*upper - lower), strict=True)
    covered, usual, lengths = np.array(rows).T
    return Coverage(len(rows), covered.mean(), usual.mean(), *np.quantile(lengths, [0.5, 0.95]))


def report(names: Iterable[str], intervals: int, seed: int, threads: int | None) -> str:
    rows = []
    for setup, criterion in product(map(SETUPS.__getitem__, names), CRITERIA):
        cells = [measure(setup, effect, criterion, round(intervals * setup.share), seed, threads) for effect in EFFECTS]
        rows.append(
            [
                f"{setup.family}, {setup.rows:,} × {setup.columns}",
                criterion.upper(),
                *(f"{100 * one.covered:.1f} ({100 * one.usual:.0f})" for one in cells),
                *(f"{one.median:.2f} ({one.longest:.1f})" for one in cells),
            ]
        )
    header = ["Family, rows × columns", "By", *(f"{what}: {one}" for what in ("Covers", "Length") for one in EFFECTS)]
    return markdown(header, rows)
