"""The searches for the best models, by size or by criteria."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fastsubset._core.clock import GRACE, SHORT, OutOfTime, stop
from fastsubset._core.findings import Found as Found
from fastsubset._core.problem import Models, Problem
from fastsubset._criteria import Rule
from fastsubset._family.problem import GlmProblem, family_of
from fastsubset._fitting.rank import least_rss
from fastsubset._kernels.warmup import compiling, may_run_plain

from .batch.loop import share_compiling
from .batch.single import Begun, begin_rules, begin_sizes
from .engines.engine import Engine
from .engines.glm import GlmEngine, compile_glm
from .engines.linear import LinearEngine, node_work, with_ridge
from .engines.profile import ProfileEngine
from .engines.signed import under_signs
from .engines.signed_linear import SignedLinearEngine
from .forced import Removal, remove_forced
from .found import offer_forced
from .goals.by_fit import BestByRules, BestBySize, Goal
from .heuristics.stepwise import offer_forward
from .run.driver import Controls, Outcome, search
from .sizes import refuse_hopeless

_LEAST_LEFT = 1e-4  # of the total, by the forced columns; ties within less could be below the whole problem's rounding
_SLOW_START = 2000  # columns from which the warm start's Gram matrix may take all of a short time limit


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been found."""

    def __init__(self, found: Found) -> None:
        super().__init__()
        self.found = found


def best_by_size(problem: Problem, sizes: range, top: int, controls: Controls, ridge: float = 0.0) -> Found:
    """The `top` models of each size, by size and then RSS. With a ridge, the RSS includes the penalty."""
    if not ridge and (begun := begin_sizes(problem, sizes, top, controls)):
        return _finish(begun, problem, sizes, lambda: BestBySize(problem, sizes, top), controls)
    if not ridge and (removal := _removal(problem, sizes, controls)):
        return _restored(removal, lambda: _every_size(removal.rest, removal.sizes(sizes), top, controls))
    return _every_size(problem, sizes, top, controls, ridge)


def _every_size(problem: Problem, sizes: range, top: int, controls: Controls, ridge: float = 0.0) -> Found:
    goal = BestBySize(problem, sizes, top)
    if ridge:
        try:
            problem = with_ridge(problem, ridge)
        except OutOfTime:
            if not problem.forced.any():
                offer_forced(problem, sizes, goal)
            return Found(goal.models(), False, np.inf, 0)
    return find(problem, sizes, goal, controls, every_size=True)


def best_by_rules(problem: Problem, sizes: range, top: int, rules: Sequence[Rule], controls: Controls) -> Found:
    """The `top` models of each rule, in the order of the first."""
    if begun := begin_rules(problem, sizes, top, rules, controls):
        return _finish(begun, problem, sizes, lambda: BestByRules(problem, sizes, top, rules), controls)
    if removal := _removal(problem, sizes, controls):
        rest, fewer = removal.rest, removal.sizes(sizes)
        goal = BestByRules(rest, fewer, top, [removal.rule(rule) for rule in rules])
        return _restored(removal, lambda: find(rest, fewer, goal, controls))
    return find(problem, sizes, BestByRules(problem, sizes, top, rules), controls)


def _finish(begun: Begun, problem: Problem, sizes: range, new_goal: Callable[[], Goal], controls: Controls) -> Found:
    """What the compiled loop left."""
    if not begun.tasks:
        return Found(begun.models, True, 0.0, 0)
    goal = new_goal()
    goal.accept(begun.models)
    return find(problem, sizes, goal, replace(controls, tasks=begun.tasks))


def _removal(problem: Problem, sizes: range, controls: Controls) -> Removal | None:
    """A checkpoint's tasks are those of the whole problem."""
    if not problem.forced.any() or isinstance(problem, GlmProblem) or controls.checkpoint is not None:
        return None
    removal = remove_forced(problem, sizes)
    return removal if removal and removal.rest.total >= _LEAST_LEFT * problem.total else None


def _restored(removal: Removal, search_rest: Callable[[], Found]) -> Found:
    def whole(found: Found) -> Found:
        gap = found.gap * (1 + removal.fixed / max(removal.rest.n, 1.0))  # the rest counts fewer rows
        return found._replace(models=removal.restored(found.models), gap=gap)

    try:
        return whole(search_rest())
    except Interrupted as stopped:
        raise Interrupted(whole(stopped.found)) from None


def find(problem: Problem, sizes: range, goal: Goal, controls: Controls, every_size: bool = False) -> Found:
    """Search a problem for any goal."""
    if controls.time_limit is None:
        refuse_hopeless(problem, sizes, every_size)
    if (controls.time_limit is not None and not is_small(problem)) or node_work(problem) >= SHORT:
        compile_for(problem)  # on this thread, where Ctrl-C can stop it
    if family_of(problem).needs_rows:
        return run_from_start(problem, sizes, partial(engine_for, problem, sizes), goal, controls)

    if not is_small(problem):
        share_compiling()

    def build() -> Engine:
        if controls.time_limit is not None and problem.columns >= _SLOW_START:
            offer_forward(problem, sizes, goal, min(controls.time_limit / 3, GRACE))
        return engine_for(problem, sizes)

    gap = problem.n * np.log(max(problem.total / least_rss(problem), 1.0))
    return run_from_start(problem, sizes, build, goal, controls, gap)


def run_from_start(
    problem: Problem, sizes: range, build: Callable[[], Engine], goal: Goal, controls: Controls, gap: float = np.inf
) -> Found:
    """Build an engine and run it. If cut short without a model, offer the forced terms. `gap` holds for any model."""
    try:
        outcome = search(build(), goal, controls)
    except OutOfTime:
        outcome = Outcome(False, gap, 0, False)
    except KeyboardInterrupt:
        stop()
        outcome = Outcome(False, gap, 0, True)
    models = goal.models()
    if not outcome.proven and not len(models.size):
        offer_forced(problem, sizes, goal)
        models = goal.models()
    return _conclude(models, outcome)


def run(engine: Engine, goal: Goal, controls: Controls) -> Found:
    outcome = search(engine, goal, controls)
    return _conclude(goal.models(), outcome)


def _conclude(models: Models, outcome: Outcome) -> Found:
    found = Found(models, outcome.proven, outcome.gap, outcome.nodes)
    if outcome.interrupted:
        raise Interrupted(found)
    return found


def engine_for(problem: Problem, sizes: range) -> Engine:
    linear = LinearEngine if problem.signs is None else SignedLinearEngine
    glm = ProfileEngine if family_of(problem).profiled else GlmEngine
    engine = glm(problem, sizes) if isinstance(problem, GlmProblem) else linear(problem, sizes)
    return under_signs(problem, engine)


def is_small(problem: Problem) -> bool:
    """Whether plain Python is likely to answer sooner than a compile would."""
    return may_run_plain(problem.terms, problem.factor.size + (0 if problem.rows is None else problem.rows.X.size))


def compile_for(problem: Problem) -> None:
    """Compile the kernels of this problem's family."""
    family = family_of(problem)
    compile_glm(family) if family.needs_rows else compile_kernels()
    if problem.signs is not None and not family.needs_rows:
        compile_signed()


@cache
@compiling()
def compile_kernels() -> None:
    """Compile the least-squares kernels, or load them from the cache, by solving a small problem."""
    problem = small_problem()
    sizes = range(problem.columns + 1)
    find(problem, sizes, BestBySize(problem, sizes, 1), Controls(threads=1))


@cache
@compiling()
def compile_signed() -> None:
    """Compile the kernel that least squares has for signs, or load it from the cache."""
    problem = small_problem()
    problem = replace(problem, signs=np.ones(problem.columns, np.int64))
    best_by_size(problem, range(problem.columns + 1), 1, Controls(threads=1))


def small_problem() -> Problem:
    """One that is just large enough to reach every kernel."""
    count, no_pairs = 12, np.zeros((0, 2), np.int64)
    factor = np.triu(np.ones((count + 1, count + 1))) / np.sqrt(np.arange(1, count + 2))
    ones, free = np.ones(count + 1), np.zeros(count, np.bool_)
    return Problem(
        factor, 1e-16 * ones[1:], np.arange(count + 1), free, no_pairs, no_pairs, 99.0, True, ones, ones, 99.0, 0.0
    )
