"""Decide whether a column holds numbers or a factor, and refuse one that is neither."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._core.errors import warn
from fastsubset._core.problem import Floats

from .faults import ColumnError
from .kinds import TRUTH, are_dates, quantities
from .numbers import Notation, unit_of

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
_MISSING_NUMBER = frozenset({mark.lower() for mark in MISSING} | {"."})
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|row|obs)|.*[a-z]I[dD]")
_ID_SHARE = 0.9  # of distinct values, from which text is an identifier: a few names may repeat
_OTHER_UNIT = "whose unit differs from that of the rows above", "Write them all alike."


def tidy(text: str) -> str:
    """The text without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def by_distinct(cells: pd.Series, function: Callable[[Any], Any], dtype: type) -> np.ndarray:
    """A function of each cell, which is called once for those that are equal. A missing one gives NaN."""
    codes, distinct = cells.factorize()
    return np.array([*map(function, distinct.tolist()), np.nan], dtype)[codes]


def _is_no_number(cell: str) -> bool:
    """None is how Python writes a missing value. A person's "none" may well be 0."""
    return cell == "None" or cell.lower() in _MISSING_NUMBER


@dataclass
class Column:
    """Types one column, chunk by chunk. The first chunk that has values decides its kind."""

    name: str
    notation: Notation
    missing: tuple[str, ...] = ()  # the user's own marks
    factor: bool = False  # the user said that it is one
    named: bool = False  # the user asked for it by name, so it is not a row counter
    coded: bool = False  # a formula makes a factor of it, whether it holds numbers or text
    numeric: bool | None = field(default=None, init=False)
    _marks: frozenset[str] = field(default=MISSING, init=False)
    _unit: str = field(default="", init=False)
    _tidied: dict[object, object] = field(default_factory=dict, init=False)
    _spellings: dict[str, str] = field(default_factory=dict, init=False)

    def convert(self, cells: pd.Series) -> Floats | pd.Series:
        """Floats or a factor's levels, with NaN for the missing."""
        first = self.numeric is None
        if pd.api.types.is_numeric_dtype(cells.dtype) and self.numeric is not False and not self.factor:
            values = cells.to_numpy(np.float64, na_value=np.nan)
            if self._unit and not np.isnan(values).all():
                raise self._fault(cells.dropna(), *_OTHER_UNIT)
        else:
            text = self._text(cells)
            if first:
                self._decide(text.dropna())
            text = text.mask(text.isin(self._marks))
            if self.numeric is False:
                self._check_levels(text.dropna(), first)
                return text.astype(object)
            values = self._numbers(text)
        return self._checked(values, cells, first)

    def _fault(self, cells: pd.Series, complaint: str, remedy: str, stray: bool = False) -> ColumnError:
        """About the first of these cells."""
        row = cells.index[0]
        cell = f"has {str(cells.iloc[0])[:60]!r} in row {row}"
        return ColumnError(self.name, f"{cell}, {complaint}", remedy, row if stray else None)

    def _text(self, cells: pd.Series) -> pd.Series:
        tidied = self._tidied if self.numeric is False else {}  # a factor's levels recur in later chunks

        def text_of(cell: object) -> object:
            if cell not in tidied:
                text = tidy(str(cell))
                tidied[cell] = text if text and text not in self.missing else np.nan
            return tidied[cell]

        return pd.Series(by_distinct(cells, text_of, object), cells.index, object)

    def _decide(self, text: pd.Series) -> None:
        counts = text.value_counts(sort=False)
        if counts.empty or (not self.factor and MISSING.issuperset(counts.index)):
            return
        told = counts.loc[[cell for cell in counts.index if not _is_no_number(cell)]]
        dates = are_dates(told)
        numbers = [] if dates else quantities(told)
        self.factor |= self.coded and not numbers
        self.numeric = not self.factor and (bool(numbers) or told.empty)
        if self.factor:
            # Beside codes such as 1, 2 and 3, NA can only be a mark.
            self._marks = MISSING if numbers and len(numbers) == len(told) else frozenset()
        elif numbers:
            self._unit = unit_of(numbers[0])
        elif dates:
            remedy = "Convert it to numbers, such as days since a start, or pass it to --factor or --exclude."
            raise self._fault(text[text.isin(told.index)], "so it holds dates or times", remedy)
        elif "NA" in counts and len(told) and all(len(cell) > 1 and cell.isupper() for cell in told.index):
            remedy = "If it is a level, pass the column to --factor. If not, pass --missing NA."
            warn(str(self._fault(text[text == "NA"], "which is taken as missing", remedy)))

    def _numbers(self, text: pd.Series) -> Floats:
        values = {}
        for cell in text.dropna().unique():
            if _is_no_number(cell):
                continue
            values[cell] = TRUTH.get(cell.lower(), self.notation.read(cell))
            if values[cell] is None or unit_of(cell) != self._unit:
                raise self._unreadable(text[text == cell])
        return text.map(values).to_numpy(np.float64, na_value=np.nan)

    def _unreadable(self, cells: pd.Series) -> ColumnError:
        if self.notation.read(cell := cells.iloc[0]) is not None or cell.lower() in TRUTH:
            return self._fault(cells, *_OTHER_UNIT)
        if any(Notation(mark).read(cell) is not None for mark in ".,"):
            return self._fault(
                cells,
                "and the file does not make clear whether its decimal mark is a point or a comma",
                "Pass --decimal . or --decimal , and write all numbers that way.",
            )
        remedy = (
            "Correct the cell, pass it to --missing if it means that there is no value, "
            "or pass the column to --factor or --exclude."
        )
        return self._fault(cells, "which is not a number", remedy, stray=True)

    def _checked(self, values: Floats, cells: pd.Series, first: bool) -> Floats:
        if self.missing:
            marks = [value for value in map(self.notation.read, self.missing) if value is not None]
            values = np.where(np.isin(values, marks), np.nan, values)
        if np.isinf(values).any():
            row = cells.index[np.isinf(values)][0]
            raise ColumnError(self.name, f"is infinite in row {row}", "Correct that value, or leave it empty.")
        if first and not np.isnan(values).all():
            self.numeric = True
            if not self.named and self._counts_rows(values):
                raise ColumnError(
                    self.name,
                    "has a different whole number in every row, so it looks like an identifier",
                    "Pass it to --exclude, or name it in a formula to keep it as a candidate.",
                )
        return values

    def _counts_rows(self, values: Floats) -> bool:
        if self.name == "X":  # what R calls the row names that it has written and read back
            return np.array_equal(values, np.arange(1, len(values) + 1))
        return bool(_ID_NAME.fullmatch(self.name)) and len(np.unique(values[values % 1 == 0])) == len(values) > 2

    def _check_levels(self, text: pd.Series, first: bool) -> None:
        if self.factor:
            return
        levels = text.unique()
        if first and len(text) > 2 and len(levels) >= _ID_SHARE * len(text):
            raise self._fault(
                text,
                "and a different text in (nearly) every row, so it looks like an identifier",
                "Pass it to --exclude, or to --factor if these are a factor's levels.",
            )
        for level in levels:
            earlier = self._spellings.setdefault(unicodedata.normalize("NFKC", level).casefold().strip("."), level)
            if earlier != level:  # a slip of the hand, or two genotypes
                raise self._fault(
                    text[text == level],
                    f"and {earlier[:60]!r} above it",
                    "Spell them alike, or pass the column to --factor if they are different levels.",
                )
