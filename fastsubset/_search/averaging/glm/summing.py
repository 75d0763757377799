"""The sum over every model of a family that needs the rows."""

import math
import threading
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastsubset._core.clock import check, halt_flag, limit, time_left, watched
from fastsubset._core.findings import Summed
from fastsubset._core.problem import ZERO_SLOPE, Bools, Floats, Ints, Models
from fastsubset._criteria import Rule, scores_of
from fastsubset._family.problem import GlmProblem, likelihood_of
from fastsubset._fitting.glm_packing import pack
from fastsubset._kernels.glm.layout import GlmRows
from fastsubset._kernels.glm.workspace import new_newton
from fastsubset._kernels.glm_average.descent import descend
from fastsubset._kernels.glm_average.layout import FITTED, HARD, OPEN, Descent, Restating, Solutions, new_solutions
from fastsubset._kernels.runtime.memory import aligned
from fastsubset._search.averaging import traces
from fastsubset._search.averaging.enumeration import TooSlow
from fastsubset._search.run.driver import Controls
from fastsubset._search.run.jobs import on_threads
from fastsubset._search.run.progress import Progress
from fastsubset._search.run.stopping import Stoppable

from .batches import all_models
from .reservoir import Reservoir
from .scorer import ExactScorer, slope_at
from .tally import Tally, centre_of, fit_work, pool_tallies

NEGLECTED = 1e-12  # the most that the models without a fit may weigh together, as a share of any term's inclusion
_PATIENCE = 6e10  # work, in rough nanoseconds, of a sum that is not asked for
_AS_SAMPLING = 2**16  # models that are summed however dear, since a sample would fit about as many
_QUICKER = 5.0  # than the general fitter
_BATCH, _LEAST_BATCH = 2048, 256  # models. The first of a batch has no parent to start from
_BATCH_WORK, _CELLS = 1e8, 1 << 21
_TRIAL = 3.0  # seconds, at most, before the pace is judged


def most_summed(problem: GlmProblem, sizes: range) -> float:
    """The models up to which a sum is the default."""
    work = fit_work(problem, min(problem.columns / 2, sizes[-1]))
    return max(_PATIENCE / work * (_QUICKER if _descends(problem) and problem.family.canonical else 0.5), _AS_SAMPLING)


def sum_glms(
    problem: GlmProblem, sizes: range, rule: Rule, best: Models, controls: Controls, count: float, patience: float
) -> Summed:
    """Like `sum_models`. The `best` models come first, so that a sum cut short has them."""
    with limit(controls.time_limit):
        plan = _Plan(problem, sizes, rule, best, count)
        adders, began = [_GlmAdder(plan) for _ in range(controls.thread_count)], time.monotonic()
        adders[0].add(best, np.random.default_rng(0))
        with Stoppable() as ending, Progress(controls.progress, "models") as bar:

            def look() -> None:
                done, spent = sum(adder.count for adder in adders), time.monotonic() - began
                bar.show(done, f"{min(done / max(count, 1), 1):.0%} of the models")
                if not plan.ended and spent >= min(_TRIAL, patience / 10) and spent * count / done > patience:
                    raise TooSlow(spent * count / done)

            watched(partial(on_threads, [adder.run for adder in adders], look, plan.abandon))
    pooled, log_total = pool_tallies([adder.tally for adder in adders])
    drawn = Reservoir.join([adder.sample for adder in adders]).drawn()
    complete, done = plan.ended and not (ending.late or ending.interrupted), sum(adder.count for adder in adders)
    reference = plan.reference - 2 * log_total
    return Summed(pooled, reference, drawn, done, complete, ending.interrupted)


def _descends(problem: GlmProblem) -> bool:
    """Whether the deviance is a sum over rows that the kernel knows."""
    return not problem.family.profiled and type(pack(problem).sample) is GlmRows


class _Plan:
    """What all the threads read, and the batches that they take in turn."""

    def __init__(self, problem: GlmProblem, sizes: range, rule: Rule, best: Models, count: float) -> None:
        self.problem, self.sizes, self.rule, self.centre = problem, sizes, rule, centre_of(problem, best)
        self.reference, self.slope = float(scores_of(rule, best)[0]), slope_at(rule, best)
        self.counted, self.ended = traces.as_keys(traces.pack(best.which)), False
        first = best.which[0]
        changed = ExactScorer(problem, sizes, rule).neighbours(first)
        self.limits = self._limits(np.append(np.where(first, self.reference, changed), self.reference), count)
        work = fit_work(problem, min(problem.columns / 2, sizes[-1]))
        self.batch = max(int(min(_BATCH, _BATCH_WORK / work, _CELLS / ((sizes[-1] + 9) ** 2 + problem.terms))), 16)
        if _descends(problem) and problem.family.canonical:
            self.batch = max(
                self.batch, min(_LEAST_BATCH, _CELLS // (sizes[-1] + 9) ** 2)
            )  # the kernel heeds the clock itself
        order = np.argsort(np.where(first, -changed, changed), kind="stable")  # the strong terms are decided first
        self._batches: Iterator[tuple[int, Bools]] = enumerate(all_models(problem, sizes, order, self.batch), 1)
        self._lock, self._abandoned = threading.Lock(), False

    def take(self) -> tuple[int, Bools] | None:
        with self._lock:
            if self._abandoned or not time_left():
                return None
            self._abandoned = True  # unless the next line returns: a generator that has raised only seems to end
            batch, self._abandoned = next(self._batches, None), False
            self.ended = batch is None
            return batch

    def abandon(self) -> None:
        with self._lock:
            self._abandoned = True

    def _limits(self, scores: Floats, count: float) -> Floats:
        """From the score of some model that holds each term. Its conditional average keeps its digits too."""
        sizes, limits = np.array(self.sizes), np.full((len(scores), self.sizes[-1] + 1), np.inf)
        for row in np.flatnonzero(np.isfinite(scores)):
            edge = scores[row] + 2 * math.log(max(count, 1.0) / NEGLECTED)
            limits[row, sizes] = self.rule.threshold(edge, sizes) / self.problem.total
        return limits


class _GlmAdder:
    """One thread's part of the sum."""

    def __init__(self, plan: _Plan) -> None:
        self._plan, self._scorer = plan, ExactScorer(plan.problem, plan.sizes, plan.rule)
        self.tally, self.sample, self.count = Tally(plan.problem, plan.centre), Reservoir(), 0
        self._descent = _Descender(plan) if _descends(plan.problem) else None

    def run(self) -> None:
        while batch := self._plan.take():
            models, allowed = self._scorer.ranker.allowed(batch[1])
            models, rng = models.take(allowed), np.random.default_rng(batch[0])
            hard = new = ~np.isin(traces.as_keys(traces.pack(models.which)), self._plan.counted)
            if self._descent is not None:
                hard = self._add_easy(models, new, rng)
            if hard.any():
                models, scores = self._scorer.score(models.which[hard])
                self.add(models.take(scores < np.inf), rng)

    def add(self, models: Models, rng: np.random.Generator) -> None:
        log_weights = self._log_weights(models)
        self.tally.fit_and_add(models, log_weights)
        self.sample.offer(models, log_weights, rng)
        self.count += len(log_weights)

    def _log_weights(self, models: Models) -> Floats:
        return (self._plan.reference - scores_of(self._plan.rule, models)) / 2

    def _add_easy(self, models: Models, new: Bools, rng: np.random.Generator) -> Bools:
        """Returns which models are left to the general fitter."""
        assert self._descent is not None
        problem = self._plan.problem
        state, deviance, solved = self._descent.fit(
            models.which, self._scorer.ranker.columns(models.which) > models.size
        )
        models, fitted = models._replace(deviance=deviance), new & (state == FITTED)
        log_weights = self._log_weights(models)
        counts = new & (log_weights > -np.inf)
        if not problem.family.canonical:  # its covariance is from the expected information, which the kernel lacks
            state[fitted] = HARD
        elif problem.signs is not None:
            counts &= (state == HARD) | ~_opposed(solved, problem.signs, problem.weight_sum)
        log_weights[~(counts & (state == FITTED))] = -np.inf
        self.tally.add(models, log_weights, solved, likelihood_of(problem).dispersion(deviance))
        self.sample.offer(models, log_weights, rng)
        self.count += int(np.count_nonzero(counts & (state != HARD)))
        return np.asarray(counts & (state == HARD))


def _opposed(solved: Solutions, signs: Ints, weight_sum: float) -> Bools:
    shape, cells = (solved.models, solved.side), solved.models * solved.side
    slopes = (
        solved.coef[:cells].reshape(shape)
        * np.append(0, signs)[solved.column[:cells].reshape(shape) % (len(signs) + 1)]
    )
    used = np.arange(solved.side) < solved.count[: solved.models, None]
    return np.asarray((used & (slopes / weight_sum**0.5 < -ZERO_SLOPE)).any(axis=1))


class _Descender:
    """The kernel that fits related models, with its workspace."""

    def __init__(self, plan: _Plan) -> None:
        problem, packed, most = plan.problem, pack(plan.problem), plan.sizes[-1] + 1
        packed.load()
        self._packed, self._total, sample = packed, problem.total, packed.sample
        self._newton, self._solved = new_newton(sample, most), new_solutions(plan.batch, most)
        # With signs, only a fit tells whether a model counts.
        limits = plan.limits if problem.signs is None else np.full_like(plan.limits, np.inf)
        scales = plan.slope * problem.total / 2, float(sample.variance * sample.weight.sum())
        scratch = aligned(self._solved.side**2), np.zeros(sample.p + 1)
        self._shared = np.zeros(plan.batch, np.int64), most, limits, *scales, *scratch
        shifts = (problem.means[:-1] - packed.centres) / packed.scales
        self._restating = Restating(shifts, float(problem.weight_sum**0.5), float(packed.sign), float(problem.total))

    def fit(self, which: Bools, aliased: Bools) -> tuple[Ints, Floats, Solutions]:
        """Each model's state; its deviance, or the null model's if it was not fitted; and the fits."""
        state, deviance = np.where(aliased, HARD, OPEN), np.ones(len(which))
        descent = Descent(which.view(np.uint8), state, deviance, *self._shared)
        newton, solved = self._newton._replace(halt=halt_flag()), self._solved._replace(models=len(which))
        descend(self._packed.terms, self._packed.sample, newton, descent, solved, self._restating)
        check()
        return state, deviance * self._total, solved
