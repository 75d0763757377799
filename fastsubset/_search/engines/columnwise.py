"""The engine for TIC, PRESS, ICOMP and FIC under least squares."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fastsubset._core.clock import halt_flag, watched
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Models, Problem
from fastsubset._criteria import ColumnRule
from fastsubset._criteria.by_columns import Complexity
from fastsubset._criteria.fic import Risk
from fastsubset._fitting.packing import pack_terms
from fastsubset._kernels.columnwise.layout import ScoreLimits
from fastsubset._kernels.columnwise.walk import walk
from fastsubset._kernels.columnwise.workspace import new_stack
from fastsubset._kernels.linear.workspace import haltable, new_workspace
from fastsubset._kernels.tree.layout import Hits, Limits, most_terms
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds

from .columnwise_packing import first_node, recipe_of, sample_of
from .engine import Task, Worker
from .linear import LinearEngine, node_work
from .scouting import ScoutedWorker
from .stack import StackWorker

MAX_STACK = 2**27  # numbers in one thread's matrices
_HITS = 256
_STARTS = 12  # of the warm start's models are scored


def refuse_too_large(problem: Problem, sizes: range, icomp: bool = False) -> None:
    """This needs no rule, so it can come before the pass over the rows that makes one."""
    rows, columns = len(problem.factor), problem.columns
    node = max(2 * rows, columns * icomp) * (columns + rows)  # ICOMP has a focus for each column
    if _levels(problem, sizes) * node > MAX_STACK:
        raise UsageError(
            f"This criterion cannot search {columns} columns up to size {sizes[-1]}: it would need too "
            "much memory. Set a lower max_size, or use a criterion such as 'aic'."
        )


def _levels(problem: Problem, sizes: range) -> int:
    return most_terms(pack_terms(problem), sizes[-1]) + 2


class ScoredEngine:
    def __init__(self, problem: Problem, sizes: range, rule: ColumnRule) -> None:
        refuse_too_large(problem, sizes, isinstance(rule, Complexity))
        self.linear = LinearEngine(replace(problem, rows=None), sizes)
        self.problem, self.sizes, self.levels = self.linear.problem, sizes, _levels(problem, sizes)
        self._unit = rule.unit if isinstance(rule, Risk) else 1.0
        self.recipe, self.sample = recipe_of(problem, rule), sample_of(rule)
        self.first = first_node(self.problem, rule)
        widest = int(np.diff(problem.starts).max(initial=0))
        passes = widest + self.first.height  # over the rows: to take a term, and to price the others
        self.work = node_work(problem) + passes * self.sample.values.size + widest * self.first.matrix.size  # of a node

    def root(self) -> Task:
        return self.linear.root()._replace(floor=-np.inf)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        """The linear search's own, cut to the sizes that do best by AIC."""
        by_size = BestBySize(self.problem, self.sizes, 1)
        yield from self.linear.warm_start(by_size)
        models = by_size.models()
        goal.accept(models.take(np.argsort(self.problem.n * np.log(models.deviance) + 2 * models.size)[:_STARTS]))

    def worker(self, goal: Goal) -> Worker:
        return ScoutedWorker(self.problem, self.sizes, self.work, partial(ScoredWorker, self))

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        return np.maximum(thresholds.limit[task.low : task.high + 1] - task.floor, 0.0) * self._unit * self._unit


class ScoredWorker(StackWorker):
    def __init__(self, engine: ScoredEngine) -> None:
        self._engine, self._fitter = engine, engine.linear.fitter()
        terms, never = engine.linear.terms, np.full(engine.sizes.stop, np.inf)
        self._hits = Hits(_HITS, np.zeros((_HITS, terms.p), np.uint8))
        self._stack = new_stack(terms, engine.recipe, engine.first, engine.sample, engine.levels)
        workspace = new_workspace(terms, engine.linear.columns, 0, self._fitter.factor)
        self._workspace = workspace._replace(stack=workspace.stack._replace(tally=self._stack.tally))
        self._untied = Limits(never, never, np.zeros((1, terms.p), np.uint8))
        super().__init__(self._stack.heads, self._stack.state, self._stack.tally)

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        watched(partial(self._walk, _limits_of(thresholds), seconds), self._engine.work)
        hits, self._tally["hits"] = self._tally["hits"], 0
        return self._fitter.valid(self._hits.which[:hits]) if hits else None

    def _walk(self, limits: ScoreLimits, seconds: float) -> None:
        engine, stack = self._engine, self._stack._replace(halt=halt_flag())
        given = engine.linear.terms, engine.recipe, engine.first, engine.sample
        walk(*given, stack, limits, self._hits, haltable(self._workspace), self._untied, 1e9 * seconds)


def _limits_of(thresholds: Thresholds) -> ScoreLimits:
    """Copies, since thresholds that have travelled may be read-only, which would be another signature."""
    limit, last, rival = thresholds
    tie = np.subtract(limit, last, out=np.zeros(len(last)), where=np.isfinite(last))
    return ScoreLimits(limit.copy(), last - tie, rival.astype(np.uint8))
