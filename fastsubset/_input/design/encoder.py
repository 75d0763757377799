"""What a result keeps of the input: the labels, and how to turn new rows into design columns."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import Bools, Floats, Ints, Rows
from fastsubset._family.base import Family
from fastsubset._family.families import GAUSSIAN
from fastsubset._input.data.matrix import Matrix
from fastsubset._input.data.messages import check_distinct, cite
from fastsubset._input.data.table import Table, read_table
from fastsubset._input.data.values import as_array, find_missing, is_from

from .absorbed import LevelEffects, number_levels, read_levels
from .factors import Factor
from .layout import Layout
from .recipe import Derived, Recipe, Variable, quote
from .sample import RowOptions, is_label, read_numbers, read_option, read_predictors, read_sample
from .strata import known_strata


class Source(NamedTuple):
    """How the caller gave the data."""

    inputs: tuple[Hashable, ...] = ()  # every column of the table, for new rows that have no names
    named: bool = False
    response: Hashable = "y"
    options: RowOptions = RowOptions()  # each None, a column's label, or True if it was given as values


@dataclass(frozen=True, eq=False)
class Encoder:
    """Frozen, picklable, and without rows."""

    terms: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]
    starts: Ints  # term j owns the columns starts[j]:starts[j + 1]
    members: dict[Hashable, tuple[Hashable, ...]]  # each term's effects
    recipe: Recipe
    layout: Layout
    source: Source
    family: Family
    classes: tuple[Hashable, ...] | None  # the labels of a binomial failure and success
    strata: tuple[Hashable, ...] = ()  # for each, a tuple of its labels
    absorbed: dict[Variable, Factor] = field(default_factory=dict)
    level_effects: LevelEffects | None = None  # of those
    whole: "Encoder | None" = None  # if factors in `include` are among them: the design with their dummies

    @property
    def shown(self) -> "Encoder":
        """The design whose terms and columns results list."""
        return self.whole or self

    @property
    def kept(self) -> Bools:
        """Per term that is shown: it is one of this design's."""
        return np.array([term in self.members for term in self.shown.terms], np.bool_)

    @property
    def has_intercept(self) -> bool:
        """Among the coefficients that are shown."""
        return self.recipe.intercept and not self.shown.absorbed

    def widened(self, which: Bools) -> Bools:
        """From this design's terms, along the last axis, to those that are shown."""
        if self.whole is None:
            return which
        wide = np.ones((*which.shape[:-1], len(self.whole.terms)), np.bool_)
        wide[..., self.kept] = which
        return wide

    @property
    def response(self) -> Hashable:
        label = self.source.response
        return label.text if isinstance(label, Derived) else label

    @property
    def input_order(self) -> Ints:
        """The design columns in the caller's order, which differs only where a group gathered its members."""
        rank = {label: j for j, label in enumerate(self.recipe.effects)}
        ranks = [rank[label] for label in self.layout.effects for _ in self.layout.names(label)]
        return np.argsort(np.array(ranks, dtype=np.int64), kind="stable")

    def formula(self, which: Bools) -> str:
        """The formula of the model that holds the terms in `which`."""
        if self.whole is not None:
            return self.whole.formula(self.widened(which))
        recipe = self.recipe
        left = " + ".join(map(quote, recipe.response or [self.response]))
        if self.family.has_times:
            left = f"{self.family.wrapper}({', '.join(map(quote, recipe.response or ('time', 'event')))})"
        if recipe.trials is not None:
            left += f" / {quote(recipe.trials)}"
        right = [":".join(map(quote, self.layout.effects[label])) for label in self._effects(which)]
        offsets = [*recipe.offsets, *([self.source.options.offset] if is_label(self.source.options.offset) else [])]
        right += [f"offset({quote(variable)})" for variable in offsets]
        right += [f"strata({', '.join(map(quote, recipe.strata))})"] * bool(recipe.strata)
        level = recipe.intercept or self.family.has_times
        return f"{left} ~ {' + '.join(right)}{'' if level else ' - 1'}" if right else f"{left} ~ {int(level)}"

    def transform(self, new: Any, which: Bools) -> Floats:
        """Every design column for new rows, with zeros in the terms that are not in `which`."""
        table, labels = self._table(new), self._effects(which)
        predictors = read_predictors(table, [self.layout.effects[label] for label in labels], self._plain)
        for variable, values in predictors.values.items():
            find_missing(values, f"Column {cite(variable)}")  # refuses infinite values
        if not table.n:
            return np.zeros((0, len(self.columns)))
        used = Matrix(self.layout.pieces(predictors, labels, None), table.n).dense()
        if used.shape[1] == len(self.columns):
            return used
        out = np.zeros((table.n, len(self.columns)))
        out[:, np.repeat(np.asarray(which, dtype=bool), np.diff(self.starts))] = used
        return out

    def offset(self, new: Any, offset: Any = None) -> Floats:
        """The offset of new rows. `offset` stands for the fit's option of that name; a formula's own is added."""
        table = self._table(new)
        if offset is not None and self.source.options.offset is None:
            if not self.recipe.offsets:
                raise UsageError("The model was fitted without an offset, so it cannot use one.")
            parts = [read_option(table, offset, "offset")]  # in place of the formula's
        else:
            option = self._option("offset", offset)
            parts = [] if option is None else [read_option(table, option, "offset")]
            parts += [read_numbers(table, variable) for variable in self.recipe.offsets]
        total = sum(parts, np.zeros(table.n))
        find_missing(total[:, None], "The offset")
        return total

    def strata_of(self, new: Any) -> Ints:
        """The position of each new row's among `strata`, or -1 if it is missing."""
        return known_strata(self.recipe.strata, self._table(new), self.strata)

    def levels_of(self, new: Any) -> Ints:
        """New rows by the absorbed factors."""
        table = self._table(new)
        return number_levels(self.absorbed, {label: read_levels(label, table) for label in self.absorbed}, None)

    def rows(
        self, X: Any, y: Any = None, *, weights: Any = None, frequencies: Any = None, offset: Any = None
    ) -> tuple[Rows, Any]:
        """Rows as the fit read them, and their pandas index or else their positions.

        After a formula, X may be the frame alone, or the formula with the frame as y.
        """
        if isinstance(X, str):
            X, y = y, None
        table, recipe = self._table(X), self.recipe._replace(effects=self.layout.effects, plain=self._plain)
        if isinstance(y, str):
            recipe, y = recipe._replace(response=(y,)), None
        if offset is not None and self.source.options.offset is None:
            recipe = recipe._replace(offsets=())  # as in `offset`, it takes the place of the formula's
        options = RowOptions(*map(self._option, RowOptions._fields, (weights, frequencies, offset)))
        sample = read_sample(table, recipe, y, options, self.family, self.classes)
        if not len(sample.y):
            raise DataError("No row is complete. Pass the data that the model was fitted to.")
        matrix = Matrix(self.layout.pieces(sample.predictors, recipe.effects, sample.kept), table.n, sample.kept)
        index = np.arange(table.n) if table.index is None else table.index
        rows = sample.rows(matrix)
        if self.absorbed:
            rows = replace(rows, levels=number_levels(self.absorbed, sample.absorbed, sample.kept))
        return rows, index if sample.kept is None else index[sample.kept]

    @property
    def _plain(self) -> bool:
        return self.recipe.plain and not self.layout.factors

    def _effects(self, which: Bools) -> list[Hashable]:
        return [label for labels, held in zip(self.members.values(), which, strict=True) if held for label in labels]

    def _option(self, name: str, given: Any) -> Any:
        fitted = getattr(self.source.options, name)
        if given is None and fitted is True:
            raise UsageError(f"The model was fitted with `{name}`, so these rows need it too. Pass `{name}=`.")
        return fitted if given is None else given

    def _table(self, new: Any) -> Table:
        """New rows, matched by name where both they and the fit have names, and otherwise by position."""
        inputs, named = self.source.inputs, self.source.named
        if is_from(new, "pandas", "Series") and len(inputs) > 1:
            is_column = named and isinstance(new.name, str) and new.name in inputs
            if not is_column:  # then it is one row of a frame
                new = new.to_dict() if named else new.to_numpy()
        if isinstance(new, np.ndarray | list | tuple):
            new = as_array(new, "X")
            if new.ndim == 1 and len(inputs) > 1 and not new.dtype.names:
                new = new[None, :]
        table = read_table(new)
        if table.named and (named or set(table.labels) <= set(inputs)):
            return table
        if len(table.labels) != len(inputs):
            raise DataError(
                f"The new rows have {len(table.labels)} columns, but the fit had {len(inputs)}. "
                "Pass all the original columns, in their order."
            )
        return table.relabelled(inputs)


def build_encoder(
    source: Source,
    recipe: Recipe,
    members: dict[Hashable, tuple[Hashable, ...]],
    layout: Layout,
    family: Family = GAUSSIAN,
    classes: tuple[Hashable, ...] | None = None,
) -> Encoder:
    if layout.factors or layout.bases or len(members) < len(layout.effects):
        names = [[name for label in labels for name in layout.names(label)] for labels in members.values()]
        columns = tuple(name for term in names for name in term)
        starts = np.cumsum([0, *map(len, names)], dtype=np.int64)
        check_distinct(columns, "coefficient")
    else:
        columns, starts = tuple(layout.effects), np.arange(len(members) + 1, dtype=np.int64)
    if recipe.intercept and "Intercept" in columns:
        raise DataError(
            "A column is named 'Intercept', like the intercept that every model has. "
            "Rename it, exclude it, or pass intercept=False."
        )
    return Encoder(tuple(members), columns, starts, members, recipe, layout, source, family, classes)
