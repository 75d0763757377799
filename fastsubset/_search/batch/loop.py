"""The compiled loop, and the memory that it keeps between calls."""

import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import MISSING, fields, replace
from functools import cache
from operator import attrgetter, is_
from pathlib import Path

import numpy as np

from fastsubset._core.clock import halt_flag, time_left
from fastsubset._core.problem import Problem, States
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._input.reduce.small import compile_reduction
from fastsubset._kernels.batch.loop import Bench, Factors, Winners, search_each
from fastsubset._kernels.linear.advance import advance, visit_top
from fastsubset._kernels.linear.warm import climb_towards
from fastsubset._kernels.linear.workspace import haltable, new_climb, new_factor, new_workspace
from fastsubset._kernels.runtime.compile import is_cached
from fastsubset._kernels.tree.fit import Fits, fit
from fastsubset._kernels.tree.layout import HEAD, Limits, Strategy, Terms
from fastsubset._kernels.warmup import compiling, may_run_plain
from fastsubset._search.engines.engine import Task
from fastsubset._search.engines.stack import StackWorker
from fastsubset._search.run.children import start_child
from fastsubset._search.run.cores import count_cores

from .scoring import scoring_by_size

MOST_COLUMNS = 255  # beyond these, one node may take too long for the calling thread
MOST_TOP = 100
SPARE_ROWS = 3  # beyond the columns: with these, every size leaves a residual degree of freedom and none is capped
_BUDGET = 2e7  # nanoseconds between looks at the clock

# The loop knows only the fields that every problem must be given, so the others have to be at their defaults.
_OPTIONAL = {field.name: field.default for field in fields(Problem) if field.default is not MISSING}
del _OPTIONAL["rows"]
_optional = attrgetter(*_OPTIONAL)

_ONES, _NONE = np.ones(2), np.zeros((0, 2), np.int64)
LEAST = Problem(np.eye(2), _ONES[1:], np.arange(2), _ONES[1:] < 0, _NONE, _NONE, 9.0, True, _ONES, _ONES, 9.0, 0.0)

_kept = threading.local()  # each thread's last bench, since making one takes longer than a small search


def is_plain(problem: Problem, top: int) -> bool:
    """Whether this is least squares with rows to spare, and nothing but the terms constrains it."""
    columns = problem.columns
    roomy = 0 < columns < min(len(problem.factor), MOST_COLUMNS + 1) and problem.n >= columns + SPARE_ROWS
    bare = all(map(is_, _optional(problem), _OPTIONAL.values()))
    return type(problem) is Problem and roomy and bare and top <= MOST_TOP


def search_all(
    problem: Problem,
    sizes: range,
    top: int,
    factors: Factors,
    patience: float,
    solved: int = 0,
    fate: States | None = None,
) -> Winners:
    """Search factors that have this problem's terms, each for up to `patience` seconds, until the deadline."""
    (terms, bench), winners = _bench(problem, sizes), _winners(problem, top, factors, solved, fate)
    while search_each.unchecked(terms, bench, factors, winners, 1e9 * patience, _BUDGET) < factors.searches:
        if halt_flag()[0] or not time_left():
            break
    return winners


def open_tasks() -> list[Task]:
    """Of this thread's last search, if it was paused."""
    stack = _kept.bench.workspace.stack
    worker = StackWorker(stack.heads, stack.state, tally := stack.tally.copy())
    tally[:] = stack.tally
    return worker.open_tasks()


@cache
@compiling()
def share_compiling() -> None:
    """If the search is not in the cache, compile its largest kernel here while a child process does the others."""
    # In a frozen or embedded Python, the executable is some other program.
    if not is_cached(advance) and count_cores() > 1 and Path(sys.executable or "").name.lower().startswith("python"):
        terms, bench = _least_bench()
        with ExitStack() as children, suppress(OSError):
            child = start_child(store_helpers, children)
            advance.store(terms, bench.columns, bench.limits, bench.workspace, bench.strategy, 0.0)
            child.wait()
    compile_reduction()


def store_helpers() -> None:
    terms, bench = _least_bench()
    visit_top.store(terms, bench.columns, bench.limits, bench.workspace, bench.strategy)
    climb_towards.store(terms, bench.climb, 0, 0, 0, 0)
    fit.store(terms, bench.columns, bench.workspace.factor, bench.fits)
    factors = Factors(1, _ONES, _ONES, _ONES, *scoring_by_size(range(1)))
    search_each.store(terms, bench, factors, _winners(LEAST, 1, factors, 0, None), 0.0, 0.0)
    compile_reduction()


def _least_bench() -> tuple[Terms, Bench]:
    return pack_terms(LEAST), _new_bench(LEAST, pack_terms(LEAST), range(2))


def _winners(problem: Problem, top: int, factors: Factors, solved: int, fate: States | None) -> Winners:
    searches, rules = factors.shift.shape
    shape = searches, rules, top + 1
    fate = np.zeros(searches, np.uint8) if fate is None else fate
    places = np.empty(shape), np.zeros(shape, np.int64), np.zeros(shape), np.zeros((*shape, problem.terms), np.uint8)
    return Winners(rules, top + 1, fate, *places, solved, np.zeros((searches, solved, problem.columns)))


def _bench(problem: Problem, sizes: range) -> tuple[Terms, Bench]:
    parts = problem.starts, problem.forced, problem.needs, problem.clashes
    key, halt = (sizes, *[part.tobytes() for part in parts]), halt_flag()
    if getattr(_kept, "key", None) != key:
        if not may_run_plain(problem.terms, problem.factor.size):
            share_compiling()
        _kept.key, _kept.terms = None, pack_terms(problem)
        _kept.bench = _new_bench(problem, _kept.terms, sizes)
        _kept.key = key
    bench = _kept.bench
    if bench.climb.halt is not halt:
        _kept.bench = bench._replace(workspace=haltable(bench.workspace), climb=bench.climb._replace(halt=halt))
    return _kept.terms, _kept.bench


def _new_bench(problem: Problem, terms: Terms, sizes: range) -> Bench:
    blank, largest = np.zeros(problem.factor.shape), sizes[-1]
    columns = pack_columns(replace(problem, factor=blank))._replace(gram=blank)
    workspace = new_workspace(terms, columns, largest, new_factor(columns))
    # No model is a rival, so the search hands over all that tie.
    limits = Limits(np.zeros(largest + 1), np.full(largest + 1, np.inf), np.zeros((largest + 1, terms.p), np.uint8))
    room, which = workspace.hits
    fits = Fits(0, which, np.zeros(room, np.int64), np.zeros(room), np.zeros(room, np.uint8), 0, blank[:1].copy())
    root = np.zeros(1, HEAD)
    root["low"], root["high"] = sizes[0], largest
    return Bench(
        columns, limits, workspace, new_climb(terms, blank, root_state(problem), largest), fits, Strategy(), root
    )
