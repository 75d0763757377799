"""One pass over the models, shared among threads as a search is."""

import math
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import OutOfTime, check, halt_flag, overtime, time_left, watched
from fastsubset._core.findings import SAMPLE, Drawn, Summed
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import scores_of
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._fitting.rank import Fitter
from fastsubset._kernels.averaging.layout import LEAVES, Skipping
from fastsubset._kernels.averaging.walk import enumerate_models
from fastsubset._kernels.averaging.workspace import new_block, new_bounds, new_sums, new_tail, new_walk
from fastsubset._kernels.linear.workspace import new_factor
from fastsubset._search.engines.engine import Task
from fastsubset._search.engines.linear import node_work
from fastsubset._search.engines.stack import StackWorker
from fastsubset._search.run.driver import ALONE, Rounds
from fastsubset._search.run.threads import SLICE, Crew

from .pooling import Target, pool_sums
from .tangents import tangents

MOST_BOUNDED = 128  # columns. With more, even the models that matter are too many to sum
_RIDGE = 1e-10
_INVERTED = 500  # columns from which a good order is not worth an inverse
_FITTED = 250  # models between looks at the clock
_TRIAL = 3.0  # seconds, at most, before the pace is judged


class TooSlow(Exception):
    """At the pace so far, the sum would take longer than it may."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


def can_skip(problem: Problem) -> bool:
    """The bound needs the fit of all of a node's terms."""
    return problem.columns <= MOST_BOUNDED and problem.spare(problem.columns) > 0


class Summand:
    """What all the threads and passes read."""

    def __init__(self, target: Target, best: Models) -> None:
        self.target, self.best = target, best.take(np.arange(1))
        self.terms, self.columns = pack_terms(target.problem), pack_columns(target.problem)
        self.fitter = Fitter(self.terms, self.columns, target.problem.total)
        self.weighting, self.centre = target.weighting(), self.fitter.slopes(self.best.which)[0]
        self.order, self.tangents = _order(target.problem), tangents(self.weighting.power)
        self.peak = (target.score(0.0) - float(scores_of(target.rule, self.best)[0])) / 2  # the best's log weight


class Plan(NamedTuple):
    """What one pass does."""

    threshold: float = -math.inf  # it skips the nodes whose log weight is proved to be less
    models: float | None = None  # how many there are, if it is to count those that it skips
    patience: float = math.inf  # it raises TooSlow if its pace through them points to more seconds,
    most: float = math.inf  # or once it has done more work, in rough nanoseconds
    dry: bool = False  # it only finds what it would skip, and the work of summing the rest


class Pass(Crew["_Adder"]):
    def __init__(self, summand: Summand, threads: int, plan: Plan) -> None:
        problem, sizes = summand.target.problem, summand.target.sizes
        super().__init__(partial(_Adder, summand, plan), threads, [Task(root_state(problem), sizes[0], sizes[-1])])
        self.plan, self.complete, self._summand, self._node_work = plan, False, summand, node_work(problem)
        self._began = math.inf  # set once the kernel has run, and so has been compiled

    @property
    def effort(self) -> float:
        return sum(adder.effort for adder in self.workers)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def work(self, progress: bool | None, note: str = "") -> None:
        def status() -> str:
            count = self.plan.models
            return note if count is None else f"{min(self.nodes / max(count, 1), 1):.0%} of the models"

        self.run_alone(min(ALONE, time_left()))
        Rounds(progress).work(self, self.run, status)
        self.complete = self.done

    def inclusion(self) -> tuple[Floats, float]:
        """Each term's share of the summed weight, and the log of that weight."""
        totals = np.concatenate([adder.sums.totals for adder in self.workers])
        peak = totals["peak"].max()
        scales = np.exp(totals["peak"] - peak)
        whole = scales @ totals["weight"]
        shares = scales @ [adder.sums.inclusion for adder in self.workers] / whole
        return np.minimum(shares, 1.0), peak + math.log(whole)

    def skipped(self, log_unit: float) -> tuple[float, Floats, Floats]:
        """Bounds on the weight of the skipped models: of all, of those that hold each term, and of the others."""
        scale, parts = math.exp(self.plan.threshold - log_unit), [adder.skipping for adder in self.workers]
        holding, lacking = scale * np.sum([(part.holding, part.lacking) for part in parts], axis=0)
        return scale * float(sum(part.weight[0] for part in parts)), holding, lacking

    def summed(self, exact: bool, interrupted: bool) -> Summed:
        """This spends the sums."""
        summand, target, adders = self._summand, self._summand.target, self.workers
        if not any(adder.sums.totals["weight"][0] for adder in adders):  # stopped at once: the best model alone
            adders = [_Adder(summand, Plan())]
            adders[0].load(Task(summand.best.which[0].astype(np.uint8), target.sizes[0], target.sizes[-1]))
            adders[0].work(1.0)
        with overtime():
            pooled, log_total = pool_sums(target, [adder.sums for adder in adders])
        drawn, done = _draw(summand, adders, log_total), sum(adder.nodes for adder in adders)
        return Summed(pooled, target.score(log_total), drawn, done, exact, interrupted)

    def _advance(self, worker: "_Adder", seconds: float | None = None) -> None:
        watched(partial(worker.work, seconds or SLICE), self._node_work)
        if self.effort > self.plan.most:
            raise TooSlow(math.inf)
        self._began = min(self._began, time.monotonic())
        spent, patience = self.seconds, self.plan.patience
        needed = spent * (self.plan.models or 0.0) / max(self.nodes, 1)
        if worker.busy and spent >= min(_TRIAL, patience / 10) > 0 and needed > patience:
            raise TooSlow(needed)


class _Adder(StackWorker):
    def __init__(self, summand: Summand, plan: Plan) -> None:
        terms, columns, largest = summand.terms, summand.columns, summand.target.sizes[-1]
        self.sums = new_sums(terms, summand.centre, 2 * SAMPLE + LEAVES + terms.p)
        walk, rank = new_walk(terms, summand.order, summand.best.which[0]), columns.p * (plan.threshold > -math.inf)
        counted = plan.models is not None
        account = np.zeros(1), np.zeros(terms.p), np.zeros(terms.p), np.zeros(1, np.int64)
        self.skipping = Skipping(float(plan.threshold), counted, plan.dry, rank, *summand.tangents, *account)
        scratch = new_tail(terms), new_block(columns, largest)
        self._problem, self._factor = (terms, columns), new_factor(columns)
        self._arguments = (summand.weighting, *scratch, self.sums, walk, self.skipping, *new_bounds(terms, rank))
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


def _draw(summand: Summand, adders: list[_Adder], log_total: float) -> Drawn:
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
