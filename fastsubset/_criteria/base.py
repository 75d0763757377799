"""What a criterion is, what it may know of the problem, and what it gives the search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Floats, Ints, Models, Problem, Rows
from fastsubset._family.base import Family, Ground
from fastsubset._family.families import BY_NAME
from fastsubset._family.problem import family_of, sample_size
from fastsubset._fitting.rank import fit_largest, independent_columns
from fastsubset._input import Encoder
from fastsubset._stored import Storable


class Surcharge(NamedTuple):
    """The part of a penalty on a model's free terms that its size does not settle, as terms differ in width."""

    free: Bools  # per term
    penalty: Floats  # for each number of free terms held
    least: Floats  # for each size: the least penalty that it allows, which the rule has already counted

    def at(self, count: Ints, size: Ints) -> Floats:
        return self.penalty[count] - self.least[size]

    def of(self, models: Models) -> Floats:
        return self.at(np.count_nonzero(models.which & self.free, axis=1), models.size)


class Rule(Protocol):
    """A criterion bound to a problem. Its score and threshold leave out the surcharge, if it has one."""

    @property
    def surcharge(self) -> Surcharge | None: ...

    def score(self, rss: Floats, size: Ints) -> Floats:
        """Lower is better. It rises with RSS, may be +inf, and is never NaN."""

    def threshold(self, value: float, size: Ints) -> Floats:
        """For each size, the largest RSS that scores at most `value`, rounded up; at most 0 if there is none."""


def scores_of(rule: Rule, models: Models) -> Floats:
    scores = rule.score(models.deviance, models.size)
    return scores if rule.surcharge is None else scores + rule.surcharge.of(models)


@dataclass(frozen=True)
class Setting:
    """The problem as the criteria see it. Its arrays have one entry for each size, from 0 to all the columns."""

    problem: Problem
    sizes: range  # those that will be scored
    encoder: Encoder | None = None  # for a criterion that names a column or takes new rows
    cap: int | None = None  # the largest size, if it was set so that no model interpolates the rows

    @cached_property
    def largest(self) -> Models:
        """The model of all the terms, whatever the constraints."""
        return fit_largest(self.problem)

    def basis(self, which: Bools) -> Ints:
        """The design columns that carry a model's rank."""
        return independent_columns(self.problem, which)

    def rows(self, criterion: str) -> Rows:
        if self.problem.rows is None:
            raise UsageError(
                f"{criterion} needs the rows, which a result does not keep. "
                f"Pass the data too, as in score({criterion!r}, X, y), or name it in select()."
            )
        return self.problem.rows

    @property
    def n(self) -> float:
        return sample_size(self.problem)

    @property
    def size(self) -> Floats:
        return np.arange(self.problem.columns + 1.0)

    @property
    def k(self) -> Floats:
        """Coefficients, with the intercept or the absorbed factors."""
        return self.problem.k(self.size)

    @property
    def parameters(self) -> Floats:
        """The coefficients, and any variance or shape."""
        return self.k + family_of(self.problem).extra_parameters


class BaseCriterion(Storable, ABC):
    """A way to rank models. Subclasses are frozen dataclasses, whose fields are the criterion's parameters."""

    name: str
    deviance_scale = True  # whether exp(-value / 2) is a model's weight
    needs_rows = False
    ground: ClassVar[Ground] = Ground.SQUARES  # it is defined for the families that offer this

    @abstractmethod
    def bind(self, setting: Setting) -> Rule:
        """The rule for one problem. Raises a UsageError where the criterion is not defined."""

    def check_family(self, family: Family) -> None:
        if self.ground not in family.grounds:
            *first, last = (name for name, other in BY_NAME.items() if self.ground in other.grounds and not other.quasi)
            others = ["'aic'", "'bic'"] * (Ground.LIKELIHOOD in family.grounds) or ["'qaicc'"]
            others += ["'qaic'"] * (Ground.OVERDISPERSION in family.grounds)
            raise UsageError(
                f"{self.name} is for {', '.join(first)}{' and ' * bool(first)}{last} models, and has no meaning with "
                f"family={family.name!r}. Use another criterion, such as {' or '.join(others)}."
            )

    def report(self, scores: Floats) -> Floats:
        """The values that users see for the rule's scores."""
        return scores


def explained(unexplained: Floats) -> Floats:
    """1 - unexplained, with a clean 0 where a model explains nothing."""
    return np.where(np.abs(1 - unexplained) < 1e-14, 0.0, 1 - unexplained)
