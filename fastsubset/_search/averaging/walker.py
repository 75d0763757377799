"""The part of the sampler that is particular to least squares."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from fastsubset._core.clock import halt_flag
from fastsubset._core.findings import Pooled
from fastsubset._core.problem import Floats, Models
from fastsubset._criteria import scores_of
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.averaging.chain import run_chain
from fastsubset._kernels.averaging.layout import Atlas, Chain, Sums
from fastsubset._kernels.averaging.workspace import new_block, new_draws, new_screen, new_sums, new_swept
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._kernels.tree.layout import FREE

from .listed import Adder
from .pooling import Target, coefficients, pool_sums
from .traces import CHAINS, LEAST_DRAWS

_SLICE = 2e7  # rough nanoseconds
_ALWAYS_SWEPT, _MOST_SWEPT = 300, 1200  # columns


class LinearWalker:
    def __init__(self, target: Target, best: Models, threads: int) -> None:
        problem, largest, swept = target.problem, target.sizes[-1], _suits_sweeps(target, int(best.size[0]))
        terms, columns, weighting = pack_terms(problem), pack_columns(problem, gram=swept), target.weighting()
        self.threads, self.movable = min(threads, CHAINS), root_state(problem) == FREE
        self.thinning = max((8 if swept else 3) * int(self.movable.sum()), 1)
        self._target, self._terms, self._centre = target, terms, Fitter(terms, columns, 1.0).slopes(best.which[:1])[0]
        self._columns, self._weighting = columns, weighting
        self._factors = [new_factor(columns) for _ in range(self.threads)]
        self._scratch = [(new_block(columns, largest), new_screen(columns, largest)) for _ in range(self.threads)]
        self._adders = [Adder(target, terms, columns) for _ in range(self.threads)]
        self._swept = [new_swept(terms, columns, swept) for _ in range(CHAINS)]

    def score(self, models: Models) -> Floats:
        return scores_of(self._target.rule, models)

    def advance(self, thread: int, number: int, chain: Chain, atlas: Atlas, heat: float, most: int) -> Models:
        draws = new_draws(self._terms, min(most, 4 * LEAST_DRAWS))
        shared = self._terms, self._columns, self._factors[thread]._replace(halt=halt_flag()), self._weighting
        made = run_chain(*shared, *self._scratch[thread], self._swept[number], chain, atlas, draws, heat, _SLICE)
        return Models(
            draws.which[:made].view(np.bool_), draws.size[:made], draws.rss[:made] * self._target.problem.total
        )

    def new_totals(self) -> "_Totals":
        sums = [new_sums(self._terms, self._centre, 0) for _ in range(CHAINS)]
        shared = [own._replace(second=sums[chain % self.threads].second) for chain, own in enumerate(sums)]
        return _Totals(self._target, self._adders, shared)


class _Totals:
    """Every draw weighs 1, so no sum is ever rescaled, and the chains of one thread can share their largest."""

    def __init__(self, target: Target, adders: list[Adder], sums: list[Sums]) -> None:
        self._target, self._adders, self._sums = target, adders, sums

    def add(self, thread: int, chain: int, models: Models) -> int:
        return self._adders[thread].add(self._sums[chain], models.which, np.zeros(len(models.size)))

    def pool(self) -> tuple[Pooled, Floats]:
        parts = [sums for sums in self._sums if sums.totals["models"][0]]
        slopes = np.array([sums.centre + sums.first[:-1] / sums.totals["weight"] for sums in parts])
        return pool_sums(self._target, parts)[0], coefficients(self._target, slopes)


def _suits_sweeps(target: Target, size: int) -> bool:
    """Whether sweeps are cheaper than QR near this size, keep the weights' digits, and can meet no dependence."""
    problem, count = target.problem, target.problem.columns
    if count > min(max(_ALWAYS_SWEPT, size**2 / 2), _MOST_SWEPT) or len(problem.factor) <= count:
        return False
    inverse, singular = dtrtri(problem.factor[: count + 1])
    with np.errstate(over="ignore", invalid="ignore"):
        amplification = np.sum(inverse**2)  # at least 1 over the least eigenvalue of the Gram matrix of [X y]
        independent = amplification * (1e4 * problem.noise.max(initial=0.0)) ** 2 < 1
    return bool(not singular and independent and amplification < target.amplification)
