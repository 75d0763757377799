"""Several Markov chains in step, until their inclusion probabilities agree. The thread count changes no draw.

A family supplies only a `Walker`, which fits models.
"""

import math
import time
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from fastsubset._core.clock import deadline, halt_flag, limit, overtime, time_left, watched
from fastsubset._core.findings import Chains, Pooled, Summed
from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._kernels.averaging.layout import Atlas, Chain
from fastsubset._kernels.averaging.workspace import new_chain
from fastsubset._search.run.jobs import on_threads
from fastsubset._search.run.progress import Progress
from fastsubset._search.run.stopping import Stoppable

from .atlas import Guide, no_atlas, spread_out
from .traces import CHAINS, LEAST_DRAWS, Judgement, Trace

_HEATING = ((2.0, 3), (0.7, 4))  # the heat above 1, and the draws
_HEATED_TERMS = 100  # with more there is less heat, or the models would swell with noise
_SETTLING, _BURN_IN = 20, 80  # draws without the atlas, and then with it
_APART = 1.05  # an R-hat that more draws would be slower to mend than a fresh start
_ROUND = 5e6  # the least work, in rough nanoseconds, of one chain between judgements
_PATIENCE = 1.2e11  # work after which chains without a time limit give up


class Totals(Protocol):
    """The moments of the coefficients over some draws."""

    def add(self, thread: int, chain: int, models: Models) -> int:
        """Returns how many were added, which is all of them unless the halt flag is set."""

    def pool(self) -> tuple[Pooled, Floats]:
        """Of all the draws, and the mean of each chain that has any."""


class Walker(Protocol):
    """What depends on the family. Thread t only ever runs the chains t, t + threads, and so on."""

    threads: int
    movable: Bools  # per term
    thinning: int  # steps between draws

    def score(self, models: Models) -> Floats: ...

    def advance(self, thread: int, number: int, chain: Chain, atlas: Atlas, heat: float, most: int) -> Models:
        """Do a short and fixed amount of work without the GIL, and return the draws, of which there may be none."""

    def new_totals(self) -> Totals: ...


class _Stage(NamedTuple):
    """Draws that are pooled together."""

    trace: Trace
    totals: Totals | None  # none during the burn-in


def sample_models(
    walker: Walker, known: Models, progress: bool | None, seed: int, tolerance: float, seconds: float
) -> tuple[Summed, Chains] | None:
    """Draw until no inclusion has a standard error above `tolerance`, or for so many seconds.

    The `known` models are a survey's, best first. None if there was no time for a draw.
    """
    verdict = None
    with limit(seconds), Progress(progress, "draws") as bar:
        team = _Team(walker, known, seed, bar)
        with Stoppable() as ending:
            team.burn_in()
            verdict = team.converge(tolerance)
    trace, totals = team.stages[-1] if verdict else max(team.stages, key=lambda stage: stage.trace.draws.sum())
    assert totals is not None
    if not trace.draws.any():
        if ending.interrupted:
            raise KeyboardInterrupt
        return None
    with overtime():
        visits, (pooled, means) = trace.visits(), totals.pool()
    if verdict is None:
        error, rhat, _ = trace.judge(tolerance)
        verdict = Judgement(np.maximum(error, team.guide.shortfall(visits) * walker.movable), rhat, False)
    summed = Summed(pooled, visits.reference(), visits.drawn, int(trace.draws.sum()), False, ending.interrupted)
    if len(means) < 2:
        means = np.full((2, means.shape[1]), np.nan)
    return summed, Chains(verdict.error, means, verdict.rhat, verdict.converged)


class _Team:
    def __init__(self, walker: Walker, known: Models, seed: int, bar: Progress) -> None:
        self._walker, self._bar, self._note = walker, bar, "burning in"
        scores, seeds = walker.score(known), np.random.SeedSequence(seed).generate_state(CHAINS, np.uint64)
        self.guide, starts = Guide(known.which, scores), spread_out(known.which, scores, CHAINS // 2).repeat(2, axis=0)
        self._chains = [
            new_chain(start, walker.movable, walker.thinning, own) for start, own in zip(starts, seeds, strict=True)
        ]
        self._patience = _PATIENCE if deadline() == math.inf else math.inf
        self.stages = [self._new_stage()]  # the last two

    def burn_in(self) -> None:
        """Two chains start at each of the modes that are furthest apart. One is heated, and may find yet another."""
        began, allowed = time.monotonic(), time_left()

        def run(draws: int, atlas: Atlas, share: float, heat: float = 1.0) -> Trace:
            stage = _Stage(Trace(self._walker.movable, self._walker.score), None)
            while (done := stage.trace.draws.min()) < draws and self._goes_on(began + share * allowed, share):
                self._run(stage, min(done + self._batch, draws), atlas, began + share * allowed, heat)
            return stage.trace

        for heat, draws in _HEATING:
            run(draws, no_atlas(), 0.05, 1 + heat * _HEATED_TERMS / max(self._walker.movable.sum(), _HEATED_TERMS))
        for draws, guided, share in ((_SETTLING, False, 0.15), (_BURN_IN, True, 0.3)):
            trace = run(draws, self.guide.atlas if guided else no_atlas(), share)
            if trace.draws.any():
                self.guide.learn(trace.visits(), trace.shares)

    def converge(self, tolerance: float) -> Judgement | None:
        """The atlas grows each time that the draws double. Draws that it shows to be unsound are then thrown away."""
        atlas, review = self.guide.atlas, 2 * LEAST_DRAWS
        while self._goes_on(deadline()):
            trace = self.stages[-1].trace
            # Looking seldom keeps a lucky estimate of the error from ending the run.
            goal = int(trace.draws.min() + max(self._batch, trace.draws.min() // 5))
            self._run(self.stages[-1], goal, atlas, deadline())
            if trace.draws.min() < goal:
                break
            verdict = trace.judge(tolerance)
            self._note = f"Monte Carlo error {verdict.error.max(initial=0):.2g}"
            if verdict.converged or goal >= review:
                visits = trace.visits()
                sound = verdict.rhat <= _APART and self.guide.shortfall(visits) <= verdict.error.max(initial=tolerance)
                if sound and verdict.converged:
                    return verdict
                self.guide.learn(visits, trace.shares)
                atlas, review = self.guide.atlas, 2 * goal
                if not sound:
                    self.stages = [self.stages[-1], self._new_stage()]
        return None

    def _new_stage(self) -> _Stage:
        return _Stage(Trace(self._walker.movable, self._walker.score), self._walker.new_totals())

    def _sum(self, field: str) -> float:
        return float(sum(chain.status[field][0] for chain in self._chains))

    @property
    def _batch(self) -> int:
        return int(np.clip(_ROUND * self._sum("draws") / (self._sum("work") + 1), 1, LEAST_DRAWS // 2))

    def _goes_on(self, end: float, share: float = 1.0) -> bool:
        return time.monotonic() < end and self._sum("work") < share * self._patience

    def _run(self, stage: _Stage, goal: int, atlas: Atlas, end: float, heat: float = 1.0) -> None:
        """Until each chain has so many draws. The calling thread only waits, so Ctrl-C cannot cut an update short."""
        walker, (trace, totals) = self._walker, stage

        def work(thread: int) -> None:
            while numbers := [number for number in range(thread, CHAINS, walker.threads) if trace.draws[number] < goal]:
                for number in numbers:
                    if halt_flag()[0] or time.monotonic() >= min(end, deadline()):
                        return
                    own, most = heat if number % 2 else 1.0, int(goal - trace.draws[number])
                    models = walker.advance(thread, number, self._chains[number], atlas, own, most)
                    trace.add(
                        number, models if totals is None else models.take(np.arange(totals.add(thread, number, models)))
                    )

        jobs = [partial(work, thread) for thread in range(walker.threads)]
        watched(partial(on_threads, jobs, lambda: self._bar.show(int(trace.draws.sum()), self._note)))
