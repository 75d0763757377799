"""The sums over every model, as an engine for the one driver."""

import math
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np

from fastsubset._core.clock import OutOfTime, check, halt_flag, limit, overtime, time_left, uncounted, watched
from fastsubset._core.findings import SAMPLE, Drawn, Summed
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.averaging.layout import LEAVES
from fastsubset._kernels.averaging.walk import enumerate_models
from fastsubset._kernels.averaging.workspace import new_block, new_sums, new_tail, new_walk
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._search.engines.engine import Task
from fastsubset._search.engines.linear import node_work
from fastsubset._search.engines.stack import StackWorker
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds
from fastsubset._search.run.driver import Controls, search

from .sums import Target, centre_of, pool_sums, pooling_time, small_target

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
    engine = _Enumeration(target, best, count, patience)
    with limit(time_left() - pooling_time(target.problem)):
        outcome = search(engine, _Report(engine), controls)
    parts = [worker.sums for worker in engine.workers]
    if not any(part.totals["weight"][0] for part in parts):  # stopped at once: the sum is the best model alone
        worker = engine.worker(_Report(engine))
        worker.load(Task(best.which[0].astype(np.uint8), target.sizes[0], target.sizes[-1], 0.0))
        worker.work(1.0)
        parts = [worker.sums]
    with overtime():
        pooled, log_total = pool_sums(target, parts)
    drawn = _draw(engine, log_total)
    return Summed(pooled, target.score(log_total), drawn, engine.done, outcome.proven, outcome.interrupted)


@cache
@uncounted()
def compile_sums() -> None:
    """Compile the enumeration, or load it from the cache."""
    sum_models(*small_target(), Controls(threads=1, progress=False))


class _Enumeration:
    def __init__(self, target: Target, best: Models, count: float, patience: float) -> None:
        self.target, self.best, self.count, self._patience = target, best, count, patience
        self.terms, self.columns = pack_terms(target.problem), pack_columns(target.problem)
        self.weighting, self.centre = target.weighting(), centre_of(self.terms, self.columns, best.which[0])
        self.order = _order(target.problem)
        self.workers: list[_Adder] = []
        self._began = math.inf  # set once the kernel has run, and so has been compiled

    @property
    def done(self) -> int:
        return sum(worker.nodes for worker in self.workers)

    def root(self) -> Task:
        return Task(root_state(self.target.problem), self.target.sizes[0], self.target.sizes[-1], 0.0)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        yield from ()

    def worker(self, goal: Goal) -> "_Adder":
        self.workers.append(_Adder(self))
        return self.workers[-1]

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        return np.zeros(0)

    def check_pace(self) -> None:
        self._began = min(self._began, time.monotonic())
        spent = time.monotonic() - self._began
        if spent >= min(_TRIAL, self._patience / 10) > 0 and spent * self.count > self._patience * max(self.done, 1):
            raise TooSlow(spent * self.count / max(self.done, 1))


class _Report(BestBySize):
    """The workers keep the sums and hand over no models, so the goal only words the progress."""

    def __init__(self, engine: _Enumeration) -> None:
        super().__init__(engine.target.problem, engine.target.sizes, 1)
        self._engine = engine

    def summary(self) -> str:
        return f"{min(self._engine.done / max(self._engine.count, 1), 1):.0%} of the models"


class _Adder(StackWorker):
    def __init__(self, engine: _Enumeration) -> None:
        terms, columns, largest = engine.terms, engine.columns, engine.target.sizes[-1]
        self.sums = new_sums(terms, engine.centre, 2 * SAMPLE + LEAVES + terms.p)
        walk = new_walk(terms, engine.order, engine.best.which[0])
        scratch = new_tail(terms), new_block(columns, largest)
        self._problem, self._factor = (terms, columns), new_factor(columns)
        self._arguments = (engine.weighting, *scratch, self.sums, walk)
        self._engine = weakref.proxy(engine)  # it holds its workers, and a cycle would keep their memory
        super().__init__(walk.heads, walk.state, walk.tally)

    def advance(self, thresholds: Thresholds, seconds: float) -> None:
        watched(partial(self.work, seconds), node_work(self._engine.target.problem))
        if self.busy:
            self._engine.check_pace()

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


def _draw(engine: _Enumeration, log_total: float) -> Drawn:
    """A priority sample (Duffield, Lund and Thorup, 2007): all the models if they are few, and fewer if time is up."""
    samples = (worker.sample() for worker in engine.workers)
    which, log_weight, priority = map(np.concatenate, zip(*samples, strict=True))
    order, fitter = np.argsort(-priority), Fitter(engine.terms, engine.columns, engine.target.problem.total)
    batches = []
    with suppress(OutOfTime), overtime():
        for start in range(0, min(len(order), SAMPLE), _FITTED):
            batches.append(fitter.fit(which[order[:SAMPLE][start : start + _FITTED]], check=False)[0])
            check()
    if not batches:
        return Drawn(engine.best.take(np.arange(1)), np.ones(1))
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
