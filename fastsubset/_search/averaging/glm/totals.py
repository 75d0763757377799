"""The moments of the draws of a family that needs the rows."""

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.findings import Pooled
from fastsubset._core.problem import Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._search.averaging.traces import CHAINS, as_keys, pack

from .tally import Tally, pool_tallies

_PEAK = 20.0  # above the log of any count of draws in a batch


class GlmTotals:
    """Draws wait until there are enough to be worth a batch of fits."""

    def __init__(self, problem: GlmProblem, centre: Floats, threads: int, waiting: int) -> None:
        self._tallies, self._most = [Tally(problem, centre, _PEAK) for _ in range(threads)], waiting
        for chain in range(threads, CHAINS):
            self._tallies.append(Tally(problem, centre, _PEAK, self._tallies[chain % threads]))
        self._waiting = [no_models(problem)] * CHAINS

    def add(self, thread: int, chain: int, models: Models) -> int:
        self._waiting[chain] = Models.join([self._waiting[chain], models])
        if len(self._waiting[chain].size) > self._most:
            self._flush(chain)
        return len(models.size)

    def pool(self) -> tuple[Pooled, Floats]:
        for chain in range(CHAINS):
            self._flush(chain)
        parts = [tally for tally in self._tallies if tally.weight]
        return pool_tallies(parts)[0], np.array([tally.mean for tally in parts])

    def _flush(self, chain: int) -> None:
        models = self._waiting[chain]
        _, rows, counts = np.unique(as_keys(pack(models.which)), return_index=True, return_counts=True)
        self._tallies[chain].fit_and_add(models.take(rows), np.log(counts))
        self._waiting[chain] = models.take(rows[:0])
