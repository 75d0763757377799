"""What a family is. Nothing outside this layer asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Floats, Rows
from fastsubset._stored import Storable

from .risk_sets import RiskSets


class Ground(Enum):
    """What a criterion is built on, and a family may offer."""

    DEVIANCE = "deviance"
    LIKELIHOOD = "likelihood"
    SCORES = "scores"  # of the rows, for a sandwich
    OVERDISPERSION = "overdispersion"  # a variance that is known but for a factor
    SQUARES = "squares"


class Fault(NamedTuple):
    """Rows whose response does not suit a family."""

    rows: Bools
    complaint: str
    remedy: str


def fractional(values: Floats) -> Bools:
    return np.asarray(np.abs(values - np.rint(values)) > 1e-9 * np.maximum(values, 1.0))


def not_whole(values: Floats, complaint: str, remedy: str) -> Fault:
    return Fault(fractional(values), complaint, f"{remedy} For amounts that are not counts, select by 'qaic'.")


@dataclass(frozen=True)
class Family(Storable, ABC):
    """A distribution of the response, with a link. Its fields are what users may set."""

    name: ClassVar[str]
    grounds: ClassVar[frozenset[Ground]]
    criterion: ClassVar[str] = "bic"  # the default
    extra_parameters: ClassVar[int] = 0  # fitted for each model, besides its coefficients
    needs_rows: ClassVar[bool] = True  # otherwise the triangular factor gives every fit
    quasi: ClassVar[bool] = False  # the dispersion of the model of all the terms scales every model's errors

    # The response
    has_trials: ClassVar[bool] = False  # it may be two labels, or two columns of counts
    has_counts: ClassVar[bool] = False  # its likelihood is for whole numbers
    has_times: ClassVar[bool] = False  # it is a time and an event, and a baseline takes the place of the intercept
    wrapper: ClassVar[str] = ""  # the function that holds its columns in a formula, and so implies the family
    ends: ClassVar[tuple[float, ...]] = ()  # the values that a mean reaches only in the limit
    examples: ClassVar[tuple[int, int]] = (0, 1)  # two valid values
    predicts_mean: ClassVar[bool] = True

    # Words
    measure: ClassVar[str] = "deviance"  # what a search lowers, as a column's name,
    measure_label: ClassVar[str] = "deviance"  # in a sentence,
    error_label: ClassVar[str] = "deviance"  # and for one held-out row
    counted: ClassVar[str] = "rows"  # what the n of BIC counts
    statistic: ClassVar[str] = "z"
    degeneracy: ClassVar[str] = "separates the rows"
    summary: ClassVar[tuple[str, ...]] = (  # templates, which a model's summary fills in
        "Family {family}, {link} link{event}",
        "n = {n}, size = {size}, share of the null deviance explained = {r2:.4f}",
        "Null deviance {total} on {null_df:.12g} degrees of freedom",
        "Residual deviance {deviance} on {df:.12g} degrees of freedom",
    )

    @property
    @abstractmethod
    def link_name(self) -> str: ...

    @property
    def ratio(self) -> str:
        """What the exponential of a coefficient is."""
        return {"logit": "odds ratio", "cloglog": "hazard ratio", "log": "rate ratio"}.get(self.link_name, "exp(coef)")

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {one.name: getattr(self, one.name) for one in fields(self) if getattr(self, one.name) != one.default}

    @property
    def label(self) -> str:
        """It tells this value from every other. Checkpoints keep it."""
        given = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{self.name}({given})" if given else self.name

    @property
    def profiled(self) -> bool:
        """Whether each model fits a θ on which its deviance depends; see theta.py."""
        return False

    def at(self, theta: float) -> "Family":
        """The family of a model that has fitted this θ."""
        return self

    def with_link(self, link: object) -> Self:
        if str(link).lower() != self.link_name:
            raise UsageError(f"family={self.name!r} has only the {self.link_name} link, not {link!r}. Leave link out.")
        return self

    def faults(self, y: Floats, whole: bool) -> Iterator[Fault]:
        """The checks of a response of one column of numbers. NaN passes them. Counts must be `whole`, if so."""
        return iter(())

    def target(self, rows: Rows) -> Floats:
        """The column that is factored beside X."""
        return rows.y

    def risk_sets(self, rows: Rows) -> RiskSets | None:
        """If the likelihood is a sum over those, and not over the rows."""
        return None

    def with_baseline(self, rows: Rows, eta: Floats) -> Floats:
        """The link of each fitted row's mean, from its linear predictor."""
        return eta

    def error_df(self, residual_df: float) -> float:
        """Of the t distribution of an estimate over its standard error."""
        return np.inf

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def variance(self, eta: Floats) -> Floats:
        """Of a response of weight 1, at a dispersion of 1."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats) -> Floats:
        """Of each row, at a weight of 1. It keeps its digits however large the counts."""

    def held_out(self, rows: Rows, eta: Floats) -> Floats:
        """For each row of `eta`, which lacks the offset, the error on these rows."""
        with np.errstate(over="ignore", invalid="ignore"):
            each = self.deviance(rows.y, eta + rows.offset)
            return np.asarray((np.where(np.isnan(each), np.inf, each) * (rows.weights * rows.frequencies)).sum(axis=1))

    def held_out_at(self, thetas: Floats, rows: Rows, eta: Floats) -> Floats:
        """The same, for models that have each fitted a θ."""
        return self.held_out(rows, eta)

    def validation_error(
        self, training: Rows, test: Rows, predict: Callable[[Floats], Floats], thetas: Floats
    ) -> Floats:
        """For each model that was fitted to the training rows, its error on the test rows."""
        return self.held_out_at(thetas, test, predict(test.X))

    def check_drawable(self) -> None:  # noqa: B027
        """Raise if a model does not say how to draw a response."""

    @abstractmethod
    def draw(self, mean: Floats, weights: Floats, sigma: float, rng: np.random.Generator) -> Floats:
        """Random responses. `sigma` is the root of the dispersion."""

    @abstractmethod
    def in_statsmodels(self, sm: Any, y: Any, X: Any, offset: Floats, weights: Floats, counts: Any, **own: Any) -> Any:
        """The model, not yet fitted. `counts` are the rows' frequencies, or None."""

    def timed_in_statsmodels(self, sm: Any, rows: Rows, X: Any) -> Any:
        """The same for a family that `has_times`, from rows of frequency 1."""
        raise NotImplementedError
