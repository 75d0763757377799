"""The numeric problem that the input layer hands to the search, and the models that come back."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
States = NDArray[np.uint8]  # per term: in every model under discussion, in none, or free
Size = TypeVar("Size", int, Ints, Floats)

NOISE_FACTOR = 32.0  # a column is dependent if what others leave of it is within this many times the noise involved
RSS_FLOOR = 1e-24  # of the total sum of squares; keeps the scores of an exact fit finite
EXACT_FIT = 2 * RSS_FLOOR  # a share of the total up to which the residuals are only rounding
ZERO_SLOPE = 1e-10  # a standardised coefficient within this of 0 is 0, and agrees with either sign


@dataclass(frozen=True)
class Rows:
    """The complete rows of positive weight, in the caller's units, for the criteria and families that need them."""

    X: Floats  # one column per design column, without the intercept
    y: Floats  # the offset is not subtracted; for a binomial response, the share of successes
    weights: Floats  # precisions, or binomial trials; ones by default
    frequencies: Floats  # ones by default
    offset: Floats  # zeros by default
    times: Floats | None = field(default=None, kw_only=True)  # of the event, where y is 1, or else of the censoring
    strata: Ints | None = field(default=None, kw_only=True)  # numbered from 0
    levels: Ints | None = field(default=None, kw_only=True)  # rows by absorbed factors

    @property
    def vectors(self) -> dict[str, Any]:
        """All that has one value for each row."""
        values = {one.name: getattr(self, one.name) for one in fields(Rows)[1:]}
        return {name: vector for name, vector in values.items() if vector is not None}

    def take(self, places: Ints, X: Floats | None = None) -> "Rows":
        """`X` is theirs, if it is at hand."""
        return Rows(self.X[places] if X is None else X, **{name: one[places] for name, one in self.vectors.items()})

    def joined(self, other: "Rows") -> "Rows":
        vectors = {name: np.append(one, other.vectors[name]) for name, one in self.vectors.items()}
        return Rows(np.vstack([self.X, other.X]), **vectors)

    def one_by_one(self) -> "Rows":
        """Each copy of a row as a row. The frequencies must be whole."""
        copies = np.repeat(np.arange(len(self.y)), self.frequencies.astype(np.int64))
        return replace(self.take(copies), frequencies=np.ones(len(copies)))


class CorrelationCap(NamedTuple):
    """What it takes to find a problem's clashes again, for other rows."""

    limit: float
    numeric: Bools  # per column of X: the cap applies to it
    given: Ints  # the clashes that hold for any rows


class Absorbed(NamedTuple):
    """Factors that every model holds. The problem has what they leave of each column, and no intercept of its own."""

    rank: int  # of their dummies
    intercept: bool  # the problem had one before
    before: Floats  # its factor then, times its scales
    listed: int = 0  # the part of the rank that the caller counts as size, since it is that of factors in `include`


@dataclass(frozen=True)
class Problem:
    """A regression reduced to what does not grow with n. It knows no labels and holds no excluded term."""

    factor: Floats  # upper-trapezoidal R of [X y]: weighted, centred if there is an intercept, unit (or zero) columns
    noise: Floats  # per column of X: eps times its raw length over its centred length
    starts: Ints  # term j owns the columns starts[j]:starts[j + 1]
    forced: Bools  # per term: every model holds it
    needs: Ints  # rows (i, j): a model that holds term i holds term j; transitively closed
    clashes: Ints  # rows (i, j): no model holds both
    n: float  # rows, counted with their frequencies
    intercept: bool
    means: Floats  # per column of [X y]: what was subtracted
    scales: Floats  # per column of [X y]: what it was then divided by; 1 for a zero column
    weight_sum: float  # of precision times frequency
    log_weights: float  # sum of frequency times log precision
    rows: Rows | None = None
    ridge: float = 0.0  # what a ridge has added to the diagonal of the unit columns' Gram matrix, if they lacked rank
    signs: Ints | None = None  # per column of X: +1 or -1 if a model's own fit may not give it the other sign, else 0
    correlation: CorrelationCap | None = None  # `clashes` already holds its pairs
    absorbed: Absorbed | None = None

    @property
    def terms(self) -> int:
        return len(self.starts) - 1

    @property
    def columns(self) -> int:
        return int(self.starts[-1])

    @property
    def free(self) -> Bools:
        """Per term: it is neither forced nor kept out by one that is."""
        barred = np.zeros(self.terms, np.bool_)
        barred[self.clashes[self.forced[self.clashes[:, ::-1]]]] = True
        barred[self.needs[barred[self.needs[:, 1]], 0]] = True
        return ~(self.forced | barred)

    @property
    def total(self) -> float:
        """The RSS of the model without terms."""
        return float(self.scales[-1] ** 2)

    @property
    def base(self) -> int:
        """The coefficients of the model without terms: the intercept, or those of the absorbed factors."""
        return int(self.intercept) if self.absorbed is None else self.absorbed.rank

    @property
    def listed(self) -> int:
        """What the caller's sizes have beyond the problem's."""
        return 0 if self.absorbed is None else self.absorbed.listed

    def k(self, size: Size) -> Size:
        """The coefficients of a model of this size."""
        return size + self.base

    def spare(self, size: Any = 0) -> Any:
        """The residual degrees of freedom of a model of this size, or of each of several."""
        return self.n - self.k(size)

    @property
    def centred(self) -> bool:
        """Whether the null model, which has neither terms nor absorbed factors, has an intercept."""
        return self.intercept if self.absorbed is None else self.absorbed.intercept

    @property
    def null_total(self) -> float:
        """The RSS of the null model."""
        return self.total if self.absorbed is None else float(np.sum(self.absorbed.before[:, -1] ** 2))


class Models(NamedTuple):
    """A batch of models, one per row."""

    which: Bools  # models by terms
    size: Ints  # rank, without the intercept
    deviance: Floats  # for least squares, the RSS; in the caller's units, and at least the floor

    def take(self, rows: Ints | Bools) -> "Models":
        return Models(self.which[rows], self.size[rows], self.deviance[rows])

    @staticmethod
    def join(batches: list["Models"]) -> "Models":
        return Models(*map(np.concatenate, zip(*batches, strict=True)))
