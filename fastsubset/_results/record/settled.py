"""What is kept of the searches that the compiled loop settled: arrays, from which any one's result can be made."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.batches import first_copies
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem
from fastsubset._core.stacks import ModelStack, ProblemStack
from fastsubset._criteria import BaseCriterion, Setting, explained
from fastsubset._criteria.ties import order_models
from fastsubset._input import Encoder
from fastsubset._input.design.recipe import Explained

from .origin import Origin
from .ratings import Ratings, rate


class Settled(NamedTuple):
    """The arrays have a row for each of those searches, except that only some have a factor of their `own`."""

    problem: Problem  # of all the rows and a response that stands in; it keeps no rows
    encoder: Encoder  # likewise
    criteria: Mapping[str, BaseCriterion]
    sizes: range
    targets: tuple[Explained, ...]  # a search's is the one at its row in the table, modulo their number
    rows: Ints  # in the table, ascending
    models: ModelStack
    scores: Floats  # of the first criterion's winner, by every criterion
    coef: Floats  # the intercept, then one for each design column
    responses: Floats  # the last column of the factor, then the response's mean and scale, and n
    places: Ints  # in `own`, or -1 where the rest is that of `problem`
    own: ProblemStack

    @property
    def which(self) -> Bools:
        return self.models.which[:, 0, 0]

    @property
    def coefficients(self) -> tuple[list[Hashable], Floats]:
        order = self.encoder.input_order + 1
        return coefficient_names(self.encoder), self.coef[:, np.append(0, order) if self.problem.intercept else order]

    @property
    def measures(self) -> tuple[list[Hashable], Floats]:
        """The columns of the table that hold numbers."""
        rss, (scale, n) = self.models.deviance[:, 0, 0], self.responses[:, -2:].T
        values = [one.report(scores) for one, scores in zip(self.criteria.values(), self.scores.T, strict=True)]
        columns = self.models.size[:, 0, 0], rss, explained(rss / scale**2), *values, n
        return ["size", "rss", "r2", *self.criteria, "n"], np.column_stack(columns)

    def unpack(self, row: int) -> tuple[Origin, Models, Ratings]:
        """For a row of the table."""
        at = int(np.searchsorted(self.rows, row))
        if self.places[at] < 0:
            one = self.responses[at : at + 1]
            problem = ProblemStack.with_responses(self.problem, one[:, :-3], one[:, -3], one[:, -2]).problem(
                0, self.problem
            )
        else:
            problem = self.own.problem(self.places[at], self.problem)
        encoder = _with_target(self.encoder, self.targets[row % len(self.targets)])
        rules = [criterion.bind(Setting(problem, self.sizes, encoder)) for criterion in self.criteria.values()]
        models = self.models.models(at)
        models = models.take(first_copies(models.which))
        models = models.take(order_models(models, rules[0], problem.total))
        ratings = rate(self.criteria, rules, models, problem.total, ranked=True)
        return Origin(problem, encoder, "exhaustive", True, 0.0, 0.0, sizes=self.sizes), models, ratings


def coefficient_names(encoder: Encoder) -> list[Hashable]:
    """All that a model could have, in input order."""
    shown = encoder.shown
    return ["Intercept"] * encoder.has_intercept + [shown.columns[column] for column in shown.input_order.tolist()]


def _with_target(encoder: Encoder, target: Explained) -> Encoder:
    source = encoder.source._replace(response=target.variable, inputs=encoder.source.inputs + target.inputs)
    return replace(
        encoder, source=source, recipe=encoder.recipe._replace(response=(target.variable,) * bool(target.inputs))
    )
