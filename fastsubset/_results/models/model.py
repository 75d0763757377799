"""One fitted model: its coefficients, their uncertainty, its scores and its predictions."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Models
from fastsubset._criteria import ColumnCriterion, CriterionLike, Setting, resolve
from fastsubset._results.record.ratings import look_up, values_of

from .inferred import InferredModel
from .refit import check_dummies, fitted_rows, in_statsmodels
from .summary import Summary, summarise

if TYPE_CHECKING:
    from .diagnostics import Diagnostics


@dataclass(frozen=True, eq=False, repr=False)
class Model(InferredModel):
    """A model from a result's best() or model(), fitted to the rows that were searched."""

    def score(
        self,
        criterion: CriterionLike,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        frequencies: Any = None,
        offset: Any = None,
    ) -> float:
        """The model's value by any criterion. A name in the result's table means that column.

        Unless they are in the table, "tic" and "press" need the data again, as for diagnostics().
        """
        self._refuse_ridge("criteria")
        if rating := look_up(self._ratings, criterion):
            return float(rating.values[0])
        value = resolve(criterion)
        value.check_family(self._origin.family)
        if isinstance(value, ColumnCriterion):
            return self._score_columns(value, X, y, weights, frequencies, offset)
        return float(values_of(value, self._origin.problem, self._model)[0])

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> Summary:
        """The table of coefficients and the measures of fit; with `exponentiate`, odds, rate or hazard ratios too."""
        return summarise(self, level, self.score, exponentiate)

    def diagnostics(
        self, X: Any, y: Any = None, *, weights: Any = None, frequencies: Any = None, offset: Any = None
    ) -> "Diagnostics":
        """Residuals, influence, variance inflation, and tests of the assumptions.

        A model keeps no rows, so pass the data that were searched: X and y, or the frame of a formula. Weights,
        frequencies and an offset that were given as values are needed again too.
        """
        from .diagnostics import diagnose

        self._refuse_ridge("diagnostics")
        return diagnose(self, *fitted_rows(self._origin, X, y, weights, frequencies, offset))

    def to_statsmodels(
        self, X: Any, y: Any = None, *, weights: Any = None, frequencies: Any = None, offset: Any = None, **fit: Any
    ) -> Any:
        """The same model, fitted by statsmodels to the same rows and columns. Pass the data as for diagnostics().

        Other keywords, such as cov_type="HC3", go to statsmodels' fit(). Least squares takes an offset from y.
        """
        self._refuse_ridge("least-squares refit")
        check_dummies(self._origin)
        return in_statsmodels(self, *fitted_rows(self._origin, X, y, weights, frequencies, offset), fit)

    def _score_columns(self, criterion: ColumnCriterion, *data: Any) -> float:
        problem, encoder, model = self._origin.problem, self._origin.encoder, self._model
        if encoder.shown.absorbed:
            criterion.refuse_absorbed()
        if encoder.whole is not None:
            check_dummies(self._origin)
            if data[0] is None:
                raise UsageError(
                    f"{criterion.name} needs the dummies of a large factor, which a result does not keep. "
                    f"Pass the data too, as in score({criterion.name!r}, X, y), or name it in select()."
                )
            problem = fitted_rows(self._origin, *data)[0].whole_problem()
            model = Models(encoder.widened(model.which), np.array([self.size]), model.deviance)
        elif criterion.needs_rows and data[0] is not None:
            problem = replace(problem, rows=fitted_rows(self._origin, *data)[0])
        rule = criterion.bind_columns(Setting(problem, range(self.size, self.size + 1), encoder.shown))
        return float(rule.report(rule.score(model))[0])
