"""What the fit of one model gives without its rows: coefficients, standard errors and predictions."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from fastsubset._core.errors import UsageError, warn
from fastsubset._core.findings import Drawn
from fastsubset._core.problem import Floats, Ints, Models
from fastsubset._criteria import explained
from fastsubset._family.base import Family
from fastsubset._family.problem import has_likelihood, likelihood_of
from fastsubset._fitting.glm_fit import on_scale
from fastsubset._fitting.linear import Fit, LinearFit, fit_linear
from fastsubset._results.record.origin import Origin, Traced
from fastsubset._results.record.ratings import Ratings
from fastsubset._results.show.display import figure
from fastsubset._results.show.frames import labelled

from .absorbed import absorbed_variance, read_new
from .intervals import is_for_new_response, t_quantile, with_interval
from .survival import survival

if TYPE_CHECKING:
    import pandas as pd

    from .included import Included


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(Traced):
    """The part of a model on which its summary, its diagnostics and its refit are built."""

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
        return self._size + self._origin.problem.listed

    @property
    def objective(self) -> float:
        """RSS plus the ridge penalty, if there is one."""
        return float(self._model.deviance[0])

    @property
    def rss(self) -> float:
        """For other families than the Gaussian, the deviance."""
        return self._fit.rss() if self._origin.ridge and isinstance(self._fit, LinearFit) else self.objective

    @property
    def deviance(self) -> float:
        """For least squares, the RSS."""
        return self.rss

    @property
    def loglik(self) -> float:
        """The log likelihood, at the best variance or shape if there is one. NaN for a quasi-likelihood."""
        self._refuse_ridge("likelihood")
        problem = self._origin.problem
        return float(likelihood_of(problem).of(self._model.deviance)[0] / -2) if has_likelihood(problem) else math.nan

    @property
    def theta(self) -> float:
        """That of a negative binomial model, whose variance is mean + mean² / theta. If fitted, it may be inf."""
        if "theta" not in (settings := self._origin.family.settings):
            raise UsageError(f"A {self.family} model has no theta. Look at its dispersion instead.")
        return float(settings["theta"])

    @property
    def separated(self) -> bool:
        """Whether the deviance is a limit, which is only reached as some coefficients grow without bound."""
        return False

    @property
    def r2(self) -> float:
        return float(explained(np.array(self.rss / self._origin.problem.null_total)))

    @property
    def df_residual(self) -> float:
        self._refuse_ridge("residual degrees of freedom, standard errors or intervals")
        return self.n - self._origin.problem.k(self._size)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @property
    def dispersion(self) -> float:
        """What the variances are in proportion to: sigma squared, 1 over a gamma shape, the c-hat of qaic, or 1."""
        return self.objective / self.df_residual

    @property
    def aliased(self) -> tuple[Hashable, ...]:
        """The columns that the model's others determine. Their coefficients are 0 and have no standard error."""
        places = self._inner[self._fit.aliased + 1]
        places = places if self._included is None else np.union1d(places, self._included.aliased)
        return tuple(self._origin.encoder.shown.columns[place - 1] for place in places.tolist())

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients: "Intercept", then the model's columns in input order."""
        return labelled(self._coef, self._labels, "coef")

    @property
    def se(self) -> "pd.Series[float]":
        """The usual standard errors, as for a model chosen in advance."""
        return labelled(self._se, self._labels, "se")

    @property
    def tvalues(self) -> "pd.Series[float]":
        return labelled(self._t, self._labels, "t")

    @overload
    def predict(
        self, new: Any, *, offset: Any = None, scale: str = "response", interval: None = None, times: Any = None
    ) -> Floats: ...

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
        times: Any = None,
    ) -> "Floats | pd.DataFrame":
        """One value for each new row. The rows have all the original columns; a frame may omit the unused ones.

        With interval="confidence" (for the mean) or "prediction" (for a new response), the answer is a frame of
        `fit`, `lower` and `upper`. After a weighted fit, a prediction interval needs the new rows' `weights`.
        The value is the probability or the mean, or with scale="link" the linear predictor. A Cox model gives the
        risk relative to a row of the columns' means; or with `times`, rows by times, the chance of surviving past each.
        """
        problem, (X, shift, levels) = self._origin.problem, read_new(self._origin, new, self._model.which[0], offset)
        link = self._fit.predict(X) + shift
        if len(self._fit.aliased) and (strays := int(self._fit.inestimable(X).sum())):
            message = (
                f"The data do not determine the prediction for {strays} of the new rows, which have a combination of "
                f"values that the fitted rows lack. The coefficients of {list(self.aliased)} were taken as 0."
            )
            warn(message)
        if times is not None:
            plain, alone = interval is None and scale == "response", Drawn(self._model, np.ones(1))
            return survival(self._origin, alone, new, X, shift, times, plain)
        fit = on_scale(problem, link, scale)
        if interval is None:
            return fit
        variance = self._fit.unit_variance(X) + absorbed_variance(self._origin, levels)
        if is_for_new_response(interval):
            variance += 1 / self._precisions(weights, len(X))
        reach = t_quantile(self._error_df, level) * self._error_scale * np.sqrt(variance)
        return with_interval(problem, new, fit, link, reach, scale)

    def __repr__(self) -> str:
        status = "" if self.proven else ", not proven optimal"
        fit = f"{self._origin.family.measure_label} {figure(self.rss)}{', separated' * self.separated}"
        return f"<Model {self.formula!r}: size {self.size}, {fit}{status}>"

    @property
    def _family(self) -> Family:
        """At this model's θ, if it fitted one."""
        return self._origin.family.at(self.theta) if self._origin.family.profiled else self._origin.family

    @property
    def _error_scale(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    def _error_df(self) -> float:
        return self._origin.family.error_df(self.df_residual)

    @property
    def _size(self) -> int:
        """The rank of the problem's columns."""
        return int(self._model.size[0])

    @cached_property
    def _fit(self) -> Fit:
        return fit_linear(self._origin.problem, self._model.which[0], self._size, self._origin.ridge)

    @cached_property
    def _included(self) -> "Included | None":
        if self._origin.encoder.whole is None:
            return None
        from .included import Included

        return Included.of(self._origin.encoder)

    @cached_property
    def _places(self) -> Ints:
        """Where the model's coefficients are among the intercept and all the columns that are shown, in input order."""
        encoder = self._origin.encoder
        order, held = encoder.shown.input_order, encoder.widened(self._model.which[0])
        places = order[np.repeat(held, np.diff(encoder.shown.starts))[order]] + 1
        return np.append(0, places) if encoder.has_intercept else places

    @property
    def _inner(self) -> Ints:
        """The same for the fit's intercept and all the problem's columns."""
        encoder = self._origin.encoder
        return np.flatnonzero(np.append(True, np.repeat(encoder.kept, np.diff(encoder.shown.starts))))

    def _listed(self, values: Any, included: Any, aliased: Any) -> Any:
        """A value for each coefficient, from those of the fit and of any absorbed factors in `include`."""
        if self._included is None:
            return values[self._places]
        spread = np.full(len(self._origin.encoder.shown.columns) + 1, aliased, values.dtype)
        spread[self._inner], spread[self._included.places] = values, included
        return spread[self._places]

    @property
    def _labels(self) -> list[Hashable]:
        labels = ("Intercept", *self._origin.encoder.shown.columns)
        return [labels[place] for place in self._places.tolist()]

    @property
    def _coef(self) -> Floats:
        own = self._fit.coefficients()
        return np.asarray(self._listed(own, self._included and self._included.coefficients(own[1:]), 0.0))

    @property
    def _se(self) -> Floats:
        included = self._included and np.sqrt(self._included.unit_variance + self._borrowed)
        return np.asarray(self._error_scale * self._listed(self._fit.unit_errors(), included, np.nan))

    @cached_property
    def _borrowed(self) -> Floats:
        """The unit variance that the slopes add to the coefficients of absorbed factors in `include`."""
        assert self._included is not None
        return self._fit.unit_variance(self._included.explained[:, :-1])

    @property
    def _t(self) -> Floats:
        return self._coef / self._se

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
