"""The sums over every model, shared among threads as a search is."""

import math
import time
from contextlib import suppress
from functools import cache, partial

import numpy as np

from fastsubset._core.clock import OutOfTime, check, halt_flag, limit, overtime, time_left, watched
from fastsubset._core.findings import SAMPLE, Drawn, Summed
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.averaging.layout import LEAVES
from fastsubset._kernels.averaging.walk import enumerate_models
from fastsubset._kernels.averaging.workspace import new_block, new_sums, new_tail, new_walk
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._kernels.warmup import compiling
from fastsubset._search.engines.engine import Task
from fastsubset._search.engines.linear import node_work
from fastsubset._search.engines.stack import StackWorker
from fastsubset._search.run.driver import ALONE, Controls, Rounds
from fastsubset._search.run.stopping import Stoppable
from fastsubset._search.run.threads import SLICE, Crew

from .pooling import Target, pool_sums, pooling_time, small_target

_RIDGE = 1e-10
_INVERTED = 500  # columns from which a good order is not worth an inverse
_FITTED = 250  # models between looks at the clock
_TRIAL = 3.0  # seconds, at most, before the pace is judged


class TooSlow(Exception):
    """At the pace so far, the sum would take longer than it may."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


def sum_models(
    target: Target, best: Models, controls: Controls, count: float = 0.0, patience: float = math.inf
) -> Summed:
    """Add up all the models, of which there are about `count`. Raises TooSlow if that needs over `patience` seconds."""
    summand = _Summand(target, best)
    crew, seconds = _Adders(summand, controls.thread_count, count, patience), time_left() - pooling_time(target.problem)
    with Stoppable() as ending, limit(seconds), limit(controls.time_limit):
        crew.run_alone(min(ALONE, time_left()))
        Rounds(controls.progress).work(crew, crew.run, crew.status)
    complete, adders = crew.done and not ending.interrupted, crew.workers
    if not any(adder.sums.totals["weight"][0] for adder in adders):  # stopped at once: the sum is the best model alone
        adders = [_Adder(summand)]
        adders[0].load(Task(best.which[0].astype(np.uint8), target.sizes[0], target.sizes[-1]))
        adders[0].work(1.0)
    with overtime():
        pooled, log_total = pool_sums(target, [adder.sums for adder in adders])
    drawn, done = _draw(summand, adders, log_total), sum(adder.nodes for adder in adders)
    return Summed(pooled, target.score(log_total), drawn, done, complete, ending.interrupted)


@cache
@compiling()
def compile_sums() -> None:
    """Compile the enumeration, or load it from the cache."""
    sum_models(*small_target(), Controls(threads=1, progress=False))


class _Summand:
    """What all the threads read."""

    def __init__(self, target: Target, best: Models) -> None:
        self.target, self.best = target, best.take(np.arange(1))
        self.terms, self.columns = pack_terms(target.problem), pack_columns(target.problem)
        self.fitter = Fitter(self.terms, self.columns, target.problem.total)
        self.weighting, self.centre = target.weighting(), self.fitter.slopes(self.best.which)[0]
        self.order = _order(target.problem)


class _Adders(Crew["_Adder"]):
    def __init__(self, summand: _Summand, threads: int, count: float, patience: float) -> None:
        problem, sizes = summand.target.problem, summand.target.sizes
        super().__init__(partial(_Adder, summand), threads, [Task(root_state(problem), sizes[0], sizes[-1])])
        self._node_work, self._count, self._patience = node_work(problem), count, patience
        self._began = math.inf  # set once the kernel has run, and so has been compiled

    def status(self) -> str:
        return f"{min(self.nodes / max(self._count, 1), 1):.0%} of the models"

    def _advance(self, worker: "_Adder", seconds: float | None = None) -> None:
        watched(partial(worker.work, seconds or SLICE), self._node_work)
        self._began = min(self._began, time.monotonic())
        spent = time.monotonic() - self._began
        needed = spent * self._count / max(self.nodes, 1)
        if worker.busy and spent >= min(_TRIAL, self._patience / 10) > 0 and needed > self._patience:
            raise TooSlow(needed)


class _Adder(StackWorker):
    def __init__(self, summand: _Summand) -> None:
        terms, columns, largest = summand.terms, summand.columns, summand.target.sizes[-1]
        self.sums = new_sums(terms, summand.centre, 2 * SAMPLE + LEAVES + terms.p)
        walk = new_walk(terms, summand.order, summand.best.which[0])
        scratch = new_tail(terms), new_block(columns, largest)
        self._problem, self._factor = (terms, columns), new_factor(columns)
        self._arguments = (summand.weighting, *scratch, self.sums, walk)
        super().__init__(walk.heads, walk.state, walk.tally)

    def work(self, seconds: float) -> None:
        sums, totals = self.sums, self.sums.totals[0]
        if totals["kept"] > 2 * SAMPLE:
            order = np.argpartition(-sums.priority[: totals["kept"]], SAMPLE + 1)[: SAMPLE + 1]
            sums.which[: len(order)], sums.log_weight[: len(order)], sums.priority[: len(order)] = self.sample(order)
            totals["kept"], totals["bar"] = len(order), sums.priority[: len(order)].min()
        enumerate_models(*self._problem, self._factor._replace(halt=halt_flag()), *self._arguments, 1e9 * seconds)

    def sample(self, rows: Ints | None = None) -> tuple[Bools, Floats, Floats]:
        sums = self.sums
        rows = np.arange(sums.totals["kept"][0]) if rows is None else rows
        return sums.which[rows].view(np.bool_), sums.log_weight[rows], sums.priority[rows]


def _draw(summand: _Summand, adders: list[_Adder], log_total: float) -> Drawn:
    """A priority sample (Duffield, Lund and Thorup, 2007): all the models if they are few, and fewer if time is up."""
    samples = (adder.sample() for adder in adders)
    which, log_weight, priority = map(np.concatenate, zip(*samples, strict=True))
    order, fitter = np.argsort(-priority), summand.fitter
    batches = []
    with suppress(OutOfTime), overtime():
        for start in range(0, min(len(order), SAMPLE), _FITTED):
            batches.append(fitter.fit(which[order[:SAMPLE][start : start + _FITTED]], check=False)[0])
            check()
    if not batches:
        return Drawn(summand.best, np.ones(1))
    count = sum(len(batch.size) for batch in batches)
    weights = np.exp(np.maximum(log_weight[order[:count]], priority[order[count:]].max(initial=-np.inf)) - log_total)
    return Drawn(Models.join(batches), weights / weights.sum())


def _order(problem: Problem) -> Ints:
    """Terms that are strong, entangled or wide come first, which leaves tails that are accurate and cheap."""
    X, y = problem.factor[:, :-1], problem.factor[:, -1]
    cross = y @ X
    merit = np.abs(cross)
    if 0 < problem.columns < min(problem.n, _INVERTED):
        inverse = np.linalg.inv(X.T @ X + _RIDGE * np.eye(problem.columns))
        beta = inverse @ cross
        merit = inverse.diagonal() + beta**2 / max(1 - beta @ cross, _RIDGE)
    return np.argsort(-np.diff(np.append(0, np.cumsum(merit))[problem.starts]), kind="stable")
