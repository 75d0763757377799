"""Which design columns each effect has, and how they are computed from its variables."""

import itertools
import math
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Ints
from fastsubset._input.data.limits import MAX_COLUMNS, check_columns
from fastsubset._input.data.matrix import Picked, Piece, Product
from fastsubset._input.data.values import Basis, Categories, Values

from .factors import Coded, Factor
from .recipe import Effect, Variable
from .sample import Predictors
from .terms import Margins


class Coding(NamedTuple):
    """Which products of its variables' columns an effect has."""

    reduced: frozenset[Variable] = frozenset()  # these lose their reference column throughout
    chosen: Ints | None = None  # of the products that remain; None is all


_WHOLE = Coding()


class Layout(NamedTuple):
    """An effect's columns are the same in every model.

    They are all the products of its variables' columns, less only those that are made up for by what every model
    that holds the effect also holds. So no model's fit depends on which level is the reference.
    """

    effects: dict[Hashable, Effect]  # in design order
    factors: dict[Variable, Factor]
    bases: dict[Variable, tuple[Hashable, ...]]  # the names of their columns
    codings: dict[Hashable, Coding]  # of the effects that lose some products

    def coding(self, label: Hashable) -> Coding:
        return self.codings.get(label, _WHOLE)

    def names(self, label: Hashable) -> list[Hashable]:
        """The labels of an effect's columns."""
        effect, (reduced, chosen) = self.effects[label], self.coding(label)
        if not any(variable in self.factors or variable in self.bases for variable in effect):
            return [label]
        parts = [[f"{v}{suffix}" for suffix in self._suffixes(v, v in reduced)] for v in effect]
        names: list[Hashable] = [":".join(reversed(names)) for names in itertools.product(*reversed(parts))]
        return names if chosen is None else [names[j] for j in chosen]

    def pieces(self, predictors: Predictors, labels: Collection[Hashable], kept: Ints | None) -> list[Piece]:
        """The columns of the given effects, which `predictors` were read for."""
        if predictors.block is not None:
            return [predictors.block]
        used = dict.fromkeys(variable for label in labels for variable in self.effects[label])
        arrays = {variable: self._array(variable, predictors.values[variable], kept) for variable in used}
        return [self._piece(label, arrays) for label in labels]

    def width(self, variable: Variable) -> int:
        """The number of a variable's columns, its reference included."""
        return len(self.factors[variable].levels) if variable in self.factors else len(self.bases.get(variable, [""]))

    def _piece(self, label: Hashable, arrays: dict[Variable, np.ndarray]) -> Piece:
        reduced, chosen = self.coding(label)
        parts: list[Piece] = [
            Coded(arrays[v], self.factors[v], v in reduced) if v in self.factors else arrays[v][:, int(v in reduced) :]
            for v in self.effects[label]
        ]
        piece = parts[0] if len(parts) == 1 else Product(parts)
        return piece if chosen is None else Picked(piece, chosen)

    def _suffixes(self, variable: Variable, reduced: bool) -> list[str]:
        if variable in self.factors:
            return self.factors[variable].names(reduced)
        return [f"[{name}]" for name in self.bases[variable][reduced:]] if variable in self.bases else [""]

    def _array(self, variable: Variable, values: Values, kept: Ints | None) -> np.ndarray:
        if variable in self.factors:
            return self.factors[variable].codes(values, variable, kept)
        if isinstance(values, Categories):
            if (values.codes >= 0).any():
                raise DataError(f"Column {variable!r} holds labels, but the fit had numbers. Convert it to numbers.")
            return np.full(values.shape, np.nan)
        if values.shape[1] != self.width(variable):
            raise DataError(f"{variable!r} gives a different number of columns on these rows than in the fit.")
        return values.array if isinstance(values, Basis) else values


def plan_layout(
    effects: dict[Hashable, Effect],
    factors: dict[Variable, Factor],
    bases: dict[Variable, Basis],
    margins: Margins,
    intercept: bool,
    unformed: Collection[Effect] = (),
) -> Layout:
    """`margins` lists, for an effect, the lower ones that every model holds along with it.

    The columns of the `unformed` effects are only named, so the limit does not count them.
    """
    layout = Layout(effects, factors, {variable: basis.names for variable, basis in bases.items()}, {})
    if not factors and not bases:
        return layout
    # The columns of these variables sum to one. A lone level is left as a constant column, to be found redundant.
    spanning = {v for v in (*factors, *bases) if layout.width(v) > 1 and (v in factors or bases[v].sums_to_one())}
    total = 0
    for label, effect in effects.items():
        width = math.prod(map(layout.width, effect))
        if (width <= MAX_COLUMNS + 1 or effect in unformed) and not spanning.isdisjoint(effect):
            held = [effects[margin] for margin in margins.get(label, ())] + [()] * intercept
            layout.codings[label], width = _choose_coding(layout, effect, spanning, held)
        total += width * (effect not in unformed)
        if total > MAX_COLUMNS:
            formed = [label for label in effects if effects[label] not in unformed]
            widest = max(formed, key=lambda label: math.prod(map(layout.width, effects[label])))
            check_columns(
                total, f"The widest term is {widest!r}. Exclude it, merge some of its levels, or name it in `absorb`."
            )
    return layout


def _choose_coding(layout: Layout, effect: Effect, spanning: set[Variable], held: list[Effect]) -> tuple[Coding, int]:
    """The coding and its width. A margin makes up for the products where all it lacks is at the reference."""
    lacks = [lack for margin in held if (lack := frozenset(effect).difference(margin)) <= spanning]
    reduced = frozenset(variable for lack in lacks if len(lack) == 1 for variable in lack)
    sizes = [
        len(layout.factors[v].names(True)) if v in reduced and v in layout.factors else layout.width(v) - (v in reduced)
        for v in effect
    ]
    wanted = np.ones(sizes, dtype=bool)
    for lack in lacks:
        if lack.isdisjoint(reduced):
            wanted[tuple(0 if variable in lack else slice(None) for variable in effect)] = False
    return Coding(reduced, None if wanted.all() else np.flatnonzero(wanted.ravel(order="F"))), int(wanted.sum())
