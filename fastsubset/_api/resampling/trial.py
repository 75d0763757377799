"""One search of other rows, and the predictions of its winners."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._api.options import Options
from fastsubset._api.steps import setting_for
from fastsubset._core.clock import check
from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.findings import Found
from fastsubset._core.problem import Bools, Floats, Ints, Problem, Rows
from fastsubset._criteria import BaseCriterion
from fastsubset._fitting.dispatch import for_family, predictors
from fastsubset._fitting.rank import without_idle_forced
from fastsubset._input import Design
from fastsubset._input.absorption import absorb_rows, with_listed
from fastsubset._input.recounting import recount
from fastsubset._input.reduce.within import within_risk_sets
from fastsubset._results import rate
from fastsubset._search import Controls, best_by_size, size_range
from fastsubset._search.heuristics.stepwise import walk_by_rules, walk_by_size
from fastsubset._search.selection import select_models


class Verdict(NamedTuple):
    """What a search chose: a model for each criterion, or for each size."""

    which: Bools
    size: Ints
    proven: bool
    degenerate: bool  # some model fits exactly, or separates


class Trial:
    """The caller's request, put to other rows with the same columns."""

    def __init__(self, design: Design, request: Options, rows: Rows, starts: Bools | None = None) -> None:
        """`starts` are the models that won on all the rows."""
        family = request.distribution
        if rows.y[0] in family.ends and rows.y.min() == rows.y.max():
            raise DataError("The response is constant.")
        check()
        problem = replace(recount(design.problem, rows, rows.frequencies), rows=rows)
        self.effects = None
        if rows.levels is not None:
            problem, self.effects = absorb_rows(problem, rows, design.encoder.absorbed)
            problem = with_listed(problem, design.problem.listed)  # whichever levels these rows lack
        problem = within_risk_sets(problem, family)
        if not family.needs_rows and not problem.factor[:, -1].any():
            raise DataError("The response is constant.")
        problem = for_family(without_idle_forced(problem), family, thorough=True)
        self._problem, self._design, self._request, self._rows = problem, design, request, rows
        self._starts = None
        # A search that is cut short could end on a start, which has seen the held-out rows.
        if starts is not None and family.needs_rows and request.time_limit is None:
            self._starts = starts[~(starts[:, problem.clashes[:, 0]] & starts[:, problem.clashes[:, 1]]).any(axis=1)]

    def by_criteria(self, criteria: dict[str, BaseCriterion], controls: Controls) -> Verdict:
        problem, request = self._problem, self._request
        setting = setting_for(problem, self._design.encoder, request)
        if request.method == "exhaustive":
            found, columns, interrupted = select_models(setting, criteria, 1, replace(controls, starts=self._starts))
            if interrupted:
                raise KeyboardInterrupt
            best = {name: column.best for name, column in columns.items()}
        else:
            rules = [criterion.bind(setting) for criterion in criteria.values()]
            found = walk_by_rules(problem, setting.sizes, 1, rules, request.method, controls.time_limit)[0]
            best = {name: one.best for name, one in rate(criteria, rules, found.models, problem.total).items()}
        if lacking := [name for name, row in best.items() if row is None]:
            raise _no_model(found, f"has a finite {lacking[0]} and meets the constraints and the limits on size")
        return self._verdict(found, np.array(list(best.values())))

    def by_size(self, sizes: Ints, controls: Controls) -> Verdict:
        """A size that these rows lack, for want of rows or of a rare level, takes the next size below it."""
        controls = replace(controls, starts=self._starts)
        stop = size_range(self._problem, None, int(sizes[-1]) + self._problem.listed).stop
        found = search_sizes(self._problem, range(min(int(sizes[0]), stop - 1), stop), self._request, controls)
        if sizes[0] and found.models.size.min(initial=sizes[0] + 1) > sizes[0]:
            found = search_sizes(self._problem, range(stop), self._request, controls)
        rows = np.searchsorted(found.models.size, sizes, side="right") - 1
        if rows[0] < 0:
            raise _no_model(found, f"of size {sizes[0] + self._problem.listed} or less meets the constraints")
        return self._verdict(found, rows)

    def within(self, rows: Rows) -> Rows:
        """Other rows as the winners take them: with the effects of any absorbed factors in the offset."""
        return rows if self.effects is None else self.effects.taken_from(rows)

    def predict(self, X: Floats) -> Floats:
        """Winners by rows: the linear predictor without the offset."""
        return self._forecast.predict(X)

    def held_out(self, rows: Rows) -> Floats:
        """Each winner's error on these rows."""
        return self._request.distribution.validation_error(self._rows, rows, self.predict, self._forecast.thetas)

    def _verdict(self, found: Found, rows: Ints) -> Verdict:
        models = found.models.take(rows)
        self._forecast = predictors(self._problem, models)
        which = self._design.encoder.widened(models.which | self._design.problem.forced)
        return Verdict(which, models.size + self._problem.listed, bool(found.proven), self._forecast.degenerate)


def search_sizes(problem: Problem, sizes: range, request: Options, controls: Controls) -> Found:
    if request.method == "exhaustive":
        return best_by_size(problem, sizes, 1, controls)
    return walk_by_size(problem, sizes, 1, request.method, controls.time_limit)[0]


def _no_model(found: Found, wanted: str) -> UsageError:
    if found.proven:
        return UsageError(f"No model {wanted}.")
    return UsageError(f"The search ended before it met a model that {wanted}.")
