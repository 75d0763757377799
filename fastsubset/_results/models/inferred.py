"""A model's p values and intervals, with and without allowance for the selection."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.errors import warn
from fastsubset._core.problem import Floats
from fastsubset._results.record.choice import Choice
from fastsubset._results.show.frames import label_index, labelled

from .fitted import FittedModel
from .intervals import exponentiated, t_quantile

if TYPE_CHECKING:
    import pandas as pd

    from fastsubset._inference import Adjustment

UNADJUSTED, NO_SIGMA = "unadjusted", "none: pass sigma"
SIGMA_REMEDY = (
    "There are no valid p values or intervals, since no fit of all the terms has rows to spare for an estimate of "
    "sigma. Give one with inference(sigma=...), or search fewer terms."
)


class Inferences(NamedTuple):
    """Per coefficient."""

    p: Floats
    lower: Floats
    upper: Floats
    method: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class InferredModel(FittedModel):
    _choice: Choice | None = None

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided, and allowing for the selection. See inference()."""
        return labelled(self._with_remedy(self._inferences(0.95)).p, self._labels, "p")

    def intervals(self, level: float = 0.95, *, exponentiate: bool = False) -> "pd.DataFrame":
        """Confidence intervals that allow for the selection, in the columns `lower` and `upper`. See inference()."""
        found = self._with_remedy(self._inferences(level))
        return self._frame(
            lower=exponentiated(found.lower, exponentiate), upper=exponentiated(found.upper, exponentiate)
        )

    def inference(
        self, level: float = 0.95, sigma: float | None = None, time_limit: float | None = None
    ) -> "pd.DataFrame":
        """For each coefficient: coef, se, and the p, lower and upper that allow for the selection, with their method.

        The method is "hybrid" for the proven winner of a criterion of fit and size, or of a size; "simultaneous" for
        any other model; and "unadjusted" where nothing was chosen. `sigma` is the errors' standard deviation, or the
        root of the dispersion, if it is known; by default it is estimated from the model of all the terms.

        The hybrid's searches get about a second's work. A row that needed more says "hybrid, incomplete", and is
        valid but longer than it need be. With `time_limit` they get so many seconds instead.
        """
        sigma = None if sigma is None else number("sigma", sigma)
        time_limit = None if time_limit is None else number("time_limit", time_limit, zero=True)
        return self._frame(coef=self._coef, se=self._se, **self._inferences(level, sigma, time_limit)._asdict())

    @property
    def unadjusted(self) -> "pd.DataFrame":
        """The se, t, p and 95% interval that would hold had the model been chosen before seeing the data."""
        p, lower, upper, _ = self._unadjusted(0.95)
        return self._frame(se=self._se, t=self._t, p=p, lower=lower, upper=upper)

    def _as_saved(self) -> "InferredModel":
        return replace(self, _choice=self._stored_choice)

    @property
    def _stored_choice(self) -> Choice | None:
        return self._choice and self._choice.storable(self._origin.problem, self._model)

    def _unadjusted(self, level: float, sigma: float | None = None) -> Inferences:
        from scipy.special import stdtr

        se, df = (self._se, self._error_df) if sigma is None else (self._se / self._error_scale * sigma, math.inf)
        coef, reach = self._coef, t_quantile(df, level) * se
        return Inferences(2 * stdtr(df, -np.abs(coef / se)), coef - reach, coef + reach, [UNADJUSTED] * len(se))

    def _inferences(self, level: float, sigma: float | None = None, time_limit: float | None = None) -> Inferences:
        level = number("level", level, below=1)
        if self._is_only_candidate:
            return self._unadjusted(level, sigma)
        found = self._adjustment if sigma is None and time_limit is None else self._adjust(sigma, time_limit)
        own, *more = (
            (one.p, *one.bounds(level), np.array(one.methods or [NO_SIGMA] * len(one.p), object)) for one in found
        )
        p, lower, upper, methods = map(self._listed, own, more[0] if more else own, (np.nan,) * 3 + ("aliased",))
        return Inferences(p, lower, upper, methods.tolist())

    @cached_property
    def _adjustment(self) -> list["Adjustment"]:
        return self._adjust(None, None)

    def _adjust(self, sigma: float | None, time_limit: float | None) -> list["Adjustment"]:
        """Of the fit's coefficients, and then of those of any absorbed factors in `include`."""
        from fastsubset._inference import Chosen, adjust, adjust_effects

        df, origin, choice = self.df_residual, self._origin, self._stored_choice
        rule = None if choice is None else choice.rule(origin.problem)
        chosen = Chosen(self._fit, self._model, self._sizes, rule, self.dispersion, df, origin.largest)
        found = [adjust(chosen, sigma, time_limit)]
        if (included := self._included) is not None:
            estimates = included.coefficients(self._fit.coefficients()[1:])
            found.append(adjust_effects(chosen, sigma, estimates, included.unit_variance, self._borrowed))
        return found

    @property
    def _sizes(self) -> range:
        """Those among which the model was chosen."""
        return self._choice.sizes if self._choice else self._origin.sizes or range(self._origin.problem.columns + 1)

    @property
    def _is_only_candidate(self) -> bool:
        problem, sizes = self._origin.problem, self._sizes
        only_forced = not (self._model.which[0] & problem.free).any() and sizes[-1] == self._size
        return bool(only_forced or sizes[0] == problem.columns or not problem.free.any())

    def _with_remedy(self, found: Inferences) -> Inferences:
        if NO_SIGMA in found.method:
            warn(SIGMA_REMEDY)
        return found

    def _frame(self, **columns: Any) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(columns, index=label_index(self._labels))
