"""The coefficients that the dummies of large factors in `include` would have had, from the factors' effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastsubset._core.problem import Floats, Ints
from fastsubset._input import Encoder
from fastsubset._input.design.absorbed import LevelEffects, level_starts


@dataclass(frozen=True)
class Included:
    """Each coefficient is a sum of a few levels' effects on the response, less the same on the columns times slopes."""

    places: Ints  # among the intercept and the columns of the whole design
    levels: Ints  # whose dummies those are
    aliased: Ints  # places of the dummies that those before them determine
    sums: Any  # those in `places` by levels, sparse
    effects: LevelEffects
    first: int  # the levels of the first factor

    @classmethod
    def of(cls, encoder: Encoder) -> "Included":
        """In each linked group of levels, one of the second factor has no coefficient: its reference, or the last."""
        whole, effects, starts = encoder.shown, encoder.level_effects, level_starts(encoder.absorbed)
        assert effects is not None
        first, count = int(starts[1]), int(starts[-1])
        places = np.full(count, -1)  # of each level's dummy
        terms = np.flatnonzero(~encoder.kept)
        for term, stop in zip(terms.tolist(), starts[-len(terms) :].tolist(), strict=True):
            own = np.arange(whole.starts[term], whole.starts[term + 1])
            places[stop - len(own) : stop] = own + 1

        sums, anchors = sparse.eye_array(count, format="csr"), np.zeros(0, np.int64)
        if first < count:
            groups, last = effects.groups[0], np.zeros(count, np.int64)
            np.maximum.at(last, groups, np.arange(count))
            last[groups[first]] = first if places[first] < 0 else last[groups[first]]
            anchors, signs = np.unique(last[groups]), np.where(np.arange(count) < first, 1.0, -1.0)
            sums = sums + sparse.csr_array((signs, (np.arange(count), last[groups])), shape=sums.shape)
        if encoder.has_intercept:  # it stands for the first level, from which the others of its factor are counted
            later = np.arange(1, first)
            sums = sums - sparse.csr_array((np.ones(len(later)), (later, 0 * later)), shape=sums.shape) @ sums
            places[0] = 0
        aliased = places[anchors]
        places[anchors] = -1
        fitted = np.flatnonzero(places >= 0)
        return cls(places[fitted], fitted, aliased[aliased >= 0], sums[fitted], effects, first)

    @cached_property
    def explained(self) -> Floats:
        """Coefficients by the columns of [X y]: each column's own fit on the factors."""
        counts = self.sums[:, : self.first].sum(axis=1)
        return np.asarray(self.sums @ self.effects.values + np.outer(counts, self.effects.centre))

    @cached_property
    def unit_variance(self) -> Floats:
        """That of those fits, if the error variance were 1. They are independent of the slopes."""
        leverages = self.effects.leverages
        return np.full(len(self.places), np.nan) if leverages is None else leverages.of(self.sums)

    def coefficients(self, slopes: Floats) -> Floats:
        return self.explained[:, -1] - self.explained[:, :-1] @ slopes
