"""Who is at risk at each event, and Efron's partial likelihood and hazard at given values of the linear predictor."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import stripes
from fastsubset._core.problem import Floats, Ints, Rows

_SAME_TIME = 1e-12  # times within this share of each other differ only by rounding
_LISTED = 32  # the terms of a tie that are taken one by one
_NODES = 10  # of the quadrature for each doubling after those, which is exact to rounding
_APART = 80.0  # a log of a sum that is so much lower adds nothing
_GATHERING = 64  # makes a stripe of rows short enough to stay in the cache


class Hazards(NamedTuple):
    """Logs, at a linear predictor of 0."""

    by_time: Floats  # per block of events: the cumulative hazard
    by_row: Floats  # what the row has been exposed to


class RiskSets(NamedTuple):
    """The rows that are in some risk set: by stratum, then by falling time, and with the censored first.

    A block is a censored row, or the events of one time. Those have one draw for each term of Efron's sum.
    """

    order: Ints  # per row: its place among the caller's
    strata: Ints
    times: Floats
    events: Floats
    weights: Floats  # times the frequencies
    starts: Ints  # per block, and then the end
    owners: Ints  # per draw: its block,
    fractions: Floats  # how much of the block is still at risk,
    shares: Floats  # and its weight

    @classmethod
    def of(cls, rows: Rows) -> "RiskSets":
        assert rows.times is not None
        strata, times = np.zeros(len(rows.y), np.int64) if rows.strata is None else rows.strata, _merged(rows.times)
        earliest = np.full(strata.max() + 1, np.inf)
        np.minimum.at(earliest, strata, np.where(rows.y > 0, times, np.inf))
        order = np.lexsort((rows.y, -times, strata))
        order = order[(times >= earliest[strata])[order]]
        strata, times, events, counts = strata[order], times[order], rows.y[order], rows.frequencies[order]
        weights, tied = rows.weights[order] * counts, np.zeros(len(order), np.bool_)
        tied[1:] = (events[:-1] > 0) & (np.diff(times) == 0) & (np.diff(strata) == 0)
        starts = np.flatnonzero(~tied)
        owners, fractions, shares = _draws(np.add.reduceat(counts * events, starts))
        shares *= np.add.reduceat(weights, starts)[owners]
        return cls(order, strata, times, events, weights, np.append(starts, len(order)), owners, fractions, shares)

    @property
    def deaths(self) -> Floats:
        """Per block: the weight of its events."""
        return np.add.reduceat(self.weights * self.events, self.starts[:-1])

    @property
    def event_rows(self) -> Ints:
        """The first row of each block of events."""
        return self.starts[:-1][self.deaths > 0]

    @property
    def saturated(self) -> float:
        """The limit of -2 log L as each event's risk leaves those of all the survivors behind."""
        return 2 * float(self.shares @ np.log(self.fractions * self.deaths[self.owners]))

    def loss(self, eta: Floats) -> float:
        """-2 log L. Here and below, `eta` is in these rows' order and has the offset."""
        eta = eta - eta[:1]
        return 2 * float(self.shares @ self._log_risks(eta) - (self.weights * self.events) @ eta)

    def hazards(self, eta: Floats) -> Hazards:
        """A tied event is exposed to only a part of the hazard at its own time."""
        steps, firsts = np.log(self.shares) - self._log_risks(eta), np.flatnonzero(np.diff(self.owners, prepend=-1))
        blocks, jumps, own = self.owners[firsts], *np.full((2, len(self.starts) - 1), -np.inf)
        jumps[blocks] = np.logaddexp.reduceat(steps, firsts)
        own[blocks] = np.logaddexp.reduceat(steps + np.log(self.fractions), firsts)
        before = _logs_before(jumps[::-1], self.strata[self.starts[-2::-1]])[::-1]
        return Hazards(np.logaddexp(before, jumps)[blocks], np.repeat(np.logaddexp(before, own), np.diff(self.starts)))

    def centred(self, X: Floats) -> Floats:
        """These rows of X, less their stratum's mean. What is constant there becomes exactly 0."""
        begins = np.diff(self.strata, prepend=-1) != 0
        groups, origins = np.cumsum(begins) - 1, X[self.order[begins]]
        shares = self.weights / np.bincount(groups, self.weights)[groups]
        values, means = np.empty((len(groups), X.shape[1])), np.zeros_like(origins)
        for part in stripes(len(values), _GATHERING * X.shape[1]):
            np.subtract(X[self.order[part]], origins[groups[part]], out=values[part])
            firsts = np.flatnonzero(np.diff(groups[part], prepend=-1))
            means[groups[part][firsts]] += np.add.reduceat(values[part] * shares[part, None], firsts)
        for part in stripes(len(values), _GATHERING * X.shape[1]):
            values[part] -= means[groups[part]]
        return values

    def _log_risks(self, eta: Floats) -> Floats:
        """Per draw."""
        inside = np.logaddexp.reduceat(eta + np.log(self.weights), self.starts[:-1])
        others = _logs_before(inside, self.strata[self.starts[:-1]])
        return np.asarray(np.logaddexp(others[self.owners], inside[self.owners] + np.log(self.fractions)))


def _merged(times: Floats) -> Floats:
    """Each time as the least of those that it ties with."""
    distinct, places = np.unique(times, return_inverse=True)
    apart = np.diff(distinct, prepend=-np.inf) > _SAME_TIME * distinct
    return np.asarray(distinct[apart][np.cumsum(apart) - 1][places])


def _logs_before(logs: Floats, strata: Ints) -> Floats:
    """The log of the sum of the earlier entries of each one's stratum. Later strata are lifted clear of the others."""
    if not len(logs):
        return logs
    begins, before = np.diff(strata, prepend=-1) != 0, np.empty(len(logs))
    lift = (np.cumsum(begins) - 1) * (np.ptp(logs[logs > -np.inf]) + _APART)
    before[1:] = (np.logaddexp.accumulate(logs + lift) - lift)[:-1]
    before[begins] = -np.inf
    return before


def _draws(counts: Floats) -> tuple[Ints, Floats, Floats]:
    """Of m tied events, m, m - 1, ... are still at risk, each time with 1 / m of their weight.

    If m is not whole, the last draw has only what is left.
    """
    whole = np.ceil(counts)
    listed = np.minimum(whole, _LISTED).astype(np.int64)
    blocks = np.repeat(np.arange(len(counts)), listed)
    parts = [(blocks, np.arange(len(blocks)) - (np.cumsum(listed) - listed)[blocks] + 0.0, np.ones(len(blocks)))]
    for block in np.flatnonzero(whole > _LISTED).tolist():
        first = _LISTED
        while first < whole[block]:
            nodes, sizes = _quadrature(min(first, int(whole[block]) - first))
            parts.append((np.full(len(nodes), block), first + nodes, sizes))
            first *= 2
    blocks, places, sizes = map(np.concatenate, zip(*parts, strict=True))
    left, order = places + (counts - (whole - 1))[blocks], np.argsort(blocks, kind="stable")
    return blocks[order], (left / counts[blocks])[order], (sizes * np.minimum(left, 1.0) / counts[blocks])[order]


@lru_cache(maxsize=4096)
def _quadrature(count: int) -> tuple[Floats, Floats]:
    """Gauss's, for a sum over 0 to count - 1, from the recurrence of the discrete Chebyshev polynomials."""
    k = np.arange(1.0, min(count, _NODES))
    nodes, vectors = np.linalg.eigh(np.diag(k / 2 * np.sqrt((float(count) ** 2 - k**2) / (4 * k**2 - 1)), -1))
    return nodes + (count - 1) / 2, count * vectors[0] ** 2
