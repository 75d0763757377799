"""A search by any mixture of criteria. Those that follow from RSS and size share one; each other has its own."""

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fastsubset._core.batches import first_copies, no_models
from fastsubset._core.clock import limit, overtime, stop
from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Found
from fastsubset._core.problem import Floats, Ints, Models, Problem
from fastsubset._criteria import (
    EIC,
    BaseCriterion,
    ColumnCriterion,
    ColumnRule,
    Rule,
    SelectOnly,
    Setting,
    penalised,
    scores_of,
)
from fastsubset._criteria.by_columns import Complexity
from fastsubset._criteria.ties import order_models
from fastsubset._family.problem import GlmProblem, family_of
from fastsubset._kernels.warmup import compiling

from .best import (
    Interrupted,
    best_by_rules,
    best_by_size,
    compile_for,
    compile_kernels,
    is_small,
    run_from_start,
    small_problem,
)
from .eic import estimate_optimism
from .engines.columnwise import ScoredEngine, refuse_too_large
from .engines.engine import Engine
from .engines.glm_tic import GlmScoredEngine
from .engines.signed import under_signs
from .goals.by_fit import Goal
from .goals.by_score import BestByScore, order_scored
from .run.driver import Controls
from .sizes import refuse_hopeless


class Rated(NamedTuple):
    """One criterion's view of the models."""

    values: Floats  # as users see them
    best: int | None  # its winner's row, if it has one
    errors: Floats | None  # Monte Carlo standard errors
    by_rss: bool  # whether, within a size, the least RSS wins


class Selection(NamedTuple):
    found: Found  # its models are in the first criterion's order
    columns: dict[str, Rated]
    interrupted: bool


def select_models(setting: Setting, criteria: Mapping[str, BaseCriterion], top: int, controls: Controls) -> Selection:
    """The `top` models of each criterion, each rated by all of them."""
    problem, sizes = setting.problem, setting.sizes
    if len(criteria) == 1 and not isinstance(only := next(iter(criteria.values())), SelectOnly):
        return _select_by_rule(setting, next(iter(criteria)), only, top, controls)
    if not family_of(problem).needs_rows and any(isinstance(value, ColumnCriterion) for value in criteria.values()):
        refuse_too_large(problem, sizes)  # before a rule's pass over the rows
    rules = {name: value.bind(setting) for name, value in criteria.items() if not isinstance(value, SelectOnly)}
    scored = {
        name: value.bind_columns(setting) for name, value in criteria.items() if isinstance(value, ColumnCriterion)
    }
    resampled = {name: _Resampled(setting, value) for name, value in criteria.items() if isinstance(value, EIC)}
    if resampled and (controls.executor is not None or controls.checkpoint is not None):
        raise UsageError("EIC repeats many short searches on this machine, so it takes no executor or checkpoint.")
    if controls.time_limit is not None and (resampled or (scored and not is_small(problem))):
        compile_scored(problem)  # before the clock starts

    searches: list[Callable[[Controls], Found]] = []
    if rules:
        searches.append(partial(best_by_rules, problem, sizes, top, list(rules.values())))
    searches += [partial(best_by_score, problem, sizes, top, rule) for rule in scored.values()]
    searches += [partial(one.search, top) for one in resampled.values()]
    with limit(controls.time_limit):  # unlike the time of day, this stands still for a compile and for plain Python
        found, interrupted = _run_each(problem, searches, controls)

    models, columns = found.models, {}
    orders: list[Ints] = []
    for name, criterion in criteria.items():
        if name in scored:
            with overtime():
                scores = scored[name].score(models)
            order, values = order_scored(models, scores, scored[name]), scored[name].report(scores)
        else:
            rule = rules[name] if name in rules else resampled[name].rule
            scores = scores_of(rule, models)
            ranked = len(searches) == 1 and not orders
            order = np.arange(len(scores)) if ranked else order_models(models, rule, problem.total)
            values = criterion.report(scores)
        orders.append(order)
        best = int(np.flatnonzero(orders[0] == order[0])[0]) if np.isfinite(scores).any() else None
        errors = resampled[name].errors[models.size[orders[0]]] if name in resampled else None
        columns[name] = Rated(values[orders[0]], best, errors, name not in scored and rule.surcharge is None)
    return Selection(found._replace(models=models.take(orders[0])), columns, interrupted)


def _select_by_rule(setting: Setting, name: str, criterion: BaseCriterion, top: int, controls: Controls) -> Selection:
    """The usual case, in which there is nothing to share or to merge."""
    rule = criterion.bind(setting)
    search = partial(best_by_rules, setting.problem, setting.sizes, top, [rule])
    with limit(controls.time_limit):
        found, interrupted = _run_each(setting.problem, [search], controls)
    scores = scores_of(rule, found.models)
    best = 0 if any(map(math.isfinite, scores.tolist())) else None
    return Selection(found, {name: Rated(criterion.report(scores), best, None, rule.surcharge is None)}, interrupted)


def best_by_score(problem: Problem, sizes: range, top: int, rule: ColumnRule, controls: Controls) -> Found:
    """The `top` models of a criterion that depends on their columns."""
    return find_scored(problem, sizes, rule, BestByScore(problem, sizes, top, rule), controls)


def find_scored(problem: Problem, sizes: range, rule: ColumnRule, goal: Goal, controls: Controls) -> Found:
    """Search for any goal whose thresholds are this rule's scores."""
    if controls.time_limit is None:
        refuse_hopeless(problem, sizes, every_size=False)
    return run_from_start(problem, sizes, partial(scored_engine, problem, sizes, rule), goal, controls)


def scored_engine(problem: Problem, sizes: range, rule: ColumnRule) -> Engine:
    engine = GlmScoredEngine(problem, sizes) if isinstance(problem, GlmProblem) else ScoredEngine(problem, sizes, rule)
    return under_signs(problem, engine)


def compile_scored(problem: Problem) -> None:
    """Compile that engine's kernels."""
    compile_for(problem) if family_of(problem).needs_rows else compile_criteria()


class _Resampled:
    """The search by EIC. Once its resamples have given each size a penalty, it is a rule like any other."""

    def __init__(self, setting: Setting, criterion: EIC) -> None:
        self._setting, self._criterion, self._rows = setting, criterion, setting.rows(criterion.name)
        self.errors = np.full(len(setting.size), np.inf)
        self.rule: Rule = penalised(setting, self.errors)

    def search(self, top: int, controls: Controls) -> Found:
        problem, sizes, start = self._setting.problem, self._setting.sizes, time.monotonic()
        try:
            found = best_by_size(problem, sizes, 1, controls)
        except Interrupted:
            raise Interrupted(Found(no_models(problem), False, np.inf, 0)) from None
        controls = controls.remaining(start)
        mean, self.errors, complete, interrupted = estimate_optimism(
            problem, self._rows, sizes, self._criterion, controls
        )
        self.rule = penalised(self._setting, mean)
        best = order_models(found.models, self.rule, problem.total)[:top]
        found = found._replace(models=found.models.take(best[mean[found.models.size[best]] < np.inf]))
        if not complete:
            found = found._replace(proven=False, gap=np.inf)
        if interrupted:
            raise Interrupted(found)
        return found


def _run_each(problem: Problem, searches: list[Callable[[Controls], Found]], controls: Controls) -> tuple[Found, bool]:
    """What the searches found together, and whether Ctrl-C stopped them."""
    parts, interrupted = [], False
    for place, search in enumerate(searches):
        own = controls.remaining(time.monotonic(), 1 / (len(searches) - place))
        if place and controls.checkpoint is not None and controls.subject is not None:
            own = own.about(problem, controls.subject.capped, **controls.subject.choices, search=place + 1)
            own = replace(own, checkpoint=f"{os.fspath(controls.checkpoint)}.{place + 1}")
        try:
            parts.append(search(own))
        except Interrupted as stopped:
            parts.append(stopped.found)
            interrupted = True
        except KeyboardInterrupt:  # between searches
            stop()
            interrupted = True
        if interrupted:
            break
    if len(parts) < len(searches):
        parts.append(Found(no_models(problem), False, np.inf, 0))
    if len(parts) == 1:
        return parts[0], interrupted
    batches, proofs, gaps, nodes = zip(*parts, strict=True)
    models = Models.join(list(batches))
    return Found(models.take(first_copies(models.which)), all(proofs), max(gaps), sum(nodes)), interrupted


@cache
@compiling()
def compile_criteria() -> None:
    """Compile the kernels of TIC, PRESS, ICOMP, FIC and EIC, or load them from the cache."""
    compile_kernels()
    problem = small_problem()
    sizes = range(problem.columns + 1)
    best_by_score(problem, sizes, 1, Complexity(Setting(problem, sizes)), Controls(threads=1))
