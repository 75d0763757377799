"""One fitted model of a family that needs the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats
from fastsubset._criteria import BaseCriterion, ColumnCriterion
from fastsubset._criteria.quasi import inflated
from fastsubset._family.problem import GlmProblem, likelihood_of
from fastsubset._fitting.glm_fit import GlmFit, Kept
from fastsubset._results.record.choice import Choice
from fastsubset._results.record.origin import Origin
from fastsubset._results.record.ratings import Ratings

from .model import Model

if TYPE_CHECKING:
    from fastsubset._core.problem import Models

    from .diagnostics import Diagnostics


@dataclass(frozen=True, eq=False, repr=False)
class GlmModel(Model):
    """Its coefficients are on the link scale, and its t values are z values."""

    @property
    def separated(self) -> bool:
        return self._kept.separated

    @property
    def dispersion(self) -> float:
        return self._problem.inflation * self._kept.dispersion

    @property
    def theta(self) -> float:
        return self._kept.theta if self._origin.family.profiled else super().theta

    @property
    def sigma(self) -> float:
        raise UsageError(f"A {self.family} model has no residual standard error. Look at its deviance instead.")

    def diagnostics(self, X: Any, y: Any = None, **_: Any) -> "Diagnostics":
        raise UsageError(
            f"These diagnostics are for least squares. For a {self.family} model, use the residuals and "
            "get_influence() of to_statsmodels()."
        )

    @property
    def _problem(self) -> GlmProblem:
        assert isinstance(self._origin.problem, GlmProblem)
        return self._origin.problem

    @property
    def _kept(self) -> Kept:
        return self._origin.fits[self._model.which[0].tobytes()]

    @cached_property
    def _fit(self) -> GlmFit:
        problem = self._origin.problem
        return GlmFit(problem, np.repeat(self._model.which[0], np.diff(problem.starts)), self._kept.columns, self._kept)

    def _score_columns(self, criterion: ColumnCriterion, *data: Any) -> float:
        """Only TIC comes here."""
        return float(likelihood_of(self._problem).of(self._model.deviance)[0]) + 2 * self._kept.trace

    def _precisions(self, weights: Any, rows: int) -> Floats:
        raise UsageError(f"A {self.family} model has no prediction interval. Use interval='confidence', for the mean.")


def new_model(
    origin: Origin,
    model: "Models",
    ratings: Ratings,
    chooser: BaseCriterion | None = None,
    choice: Choice | None = None,
) -> Model:
    """The model of a batch of one, of the kind that its family needs. `chooser` sets its dispersion."""
    if not isinstance(origin.problem, GlmProblem):
        return Model(origin, model, ratings, choice)
    key, problem = model.which[0].tobytes(), origin.problem if chooser is None else inflated(origin.problem, chooser)
    return GlmModel(origin._replace(problem=problem, fits={key: origin.fits[key]}), model, ratings, choice)
