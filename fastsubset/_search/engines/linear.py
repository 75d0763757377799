"""The engine for least squares."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtpqrt

from fastsubset._core.clock import panels, watched
from fastsubset._core.problem import RSS_FLOOR, Floats, Models, Problem
from fastsubset._criteria.ties import TIE
from fastsubset._fitting.packing import pack_columns, pack_terms, root_state
from fastsubset._fitting.rank import Fitter, clearly_independent, least_rss, refuse_idle_forced
from fastsubset._input.reduce.blocked import divided, invert_gram
from fastsubset._kernels.linear.advance import advance
from fastsubset._kernels.linear.workspace import haltable, new_climb, new_workspace
from fastsubset._kernels.tree.layout import Columns, Limits, Strategy
from fastsubset._search.goals.by_fit import Goal, Thresholds

from .engine import Task
from .polish import Polisher, Starts
from .walks import WalkWorker
from .warm import warm_start

STRATEGY = Strategy()
INVERTED = 256  # columns from which LAPACK opens the root sooner than the kernel
_WALKED = 2  # up to this size the whole search is one forward finish, which needs neither a start nor a Gram matrix
_FEW_TERMS = 7  # with no more than these, a warm start costs more than it saves
_BEYOND_ANY = 1.000001  # the length of a residual, when the response's is 1


class LinearEngine:
    def __init__(self, problem: Problem, sizes: range) -> None:
        self.problem, self.sizes = problem, sizes
        self.terms, self.columns = pack_terms(problem), pack_columns(problem, gram=sizes[-1] > _WALKED)
        if sizes[-1] > _WALKED and INVERTED <= problem.columns < len(problem.factor) and not problem.ridge:
            self.columns = _with_inverse(problem, self.columns)
        self.starts: Starts | None = None

    def root(self) -> Task:
        problem = self.problem
        refuse_idle_forced(problem)
        floor = max((least_rss(problem) / problem.total) ** 0.5 - TIE, 0.0) ** 2
        return Task(root_state(problem), self.sizes[0], self.sizes[-1], floor)

    def fitter(self) -> Fitter:
        return Fitter(self.terms, self.columns, self.problem.total)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        if self.sizes[-1] > _WALKED and self.terms.p > _FEW_TERMS:
            climb = new_climb(self.terms, self.columns.gram, root_state(self.problem), self.sizes[-1])
            yield from warm_start(self.problem, self.terms, climb, self.fitter(), self.sizes, goal)
            self.starts = Starts(climb.given, climb.best_rss, climb.best_state)
            if spare:
                polisher = Polisher(self.problem, self.terms, self.columns.gram)
                yield from polisher.exhaust(self.starts, self.fitter(), goal, spare)

    def worker(self, goal: Goal) -> "LinearWorker":
        ridge = 0.0 if self.terms.grouped or self.sizes[-1] <= _WALKED else self.problem.ridge
        return LinearWorker(self, STRATEGY._replace(only_first=goal.top == 1, ridge=ridge))

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        size = np.arange(task.low, task.high + 1)
        bound = np.maximum(task.base - task.slope * size, max(task.floor, RSS_FLOOR))
        return self.problem.n * np.log(
            np.maximum(np.minimum(thresholds.limit[size] / self.problem.total, 1) / bound, 1)
        )


class LinearWorker(WalkWorker):
    def __init__(self, engine: LinearEngine, strategy: Strategy) -> None:
        self._engine, self._strategy, self._fitter = engine, strategy, engine.fitter()
        self._workspace = new_workspace(engine.terms, engine.columns, engine.sizes[-1], self._fitter.factor)
        self._limits: tuple[Thresholds, Limits] | None = None
        self._polisher = Polisher(engine.problem, engine.terms, engine.columns.gram)
        self._alone = True
        plain = not (engine.terms.grouped or len(engine.terms.implied) or strategy.ridge)
        forced = bool(engine.problem.forced.any())  # these may leave little of the other columns, as only QR shows
        super().__init__(self._workspace.stack, divisible=plain and engine.sizes[-1] > _WALKED, by_qr=forced)

    def load(self, task: Task) -> None:
        super().load(task)
        self._alone = not task.slope  # a task with this bound is part of a search whose other sizes are still open
        self._polisher.stir(task.state)

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        engine, tally = self._engine, self._tally
        if engine.starts is not None and self.busy and self._polisher.is_due(tally["work"]):
            heads = self._heads[: tally["level"] + 1]
            sizes = range(heads["low"].min(), heads["high"].max() + 1) if self._alone else engine.sizes
            better = self._polisher.polish(engine.starts, thresholds, sizes, tally["work"])
            return self._fitter.valid(better) if len(better) else None
        if self._limits is None or self._limits[0] is not thresholds:
            self._limits = thresholds, limits_of(thresholds, engine.problem.total)
        watched(partial(self._visit, self._limits[1], seconds), node_work(engine.problem))
        hits, tally["hits"] = tally["hits"], 0
        return self._fitter.valid(self._workspace.hits.which[:hits]) if hits else None

    def _visit(self, limits: Limits, seconds: float) -> None:
        self._workspace = haltable(self._workspace)
        advance(self._engine.terms, self._engine.columns, limits, self._workspace, self._strategy, 1e9 * seconds)


def _with_inverse(problem: Problem, columns: Columns) -> Columns:
    """LAPACK inverts a large problem once, and its nodes start from a copy."""
    count, factor = problem.columns, problem.factor
    if not clearly_independent(problem, count):
        return columns
    inverse = np.zeros((count + 1, count + 1))
    invert_gram(factor[:count, :count], inverse[:count, :count])
    inverse[count, :count] = solve_triangular(factor[:count, :count], factor[:count, count], check_finite=False)
    inverse[count, count] = factor[count, count] ** 2
    return columns._replace(inverted=True, inverse=inverse)


def node_work(problem: Problem) -> float:
    """The multiply-adds in opening the root, roughly."""
    return problem.factor.size * problem.columns


def limits_of(thresholds: Thresholds, total: float) -> Limits:
    length = np.minimum(np.sqrt(np.maximum(thresholds.limit, 0.0) / total), _BEYOND_ANY)
    length[length < TIE] = 0.0
    return Limits(length, np.sqrt(thresholds.last / total) - 1.000001 * TIE, thresholds.rival.view(np.uint8))


def with_ridge(problem: Problem, penalty: float) -> Problem:
    """The problem whose RSS is this one's plus the penalty times the squared coefficients of its unit columns."""
    count, wide = problem.columns, len(problem.factor) <= problem.columns
    root = np.diag(np.append(np.full(count, penalty**0.5), 0.0)).T
    for part in panels(len(problem.factor), count**2, least=32):
        root = dtpqrt(0, min(count + 1, 32), root, problem.factor[part], overwrite_a=True)[0]
    factor = divided(root, np.append(np.full(count, (1 + penalty) ** 0.5), 1.0))
    noise = np.full(count, np.finfo(float).eps)
    return replace(problem, factor=factor, noise=noise, ridge=penalty / (1 + penalty) if wide else 0.0)
