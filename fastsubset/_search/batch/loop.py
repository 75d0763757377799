"""The compiled loop, and the memory that it keeps between calls."""

import threading
from dataclasses import MISSING, fields, replace

import numpy as np

from fastsubset._core.clock import halt_flag, time_left
from fastsubset._core.problem import Problem, States
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._kernels.batch.loop import Bench, Factors, Winners, search_each
from fastsubset._kernels.linear.workspace import haltable, new_climb, new_factor, new_workspace
from fastsubset._kernels.tree.fit import Fits
from fastsubset._kernels.tree.layout import HEAD, Limits, Strategy, Terms

MOST_TOP = 100
SPARE_ROWS = 3  # beyond the columns: with these, every size leaves a residual degree of freedom and none is capped
_BUDGET = 2e7  # nanoseconds between looks at the clock

# The loop knows only the fields that every problem must be given, so the others have to be at their defaults.
_OPTIONAL = {field.name: field.default for field in fields(Problem) if field.default is not MISSING}
del _OPTIONAL["rows"]

_kept = threading.local()  # each thread's last bench, since making one takes longer than a small search


def is_plain(problem: Problem, top: int) -> bool:
    """Whether this is least squares with rows to spare, and nothing but the terms constrains it."""
    columns = problem.columns
    roomy = 0 < columns < len(problem.factor) and problem.n >= columns + SPARE_ROWS
    bare = all(getattr(problem, name) is default for name, default in _OPTIONAL.items())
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
    searches, rules = factors.shift.shape
    shape = searches, rules, top + 1
    fate = np.zeros(searches, np.uint8) if fate is None else fate
    places = np.empty(shape), np.zeros(shape, np.int64), np.zeros(shape), np.zeros((*shape, problem.terms), np.uint8)
    winners = Winners(rules, top + 1, fate, *places, solved, np.zeros((searches, solved, problem.columns)))
    terms, bench = _bench(problem, sizes)
    while search_each(terms, bench, factors, winners, 1e9 * patience, _BUDGET) < searches:
        if halt_flag()[0] or not time_left():
            break
    return winners


def _bench(problem: Problem, sizes: range) -> tuple[Terms, Bench]:
    parts = problem.starts, problem.forced, problem.needs, problem.clashes
    key, halt = (sizes, *[part.tobytes() for part in parts]), halt_flag()
    if getattr(_kept, "key", None) != key:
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
    fits = Fits(0, which, np.zeros(room, np.int64), np.zeros(room), np.zeros(room, np.uint8), 0, np.zeros(1))
    root = np.zeros(1, HEAD)
    root["low"], root["high"] = sizes[0], largest
    return Bench(
        columns, limits, workspace, new_climb(terms, blank, root_state(problem), largest), fits, Strategy(), root
    )
