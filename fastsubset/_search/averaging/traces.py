"""The draws of several chains, and how far they can be trusted. Nothing here depends on the family."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsubset._core.findings import SAMPLE, Drawn
from fastsubset._core.problem import Bools, Floats, Ints, Models

Bits = NDArray[np.uint8]  # a row of packed terms for each model

CHAINS = 16
RHAT = 1.01  # the most that converged chains may have (Vehtari and others, 2021)
LEAST_DRAWS = 500  # per chain
_KEPT = 8 * SAMPLE // CHAINS  # draws of one chain, beyond which every other one is forgotten
_CELLS = 1 << 22  # or beyond so many terms in all of them
_REPEATS = 25  # draws of models that other chains drew too, which give the total weight to about a fifth


def pack(which: Bools) -> Bits:
    """With a spare bit, so that no row is empty."""
    bits = np.zeros((len(which), which.shape[1] // 8 + 1), np.uint8)
    bits[:, : (which.shape[1] + 7) // 8] = np.packbits(which, axis=1)
    return bits


def as_keys(bits: Bits) -> NDArray[Any]:
    """One item for each row. They sort as the rows do."""
    return bits.view(f"V{bits.shape[1]}")[:, 0]


class Judgement(NamedTuple):
    error: Floats  # per term: the Monte Carlo standard error of its inclusion
    rhat: float
    converged: bool


class Visits(NamedTuple):
    """The distinct models among evenly spaced draws."""

    bits: Bits
    models: Models
    scores: Floats
    counts: Ints  # two rows: of the draws by each half of the chains

    @property
    def drawn(self) -> Drawn:
        return Drawn(self.models, self.counts.sum(axis=0) / self.counts.sum())

    def reference(self) -> float:
        """The score of a model that would weigh as much as all the models together."""
        log_weights, (first, second) = -self.scores / 2, self.counts
        log_sum = np.logaddexp.reduce
        repeats = first[second > 0].sum() + second[first > 0].sum()
        if not (first.any() and second.any()):
            total = -math.inf
        elif repeats >= _REPEATS:  # the share of one half's draws among the other's models is those models' weight
            known = [
                log_sum(log_weights[one > 0]) + math.log(other.sum()) for one, other in (self.counts, (second, first))
            ]
            total = log_sum(known) - math.log(repeats)
        else:  # the mean of any density over the weight is one over the total (Gelfand and Dey, 1994)
            total = -log_sum([self._log_mean_ratio(first, second), self._log_mean_ratio(second, first)]) + math.log(2)
        return float(-2 * max(total, log_sum(log_weights)))

    def _log_mean_ratio(self, fitted: Ints, counts: Ints) -> float:
        """The density holds each term independently, as often as the `fitted` draws do."""
        which, rows = self.models.which, counts > 0
        shares = (np.einsum("i,ij->j", fitted, which) + 1 / which.shape[1]) / (fitted.sum() + 2 / which.shape[1])
        density = np.einsum("ij,j->i", which[rows], np.log(shares / (1 - shares))) + np.log1p(-shares).sum()
        return float(np.logaddexp.reduce(density + self.scores[rows] / 2 + np.log(counts[rows] / counts.sum())))


class Trace:
    """One thread at a time adds to each chain's part."""

    def __init__(self, movable: Bools, score: Callable[[Models], Floats]) -> None:
        self._movable, self._score = movable, score
        self.draws, self._counts = np.zeros(CHAINS, np.int64), np.zeros((CHAINS, len(movable)))
        self._history: list[tuple[Ints, Floats]] = []  # those two at each judgement
        self._kept: list[list[tuple[Bits, Ints, Floats]]] = [[] for _ in range(CHAINS)]
        self._spacing, self._most = [1] * CHAINS, min(_KEPT, _CELLS // (len(movable) + 1))

    @property
    def shares(self) -> Floats:
        """Chains that have drawn, by terms."""
        return np.asarray(self._counts[self.draws > 0] / self.draws[self.draws > 0, None])

    def add(self, chain: int, models: Models) -> None:
        kept, spacing = self._kept[chain], self._spacing[chain]
        rows = slice(-self.draws[chain] % spacing, None, spacing)
        kept.append((pack(models.which[rows]), models.size[rows], models.deviance[rows]))
        self._counts[chain] += models.which.sum(axis=0)
        self.draws[chain] += len(models.size)
        if self.draws[chain] // spacing > self._most:
            bits, size, rss = (np.concatenate(part)[::2] for part in zip(*kept, strict=True))
            kept[:], self._spacing[chain] = [(bits, size, rss)], 2 * spacing

    def visits(self) -> Visits:
        parts = [
            (*part, np.full(len(part[0]), chain // 2 % 2)) for chain in range(CHAINS) for part in self._kept[chain]
        ]
        bits, size, rss, half = map(np.concatenate, zip(*parts, strict=True))
        _, rows, places = np.unique(as_keys(bits), return_index=True, return_inverse=True)
        models = Models(
            np.unpackbits(bits[rows], axis=1, count=len(self._movable)).view(np.bool_), size[rows], rss[rows]
        )
        counts = np.array([np.bincount(places[half == side], minlength=len(rows)) for side in (0, 1)])
        return Visits(bits[rows], models, self._score(models), counts)

    def judge(self, tolerance: float) -> Judgement:
        """The error is from the spread of the chains, and at least that of so many independent draws."""
        shares, total = self.shares, self.draws.sum()
        pooled = (self._counts.sum(axis=0) + 1) / (total + 2)
        spread = shares.std(axis=0, ddof=1) / math.sqrt(len(shares)) if len(shares) > 1 else 0.5
        error, rhat = np.maximum(spread, np.sqrt(pooled * (1 - pooled) / total)) * self._movable, self._rhat()
        self._history.append((self.draws.copy(), self._counts.copy()))
        converged = self.draws.min() >= LEAST_DRAWS and rhat <= RHAT and error.max(initial=0.0) <= tolerance
        return Judgement(error, rhat, bool(converged))

    def _rhat(self) -> float:
        """Each chain is split in two, so that a drift shows as well."""
        earlier = [(draws, counts) for draws, counts in self._history if ((draws > 0) & (draws < self.draws)).all()]
        if not earlier:
            return math.inf
        early, before = min(earlier, key=lambda record: abs(2 * record[0].sum() - self.draws.sum()))
        shares = np.vstack([before / early[:, None], (self._counts - before) / (self.draws - early)[:, None]])
        within = np.maximum((shares * (1 - shares)).mean(axis=0), 1 / self.draws.sum())
        return math.sqrt(1 + (shares.var(axis=0, ddof=1) / within).max(initial=0.0))
