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

from fastsubset._core.clock import OutOfTime, check, limit, time_left, watched
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._criteria import Rule, scores_of
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.packing import pack_terms, root_state
from fastsubset._kernels.averaging.layout import Atlas, Chain
from fastsubset._kernels.averaging.workspace import new_chain, new_draws
from fastsubset._kernels.glm_average.steps import suggest
from fastsubset._kernels.tree.layout import FREE
from fastsubset._search.averaging.atlas import no_atlas
from fastsubset._search.averaging.pooling import Target
from fastsubset._search.averaging.traces import CHAINS

from .paths import Paths
from .scorer import ExactScorer
from .surrogate import MOST_COLUMNS, calibrated, surrogate_of
from .tally import centre_of, fit_work
from .totals import GlmTotals

# These change the work and never the weights that the draws follow.
_PATH, _LEAST_PATH = 32, 4  # models
_STEPS, _MANY_STEPS = 8, 100  # exact ones between paths: the least, and those from which the paths get shorter
_SWEEPS = 3.0  # exact steps for each term and draw, without a surrogate of any use
_SCREENED = 20  # proposals that are screened at once
_TRUST, _MOST_GUESS = 0.8, 3.5  # in log weight. A wrong guess slows a move by no more than that
_AHEAD = 3  # proposals that are fitted at once, of which those after an accepted one are wasted
_TRIAL_PATH, _TRIAL_STEPS = 100, 400
_CALIBRATIONS = 2
_EFFICIENT = 0.3  # a path's effective share of its length, under which exact steps must help
_MISSED = 25.0  # a model has so many times the weight that the surrogate gives it
_CALL = 1e5  # what Python adds to a batch of fits, in rough nanoseconds
_WAITING = 3e7  # work on the draws that wait to be pooled


class _Place(NamedTuple):
    model: Models
    score: float


class GlmWalker:
    def __init__(self, problem: GlmProblem, sizes: range, rule: Rule, known: Models, threads: int) -> None:
        self.threads, self.movable = min(threads, CHAINS), root_state(problem) == FREE
        self.thinning = max(int(_SWEEPS * self.movable.sum()), 1)
        self._problem, self._rule, self._terms = problem, rule, pack_terms(problem)
        self._scorers = [ExactScorer(problem, sizes, rule) for _ in range(self.threads)]
        self._centre, self._fit_work = centre_of(problem, known), fit_work(problem, known.size[0] + 2)
        self._rngs: dict[int, np.random.Generator] = {}
        self._places: dict[int, _Place] = {}
        self._paths: Paths | None = None
        self._screened = False
        self._steps = float(self.thinning)  # exact ones for each draw
        if 0 < problem.columns <= MOST_COLUMNS:
            with suppress(OutOfTime), limit(time_left() / 4):
                watched(lambda: self._try_surrogate(surrogate_of(problem, sizes, rule, known), known))

    def score(self, models: Models) -> Floats:
        return scores_of(self._rule, models)

    def advance(self, thread: int, number: int, chain: Chain, atlas: Atlas, heat: float, most: int) -> Models:
        if number not in self._rngs:
            self._rngs[number] = np.random.default_rng(chain.random)
        rng, count = self._rngs[number], min(max(int(_MANY_STEPS / self._steps), 1), _PATH, most)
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

    def new_totals(self) -> GlmTotals:
        return GlmTotals(self._problem, self._centre, self.threads, int(_WAITING / self._fit_work))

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
        """Where the chain is after each of so many Metropolis steps.

        Where they are many, a proposal must first pass on a part of its cost that the surrogate guesses, and only then
        is it fitted, to pass on the rest (Christen and Fox, 2005). The guess for the reverse move is the opposite.
        """
        places, screen = list[_Place](), self._paths if self._screened else None
        while count := min(steps - len(places), _AHEAD if screen is None else _SCREENED):
            check()
            which, allowed = self._suggest(chain, atlas, place.model.which[0], False, count)
            rows, guess = np.flatnonzero(allowed), np.zeros(count)
            if screen is not None:
                rough = screen.unsigned_scores(thread, np.concatenate([place.model.which, which[rows]]))
                guess[rows] = np.clip(_TRUST * (rough[1:] - rough[0]) / (2 * heat), -_MOST_GUESS, _MOST_GUESS)
                rows = rows[guess[rows] < rng.standard_exponential(len(rows))]
                rows, count = rows[:_AHEAD], rows[_AHEAD] if len(rows) > _AHEAD else count
                chain.status["work"] += _CALL
            models, scores = self._fit(thread, chain, which[rows])
            rest = (scores - place.score) / (2 * heat) - guess[rows]
            accepted = np.flatnonzero(rest < rng.standard_exponential(len(rows)))[:1]
            places += [place] * (rows[accepted[0]] if len(accepted) else count)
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
            paths = Paths(candidate, known, self.threads)
            if paths.score(0, start) == np.inf:
                continue
            self._paths, self._steps = paths, _STEPS / _LEAST_PATH  # if time runs out
            for _ in range(_CALIBRATIONS):
                which = np.concatenate([known.which, paths.lay(0, 0, start, _TRIAL_PATH, no_atlas(), 1.0, rng)[0]])
                candidate = calibrated(candidate, which, self._fit(0, chain, which)[1])
                paths = Paths(candidate, known, self.threads)
            self._paths = paths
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
        # The survey's rival for a term stands for the models that differ on it, which so few steps may never meet.
        scores = self.score(known)
        excess = (np.array([self._paths.score(0, which) for which in known.which]) - scores) / 2
        odds = np.exp((scores[0] - scores[excess > level + np.log(_MISSED)]) / 2).sum()
        self._steps = min(self._steps + _SWEEPS * terms * max(missed, odds / (1 + odds)), self.thinning)
        self._screened = self._steps > 1
