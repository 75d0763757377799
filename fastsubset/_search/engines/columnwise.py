"""The engine for TIC, PRESS, ICOMP and FIC under least squares."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve

from fastsubset._core.clock import check, halt_flag, stripes, watched
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import EXACT_FIT, Floats, Ints, Models, Problem
from fastsubset._criteria import ColumnRule
from fastsubset._criteria.by_columns import Complexity, log_ones
from fastsubset._criteria.fic import Risk
from fastsubset._criteria.tic_press import ByRows, LeaveOneOut, Sandwich
from fastsubset._fitting.packing import gram_of, pack_terms
from fastsubset._input.reduce.blocked import cholesky, inverse_diagonal, thin_qr
from fastsubset._kernels.columnwise import layout
from fastsubset._kernels.columnwise.finish import table_size
from fastsubset._kernels.columnwise.layout import HEAD, OTHERS, Root, RowVectors, ScoredStack, ScoreLimits, Scoring
from fastsubset._kernels.columnwise.rows import BLOCK
from fastsubset._kernels.columnwise.walk import walk
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import TALLY, Hits, most_terms
from fastsubset._search.goals.by_fit import BestBySize, Goal, Thresholds

from .engine import Task
from .linear import LinearEngine, node_work
from .stack import StackWorker

MAX_STACK = 2**27  # numbers in one thread's matrices
_HITS = 256
_STARTS = 12  # of the warm start's models are scored
_RIDGE = 0.1  # shares the importance of dependent columns among them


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
        self.recipe, self.sample = _recipe(problem, rule), _sample(rule)
        self.first = _first_node(self.problem, rule, _column_order(self.problem, rule))
        widest = int(np.diff(problem.starts).max(initial=0))
        self.work = node_work(problem) + widest * (self.sample.values.size + self.first.matrix.size)  # of one node

    def root(self) -> Task:
        return self.linear.root()._replace(floor=-np.inf)

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        """The linear search's own, cut to the sizes that do best by AIC."""
        by_size = BestBySize(self.problem, self.sizes, 1)
        yield from self.linear.warm_start(by_size)
        models = by_size.models()
        goal.accept(models.take(np.argsort(self.problem.n * np.log(models.deviance) + 2 * models.size)[:_STARTS]))

    def worker(self, goal: Goal) -> "ScoredWorker":
        return ScoredWorker(self)

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        return np.maximum(thresholds.limit[task.low : task.high + 1] - task.floor, 0.0) * self._unit * self._unit


class ScoredWorker(StackWorker):
    def __init__(self, engine: ScoredEngine) -> None:
        self._engine, self._fitter = engine, engine.linear.fitter()
        levels, terms, length = engine.levels, engine.problem.terms, engine.sample.length
        table = table_size(engine.first.foci) if engine.recipe.kind == layout.RISK else 0
        self._hits = Hits(_HITS, np.zeros((_HITS, terms), np.uint8))
        self._stack = ScoredStack(
            np.zeros(levels, HEAD),
            np.zeros(1, TALLY),
            np.zeros((levels, terms), np.uint8),
            aligned(levels * engine.first.matrix.size),
            aligned(levels * length),
            aligned(length),
            aligned(length),
            aligned(length),
            aligned(engine.first.stride),
            aligned(engine.first.stride),
            aligned(max(table, (engine.first.height + 1) * round_up(engine.first.height))),
            halt_flag(),
        )
        super().__init__(self._stack.heads, self._stack.state, self._stack.tally)

    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        engine, tally = self._engine, self._tally
        limits = _limits_of(thresholds)
        terms, budget = engine.linear.terms, 1e9 * seconds
        given = terms, engine.recipe, engine.first, engine.sample
        watched(lambda: walk(*given, self._stack._replace(halt=halt_flag()), limits, self._hits, budget), engine.work)
        hits, tally["hits"] = tally["hits"], 0
        return self._fitter.valid(self._hits.which[:hits]) if hits else None


def _limits_of(thresholds: Thresholds) -> ScoreLimits:
    """Copies, since thresholds that have travelled may be read-only, which would be another signature."""
    limit, last, rival = thresholds
    tie = np.subtract(limit, last, out=np.zeros(len(last)), where=np.isfinite(last))
    return ScoreLimits(limit.copy(), last - tie, rival.astype(np.uint8))


def _recipe(problem: Problem, rule: ColumnRule) -> Scoring:
    recipe = Scoring(layout.RISK, float(problem.n), problem.total, 0.0, 1.0 + problem.intercept, 0.0, 0.0)
    if isinstance(rule, Risk):
        recipe = recipe._replace(reorders=rule.least > 0)  # otherwise the RSS says little about FIC
        recipe = recipe._replace(variance=float(rule.variance), narrow=rule.narrow, wide=rule.wide, least=rule.least)
        return recipe._replace(
            wide_rss=float(rule.setting.largest.deviance[0] / problem.total), truncated=rule.truncated
        )
    if isinstance(rule, Complexity):
        spread = float(problem.intercept / problem.weight_sum)
        return recipe._replace(
            kind=layout.COMPLEXITY, offset=float(rule.offset), spread=spread, volume=log_ones(problem)
        )
    assert isinstance(rule, ByRows)
    kind = layout.SANDWICH if isinstance(rule, Sandwich) else layout.LEAVE_ONE_OUT
    return recipe._replace(kind=kind, offset=float(rule.offset), exact=EXACT_FIT, rounding=_rounding(rule))


def _sample(rule: ColumnRule) -> RowVectors:
    if not isinstance(rule, ByRows):
        return RowVectors(0, 0, np.zeros((0, 0)), np.zeros(0), np.zeros(0), np.zeros(0))
    rows, vectors = rule.basis.vectors.shape
    length = round_up(rows, BLOCK)
    values = aligned((vectors + 2) * length).reshape(-1, length)
    values[-2, :rows], values[-1, :rows] = rule.basis.share, rule.basis.leverage
    explained = np.empty(rows)
    for part in stripes(rows, vectors):
        values[:-2, part] = rule.basis.vectors[part].T
        own = values[:-2][: rule.setting.problem.columns, part]
        explained[part] = np.einsum("ij,ij->j", own, own)
    whole = np.full(length, 1 - _rounding(rule))
    if isinstance(rule, LeaveOneOut):
        whole[:rows][rule.deletions.far_rows(rule.basis.leverage + rule.basis.share * explained)] = np.inf
    return RowVectors(length, vectors, values[:-2], values[-2], values[-1], whole)


def _rounding(rule: ByRows) -> float:
    """Of a leverage, which is a sum of squares over these vectors."""
    return 4 * float(np.finfo(float).eps) * (rule.basis.vectors.shape[1] + 4)


def _column_order(problem: Problem, rule: ColumnRule) -> Ints:
    """Forced terms first, then those that it is dearest to drop, since their branches without them end soonest."""
    X, y = problem.factor[:, :-1], problem.factor[:, -1]
    if 0 < problem.columns < len(X):
        gram = gram_of(X)
        gram[np.diag_indices_from(gram)] += _RIDGE
        root = cholesky(gram)
        assert root is not None  # the ridge sees to that
        importance = cho_solve((root, False), y @ X, check_finite=False) ** 2 / inverse_diagonal(root)
    else:
        importance = (y @ X) ** 2
    if isinstance(rule, Risk) and not rule.least:
        # A column matters to the foci by the bias without it and the variance with it.
        importance = (rule.foci**2).sum(axis=0) * (importance + 2 * rule.variance / problem.total)
    term = np.repeat(np.arange(problem.terms), np.diff(problem.starts))
    by_term = np.where(problem.forced, np.inf, np.bincount(term, importance, problem.terms))
    return np.argsort(-by_term[term], kind="stable")


def _first_node(problem: Problem, rule: ColumnRule, order: Ints) -> Root:
    p, factor = problem.columns, rule.basis.factor if isinstance(rule, ByRows) else problem.factor
    foci, vectors = np.zeros((0, p + 1)), len(factor) if isinstance(rule, ByRows) else 0
    if isinstance(rule, Risk):
        foci = np.column_stack([rule.foci[:, order], rule.target])
    elif isinstance(rule, Complexity):  # the trace of the inverse of X'X is the spread of all the coefficients
        foci = np.zeros((p + 1, p + 1))
        foci[order, np.arange(p)] = 1 / problem.scales[order]
        foci[p, :p] = problem.means[order] / problem.scales[order]

    check()
    Q, R = thin_qr(factor[:, np.append(order, p)])
    height, basis = min(len(R), p), round_up(p + 1)
    stride = basis + round_up(vectors)
    matrix = aligned((height + OTHERS + len(foci)) * stride).reshape(-1, stride)
    for part in stripes(height, stride):
        matrix[part, : p + 1], matrix[part, basis : basis + vectors] = R[part], Q.T[part, :vectors]
    matrix[height, basis : basis + vectors] = Q[:vectors, height:] @ R[height:, p]
    matrix[height + 1, : p + 1] = np.append(problem.noise[order], np.finfo(float).eps)
    matrix[height + 3, :p] = np.arange(p)
    for part in stripes(len(foci), stride):
        matrix[height + OTHERS :][part, : p + 1] = foci[part]
    term = np.repeat(np.arange(problem.terms), np.diff(problem.starts))[order]
    lost = float(np.sum(R[height:, p] ** 2))
    return Root(p, height, len(foci), basis, stride, lost, matrix, term, 2 * np.log(problem.scales[order]))
