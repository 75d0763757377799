"""What a search is after. A goal takes in models and answers with what further ones must beat."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fastsubset._core.batches import first_copies, no_models
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import Rule, scores_of
from fastsubset._criteria.ties import order_by_size, order_models, widened, worst_tied

_EAGER = 2000  # a pool of up to this many models is ranked after every batch


class Thresholds(NamedTuple):
    """Limits on what an engine bounds, a deviance or a score, for each size from 0 to the largest.

    A new value replaces an old one whole, so threads can share it.
    """

    limit: Floats  # a model matters only up to this, which allows for a tie with the rival
    last: Floats  # that of the last model kept, if there is no room for another of this size; else inf
    rival: Bools  # that model: one that ties with it matters only if it wins the tie

    @classmethod
    def without_rivals(cls, limit: Floats, terms: int) -> "Thresholds":
        return cls(limit, np.full(len(limit), np.inf), np.zeros((len(limit), terms), np.bool_))


class Goal(Protocol):
    """Calls are made by one thread at a time. A model may arrive more than once."""

    top: int  # how many models of one size it can want; 1 lets the search skip the losers of ties
    thresholds: Thresholds

    def accept(self, models: Models) -> None:
        """Take valid, exactly fitted models, some of which may be over the thresholds, and lower these."""

    def promising(self, rough: Models) -> Bools:
        """Which of these rough fits from the warm start are worth an exact one."""

    def models(self) -> Models:
        """The answer so far."""

    def summary(self) -> str:
        """A few words on the answer so far, for the progress bar."""


class BestBySize:
    """The `top` models of least RSS at each size."""

    def __init__(self, problem: Problem, sizes: range, top: int) -> None:
        self.top, self._total = top, problem.total
        self._pool = no_models(problem)
        self._waiting: list[Models] = []
        self._waiting_count = 0
        self._ceiling = np.where(np.arange(sizes.stop) >= sizes.start, np.inf, 0.0)
        self.thresholds = Thresholds.without_rivals(self._ceiling, problem.terms)

    def accept(self, models: Models) -> None:
        self._waiting.append(models)
        self._waiting_count += len(models.size)
        if len(self._pool.size) <= max(_EAGER, 8 * self._waiting_count):
            self._rank()

    def promising(self, rough: Models) -> Bools:
        return rough.deviance <= self.thresholds.limit[rough.size]

    def models(self) -> Models:
        if self._waiting:
            self._rank()
        return self._pool

    def summary(self) -> str:
        return f"least RSS {self._pool.deviance.min(initial=self._total):.6g}"

    def _rank(self) -> None:
        pool = Models.join([self._pool, *self._waiting])
        self._waiting, self._waiting_count = [], 0
        order = order_by_size(pool, self._total)
        size = pool.size[order]
        place = np.arange(len(size)) - np.searchsorted(size, size)
        kept = (place < self.top) & (size < len(self._ceiling))
        pool, place = pool.take(order[kept]), place[kept]
        wanted = pool.deviance <= self._ceiling[pool.size]
        self._lower_ceiling(pool.take(wanted))
        wanted &= pool.deviance <= self._ceiling[pool.size]
        _, last, rival = Thresholds.without_rivals(self._ceiling, pool.which.shape[1])
        full = pool.take(wanted & (place == self.top - 1))
        last[full.size], rival[full.size] = full.deviance, full.which
        self._pool = pool.take(wanted)
        self.thresholds = Thresholds(np.minimum(self._ceiling, widened(last, self._total)), last, rival)

    def _lower_ceiling(self, models: Models) -> None:
        """Sizes do not compete here."""


class BestByRules(BestBySize):
    """The `top` models of each rule. Unless one has a surcharge, they are among the `top` of their sizes."""

    def __init__(self, problem: Problem, sizes: range, top: int, rules: Sequence[Rule]) -> None:
        super().__init__(problem, sizes, top)
        self._rules, self._sizes = rules, np.array(sizes)
        self._lower_ceiling(self._pool)
        self.thresholds = self.thresholds._replace(limit=self._ceiling)

    def promising(self, rough: Models) -> Bools:
        wanted = super().promising(rough)
        return wanted & (rough.deviance <= self._reach(rough.take(wanted))[rough.size])

    def models(self) -> Models:
        return self._winners(super().models())

    def summary(self) -> str:
        return f"best {scores_of(self._rules[0], self._pool).min(initial=np.inf):.8g}"

    def _rank(self) -> None:
        if all(rule.surcharge is None for rule in self._rules):
            return super()._rank()
        pool = Models.join([self._pool, *self._waiting])
        pool = pool.take((pool.size >= self._sizes[0]) & (pool.size <= self._sizes[-1]))
        self._pool, self._waiting, self._waiting_count = self._winners(pool.take(first_copies(pool.which))), [], 0
        self._lower_ceiling(self._pool)
        self.thresholds = self.thresholds._replace(limit=self._ceiling)
        return None

    def _winners(self, pool: Models) -> Models:
        orders = [order_models(pool, rule, self._total) for rule in self._rules]
        kept = np.zeros(len(pool.size), np.bool_)
        for rule, order in zip(self._rules, orders, strict=True):
            best = order[: self.top]
            kept[best[scores_of(rule, pool.take(best)) < np.inf]] = True
        return pool.take(orders[0][kept[orders[0]]])

    def _lower_ceiling(self, models: Models) -> None:
        self._ceiling = np.minimum(self._ceiling, self._reach(models))

    def _reach(self, models: Models) -> Floats:
        """For each size, the largest RSS that could join some rule's top among these models."""
        reach = np.zeros(len(self._ceiling))
        for rule in self._rules:
            value = np.inf
            if len(models.size) >= self.top:
                value = np.partition(worst_tied(rule, models, self._total), self.top - 1)[self.top - 1]
            reach[self._sizes] = np.maximum(reach[self._sizes], deviance_within(rule, value, self._sizes, self._total))
        return reach


def deviance_within(rule: Rule, score: float, sizes: Ints, total: float) -> Floats:
    """For each size, the largest deviance whose score is finite and no more than this one."""
    if score < np.inf:
        return rule.threshold(score, sizes)
    return np.where(rule.score(np.full(len(sizes), total), sizes) < np.inf, np.inf, 0.0)
