"""The chains of a least-squares surrogate."""

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._fitting.rank import Fitter
from fastsubset._fitting.signs import with_right_signs
from fastsubset._kernels.averaging.layout import Atlas
from fastsubset._kernels.averaging.workspace import new_chain
from fastsubset._search.averaging.pooling import Target
from fastsubset._search.averaging.walker import LinearWalker


class Paths:
    """The surrogate's chains."""

    def __init__(self, target: Target, best: Models, threads: int) -> None:
        self._target, self._walker = target, LinearWalker(target, best, threads)
        self._fitters = [Fitter.of(target.problem) for _ in range(threads)]

    def score(self, thread: int, which: Bools) -> float:
        models = with_right_signs(self._target.problem, self._fitters[thread].valid(which[None]))
        allowed = len(models.size) and models.size[0] in self._target.sizes
        return float(self._walker.score(models)[0]) if allowed else np.inf

    def unsigned_scores(self, thread: int, which: Bools) -> Floats:
        """Finite ones, whether or not the models count."""
        return np.minimum(self._walker.score(self._fitters[thread].fit(which, check=False)[0]), 1e100)

    def lay(
        self, thread: int, number: int, start: Bools, length: int, atlas: Atlas, heat: float, rng: np.random.Generator
    ) -> tuple[Bools, Floats, float]:
        """The path's other models, their scores, and the work. The atlas's weights are not the surrogate's."""
        walker, atlas, parts, work = self._walker, atlas._replace(models=0), [], 0.0
        before = int(rng.integers(length + 1))
        for left in (before, length - before):
            chain = new_chain(start, walker.movable, walker.thinning, rng.integers(2**64, dtype=np.uint64))
            while left:
                parts.append(walker.advance(thread, number, chain, atlas, heat, left))
                left -= len(parts[-1].size)
                check()
            work += float(chain.status["work"][0])
        models = Models.join(parts)
        return models.which, walker.score(models), work
