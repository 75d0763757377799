"""Run a search, and wrap what it found."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastsubset._api.options import Options
from fastsubset._core.clock import overtime
from fastsubset._core.findings import Found
from fastsubset._criteria import FIC, Setting
from fastsubset._fitting.dispatch import fits_to_keep, largest_to_keep
from fastsubset._input import Design
from fastsubset._results import Origin, Rating, Result, Steps, rate
from fastsubset._results.record.ratings import Ratings
from fastsubset._search.heuristics.stepwise import WalkInterrupted, walk_by_rules
from fastsubset._search.selection import select_models

from .preparing import Criteria
from .vetting import check_result, warn_of_redundancy


def select_by(
    design: Design,
    setting: Setting,
    request: Options,
    criteria: Criteria,
    finish: Callable[[Result], Any] = lambda result: result,
) -> Any:
    """The best models by the criteria. `finish` also shapes the result that an interrupt carries."""
    problem, interrupted, steps = design.problem, False, None
    warn_of_redundancy(design)
    if request.method == "exhaustive":
        controls = request.controls
        if controls.checkpoint is not None:
            label = request.distribution.label
            controls = controls.about(problem, setting.cap is not None, family=label, criteria=criteria)
        found, columns, interrupted = select_models(setting, criteria, request.top, controls)
        ratings: Ratings = {name: Rating(value, *columns[name]) for name, value in criteria.items()}
    else:
        rules = [criterion.bind(setting) for criterion in criteria.values()]
        try:
            found, path = walk_by_rules(problem, setting.sizes, request.top, rules, request.method, request.time_limit)
        except WalkInterrupted as stopped:
            found, path, interrupted = stopped.found, stopped.path, True
        ratings = rate(criteria, rules, found.models, problem.total, ranked=True)
        steps = Steps(path, rate(criteria, rules, path.models, problem.total))
    origin = origin_of(design, request, found, setting.sizes, cap=setting.cap)
    if focused := [value for value in criteria.values() if isinstance(value, FIC)]:
        origin = origin._replace(unit="FIC" if len(focused) == len(criteria) else "-2 log L, or in FIC")
    result = finish(Result(origin, found.models, ratings, steps))
    if interrupted:
        raise interrupt_with(result)
    check_result(result, f"has a finite {' or '.join(criteria)} and meets the constraints and the limits on size")
    return result


def interrupt_with(result: object) -> KeyboardInterrupt:
    interrupt = KeyboardInterrupt("The search was stopped. The best models so far are in this error's .result.")
    interrupt.result = result  # type: ignore[attr-defined]
    return interrupt


def origin_of(
    design: Design,
    request: Options,
    found: Found,
    sizes: range,
    ridge: float = 0.0,
    fitted: bool = True,
    cap: int | None = None,
) -> Origin:
    """It has no rows, so models that need them are fitted now, if `fitted`."""
    problem = design.problem if design.problem.rows is None else replace(design.problem, rows=None)
    cap = None if cap is None else cap + problem.listed
    origin = Origin(
        problem, design.encoder, request.method, bool(found.proven), float(found.gap), ridge, cap=cap, sizes=sizes
    )
    if not origin.family.needs_rows:
        return origin
    with overtime():
        fits = fits_to_keep(design.problem, found.models) if fitted else {}
        return origin._replace(fits=fits, largest=largest_to_keep(design.problem))
