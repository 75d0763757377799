"""Rows that do not fit in memory, summarised a chunk at a time."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from fastsubset._core.errors import DataError, UsageError
from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.matrix import Matrix
from fastsubset._input.data.messages import cite, listing, unknown
from fastsubset._input.data.table import read_table
from fastsubset._input.data.values import Categories
from fastsubset._input.design.encoder import Source
from fastsubset._input.design.factors import Factor, seen_factors
from fastsubset._input.design.layout import Layout
from fastsubset._input.design.recipe import Variable
from fastsubset._input.design.sample import Dropped, RowOptions, read_sample, split_columns
from fastsubset._stored import Storable

from .covariance import read_covariance
from .reduction import EPS, Reduction, reduce_rows

_TELLING_ROWS = 1000  # in a smaller chunk, every row may have its own level by chance

Levels = dict[Hashable, tuple[Hashable, ...]]


class State(NamedTuple):
    """Everything that Moments know. A factor has a column for each of its levels, and the response comes last."""

    source: Source = Source()
    labels: tuple[Hashable, ...] = ()  # the candidates
    levels: Levels = {}
    reduction: Reduction | None = None  # None until a row is kept
    offered: int = 0
    rows: int = 0
    n: float = 0.0
    log_weights: float = 0.0
    dropped: Dropped = Dropped()
    noise: float = EPS
    has_means: bool = True

    def positions(self) -> dict[tuple[Hashable, ...], int]:
        return {key: j for j, key in enumerate(_keys(self.labels, self.levels))}

    def seen_factors(self) -> dict[Variable, Factor]:
        assert self.reduction is not None
        position, shares = self.positions(), self.reduction.origin + self.reduction.drift
        return {
            label: Factor(tuple(level for level in levels if shares[position[label, level]] > 0))
            for label, levels in self.levels.items()
        }

    def reduce(self, layout: Layout, intercept: bool) -> Reduction:
        """The design columns of a layout, and the response."""
        if not (intercept or self.has_means):
            raise UsageError("A model without an intercept needs the means. Pass `means` to from_covariance.")
        levels = {label: f.levels[label in layout.coding(label).reduced :] for label, f in layout.factors.items()}
        reduction = self._arrange(list(layout.effects), levels)
        return reduction if intercept else reduction.uncentred()

    def merge(self, other: "State") -> "State":
        offered, dropped = self.offered + other.offered, self.dropped.merge(other.dropped)
        if self.reduction is None or other.reduction is None:
            return (other if self.reduction is None else self)._replace(offered=offered, dropped=dropped)
        self._check_compatible(other)
        levels = {label: _union(self.levels[label], other.levels[label]) for label in self.levels}
        _check_width(self.labels, levels)
        options = zip(self.source.options, other.source.options, strict=True)
        return self._replace(
            source=self.source._replace(options=RowOptions(*[b if a is None else a for a, b in options])),
            levels=levels,
            reduction=self._arrange(self.labels, levels).merge(other._arrange(self.labels, levels)),
            offered=offered,
            rows=self.rows + other.rows,
            n=self.n + other.n,
            log_weights=self.log_weights + other.log_weights,
            dropped=dropped,
            noise=max(self.noise, other.noise),
        )

    def _arrange(self, labels: Sequence[Hashable], levels: Levels) -> Reduction:
        assert self.reduction is not None
        position = self.positions()
        return self.reduction.take([*(position.get(key, -1) for key in _keys(labels, levels)), len(position)])

    def _check_compatible(self, other: "State") -> None:
        if not (self.has_means and other.has_means):
            raise UsageError("Moments cannot be combined without their means. Pass `means` to from_covariance.")
        if odd := set(self.labels) ^ set(other.labels):
            raise DataError(f"Every chunk needs the same columns, but only some have {listing(sorted(odd, key=str))}.")
        if odd := set(self.levels) ^ set(other.levels):
            raise DataError(
                f"These columns hold numbers in some chunks and labels in others: {listing(sorted(odd, key=str))}. "
                "Give each column one type."
            )
        responses = (self.source.response, other.source.response)
        if responses[0] != responses[1] and "y" not in responses:
            raise DataError(f"Every chunk needs the same response, but these have {listing(responses)}.")


class Moments(Storable):
    """The means and cross-products of any number of rows, in memory that depends only on the columns.

    Start empty, add chunks with `update`, and merge with `+`. `select`, `subsets` and `average` take the result in
    place of X and y.
    """

    _state: State

    def __init__(self) -> None:
        self._state = State()

    @property
    def n(self) -> float:
        """The number of rows kept so far, counted with their frequencies."""
        return self._state.n

    def update(self, X: Any, y: Any, *, weights: Any = None, frequencies: Any = None, offset: Any = None) -> "Moments":
        """Add a chunk of rows in place, and return these moments. A chunk that is refused changes nothing."""
        self._state = self._state.merge(_summarise(X, y, RowOptions(weights, frequencies, offset)))
        return self

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        return self._holding(self._state.merge(other._state))

    def __radd__(self, other: int) -> "Moments":
        """For `sum`, which starts from 0."""
        return self._holding(self._state) if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"Moments(n={self.n:.15g}, columns={len(self._state.labels)})"

    @classmethod
    def from_covariance(cls, covariance: Any, n: int, *, means: Any = None, response: Any = None) -> "Moments":
        """From the sample covariance (divisor n - 1) of the candidates and the response, by default the last column.

        Without `means`, the variables are taken as centred: the slopes are right, and the intercept is 0.
        """
        labels, named, reduction, noise = read_covariance(covariance, n, means)
        if response is not None and response not in labels:
            raise unknown(response, labels, f"The covariance matrix has no column {cite(response)}.")
        last = len(labels) - 1 if response is None else labels.index(response)
        order = [j for j in range(len(labels)) if j != last]
        candidates = tuple(labels[j] for j in order)
        state = State(Source(candidates, named, labels[last] if named else "y"), candidates, noise=noise)
        return cls._holding(
            state._replace(
                reduction=reduction.take([*order, last]),
                offered=int(n),
                rows=int(n),
                n=float(n),
                has_means=means is not None,
            )
        )

    @classmethod
    def _holding(cls, state: State) -> "Moments":
        moments = cls()
        moments._state = state
        return moments


def _summarise(X: Any, y: Any, options: RowOptions) -> State:
    table = read_table(X)
    recipe, y = split_columns(table, y, options)
    check_columns(len(recipe.effects))
    sample = read_sample(table, recipe, y, options)
    if not len(sample.y):
        return State(offered=table.n, dropped=sample.dropped)
    labels, values = tuple(recipe.effects), sample.predictors.values
    levels = {label: column.levels for label, column in values.items() if isinstance(column, Categories)}
    if sample.n >= _TELLING_ROWS:
        for label, factor in seen_factors(values, sample.kept).items():
            factor.check(label, sample.n)
    _check_width(labels, levels)
    layout = Layout(recipe.effects, {label: Factor(levels[label]) for label in levels}, {}, {})
    pieces = layout.pieces(sample.predictors, labels, sample.kept)
    matrix = Matrix([*pieces, sample.less_offset()[:, None]], table.n, sample.kept)
    reduction = reduce_rows(matrix, sample.total_weights, centre=True)
    source = Source(table.labels, table.named, sample.label, options.sources())
    return State(
        source, labels, levels, reduction, table.n, len(sample.y), sample.n, sample.log_weights, sample.dropped
    )


def _keys(labels: Sequence[Hashable], levels: Levels) -> list[tuple[Hashable, ...]]:
    """One key for each column: (label,), or (label, level)."""
    return [key for label in labels for key in ([(label, v) for v in levels[label]] if label in levels else [(label,)])]


def _check_width(labels: Sequence[Hashable], levels: Levels) -> None:
    if levels:
        widest = max(levels, key=lambda label: len(levels[label]))
        count = len(labels) + sum(len(factor) - 1 for factor in levels.values())
        check_columns(count, f"Column {cite(widest)} has {len(levels[widest]):,} levels. Leave it out, or merge some.")


def _union(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Hashable, ...]:
    """The levels of both: sorted if each is, so that the order of the chunks does not pick the reference."""
    levels = tuple(dict.fromkeys(first + second))
    try:
        return tuple(sorted(levels)) if all(list(part) == sorted(part) for part in (first, second)) else levels
    except TypeError:
        return levels
