"""One fitted model: its coefficients, their uncertainty, its scores and its predictions."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from fastsubset._core.errors import UsageError, warn
from fastsubset._core.problem import Floats, Ints, Models
from fastsubset._criteria import ColumnCriterion, CriterionLike, Setting, explained, resolve
from fastsubset._fitting.glm_fit import on_scale
from fastsubset._fitting.linear import Fit, LinearFit, fit_linear
from fastsubset._results.record.origin import Origin, Traced
from fastsubset._results.record.ratings import Ratings, look_up, values_of
from fastsubset._results.show.display import figure
from fastsubset._results.show.frames import label_index, labelled

from .intervals import is_for_new_response, t_quantile, with_interval
from .refit import fitted_rows, in_statsmodels
from .summary import Summary, summarise

if TYPE_CHECKING:
    import pandas as pd

    from .diagnostics import Diagnostics


@dataclass(frozen=True, eq=False, repr=False)
class Model(Traced):
    """A model from a result's best() or model(), fitted to the rows that were searched."""

    _origin: Origin
    _model: Models  # a batch of one
    _ratings: Ratings  # of that batch

    @property
    def terms(self) -> tuple[Hashable, ...]:
        """The caller's labels, in input order."""
        return self._origin.terms(self._model.which[0])

    @property
    def formula(self) -> str:
        return self._origin.encoder.formula(self._model.which[0])

    @property
    def size(self) -> int:
        """The rank, without the intercept."""
        return int(self._model.size[0])

    @property
    def objective(self) -> float:
        """RSS plus the ridge penalty, if there is one."""
        return float(self._model.deviance[0])

    @property
    def rss(self) -> float:
        """For a binomial or Poisson model, the deviance."""
        return self._fit.rss() if self._origin.ridge and isinstance(self._fit, LinearFit) else self.objective

    @property
    def deviance(self) -> float:
        """For least squares, the RSS."""
        return self.rss

    @property
    def separated(self) -> bool:
        """Whether the deviance is a limit, which is only reached as some coefficients grow without bound."""
        return False

    @property
    def r2(self) -> float:
        return float(explained(np.array(self.rss / self._origin.problem.total)))

    @property
    def df_residual(self) -> float:
        self._refuse_ridge("residual degrees of freedom, standard errors or intervals")
        return self.n - self.size - self._origin.problem.intercept

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @property
    def dispersion(self) -> float:
        """What the variances are in proportion to: sigma squared; for counts 1, or the c-hat of qaic or qaicc."""
        return self.objective / self.df_residual

    @property
    def aliased(self) -> tuple[Hashable, ...]:
        """The columns that the model's others determine. Their coefficients are 0 and have no standard error."""
        return tuple(self._origin.encoder.columns[column] for column in self._fit.aliased)

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients: "Intercept", then the model's columns in input order."""
        return labelled(self._coef, self._labels, "coef")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors. Like the t values, p values and intervals, they ignore the selection."""
        return labelled(self._se, self._labels, "se")

    @property
    def tvalues(self) -> "pd.Series[float]":
        return labelled(self._t, self._labels, "t")

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided."""
        return labelled(self._p, self._labels, "p")

    def intervals(self, level: float = 0.95) -> "pd.DataFrame":
        """The coefficients' confidence intervals, in the columns `lower` and `upper`."""
        import pandas as pd

        lower, upper = self._bounds(level)
        return pd.DataFrame({"lower": lower, "upper": upper}, index=label_index(self._labels))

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
        value.check_family(self.family)
        if isinstance(value, ColumnCriterion):
            return self._score_columns(value, X, y, weights, frequencies, offset)
        return float(values_of(value, self._origin.problem, self._model)[0])

    @overload
    def predict(self, new: Any, *, offset: Any = None, scale: str = "response", interval: None = None) -> Floats: ...

    @overload
    def predict(
        self,
        new: Any,
        *,
        offset: Any = None,
        scale: str = "response",
        interval: Literal["confidence", "prediction"],
        level: float = 0.95,
        weights: Any = None,
    ) -> "pd.DataFrame": ...

    def predict(
        self,
        new: Any,
        *,
        offset: Any = None,
        scale: str = "response",
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
    ) -> "Floats | pd.DataFrame":
        """One value for each new row. The rows have all the original columns; a frame may omit the unused ones.

        With interval="confidence" (for the mean) or "prediction" (for a new response), the answer is a frame of
        `fit`, `lower` and `upper`. After a weighted fit, a prediction interval needs the new rows' `weights`.
        A binomial or Poisson model gives the probability or the mean count, or with scale="link" its logit or log.
        """
        encoder, problem = self._origin.encoder, self._origin.problem
        X = encoder.transform(new, self._model.which[0])
        link = self._fit.predict(X) + encoder.offset(new, offset)
        if len(self._fit.aliased) and (strays := int(self._fit.inestimable(X).sum())):
            message = (
                f"The data do not determine the prediction for {strays} of the new rows, which have a combination of "
                f"values that the fitted rows lack. The coefficients of {list(self.aliased)} were taken as 0."
            )
            warn(message)
        fit = on_scale(problem, link, scale)
        if interval is None:
            return fit
        variance = self._fit.unit_variance(X)
        if is_for_new_response(interval):
            variance += 1 / self._precisions(weights, len(X))
        reach = t_quantile(self._error_df, level) * self._error_scale * np.sqrt(variance)
        return with_interval(problem, new, fit, link, reach, scale)

    def summary(self, level: float = 0.95) -> Summary:
        """The table of coefficients and the measures of fit."""
        return summarise(self, level)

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
        if self.family != "gaussian" and self.dispersion != 1 and fit.get("cov_type", "nonrobust") == "nonrobust":
            fit.setdefault("scale", self.dispersion)
        return in_statsmodels(self, *fitted_rows(self._origin, X, y, weights, frequencies, offset), fit)

    def __repr__(self) -> str:
        status = "" if self.proven else ", not proven optimal"
        fit = f"{'RSS' if self.family == 'gaussian' else 'deviance'} {figure(self.rss)}{', separated' * self.separated}"
        return f"<Model {self.formula!r}: size {self.size}, {fit}{status}>"

    def _score_columns(self, criterion: ColumnCriterion, *data: Any) -> float:
        problem = self._origin.problem
        if criterion.needs_rows and data[0] is not None:
            problem = replace(problem, rows=fitted_rows(self._origin, *data)[0])
        rule = criterion.bind_columns(Setting(problem, range(self.size, self.size + 1), self._origin.encoder))
        return float(rule.report(rule.score(self._model))[0])

    @property
    def _error_scale(self) -> float:
        return self.sigma

    @property
    def _error_df(self) -> float:
        return self.df_residual

    @cached_property
    def _fit(self) -> Fit:
        return fit_linear(self._origin.problem, self._model.which[0], self.size, self._origin.ridge)

    @cached_property
    def _places(self) -> Ints:
        """Where the model's coefficients are among the intercept and all the design columns, in input order."""
        order = self._origin.encoder.input_order
        places = order[self._fit.held[order]] + 1
        return np.append(0, places) if self._origin.problem.intercept else places

    @property
    def _labels(self) -> list[Hashable]:
        labels = ("Intercept", *self._origin.encoder.columns)
        return [labels[place] for place in self._places.tolist()]

    @property
    def _coef(self) -> Floats:
        return self._fit.coefficients()[self._places]

    @property
    def _se(self) -> Floats:
        return self._error_scale * self._fit.unit_errors()[self._places]

    @property
    def _t(self) -> Floats:
        return self._coef / self._se

    @property
    def _p(self) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self._error_df, -np.abs(self._t))

    def _bounds(self, level: float) -> tuple[Floats, Floats]:
        coefficients, reach = self._coef, t_quantile(self._error_df, level) * self._se
        return coefficients - reach, coefficients + reach

    def _precisions(self, weights: Any, rows: int) -> Floats:
        problem = self._origin.problem
        if weights is None and (problem.log_weights or not math.isclose(problem.weight_sum, problem.n)):
            raise UsageError("The fit had weights, so a prediction interval needs the new rows' too. Pass weights=.")
        try:
            precisions = np.broadcast_to(np.asarray(1.0 if weights is None else weights, dtype=np.float64), rows)
        except (TypeError, ValueError):
            raise UsageError(f"weights must be one number, or one for each of the {rows} new rows.") from None
        if not (precisions > 0).all():
            raise UsageError("The weights of new rows must be above 0.")
        return precisions

    def _refuse_ridge(self, what: str) -> None:
        if self._origin.ridge:
            raise UsageError(f"A ridge model has no {what}. For those, search again without ridge.")
