"""The notes and totals below a table."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._core.errors import warn

from .columns import by_distinct
from .numbers import Notation, looks_numeric

_LABEL = re.compile(r"\s*((grand |sub-?)?totals?|sum|mean|average):?\s*", re.IGNORECASE)
_PRINTED = 1e-14  # a spreadsheet saves 15 significant digits of each number
_REMEMBERED = 1 << 17  # cells of text, such as a factor's codes, that need not be read again
_FEW = 5  # rows; so few small counts can add up by chance


class Foot:
    """Adds up the chunks that go by, so as to know a row of totals in the last."""

    def __init__(self, named: list[int], notation: Notation) -> None:
        self._named, self._read = named, lru_cache(_REMEMBERED)(notation.read)
        self._rows, self._sums, self._sizes = 0, np.zeros(len(named)), np.zeros(len(named))

    def add(self, raw: pd.DataFrame) -> None:
        numbers = self._numbers(raw)
        self._rows += len(raw)
        numbers[np.isnan(numbers)] = 0.0
        self._sums += numbers.sum(axis=0)
        self._sizes += np.abs(numbers, out=numbers).sum(axis=0)

    def cut(self, chunks: list[pd.DataFrame]) -> list[pd.DataFrame]:
        """The last one or two chunks, less the closing notes and totals."""
        numbers = np.vstack([*map(self._numbers, chunks)])
        rows: dict[Any, str] = {}
        end, split = len(numbers), len(chunks[0])
        while end:
            last = (chunks[0].iloc[end - 1] if end <= split else chunks[1].iloc[end - 1 - split]).dropna()
            words = {at: cell for at, cell in last.items() if isinstance(cell, str) and not looks_numeric(cell)}
            labels = [word for at, word in words.items() if _LABEL.fullmatch(word) and _is_alone(chunks, at, word)]
            if len(words) == len(last) == 1 and not last.iloc[0].isalnum() and len(self._named) > 1:
                rows[last.name] = "only a note"
            elif self._are_sums(numbers[end - 1], numbers[: end - 1], bool(labels)):
                rows[last.name] = "totals"
            else:
                if labels:
                    warn(
                        f"Row {last.name} is labelled {labels[0]!r}, but its numbers are not the sums of the rows "
                        f"above, so it is kept. To leave it out, pass --skip-rows {last.name}."
                    )
                break
            end -= 1
        if rows:
            kinds = " or ".join(sorted({*rows.values()}))
            one, many = f"Row {min(rows)} holds {kinds}, so it is", f"Rows {min(rows)} to {max(rows)} hold {kinds}"
            warn(f"{one} left out." if len(rows) == 1 else f"{many}, so they are left out.")
        return [raw.iloc[:kept] for raw, kept in zip(chunks, (end, end - split), strict=False) if kept > 0]

    def _are_sums(self, last: np.ndarray, above: np.ndarray, labelled: bool) -> bool:
        """To rounding error. Only a row with a label is also allowed what rounding each cell for display explains."""
        filled, rows = ~np.isnan(last), self._rows + len(above)
        if not (np.count_nonzero(last[filled]) > (not labelled) and rows >= (2 if labelled else _FEW)):
            return False
        sums, sizes = self._sums + np.nansum(above, axis=0), self._sizes + np.nansum(np.abs(above), axis=0)
        slack = (_PRINTED + rows * np.finfo(float).eps) * sizes
        if labelled:
            slack += (rows * _last_place(above) + _last_place(last[None])) / 2
        # A number that is also within that of the rows' mean shows nothing.
        telling = np.abs(sums - sums / rows) > 2 * slack
        return bool((np.abs(last - sums) <= slack)[filled].all() and telling[filled].any())

    def _numbers(self, raw: pd.DataFrame) -> np.ndarray:
        """The named columns, with NaN for each cell that is not a finite number."""
        raw = raw[self._named]
        plain = np.array([pd.api.types.is_any_real_numeric_dtype(dtype) for dtype in raw.dtypes])
        numbers = np.full(raw.shape, np.nan, order="F")
        numbers[:, plain] = raw.loc[:, plain].to_numpy(float, na_value=np.nan)
        for place in np.flatnonzero(~plain).tolist():
            cells = raw.iloc[:, place]
            if any(looks_numeric(str(cell)) for cell in cells.dropna().iloc[:_FEW]):
                numbers[:, place] = by_distinct(cells, lambda cell: self._read(str(cell)), float)
        numbers[(numbers >= 1e300) | (numbers <= -1e300)] = np.nan  # so that no sum overflows
        return numbers


def _is_alone(chunks: list[pd.DataFrame], position: Any, label: str) -> bool:
    """A label that other rows have too is a factor's level."""
    return sum(raw[position].eq(label).sum() for raw in chunks if position in raw) == 1


def _last_place(numbers: np.ndarray) -> np.ndarray:
    """For each column, the value of the last decimal place that it shows, or 0 if it shows more than eight."""
    place = np.zeros(numbers.shape[1])
    for digits in range(8, -1, -1):
        place[((np.round(numbers, digits) == numbers) | np.isnan(numbers)).all(axis=0)] = 10.0**-digits
    return place
