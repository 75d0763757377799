"""The result of average()."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np

from fastsubset._core.checks import choice
from fastsubset._core.findings import Chains, Pooled
from fastsubset._core.problem import Floats
from fastsubset._criteria import QAIC
from fastsubset._family.problem import has_likelihood, likelihood_of
from fastsubset._fitting.glm_fit import SCALES
from fastsubset._input.data.messages import unknown
from fastsubset._results.models.absorbed import absorbed_variance, read_new
from fastsubset._results.models.intervals import (
    exponentiated,
    is_for_new_response,
    t_quantile,
    tail_names,
    with_interval,
)
from fastsubset._results.models.model import Model
from fastsubset._results.models.summary import Summary
from fastsubset._results.models.survival import survival
from fastsubset._results.record.origin import Origin
from fastsubset._results.show.display import Page, figure
from fastsubset._results.show.export import as_json, records
from fastsubset._results.show.frames import labelled
from fastsubset._results.tables.listing import Listing, page_of_models
from fastsubset._results.tables.result import Result

from .coefficients import Coefficients
from .evidence import model_of, odds
from .linear import LinearEstimator
from .mixture import Mixture
from .posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd

HALF = 0.5 - 1e-9  # an inclusion of one half, but for rounding


def _rounded_up(bound: float) -> float:
    """To two digits."""
    return float(Context(2, ROUND_CEILING).create_decimal(repr(bound)))


class Extent(NamedTuple):
    """Which models an average covers, and how well."""

    label: str
    models: int  # or draws
    exact: bool
    chains: Chains | None
    converged: bool = True  # false if a set's edge rests on chains that did not converge, or a tolerance was missed
    skipped: float | None = None  # of a certified sum: bounds on the share of the weight that it left out,
    error: float | None = None  # and on the error of any inclusion


@dataclass(frozen=True, eq=False, repr=False)
class Average(Listing):
    """Model weights, and the coefficients and predictions that they average."""

    _origin: Origin
    _top: Result
    _reference: float  # a model's weight is exp((reference - score) / 2)
    _pooled: Pooled
    _mixture: Mixture
    _extent: Extent

    def __len__(self) -> int:
        return len(self._top)

    @property
    def criterion(self) -> str:
        """The name of its column in the table."""
        return self._top.criteria[0]

    @property
    def exact(self) -> bool:
        """False if the models were sampled, the sum is only certified, or the search was cut short."""
        return self._extent.exact

    @property
    def method(self) -> str:
        if self._extent.chains is not None:
            return "sample"
        return "exhaustive" if self._extent.error is None else "certified"

    @property
    def error_bound(self) -> float:
        """No inclusion is further than this from the exact one: 0 if `exact`, and NaN if nothing is proved."""
        return self._proved(self._extent.error)

    @property
    def skipped_weight(self) -> float:
        """The models that were left out have at most this share of the weight: 0 if `exact`, and NaN if unknown."""
        return self._proved(self._extent.skipped)

    @property
    def count(self) -> int:
        """How many models were averaged or, if they were sampled, drawn."""
        return self._extent.models

    @property
    def table(self) -> "pd.DataFrame":
        """The best models: their terms, size, rss, r2, K, loglik, criterion, delta and weight."""
        import pandas as pd

        return pd.DataFrame(self._columns)

    @property
    def which(self) -> "pd.DataFrame":
        """Models by terms: whether the model in that row of the table holds the term."""
        return self._top.which

    @property
    def inclusion(self) -> "pd.Series[float]":
        """For each term, the summed weight of the models that hold it."""
        return labelled(self._pooled.inclusion, self._origin.encoder.terms, "inclusion")

    @property
    def sizes(self) -> "pd.Series[float]":
        """For each size from 0, the summed weight of its models."""
        import pandas as pd

        return pd.Series(self._pooled.sizes, name="weight", copy=True).rename_axis("size")

    @property
    def coef(self) -> "pd.Series[float]":
        """The full average, in which a model without a coefficient counts it as 0."""
        return labelled(self._fit.mean, self._fit.labels, "coef")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of `coef`, with the variance between the models."""
        return labelled(self._fit.se, self._fit.labels, "se")

    @property
    def dispersion(self) -> float:
        """The weighted mean of the models' dispersions."""
        return float(self._pooled.variance)

    @property
    def conditional_coef(self) -> "pd.Series[float]":
        """The average over the models that hold the term; NaN if none does."""
        return labelled(self._fit.conditional_mean, self._fit.labels, "conditional_coef")

    @property
    def conditional_se(self) -> "pd.Series[float]":
        return labelled(self._fit.conditional_se, self._fit.labels, "conditional_se")

    @property
    def coefficients(self) -> "pd.DataFrame":
        """One row for each coefficient: its term's inclusion, and both averages with their standard errors."""
        import pandas as pd

        return pd.DataFrame(self._coefficients, index=self.coef.index)

    @property
    def mc_error(self) -> "pd.Series[float]":
        """The Monte Carlo standard error of each inclusion; 0 without sampling."""
        return labelled(self._errors, self._origin.encoder.terms, "mc_error")

    @property
    def rhat(self) -> float:
        """The largest split R-hat of any inclusion across the chains; 1 without sampling."""
        return 1.0 if self._extent.chains is None else self._extent.chains.rhat

    @property
    def converged(self) -> bool:
        """False if sampling, or a certified sum, ended before it met the tolerance."""
        return self._extent.converged if self._extent.chains is None else self._extent.chains.converged

    def model(self, row: int) -> Model:
        """The model in a row of the table, with its own fit."""
        return self._top.model(row)

    def best(self) -> Model:
        """The model of the greatest weight."""
        return self.model(0)

    def median_model(self) -> Model:
        """The model of the terms whose inclusion is at least one half (Barbieri and Berger, 2004)."""
        return model_of(self._top, self._pooled.inclusion >= HALF, "The median-probability model")

    def evidence_ratio(self, first: Any, second: Any) -> float:
        """The first model's weight over the second's. Each is a row of the table, a model or a list of terms."""
        return odds(self._top, first, second, with_prior=True)

    def bayes_factor(self, first: Any, second: Any) -> float:
        """The evidence ratio without the prior odds, under bic or gprior."""
        return odds(self._top, first, second, with_prior=False)

    def intervals(self, level: float = 0.95, *, exponentiate: bool = False) -> "pd.DataFrame":
        """Each coefficient's posterior interval, as `lower` and `upper`. An end that falls in the spike at 0 is 0."""
        import pandas as pd

        ends = exponentiated(self._fit.intervals(level), exponentiate)
        return pd.DataFrame(ends, index=self.coef.index, columns=["lower", "upper"])

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> Summary:
        """The averaged coefficients with their intervals; with `exponentiate`, as odds, rate or hazard ratios."""
        fit, (lower, upper) = self._fit, exponentiated(self._fit.intervals(level), exponentiate).T
        columns = {"": [str(label) for label in fit.labels], "inclusion": [f"{share:.4f}" for share in fit.inclusion]}
        estimates = {self._origin.family.ratio: exponentiated(fit.mean, True)} if exponentiate else {}
        estimates = (
            {"coef": fit.mean, "se": fit.se} | estimates | dict(zip(tail_names(level), (lower, upper), strict=True))
        )
        columns |= {name: [*map(figure, values)] for name, values in estimates.items()}
        note = "An absent term counts as 0. The intervals are those of the mixture of the models' estimates."
        return Summary(Page(self._heading, columns, "", [note]))

    def posterior(self, name: Hashable) -> Posterior:
        """The distribution of the coefficient with this label in `coef`."""
        if name not in self._fit.labels:
            raise unknown(name, self._fit.labels, f"There is no coefficient {name!r}.")
        return self._fit.posterior(self._fit.labels.index(name))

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
        """The weighted mean of the models' predictions. The arguments are those of a model's predict().

        An interval includes the variance between the models.
        """
        problem, fit, estimator = self._origin.problem, self._fit, self._mixture.estimator
        shrinkage = estimator.shrinkage.factor if isinstance(estimator, LinearEstimator) else 1.0
        X, offsets, levels = read_new(self._origin, new, self._pooled.inclusion > 0, offset, shrinkage)
        rows = fit.rows(X)
        if times is not None:
            plain = interval is None and scale == "response"
            return survival(self._origin, self._mixture.drawn, new, X, offsets, times, plain)
        mean = link = rows @ self._pooled.mean + offsets
        if choice("scale", scale, SCALES) == "response" and self._origin.family.needs_rows:
            mean = self._mixture.mean_response(rows, offsets, self._origin.family.mean)
        if interval is None:
            return mean
        variance = fit.variance(rows)
        if levels is not None:
            variance += self._pooled.variance * absorbed_variance(self._origin, levels, shrinkage)
        if is_for_new_response(interval):
            variance += self._pooled.variance / self.best()._precisions(weights, len(rows))
        reach = t_quantile(self._pooled.df, level) * self._mixture.estimator.scale * np.sqrt(variance)
        return with_interval(problem, new, mean, link, reach, scale)

    def to_json(self) -> str:
        """The table, the inclusions, the sizes and the coefficients, as strict JSON: NaN becomes null."""
        encoder, pooled = self._origin.encoder, self._pooled
        document: dict[str, Any] = {
            "response": encoder.response,
            "family": self.family,
            **self._origin.family.settings,
            "n": self.n,
            "criterion": self.criterion,
            "size_cap": self.size_cap,
            **self._origin.absorbed,
        }
        document |= {"within": self._extent.label, "method": self.method, "exact": self.exact, "count": self.count}
        document |= {"error_bound": self.error_bound, "skipped_weight": self.skipped_weight}
        document |= {"converged": self.converged, "rhat": self.rhat, "proven": self.proven, "gap": self.gap}
        document |= {
            "terms": encoder.terms,
            "models": records(self._columns),
            "inclusion": records({"term": encoder.terms, "inclusion": pooled.inclusion, "mc_error": self._errors}),
            "sizes": pooled.sizes,
            "coefficients": records({"name": self._fit.labels} | self._coefficients),
        }
        return as_json(document)

    def _csv_columns(self) -> dict[str, Any]:
        return self._columns | {"exact": [self.exact] * len(self)}

    def _proved(self, bound: float | None) -> float:
        return 0.0 if self.exact else math.nan if bound is None else bound

    @cached_property
    def _fit(self) -> Coefficients:
        return Coefficients(self._origin, self._pooled, self._mixture)

    @property
    def _errors(self) -> Floats:
        return np.zeros_like(self._pooled.inclusion) if self._extent.chains is None else self._extent.chains.error

    @property
    def _columns(self) -> dict[str, Any]:
        scores = self._top._columns[self.criterion]
        weights = np.minimum(np.exp((self._reference - scores) / 2), 1.0)
        measures = dict(self._top._columns)
        rest = {name: measures.pop(name) for name in list(measures)[list(measures).index(self.criterion) :]}
        return measures | self._likelihoods | rest | {"delta": np.maximum(scores - scores[0], 0.0), "weight": weights}

    @property
    def _likelihoods(self) -> dict[str, Any]:
        """K is what the criterion counts, so a quasi-likelihood's has the dispersion."""
        problem, models = self._origin.problem, self._top._models
        quasi = any(isinstance(rating.criterion, QAIC) for rating in (self._top._ratings or {}).values())
        K = problem.k(models.size) + self._origin.family.extra_parameters + quasi
        return {"K": K} | (
            {"loglik": likelihood_of(problem).of(models.deviance) / -2} if has_likelihood(problem) else {}
        )

    @property
    def _coefficients(self) -> dict[str, Floats]:
        fit, chains = self._fit, self._extent.chains
        columns = {"inclusion": fit.inclusion, "coef": fit.mean, "se": fit.se}
        columns |= {"conditional_coef": fit.conditional_mean, "conditional_se": fit.conditional_se}
        if chains is not None:
            columns["coef_mc_error"] = fit.convert(chains.means).std(axis=0, ddof=1) / math.sqrt(len(chains.means))
        return columns

    @property
    def _status(self) -> list[str]:
        label, count, exact, chains, _, skipped, bound = self._extent
        if chains is not None:
            verdict = "The chains converged" if chains.converged else "The chains have not converged"
            error = f"Monte Carlo error of an inclusion at most {chains.error.max(initial=0):.2g}"
            lines = [f"Not exact: {count:,} draws from {label}.", f"{verdict}: {error}, R-hat {chains.rhat:.4f}."]
            return lines + ["The table has the best models met, and there may be better."] * (not self.proven)
        if skipped is not None and bound is not None:
            return [
                f"Not exact: every inclusion is proved to be within {_rounded_up(bound):.2g} of that over {label}.",
                f"The sum has {count:,} models, and the others have at most {_rounded_up(skipped):.2g} of the weight.",
            ]
        if exact:
            return [f"Exact over {label} ({count:,})."]
        return [f"Not exact: {count:,} were found of {label}, whose search was cut short or rests on a sample."]

    @property
    def _heading(self) -> list[str]:
        encoder = self._origin.encoder
        title = f"Average by {self.criterion} for {encoder.response} (n = {self.n}, terms = {len(encoder.terms)})"
        return [title, *self._status, *self._origin.notes]

    def _pages(self, most: int | None) -> tuple[Page, Page]:
        estimates = {"": [str(label) for label in self._fit.labels[:most]]}
        for name, values in self._coefficients.items():
            estimates[name] = [f"{value:.4f}" if name == "inclusion" else figure(value) for value in values[:most]]
        notes = ["coef counts an absent term as 0; conditional_coef averages only the models that hold it."]
        if hidden := len(self._fit.labels) - len(estimates[""]):
            notes.append(f"{hidden} more rows are in .coefficients.")
        return page_of_models(self._heading, self._columns, most), Page([], estimates, "", notes)
