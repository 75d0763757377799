"""The searches that the compiled loop can settle together."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

import numpy as np

from fastsubset._api.options import Options
from fastsubset._core.errors import DataError, held_warnings
from fastsubset._core.problem import Floats, Ints, Rows
from fastsubset._core.stacks import ModelStack, ProblemStack
from fastsubset._criteria import BaseCriterion
from fastsubset._family.families import GAUSSIAN
from fastsubset._input import Design, prepare
from fastsubset._input.several import Several
from fastsubset._results.record.settled import Settled
from fastsubset._search import Controls, size_range
from fastsubset._search.batch.factors import Responses, Sets, basis_of
from fastsubset._search.batch.many import Order, Solved, load_size, solve_all, suits_many
from fastsubset._search.batch.scoring import Scorer

# The options that the loop is known to obey. Any other must have its default.
_OBEYED = {
    *("include", "exclude", "groups", "exclusive", "hierarchy", "requires", "min_size", "max_size", "intercept", "top"),
    *("weights", "frequencies", "offset", "family", "link", "threads", "time_limit", "progress"),
}
_MOST_VALUES = 1 << 22  # of the responses, that are read at once

Loads = Iterator[tuple[Ints, Sets | Responses]]


def obeys(request: Options) -> bool:
    """Whether the compiled loop does all that these options ask."""
    others = [field.name for field in fields(request) if field.name not in _OBEYED]
    return request.distribution == GAUSSIAN and all(_is_default(request, name) for name in others)


def _is_default(request: Options, name: str) -> bool:
    value, default = getattr(request, name), getattr(Options, name)
    empty = isinstance(value, dict | list | tuple) and not value and not default
    return value is default or empty or (isinstance(value, str) and value == default)


class Together:
    """The design is read once, from all the rows."""

    def __init__(self, data: Several, design: Design, order: Order, criteria: dict[str, BaseCriterion]) -> None:
        assert design.problem.rows is not None
        self._data, self._design, self._order, self._criteria = data, design, order, criteria
        self._rows, self._kept = design.problem.rows, data.places(design.problem.rows.y)
        self._parts: list[tuple[Ints, ModelStack, Floats, Floats, Floats, Ints]] = []
        self._own: list[ProblemStack] = []
        self._owners = self.count = 0
        self._incomplete = data.incomplete(self._kept)
        self._always_lost = int(self._incomplete.sum())
        self._lost = np.zeros(len(data), np.int64)  # per search: the rows with missing values

    @classmethod
    def of(cls, data: Several, request: Options, criteria: dict[str, BaseCriterion]) -> "Together | None":
        """None if the loop does not apply. Raises what would be wrong with every search."""
        if data.tangled or not obeys(request):
            return None
        first, second, per_row = data.stand_in
        try:
            with held_warnings():
                design = prepare(first, second, **{**request.design, **per_row}, keep_rows=True)
        except DataError:
            if data.groups is None and data.table.n > 1:
                raise
            return None  # some groups may be sound
        problem, recipe = replace(design.problem, rows=None), design.encoder.recipe
        variables = [variable for effect in design.encoder.layout.effects.values() for variable in effect]
        if not suits_many(problem, request.top):
            return None
        if data.groups is not None and not data.is_separable([*variables, *recipe.offsets]):
            return None
        sizes = size_range(problem, request.min_size, request.max_size)
        scorer = Scorer(problem, sizes, list(criteria.values()))
        return (
            cls(data, design, Order(problem, sizes, request.top, scorer, 1, len(data)), criteria)
            if scorer.applies
            else None
        )

    def run(self, controls: Controls, look: Callable[[], None]) -> None:
        loads = self._by_response(controls) if self._data.groups is None else self._by_group(controls)
        solve_all(self._order, loads, self._take, controls, look)

    def settled(self) -> Settled | None:
        """What has been settled."""
        if not self.count:
            return None
        data, encoder = self._data, self._design.encoder
        searches, models, *arrays = zip(*self._parts, strict=True)
        rows = np.concatenate(searches)
        order = np.argsort(rows)
        scores, coef, responses, places = (np.concatenate(parts)[order] for parts in arrays)
        best = ModelStack(*map(np.concatenate, zip(*models, strict=True))).take(order)
        own = ProblemStack(*map(np.concatenate, zip(*self._own, strict=True)))
        targets = tuple(data.targets if data.names_responses else [data.targets[0]._replace(variable="y")])
        encoder = replace(encoder, source=encoder.source._replace(inputs=data.inputs))
        shared = self._order.problem, encoder, self._criteria, self._order.sizes, targets
        return Settled(*shared, rows[order], best, scores, coef, responses, places, own)

    def warnings(self, searches: Ints) -> dict[int, tuple[str, ...]]:
        searches = searches[self._lost[searches] > 0]
        counts = self._lost[searches].tolist()
        messages = {lost: (f"Dropped {lost} row{'s' * (lost > 1)} with missing values.",) for lost in set(counts)}
        return dict(zip(searches.tolist(), map(messages.__getitem__, counts), strict=True))

    def _take(self, searches: Ints, solved: Solved) -> None:
        stack, searches = solved.problems, searches[solved.settled]
        apart = (self._lost[searches] > self._always_lost) | (self._data.groups is not None)
        places = np.where(apart, self._owners + np.cumsum(apart) - 1, -1)
        responses = np.column_stack([stack.factor[:, :, -1], stack.means[:, -1], stack.scales[:, -1], stack.n])
        coef = np.column_stack([solved.intercepts[:, 0], solved.slopes[:, 0]])
        self._own.append(stack.take(apart))
        self._parts.append((searches, solved.models, solved.scores, coef, responses, places))
        self._owners, self.count = self._owners + int(apart.sum()), self.count + len(searches)

    def _values(self, part: slice, kept: Ints, offset: Floats) -> Floats:
        values = self._data.numbers(part)
        values = values if len(kept) == values.shape[1] else values[:, kept]
        return values - offset if offset.any() else values

    def _by_response(self, controls: Controls) -> Loads:
        rows, problem, count = self._rows, self._order.problem, len(self._data)
        basis, step = basis_of(problem, rows), load_size(len(rows.y), self._order, controls)
        for start in range(0, count, step):
            part = slice(start, min(start + step, count))
            values = self._values(part, self._kept, rows.offset)
            self._lost[part] = self._always_lost + np.isnan(values).sum(axis=1)
            yield np.arange(part.start, part.stop), Responses(rows, basis, values)

    def _by_group(self, controls: Controls) -> Loads:
        data, problem, groups, targets = self._data, self._order.problem, self._data.groups, len(self._data.targets)
        assert groups is not None
        place, starts, incomplete = groups.order, groups.starts, np.zeros(len(groups.labels), np.int64)
        if len(self._kept) < data.table.n:
            place = np.full(data.table.n, -1)
            place[self._kept] = np.arange(len(self._kept))
            place = place[groups.order]
            starts, place = np.append(0, np.cumsum(place >= 0))[groups.starts], place[place >= 0]
            incomplete = np.add.reduceat(self._incomplete[groups.order], groups.starts[:-1], dtype=np.int64)
        step = load_size(problem.columns * len(place) / len(groups.labels), self._order, controls)
        across = min(targets, step, max(_MOST_VALUES // data.table.n, 1))
        for first in range(0, targets, across):
            values = self._values(slice(first, first + across), self._kept, self._rows.offset)
            for start in range(0, len(groups.labels), step // across):
                ends = starts[start : start + step // across + 1]
                rows, ends = _as_slice(place[ends[0] : ends[-1]]), ends - ends[0]
                group, response = np.divmod(np.arange((len(ends) - 1) * len(values)), len(values))
                plan = np.column_stack([ends[group], ends[group + 1], response, np.zeros_like(group)])
                own, searches = values[:, rows], (start + group) * targets + first + response
                self._lost[searches] = incomplete[start + group]
                if (missing := np.isnan(own)).any():
                    gaps = np.pad(missing.cumsum(axis=1), ((0, 0), (1, 0)))
                    self._lost[searches] += np.diff(gaps[:, ends]).T.ravel()
                yield searches, _sets(self._rows, rows, own, plan)


def _as_slice(places: Ints) -> Ints | slice:
    """If they follow each other, as they do in sorted data, nothing need be copied."""
    return slice(places[0], places[-1] + 1) if len(places) and (np.diff(places) == 1).all() else places


def _sets(rows: Rows, some: Ints | slice, responses: Floats, plan: Ints) -> Sets:
    return Sets(rows.X[some], rows.weights[some], responses, rows.frequencies[None, some], plan)
