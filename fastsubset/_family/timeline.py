"""The times of the events, on which every model's baseline hazard is kept."""

from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Ints

from .risk_sets import RiskSets

_KNOTS = 128


class Timeline(NamedTuple):
    """By stratum, then by falling time. A baseline is the log of the cumulative hazard: at each, or at the knots."""

    strata: Ints
    times: Floats
    null: Floats  # the baseline of the model without terms
    knots: Ints

    @classmethod
    def of(cls, sets: RiskSets, offset: Floats) -> "Timeline":
        """Knots are closer at both ends of a stratum, where there are few events so far or few rows left."""
        strata = sets.strata[sets.event_rows]
        firsts = np.flatnonzero(np.diff(strata, prepend=-1))
        sizes = np.diff(firsts, append=len(strata))
        first, size = np.repeat(firsts, sizes), np.repeat(sizes, sizes)
        place = np.arange(len(strata)) - first + 1
        odds = np.log(place / (size + 1 - place))
        step = np.floor(odds * _KNOTS / (2 * np.log(size + 1)))
        knots = np.flatnonzero((place == 1) | (place == size) | (np.diff(step, prepend=0) != 0))
        return cls(strata, sets.times[sets.event_rows], sets.hazards(offset[sets.order]).by_time, knots)

    def places(self, strata: Ints, times: Floats) -> Ints:
        """Strata by times: the latest event up to then, or -1."""
        places = np.empty((len(strata), len(times)), np.int64)
        for row, (first, stop) in enumerate(np.searchsorted(self.strata, strata[:, None] + [0, 1])):
            found = first + np.searchsorted(-self.times[first:stop], -times)
            places[row] = np.where(found < stop, found, -1)
        return places

    def read(self, baseline: Floats, places: Ints) -> Floats:
        """Between two knots, a baseline is taken as linear in that of the model without terms."""
        if len(baseline) == len(self.times):
            return np.where(places < 0, -np.inf, baseline[places])
        after = np.searchsorted(self.knots, places)
        before = after - (self.knots[after] != places)
        start, end = self.null[self.knots[before]], self.null[self.knots[after]]
        share = (self.null[places] - start) / np.where(end == start, 1.0, end - start)
        return np.where(places < 0, -np.inf, baseline[before] + share * (baseline[after] - baseline[before]))
