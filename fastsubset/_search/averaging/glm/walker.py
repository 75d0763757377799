"""The part of the sampler that is particular to the families that need the rows.

An exact fit costs as much as a thousand steps on a quadratic surrogate. So a chain lays a path of the surrogate's own
chain through its model, at a random place in it, fits the path's models, and draws among them by their exact weight
over the surrogate's. The surrogate's chain is reversible, so those draws follow the exact weights however wrong it is
(Tjelmeland, 2004). Between paths come plain Metropolis steps, each with an exact fit: few where a trial shows the
surrogate to be good, and otherwise as many as the chain needs to mix without it.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.batches import no_models
from fastsubset._core.clock import OutOfTime, check, limit, time_left, watched
from fastsubset._core.findings import Pooled
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._criteria import Rule, scores_of
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.packing import pack_terms, root_state
from fastsubset._fitting.rank import Fitter
from fastsubset._fitting.signs import with_right_signs
from fastsubset._kernels.averaging.layout import Atlas, Chain
from fastsubset._kernels.averaging.workspace import new_chain, new_draws
from fastsubset._kernels.glm_average.steps import suggest
from fastsubset._kernels.tree.layout import FREE
from fastsubset._search.averaging.atlas import no_atlas
from fastsubset._search.averaging.pooling import Target
from fastsubset._search.averaging.traces import CHAINS, as_keys, pack
from fastsubset._search.averaging.walker import LinearWalker

from .scorer import ExactScorer
from .surrogate import MOST_COLUMNS, surrogate_of
from .tally import Tally, centre_of, fit_work, pool_tallies

# These change the work and never the weights that the draws follow.
_PATH, _LEAST_PATH = 32, 4  # models
_STEPS = 8  # exact ones between paths, at least
_SWEEPS = 3.0  # exact steps for each term and draw, without a surrogate of any use
_AHEAD = 4  # proposals that are fitted at once, of which those after an accepted one are wasted
_TRIAL_PATH, _TRIAL_STEPS = 100, 400
_EFFICIENT = 0.3  # a path's effective share of its length, under which exact steps must help
_MISSED = 10.0  # a model has so many times the weight that the surrogate gives it
_CALL = 1e5  # what Python adds to a batch of fits, in rough nanoseconds
_PEAK = 20.0  # above the log of any count of draws in a batch
_WAITING = 3e7  # work on the draws that wait to be pooled


class _Place(NamedTuple):
    model: Models
    score: float


class _Paths:
    """The surrogate's chains."""

    def __init__(self, target: Target, best: Models, threads: int) -> None:
        self._target, self._walker = target, LinearWalker(target, best, threads)
        self._fitters = [Fitter.of(target.problem) for _ in range(threads)]

    def score(self, thread: int, which: Bools) -> float:
        models = with_right_signs(self._target.problem, self._fitters[thread].valid(which[None]))
        allowed = len(models.size) and models.size[0] in self._target.sizes
        return float(self._walker.score(models)[0]) if allowed else np.inf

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


class GlmWalker:
    def __init__(self, problem: GlmProblem, sizes: range, rule: Rule, known: Models, threads: int) -> None:
        self.threads, self.movable = min(threads, CHAINS), root_state(problem) == FREE
        self.thinning = max(int(_SWEEPS * self.movable.sum()), 1)
        self._problem, self._rule, self._terms = problem, rule, pack_terms(problem)
        self._scorers = [ExactScorer(problem, sizes, rule) for _ in range(self.threads)]
        self._centre, self._fit_work = centre_of(problem, known), fit_work(problem, known.size[0] + 2)
        self._rngs: dict[int, np.random.Generator] = {}
        self._places: dict[int, _Place] = {}
        self._paths: _Paths | None = None
        self._steps = float(self.thinning)  # exact ones for each draw
        if 0 < problem.columns <= MOST_COLUMNS:
            with suppress(OutOfTime), limit(time_left() / 4):
                watched(lambda: self._try_surrogate(surrogate_of(problem, sizes, rule, known), known))

    def score(self, models: Models) -> Floats:
        return scores_of(self._rule, models)

    def advance(self, thread: int, number: int, chain: Chain, atlas: Atlas, heat: float, most: int) -> Models:
        if number not in self._rngs:
            self._rngs[number] = np.random.default_rng(chain.random)
        rng, count = self._rngs[number], min(max(int(_STEPS / self._steps), 1), most)
        place = self._redraw(thread, chain, atlas, self._places.get(number))
        place = self._walk(thread, chain, place, max(round(count * self._steps), 1), atlas, heat, rng)[-1]
        models, scores, weights = place.model, np.array([place.score]), np.ones(1)
        if self._paths is not None and (own := self._paths.score(thread, place.model.which[0])) < np.inf:
            start, length = place.model.which[0], max(count, _LEAST_PATH)
            which, rough, work = self._paths.lay(thread, number, start, length, atlas, heat, rng)
            path, exact = self._fit(thread, chain, which)
            models, scores = Models.join([models, path]), np.append(scores, exact)
            excess = (np.append(own, rough) - scores) / (2 * heat)
            weights = np.exp(excess - excess.max())
            chain.status["work"] += work
        # Evenly spaced through the weights. Any one of them, taken at random, is a draw to go on from.
        cumulative = np.cumsum(weights)
        rows = np.searchsorted(cumulative, (np.arange(count) + 1 - rng.random()) / count * cumulative[-1])
        row = rng.choice(rows)
        self._places[number] = _Place(models.take(np.array([row])), float(scores[row]))
        chain.status["draws"] += count
        return models.take(rows)

    def new_totals(self) -> "_GlmTotals":
        return _GlmTotals(self._problem, self._centre, self.threads, int(_WAITING / self._fit_work))

    def _fit(self, thread: int, chain: Chain, which: Bools) -> tuple[Models, Floats]:
        """The work does not depend on which fits were remembered, since that depends on the threads."""
        chain.status["work"] += _CALL + len(which) * self._fit_work
        return self._scorers[thread].score(which)

    def _suggest(self, chain: Chain, atlas: Atlas, start: Bools, gibbs: bool, count: int) -> tuple[Bools, Bools]:
        draws = new_draws(self._terms, count)
        suggest(self._terms, chain, atlas, start.astype(np.uint8), gibbs, draws)
        return draws.which.view(np.bool_), draws.size > 0

    def _redraw(self, thread: int, chain: Chain, atlas: Atlas, place: _Place | None) -> _Place:
        self._suggest(chain, atlas, chain.which if place is None else place.model.which[0], True, 0)
        if place is not None and np.array_equal(chain.which, place.model.which[0]):
            return place
        model, score = self._fit(thread, chain, chain.which[None].astype(np.bool_))
        return _Place(model, float(score[0]))

    def _walk(
        self, thread: int, chain: Chain, place: _Place, steps: int, atlas: Atlas, heat: float, rng: np.random.Generator
    ) -> list[_Place]:
        """Where the chain is after each of so many Metropolis steps."""
        places = list[_Place]()
        while count := min(steps - len(places), _AHEAD):
            check()
            which, allowed = self._suggest(chain, atlas, place.model.which[0], False, count)
            models, scores = self._fit(thread, chain, which[allowed])
            accepted = np.flatnonzero(scores < place.score + 2 * heat * rng.standard_exponential(len(scores)))[:1]
            places += [place] * (np.flatnonzero(allowed)[accepted[0]] if len(accepted) else count)
            if len(accepted):
                places.append(place := _Place(models.take(accepted), float(scores[accepted[0]])))
        return places

    def _try_surrogate(self, target: Target, known: Models) -> None:
        """Set it against the exact weights on its own draws, and on those of exact steps, which show what it misses."""
        rng, start, terms = np.random.default_rng(0), known.which[0], self.thinning / _SWEEPS
        chain = new_chain(start, self.movable, self.thinning, np.uint64(0))
        # With the signs it would never visit a model that only just has them, so it first tries without.
        unsigned = target._replace(problem=replace(target.problem, signs=None))
        for candidate in (unsigned, target)[: 1 + (target.problem.signs is not None)]:
            paths = _Paths(candidate, known, self.threads)
            if paths.score(0, start) == np.inf:
                continue
            self._paths, self._steps = paths, _STEPS / _LEAST_PATH  # if time runs out
            which, rough, _ = paths.lay(0, 0, start, _TRIAL_PATH, no_atlas(), 1.0, rng)
            excess = (rough - self._fit(0, chain, which)[1]) / 2
            level = np.logaddexp.reduce(excess) - np.log(len(excess))
            efficiency = 1 / np.mean(np.exp(2 * (excess - level))) if level > -np.inf else 0.0
            self._steps = _STEPS / _PATH + _SWEEPS * terms * max(1 - efficiency / _EFFICIENT, 0.0) ** 2
            if efficiency >= _EFFICIENT:
                break
        if self._paths is None:
            return
        place = _Place(known.take(np.arange(1)), float(self.score(known)[0]))
        places = self._walk(0, chain, place, _TRIAL_STEPS, no_atlas(), 1.0, rng)
        excess = np.array([self._paths.score(0, place.model.which[0]) - place.score for place in places]) / 2
        missed = float(np.mean(excess > level + np.log(_MISSED)))
        self._steps = min(self._steps + _SWEEPS * terms * missed, self.thinning)


class _GlmTotals:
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
