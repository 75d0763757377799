"""A factor's levels, and its columns."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Floats, Ints
from fastsubset._input.data.limits import MAX_COLUMNS
from fastsubset._input.data.messages import cite, clip, listing
from fastsubset._input.data.values import Basis, Categories, Values, categorise, refuse_rows

from .recipe import Variable


class Factor(NamedTuple):
    levels: tuple[Hashable, ...]  # those that the fit saw
    contrasts: Any = None  # formulaic's; None compares each level with the first

    def names(self, reduced: bool) -> list[str]:
        if not reduced:
            return [f"[{level}]" for level in self.levels]
        if self.contrasts is None:
            return [f"[T.{level}]" for level in self.levels[1:]]
        from fastsubset._input.formula.formulaic_parts import contrast_names

        return contrast_names(self.contrasts, self.levels)

    def coding(self, reduced: bool) -> Floats | None:
        """A row for each level, if the columns are not plain indicators."""
        if self.contrasts is None or not reduced:
            return None
        from fastsubset._input.formula.formulaic_parts import contrast_matrix

        return contrast_matrix(self.contrasts, self.levels)

    def check(self, variable: Variable, rows: float) -> None:
        """Refuse what cannot be meant as a factor, and contrasts that do not fit the levels."""
        if 2 < len(self.levels) == rows:
            raise DataError(
                f"Column {cite(variable)} has a different label in every row ({cite(self.levels[0])}, ...), "
                "so as a factor it would fit anything. Leave it out, or convert it to numbers."
            )
        try:
            self.coding(reduced=1 < len(self.levels) <= MAX_COLUMNS)
        except (ValueError, TypeError) as error:
            levels, cause = listing(self.levels), clip(str(error), 300)
            raise DataError(f"The contrasts of {cite(variable)} do not fit its levels, {levels}. {cause}") from error

    def codes(self, values: Values, variable: Variable, kept: Ints | None) -> Ints:
        """The position among these levels of each value. One that is not there raises, if its row is kept."""
        if not isinstance(values, Categories):
            values = categorise((values.array if isinstance(values, Basis) else values)[:, 0].astype(float))
        position = {level: j for j, level in enumerate(self.levels)}
        codes = np.array([position.get(level, -2) for level in values.levels] + [-1])[values.codes]
        unseen = codes == -2
        if kept is not None:
            unseen &= np.bincount(kept, minlength=len(codes)) > 0
        if unseen.any():
            level = values.levels[values.codes[unseen.argmax()]]
            complaint = f"Column {cite(variable)} has the level {cite(level)}, which the fit did not see,"
            refuse_rows(unseen, complaint, f"Its levels are {listing(self.levels)}.")
        return codes


class Coded:
    """The columns of a factor, as a piece of a matrix. A missing level gives NaN."""

    def __init__(self, codes: Ints, factor: Factor, reduced: bool) -> None:
        self.codes, self.coding = codes, factor.coding(reduced)
        self.columns = np.arange(int(reduced), len(factor.levels))
        self.shape: tuple[int, ...] = (len(codes), len(self.columns) if self.coding is None else self.coding.shape[1])

    def __getitem__(self, rows: Any) -> np.ndarray:
        codes = self.codes[rows]
        block = (self.columns[:, None] == codes).T if self.coding is None else self.coding[codes]
        return np.where(codes[:, None] < 0, np.nan, block) if codes.min(initial=0) < 0 else block


def seen_factors(values: Mapping[Variable, Values], kept: Ints | None) -> dict[Variable, Factor]:
    """The factors among `values`, without the levels that no kept row has."""
    factors = {}
    for variable, column in values.items():
        if isinstance(column, Categories):
            seen = np.flatnonzero(np.bincount(column.codes if kept is None else column.codes[kept]))
            factors[variable] = Factor(tuple(column.levels[j] for j in seen), column.contrasts)
    return factors
