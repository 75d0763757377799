"""What chains of any family are told about the modes, and what they add to that."""

from itertools import combinations

import numpy as np

from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._kernels.averaging.layout import Atlas

from .modes import REACH
from .traces import Bits, Visits, as_keys, pack

_MOST_MODELS = 50_000
_MOST_JUMPS = 2000
_SLACK = 4.0  # draws by which a model may fall short of half its due, by chance


def no_atlas() -> Atlas:
    return Atlas(0, np.zeros((0, 1), np.uint8), np.zeros(0), 0, np.zeros(1, np.int64), np.zeros(0, np.int64))


def spread_out(which: Bools, scores: Floats, count: int) -> Bools:
    """Of models that are best first: the best, and then each time the good one furthest from those already chosen."""
    which, chosen = which[scores <= scores[0] + REACH], [0]
    distance = np.full(len(which), which.shape[1])
    while len(chosen) < count:
        distance = np.minimum(distance, np.count_nonzero(which != which[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return which[chosen]


class Guide:
    """It keeps the atlas. Chains that share a fixed one are independent, and each keeps the models' weights."""

    def __init__(self, which: Bools, scores: Floats) -> None:
        """From a survey's models, best first."""
        self._bits, self._scores = pack(which[:0]), scores[:0]
        self._jumps: dict[bytes, Ints] = {}
        for rival in which[1:]:
            self._add_jump(rival != which[0], which[0])
        self._add_models(pack(which), scores)

    @property
    def atlas(self) -> Atlas:
        cumulative, jumps = np.cumsum(np.exp((self._scores.min() - self._scores) / 2)), list(self._jumps.values())
        starts, changes = np.cumsum([0, *map(len, jumps)]), np.concatenate([np.zeros(0, np.int64), *jumps])
        return Atlas(len(cumulative), self._bits, cumulative / cumulative[-1], len(jumps), starts, changes)

    def learn(self, visits: Visits, shares: Floats) -> None:
        """Add the models drawn, and jumps between the chains whose `shares` of some terms are far apart."""
        self._add_models(visits.bits, visits.scores)
        for one, other in combinations(shares, 2):
            self._add_jump(np.abs(one - other) > 0.5, one > other)

    def shortfall(self, visits: Visits) -> float:
        """The weight that chains failed to give to models which they met, but which are not in the atlas.

        Chains can agree and all be late to a narrow peak. The draws of the known models say how often it was due.
        """
        counts, known = visits.counts.sum(axis=0), np.isin(as_keys(visits.bits), as_keys(self._bits))
        least = self._scores.min()
        weights = np.exp(np.minimum((least - visits.scores[~known]) / 2, 600))
        due = weights * (counts[known].sum() / np.exp((least - self._scores) / 2).sum())
        lacking = np.maximum(due - 2 * counts[~known] - _SLACK, 0.0).sum()
        return float(lacking / (lacking + counts.sum()))

    def _add_models(self, bits: Bits, scores: Floats) -> None:
        bits, scores = np.concatenate([self._bits, bits]), np.append(self._scores, scores)
        rows = np.unique(as_keys(bits), return_index=True)[1]
        rows = rows[np.sort(np.argsort(scores[rows], kind="stable")[:_MOST_MODELS])]
        self._bits, self._scores = bits[rows], scores[rows]

    def _add_jump(self, differing: Bools, held: Bools) -> None:
        terms = np.flatnonzero(differing)
        if len(terms) > 1 and len(self._jumps) < _MOST_JUMPS:
            changes = 2 * terms + (held[terms] ^ held[terms[0]])  # either end names the same jump
            self._jumps[changes.tobytes()] = changes
