"""Forward, backward and stepwise selection. They move one term at a time, and prove nothing."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from fastsubset._core.clock import OutOfTime, check, limit, overtime, time_left
from fastsubset._core.findings import Found, Path
from fastsubset._core.problem import RSS_FLOOR, Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import Rule, scores_of
from fastsubset._criteria.ties import order_models
from fastsubset._family.problem import likelihood_of
from fastsubset._fitting.packing import fixed_terms
from fastsubset._fitting.rank import fit_alone, least_rss, refuse_idle_forced
from fastsubset._fitting.signs import SignJudge, with_right_signs
from fastsubset._search.found import forced_model
from fastsubset._search.goals.by_fit import Goal
from fastsubset._search.run.stopping import Stoppable
from fastsubset._search.sizes import size_range

from .tableau import tableau_of

_TIE = 1e-11  # the share of the current RSS within which two moves tie

# What a move to each (RSS, size) costs: the cheapest is made, and one that costs +inf never is.
Cost = Callable[[Floats, Ints], Floats]


Step = tuple[Bools, int, float, int]  # the terms held, the size, the RSS and the term moved


class WalkInterrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been visited."""

    def __init__(self, found: Found, path: Path) -> None:
        super().__init__()
        self.found, self.path = found, path


class Walk:
    """A model that moves within the constraints, and the record of its moves."""

    def __init__(self, problem: Problem, steps: list[Step]) -> None:
        refuse_idle_forced(problem)
        self._problem = problem
        self._model = tableau_of(problem)
        self._fixed = fixed_terms(problem)
        for term in np.flatnonzero(self._fixed).tolist():
            self._model.toggle(term)
        # A term that would leave the model invalid stays barred until something is dropped.
        self._barred = np.zeros(problem.terms, dtype=np.bool_)
        self._judge = None if problem.signs is None else SignJudge(problem)
        self.steps = steps
        self._record(-1)

    @property
    def size(self) -> int:
        return self._model.size

    @property
    def deviance(self) -> float:
        return self._model.deviance

    def fill(self) -> None:
        """Go forward as far as possible, and start there: at the model of all the terms, if that one is allowed.

        Signs count only at the top, where terms leave again until none is wrong.
        """
        sizes = size_range(self._problem, None, None)
        while self.step(self.slope(sizes), add=True, signed=False):
            self.steps[:] = [(*self.steps[-1][:3], -1)]
        needs = self._problem.needs
        while (wrong := self.opposed()).any():  # the cheapest of those and their dependents goes; failing that, any
            wrong[needs[wrong[needs[:, 1]], 0]] = True
            if not any(self.step(self.slope(sizes), drop=among, signed=False) for among in (wrong, True)):
                break
            self.steps[:] = [(*self.steps[-1][:3], -1)]

    def opposed(self) -> Bools:
        """The terms with a coefficient of the wrong sign."""
        if self._judge is None:
            return np.zeros(self._problem.terms, np.bool_)
        return self._judge.opposed(Models(self._model.held[None], np.array([self.size]), np.array([self.deviance])))[0]

    def slope(self, sizes: range) -> Cost:
        """The change in RSS for each column moved, for moves that end at one of the sizes."""
        rss, size = self.deviance, self.size
        return lambda new, to: np.where(_within(to, sizes), (new - rss) / np.abs(to - size).clip(1), np.inf)

    def step(self, cost: Cost, *, add: bool = False, drop: bool | Bools = False, signed: bool = True) -> bool:
        """Make the cheapest move, if there is one. If `signed`, it has to end at a model with the right signs."""
        if not time_left():
            return False
        model = self._model
        terms = self._movable(add, drop)
        rss, size = model.preview(terms)
        before, margin = model.size, _TIE * model.deviance
        tried = set()
        while len(terms):
            costs = np.where(size == before, np.inf, cost(rss, size))
            if costs.min() == np.inf:
                break
            # Ties go to the smaller model, then to the one with the earlier terms.
            close = cost(np.maximum(rss - margin, RSS_FLOOR * self._problem.total), size) <= costs.min()
            tied = np.flatnonzero((close | (costs == costs.min())) & (costs < np.inf))
            pick = tied[np.lexsort((np.where(size < before, -terms, terms)[tied], size[tied]))[0]]
            term = int(terms[pick])
            model.toggle(term)
            # The preview can be off by rounding, so the move is judged again on what it really gave.
            foreseen = model.size == size[pick]
            rss[pick], size[pick] = model.deviance, model.size
            valid = model.is_valid()
            self._barred[term] = model.held[term] and not valid
            if not valid or model.size == before or cost(rss, size)[pick] == np.inf:
                size[pick] = before  # out of the running
            elif signed and self._judge is not None and self.opposed().any():
                size[pick] = before
            elif foreseen or term in tried:
                self._barred &= model.held[term]
                self._record(term)
                return True
            tried.add(term)
            model.toggle(term)
        return False

    def _movable(self, add: bool, drop: bool | Bools) -> Ints:
        held, needs, clashes = self._model.held, self._problem.needs, self._problem.clashes
        movable = np.where(held, drop, add) & ~self._fixed & ~self._barred
        movable[needs[~held[needs[:, 1]], 0]] = False
        movable[needs[held[needs[:, 0]], 1]] = False
        movable[clashes[held[clashes[:, 0]], 1]] = False
        movable[clashes[held[clashes[:, 1]], 0]] = False
        return np.flatnonzero(movable)

    def _record(self, term: int) -> None:
        self.steps.append((self._model.held.copy(), self.size, self.deviance, term))


def _follow(problem: Problem, routes: Sequence[Callable[[Walk], None]], time_limit: float | None) -> tuple[Path, bool]:
    """Walk each route as far as the clock allows. Also returns whether Ctrl-C ended that."""
    records: list[list[Step]] = [[] for _ in routes]
    with Stoppable() as ending, limit(time_limit):
        for route, steps in zip(routes, records, strict=True):
            route(Walk(problem, steps))
    if not all(records):
        start = forced_model(problem)
        records = [steps or [(start.which[0], start.size[0], start.deviance[0], -1)] for steps in records]
    which, size, rss, moved = map(np.array, zip(*(step for steps in records for step in steps), strict=True))
    guides = np.repeat(np.arange(len(records)), list(map(len, records)))
    return Path(Models(which, size, rss), moved, guides), ending.interrupted


def _conclude(models: Models, gap: float, path: Path, interrupted: bool) -> tuple[Found, Path]:
    found = Found(models, False, gap, len(path.moved))
    if interrupted:
        raise WalkInterrupted(found, path)
    return found, path


def walk_by_rules(
    problem: Problem, sizes: range, top: int, rules: Sequence[Rule], method: str, time_limit: float | None
) -> tuple[Found, Path]:
    """Walk by each rule until no move improves it, and keep each rule's top models among those visited."""

    def route(rule: Rule, walk: Walk) -> None:
        if method == "backward":
            walk.fill()
        _descend(walk, rule, sizes, add=method != "backward", drop=method != "forward")

    path, interrupted = _follow(problem, [partial(route, rule) for rule in rules], time_limit)
    visited = _visited(problem, path, sizes)
    kept, gap = np.zeros(len(visited.size), dtype=np.bool_), 0.0
    for rule in rules:
        scores = scores_of(rule, visited)
        best = [row for row in order_models(visited, rule, problem.total) if scores[row] < np.inf][:top]
        kept[best] = True
        if best:
            gap = max(gap, _gap(problem, rule.threshold(scores[best[-1]], np.array(sizes))))
    models = visited.take(np.flatnonzero(kept))
    return _conclude(models.take(order_models(models, rules[0], problem.total)), gap, path, interrupted)


def _descend(walk: Walk, rule: Rule, sizes: range, *, add: bool, drop: bool) -> None:
    """Move by RSS to a size at which the rule applies, and then by the rule."""

    def after(rss: Floats, size: Ints) -> Floats:
        """The score of the present model, or of one move from it."""
        if rule.surcharge is None:
            return rule.score(rss, size)
        count = np.count_nonzero(walk.steps[-1][0] & rule.surcharge.free) + np.sign(size - walk.steps[-1][1])
        return rule.score(rss, size) + rule.surcharge.at(count.clip(0, len(rule.surcharge.penalty) - 1), size)

    def score() -> float:
        counts = walk.size in sizes and not walk.opposed().any()
        return after(np.array([walk.deviance]), np.array([walk.size]))[0] if counts else math.inf

    def cost(current: float, held: int, rss: Floats, size: Ints) -> Floats:
        # A larger model must be better by more than rounding.
        better = after(np.where(size > held, rss * (1 + _TIE), rss), size) <= current
        return np.where(better & _within(size, sizes), after(rss, size), np.inf)

    while score() == math.inf:
        reach = range(sizes.stop) if add else range(sizes.start, walk.size)
        if not walk.step(walk.slope(reach), add=add, drop=not add):
            return
    seen = set()  # rounding must not send the walk in a circle
    while (key := walk.steps[-1][0].tobytes()) not in seen:
        seen.add(key)
        walk.step(partial(cost, score(), walk.size), add=add, drop=drop)


def walk_by_size(problem: Problem, sizes: range, top: int, method: str, time_limit: float | None) -> tuple[Found, Path]:
    """Walk through the sizes by RSS, and keep the top models of each size among those visited."""

    def route(walk: Walk) -> None:
        if method == "backward":
            walk.fill()
            while walk.step(walk.slope(range(sizes.start, walk.size)), drop=True):
                pass
        else:
            _climb(walk, sizes, floating=method == "stepwise")

    path, interrupted = _follow(problem, [route], time_limit)
    visited = _visited(problem, path, sizes)
    order = np.lexsort((visited.deviance, visited.size))
    ranks = np.arange(len(order)) - np.searchsorted(visited.size[order], visited.size[order])
    models = visited.take(order[ranks < top])
    return _conclude(
        models,
        _gap(problem, models.deviance[models.size > 0] if models.size.any() else models.deviance),
        path,
        interrupted,
    )


def offer_forward(problem: Problem, sizes: range, goal: Goal, seconds: float) -> None:
    """Give the goal of an exact search what so long a forward walk finds."""
    visited = walk_by_size(problem, sizes, 1, "forward", seconds)[0].models
    with suppress(OutOfTime), limit(0.0):
        for which in visited.which[goal.promising(visited)]:
            goal.accept(fit_alone(problem, which))
            check()


def _climb(walk: Walk, sizes: range, floating: bool) -> None:
    """Add terms. If `floating`, follow each with the drops that beat the best model yet seen of their size."""
    least = np.full(max(sizes.stop, walk.size + 1), np.inf)

    def record(slope: Cost, rss: Floats, size: Ints) -> Floats:
        return np.where(rss * (1 + _TIE) < least[size], slope(rss, size), np.inf)

    while True:
        least[walk.size] = min(least[walk.size], walk.deviance)
        slope = walk.slope(range(sizes.stop))
        if not (floating and walk.step(partial(record, slope), drop=True)) and not walk.step(slope, add=True):
            return


def _within(size: Ints, sizes: range) -> Bools:
    return (size >= sizes.start) & (size < sizes.stop)


def _visited(problem: Problem, path: Path, sizes: range) -> Models:
    """Those of these sizes. A backward walk that was cut above them all gives the forced terms."""
    models = _distinct(path.models, sizes)
    models = models if len(models.size) or time_left() else _distinct(forced_model(problem), sizes)
    with overtime():
        return with_right_signs(problem, models)  # the start may have a wrong one


def _distinct(models: Models, sizes: range) -> Models:
    rows = {models.which[row].tobytes(): row for row in np.flatnonzero(_within(models.size, sizes))}
    return models.take(np.array(list(rows.values()), dtype=np.int64))


def _gap(problem: Problem, rss: Floats) -> float:
    """The most that -2 log L could fall from any of these RSS, given that no model beats the one of all columns."""
    least = least_rss(problem)
    return float(np.ptp(likelihood_of(problem).of(np.array([least, rss.max(initial=least)]))))
