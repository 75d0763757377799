"""Thousands of small searches, a load at a time, on all the threads or on an executor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from fastsubset._core.clock import OutOfTime, check, limit, time_left, watched
from fastsubset._core.problem import Bools, Floats, Problem
from fastsubset._core.stacks import ModelStack, ProblemStack
from fastsubset._fitting.rank import redundant_terms
from fastsubset._input.reduce.small import compile_reduction
from fastsubset._kernels.batch.loop import LEAST_PIVOT, LEFT, SETTLED, WAITING, Factors
from fastsubset._kernels.warmup import compiling, may_run_plain
from fastsubset._search.run.cluster import count_slots
from fastsubset._search.run.driver import Controls
from fastsubset._search.run.jobs import ROUND, Submitted, on_threads

from .factors import Responses, Sets
from .loop import LEAST, SPARE_ROWS, is_plain, search_all
from .scoring import RuleArrays, scoring_by_size

MOST_COLUMNS = 128
_LEAST_SHARE = 0.002  # seconds, however many share a time limit
_MOST_NOISE = 1e-10
_SCALES = 1e-100, 1e100  # lengths whose squares are far from underflow and overflow
_FEW = 30  # searches that plain Python ends sooner than a compile would
_LOAD = 256  # searches, at most
_LOAD_CELLS = 1 << 19  # and numbers in their rows and factors
_LOADS_EACH = 4  # for each thread, at least, so that they end together

Key = TypeVar("Key")


class Order(NamedTuple):
    """What is wanted of each search."""

    problem: Problem  # it lends its terms, and to `Responses` its factor. It has no rows
    sizes: range
    top: int
    scorer: Callable[[ProblemStack], RuleArrays] | None  # None: the best of each size, or else of the next below it
    solved: int  # how many of the rules, from the first, get their winner's coefficients
    searches: int = 1  # in all
    longest: float = 1.0  # seconds for one of them. A longer search does as well on all the threads

    @property
    def patience(self) -> float:
        """The seconds after which a search is left to the driver, which keeps most of any time limit."""
        return min(self.longest, max(time_left() / (4 * self.searches), _LEAST_SHARE))


class Solved(NamedTuple):
    """The searches of a load that were settled. The others are for the driver."""

    settled: Bools  # per search of the load
    problems: ProblemStack
    models: ModelStack
    scores: Floats  # searches by rules, of the first rule's winner
    slopes: Floats  # searches by solved rules by columns, in the caller's units

    @property
    def intercepts(self) -> Floats:
        return self.problems.means[:, -1:] - np.vecdot(self.slopes, self.problems.means[:, None, :-1])


def suits_many(problem: Problem, top: int) -> bool:
    """Whether to try the compiled loop on other responses for this problem, or on some of its rows."""
    if problem.columns > MOST_COLUMNS or not is_plain(problem, top):
        return False
    return bool(np.abs(problem.factor.diagonal()[:-1]).min() > LEAST_PIVOT) and not len(redundant_terms(problem))


def largest_load(cells: float, order: Order) -> int:
    """In searches, if each brings so many numbers."""
    own = order.problem.factor.size + len(order.sizes) * order.solved + order.top * order.problem.terms
    return max(int(min(_LOAD, _LOAD_CELLS / (cells + own))), 1)


def load_size(cells: float, order: Order, controls: Controls) -> int:
    slots = controls.thread_count if controls.executor is None else count_slots(controls.executor, 1)
    return min(largest_load(cells, order), max(order.searches // (_LOADS_EACH * slots), 1))


def solve(order: Order, load: Sets | Responses) -> Solved:
    problem, top = order.problem, order.top
    with np.errstate(all="ignore"):  # a search whose numbers are unsound is left to the driver, which says why
        stack = load.factors(problem)
        noise, scales, total = stack.noise, stack.scales, stack.total
        sound = ((noise < _MOST_NOISE) & (scales > _SCALES[0]) & (scales < _SCALES[1])).all(axis=1)
        sound &= (stack.n >= problem.columns + SPARE_ROWS) & (stack.n < np.inf)
        if order.scorer is None:
            scoring = scoring_by_size(order.sizes, len(sound))
        else:
            scoring = order.scorer(stack._replace(n=np.where(sound, stack.n, problem.n)))
        factors = Factors(len(sound), stack.factor.reshape(-1), noise[:, :-1].flatten(), total, *scoring)
        fate = np.where(sound, WAITING, LEFT).astype(np.uint8)
        winners = search_all(problem, order.sizes, top, factors, order.patience, order.solved, fate)
        deviance, found = winners.length[..., :top] ** 2 * total[:, None, None], winners.score[..., :top] < np.inf
        models = ModelStack(winners.which[:, :, :top].view(np.bool_), winners.size[..., :top], deviance, found)
        scores = scoring.scores(deviance[:, 0, 0], models.size[:, 0, 0])
        slopes = winners.slopes * (scales[:, -1:] / scales[:, :-1])[:, None]
    settled = (fate == SETTLED) & found[:, : 1 if order.scorer is None else None, 0].all(axis=1)
    searches, rules = np.flatnonzero(settled)[:, None], np.arange(found.shape[1])
    rules = np.maximum.accumulate(rules * found[settled, :, 0], axis=1)
    models = ModelStack._make(field[searches, rules] for field in models)
    return Solved(settled, stack.take(settled), models, scores[settled], slopes[searches, rules[:, : order.solved]])


def solve_all(
    order: Order,
    loads: Iterator[tuple[Key, Sets | Responses]],
    take: Callable[[Key, Solved], None],
    controls: Controls,
    look: Callable[[], None],
) -> None:
    """Until the deadline. One thread at a time draws a load, or hands `take` an answer. `look` is called each round."""
    if controls.executor is not None:
        return _delegate(order, loads, take, controls, look)
    prepare_loop(order)
    drawing, taking, failed = threading.Lock(), threading.Lock(), threading.Event()

    def work() -> None:
        while time_left() and not failed.is_set():
            with drawing:
                check()
                drawn = next(loads, None)
            if drawn is None:
                return
            solved = solve(order, drawn[1])
            with taking:
                take(drawn[0], solved)

    return watched(partial(on_threads, [work] * controls.thread_count, look, failed.set))


def _delegate(
    order: Order,
    loads: Iterator[tuple[Key, Sets | Responses]],
    take: Callable[[Key, Solved], None],
    controls: Controls,
    look: Callable[[], None],
) -> None:
    room, jobs = 2 * count_slots(controls.executor, controls.thread_count), Submitted[Key](controls.executor)
    try:
        while True:
            while len(jobs.loads) < room and time_left() and (drawn := next(loads, None)):
                jobs.submit(drawn[0], _solve_within, order, drawn[1], time_left())
            if not jobs.loads:
                return
            jobs.wait(ROUND)
            for future in jobs.ended():
                key = jobs.loads.pop(future)
                if (solved := future.result()) is not None:
                    take(key, solved)
            look()
            check()
    finally:
        jobs.cancel()


def _solve_within(order: Order, load: Sets | Responses, seconds: float) -> Solved | None:
    with suppress(OutOfTime), limit(seconds), compiling():
        return solve(order, load)
    return None


def prepare_loop(order: Order) -> None:
    """Compile on this thread, where Ctrl-C can stop it, unless plain Python will do."""
    if order.searches > _FEW or not may_run_plain(order.problem.terms, order.problem.factor.size):
        compile_loop()


@cache
@compiling()
def compile_loop() -> None:
    """Compile the loop, or load it from the cache."""
    ones = np.ones(2)
    solve(
        Order(LEAST, range(2), 1, None, 0), Sets(ones[:, None], ones, ones[None], ones[None], np.array([[0, 2, 0, 0]]))
    )
    compile_reduction()
