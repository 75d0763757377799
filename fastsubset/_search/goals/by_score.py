"""The goal for a criterion that depends on which columns a model holds."""

import numpy as np

from fastsubset._core.batches import first_copies, no_models
from fastsubset._core.clock import panels
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import ColumnRule
from fastsubset._criteria.ties import break_ties

from .by_fit import Thresholds

_PER_ROW = 100  # multiply-adds that a pass spends on a row, besides one for each column
_PASSES = 8  # for a score, besides one for each of the model's columns


def order_scored(models: Models, scores: Floats, rule: ColumnRule) -> Ints:
    """The rows from best to worst, under the tie rule."""
    order = np.argsort(scores)
    return break_ties(models, order, scores[order[1:]] <= (scores + rule.tie(scores, models))[order[:-1]])


class BestByScore:
    """The `top` models of one rule, for an engine that bounds its scores."""

    def __init__(self, problem: Problem, sizes: range, top: int, rule: ColumnRule) -> None:
        self.top, self._sizes, self._rule = top, sizes, rule
        self._pool, self._scores = no_models(problem), np.zeros(0)
        self._pass = len(problem.factor if problem.rows is None else problem.rows.y) * (problem.columns + _PER_ROW)
        self.thresholds = Thresholds.without_rivals(np.full(sizes.stop, np.inf), problem.terms)

    def accept(self, models: Models) -> None:
        """In their order, as many at a time as the clock allows: a score may need a pass over the rows."""
        models = models.take((models.size >= self._sizes.start) & (models.size < self._sizes.stop))
        for part in panels(len(models.size), self._pass * (models.size.max(initial=0) + _PASSES)):
            self._rank(models.take(np.arange(part.start, part.stop)))

    def _rank(self, models: Models) -> None:
        pool, scores = Models.join([self._pool, models]), np.append(self._scores, self._rule.score(models))
        kept = first_copies(pool.which)
        kept = kept[scores[kept] < np.inf]
        kept = kept[order_scored(pool.take(kept), scores[kept], self._rule)[: self.top]]
        self._pool, self._scores = pool.take(kept), scores[kept]
        if len(kept) == self.top:
            size, score, tie = self._pool.size[-1], self._scores[-1], self._rule.tie(self._scores, self._pool)[-1]
            last, rival = np.full(self._sizes.stop, np.inf), np.zeros_like(self.thresholds.rival)
            last[size], rival[size] = score, self._pool.which[-1]
            limit = np.where(np.arange(self._sizes.stop) <= size, score + tie, np.nextafter(score - tie, -np.inf))
            self.thresholds = Thresholds(limit, last, rival)

    def promising(self, rough: Models) -> Bools:
        return np.ones(len(rough.size), np.bool_)

    def models(self) -> Models:
        return self._pool

    def summary(self) -> str:
        return f"best {self._rule.report(self._scores).min(initial=np.inf):.8g}"
