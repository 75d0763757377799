"""Stray quotation marks, which make one cell of all the rows between them."""

from collections.abc import Iterable
from typing import NamedTuple

from fastsubset._core.errors import DataError

from .layout import has_data


class Shape(NamedTuple):
    """What a row of the file looks like."""

    separator: str
    width: int
    numeric: set[int]  # the positions of the columns of numbers

    def check(self, cells: Iterable[tuple[int, int, object]]) -> None:
        """Refuse the first cell, given with its row and its position, whose lines are rows. A note's lines are not."""
        for row, position, cell in cells:
            if isinstance(cell, str) and "\n" in cell and self._holds_rows(cell, position):
                last = row + cell.count("\n")
                raise DataError(
                    f"A quotation mark in row {row} is only closed in row {last}, so rows {row} to {last} would be "
                    'read as one. Remove both marks, or write a cell that is one such mark as """".'
                )

    def _holds_rows(self, cell: str, position: int) -> bool:
        lines = [line.split(None if self.separator == " " else self.separator) or [""] for line in cell.split("\n")]
        if sum(len(line) - 1 for line in lines) < self.width - 1 - (self.separator == " "):
            return False
        # The first line goes on from the cell's own column, and each other starts a row.
        pieces = [*enumerate(lines[0][1:], position + 1)]
        pieces += [piece for line in lines[1:] if len(line) > 1 or line[0] for piece in enumerate(line)]
        expected = self.numeric - {position}
        numbers = {column for column, piece in pieces if has_data([piece.strip() or "NA"])}
        return 2 * len(numbers & expected) > len(expected) or not expected
