"""The values that criteria give to a batch of models."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Ints, Models, Problem
from fastsubset._criteria import FIC, NAMED, BaseCriterion, Criterion, CriterionLike, Rule, Setting, resolve, scores_of
from fastsubset._criteria.ties import order_models
from fastsubset._family.problem import family_of
from fastsubset._stored import Storable


def usual(problem: Problem) -> tuple[str, ...]:
    """The criteria of a table by size, from the default."""
    return ("qaic", "qaicc") if family_of(problem).quasi else ("bic", "aic", "aicc", "cp", "adjr2")


@dataclass(frozen=True)
class Rating(Storable):
    criterion: BaseCriterion | None
    values: Floats  # as users see them
    best: int | None  # the winner's row, if any value is finite
    errors: Floats | None = None  # Monte Carlo standard errors
    by_rss: bool = True  # whether, within a size, the least RSS wins
    bars: Floats | None = None  # in place of a criterion that could not be stored; see Choice

    def take(self, rows: Ints, best: int | None = None) -> "Rating":
        errors = None if self.errors is None else self.errors[rows]
        return replace(self, values=self.values[rows], best=best, errors=errors)

    def _as_saved(self) -> "Rating":
        # A user's function may not pickle, and a focus may hold rows. Their values stay available under their names.
        return replace(self, criterion=None) if isinstance(self.criterion, Criterion | FIC) else self


Ratings = Mapping[str, Rating]


def rate(
    criteria: Mapping[str, BaseCriterion], rules: Sequence[Rule], models: Models, total: float, ranked: bool = False
) -> Ratings:
    """Rate the models by each criterion. If `ranked`, they are in the first criterion's order already."""
    ratings = {}
    for place, ((name, criterion), rule) in enumerate(zip(criteria.items(), rules, strict=True)):
        scores = scores_of(rule, models)
        best = None
        if np.isfinite(scores).any():
            best = 0 if ranked and place == 0 else int(order_models(models, rule, total)[0])
        ratings[name] = Rating(criterion, criterion.report(scores), best, by_rss=rule.surcharge is None)
    return ratings


def bind(criterion: BaseCriterion, problem: Problem, models: Models) -> Rule:
    """The rule with which to score models that the criterion took no part in finding."""
    criterion.check_family(family_of(problem))
    sizes = range(models.size.min(), models.size.max() + 1) if len(models.size) else range(1)
    return criterion.bind(Setting(problem, sizes))


def values_of(criterion: BaseCriterion, problem: Problem, models: Models) -> Floats:
    return criterion.report(scores_of(bind(criterion, problem, models), models))


def columns_of(ratings: Ratings | None, problem: Problem, models: Models) -> dict[str, Floats]:
    """The values of the criteria that were asked for or, if none were, of the usual ones that are defined."""
    if ratings is not None:
        return {name: rating.values for name, rating in ratings.items()}
    columns = {}
    for name in usual(problem):
        with suppress(UsageError):
            columns[name] = values_of(NAMED[name], problem, models)
    return columns


def look_up(ratings: Ratings, criterion: CriterionLike) -> Rating | None:
    """The rating with this name, or by this criterion."""
    if isinstance(criterion, str):
        for name in (criterion, criterion.lower()):
            if name in ratings:
                return ratings[name]
    value = resolve(criterion)
    return next((rating for rating in ratings.values() if rating.criterion == value), None)


def unlisted_gap(rule: Rule, models: Models) -> float:
    """By how much a model could beat all of these, which are those of least RSS at their sizes."""
    if rule.surcharge is None:
        return 0.0
    last = np.flatnonzero(np.append(np.diff(models.size) != 0, True))
    return max(float(scores_of(rule, models).min() - rule.score(models.deviance[last], models.size[last]).min()), 0.0)
