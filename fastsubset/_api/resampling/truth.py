"""The known model of a simulation: its predictors, its coefficients, and responses drawn from it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import Bools, Floats, Rows
from fastsubset._family.base import Family
from fastsubset._family.theta import reciprocal
from fastsubset._input import Design
from fastsubset._input.data.messages import unknown
from fastsubset._input.data.table import read_table
from fastsubset._input.data.values import is_from
from fastsubset._results import Model

_RESPONSE = "simulated_response"
_MOST_ROWS = 10**7  # once each copy of a row is a row


class Truth(NamedTuple):
    family: Family
    intercept: float
    slopes: Floats  # per design column
    which: Bools  # the terms with a slope, their margins, and the forced ones
    sigma: float

    @property
    def law(self) -> Family:
        """The family at the true θ, if its models fit one."""
        return self.family.at(reciprocal(self.sigma**2))

    def expected(self, rows: Rows) -> Rows:
        """The rows with the true mean as their response."""
        eta = self.intercept + rows.X @ self.slopes + rows.offset
        return replace(rows, y=self.family.mean(eta))

    def draw(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """From `expected` rows. A weight is a precision, a number of trials, or an exposure."""
        return replace(rows, y=self.family.draw(rows.y, rows.weights, self.sigma, rng))


def read_truth(given: Any, sigma: Any, design: Design, family: Family) -> Truth:
    problem, columns = design.problem, design.encoder.columns
    has_sigma = family.quasi or family.extra_parameters
    if sigma is not None and not has_sigma:
        raise UsageError(f"sigma has no meaning with family={family.name!r}. Leave it out.")
    if isinstance(given, Model):
        if given._origin.family != family:
            settings = "".join(f", with {name}={value!r}" for name, value in given._origin.family.settings.items())
            raise UsageError(f"The true model is {given.family}. Pass family={given.family!r}{settings}.")
        if sigma is None and has_sigma:
            sigma = given.theta**-0.5 if family.profiled else given.dispersion**0.5
        given = given.coef
    if isinstance(given, Mapping) or is_from(given, "pandas", "Series"):
        places = {label: place for place, label in enumerate(columns, 1)} | (
            {"Intercept": 0} if problem.intercept else {}
        )
        coefficients = np.zeros(len(columns) + 1)
        for label, value in given.items():
            if label not in places:
                raise unknown(label, places, f"`truth` has {label!r}, which is not the label of a coefficient.")
            coefficients[places[label]] = _numbers([value], 1)[0]
    else:
        coefficients = np.zeros(len(columns) + 1)
        coefficients[1 + design.encoder.input_order] = _numbers(given, len(columns))
    which = problem.forced.copy()
    which[np.repeat(np.arange(problem.terms), np.diff(problem.starts))[coefficients[1:] != 0]] = True
    which[problem.needs[which[problem.needs[:, 0]], 1]] = True
    sigma = 1.0 if sigma is None else number("sigma", sigma, zero=family.profiled)
    return Truth(family, coefficients[0], coefficients[1:], which, sigma)


def _numbers(given: Any, count: int) -> Floats:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.zeros((0, 0))
    if values.shape != (count,) or not np.isfinite(values).all():
        raise UsageError(
            "`truth` must give finite coefficients: by label, as in {'Intercept': 1, 'age': 0.5}; as a fitted model; "
            "or as one slope for each candidate column."
        )
    return values


def with_response(X: Any, y: Any, family: Family) -> tuple[Any, Any]:
    """The first two arguments of a search. Where they have no response, any one serves to read the predictors."""
    if not isinstance(X, str):
        return X, np.resize(family.examples, read_table(X).n) if y is None else y
    if y is None:
        return X, y
    table, left = read_table(y), X.partition("~")[0].strip()
    if "~" not in X or left in table.positions or (left and not left.isidentifier()):
        return X, y
    columns = {label: table.raw(label) for label in table.labels} | {
        left or _RESPONSE: np.resize(family.examples, table.n)
    }
    return X if left else _RESPONSE + X, columns


def one_by_one(rows: Rows) -> Rows:
    """Each copy of a row as a row, so that it can have a response of its own."""
    if (rows.frequencies == 1).all():
        return rows
    if (rows.frequencies % 1).any() or rows.frequencies.sum() > _MOST_ROWS:
        raise DataError(f"To be simulated, frequencies must be whole, with a sum of at most {_MOST_ROWS:,}.")
    return rows.one_by_one()
