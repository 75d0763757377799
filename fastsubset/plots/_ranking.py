"""How far each model of a table is from the best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._criteria import CriterionLike, resolve
from fastsubset._results import Result
from fastsubset._results.averages import Average

from ._canvas import require, short

_TITLES = {
    **{
        name: name.upper()
        for name in [
            "aic",
            "bic",
            "hqic",
            "ebic",
            "ric",
            "dic",
            "fpe",
            "gcv",
            "tic",
            "press",
            "icomp",
            "fic",
            "eic",
            "qaic",
            "rss",
        ]
    },
    **{"aicc": "AICc", "qaicc": "QAICc", "cp": "Mallows’ Cp", "adjr2": "Adjusted R²", "r2": "R²"},
    **{"gprior": "−2 log marginal likelihood", "deviance": "Deviance", "objective": "Penalised RSS"},
}


class Ranking(NamedTuple):
    name: str
    values: Floats
    best: int | None  # the winner's row; None for a measure of fit, or if no value is finite

    @property
    def delta(self) -> Floats:
        """It is positive for a worse model, whichever way the criterion points."""
        return np.full(len(self.values), np.inf) if self.best is None else np.abs(self.values - self.values[self.best])

    def closest(self, most: int) -> Ints:
        """The rows of the best models, the winner first."""
        return np.lexsort((np.arange(len(self.values)) != self.best, self.delta))[:most]


def title_of(name: str) -> str:
    """A column's name as a journal prints it. One of the user's own stays as it is."""
    return _TITLES.get(name, short(name))


def table_of(result: Result | Average) -> Result:
    require(result, (Result, Average), "a result of select(), subsets(), compare() or average()")
    if not len(result):
        raise UsageError("The search was stopped before it found a model. Let it run for longer.")
    return result._top if isinstance(result, Average) else result


def ranking(found: Result, criterion: CriterionLike | None = None) -> Ranking:
    """By default, that of found.best()."""
    origin = found._origin
    if criterion is None:
        criterion = "objective" if origin.ridge else found.criteria[0]
    if isinstance(criterion, str) and criterion in ("rss", "deviance", "r2", "objective"):
        if criterion not in found._columns:
            raise UsageError(f"The table has no column {criterion!r}. Its columns are {', '.join(found._columns)}.")
        values = found._columns[criterion]
        return Ranking(criterion, values, int(values.argmin()) if criterion == "objective" else None)
    if origin.ridge:
        raise UsageError("Ridge models have no criteria. Plot 'objective', 'rss' or 'r2'.")
    rating = found._rating(criterion)
    return Ranking(criterion if isinstance(criterion, str) else resolve(criterion).name, rating.values, rating.best)


def differences(held: Bools, best: Bools, terms: Sequence[object]) -> list[str]:
    """The terms that a model adds to the best, and those that it drops."""
    return [f"{'+' if held[term] else '−'} {terms[term]}" for term in np.flatnonzero(held != best).tolist()]
