"""Excel workbooks."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pandas as pd

from fastsubset._core.errors import DataError, UsageError

from .layout import HEAD_ROWS, find_layout, has_data
from .numbers import Notation, find_notation
from .settings import Cells, Settings, import_extra


def read_workbook(file: IO[bytes], settings: Settings) -> Cells:
    """The cells of the sheet that was named, or of the only one that holds a table."""
    openpyxl = import_extra("openpyxl", "xlsx")
    try:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever zipfile or the XML parser raises
        raise DataError(f"The file is not an xlsx workbook ({error}). Save it again as xlsx or CSV.") from error
    sheet = _choose_sheet(book.worksheets, settings.sheet)

    def kept() -> Iterator[tuple[Any, ...]]:
        return (() if settings.skips(number) else row for number, row in enumerate(_rows(sheet), 1))

    head = list(islice(kept(), HEAD_ROWS + (settings.header_row or 0)))
    layout = find_layout([_as_text(row) for row in head], settings.header_row)
    typed = (cell for cell in chain.from_iterable(head[layout.header_row :]) if isinstance(cell, str))
    notation = find_notation(typed, None, settings.decimal)

    def chunks(rows: int, as_text: set[int]) -> Iterator[pd.DataFrame]:
        remaining, start = islice(kept(), layout.header_row, None), layout.header_row + 1
        while batch := list(islice(remaining, rows)):
            width = max(max(layout.names.values()) + 1, *map(len, batch))
            padded = [[*row, *[None] * (width - len(row))] for row in batch]
            chunk = pd.DataFrame(padded, index=range(start, start + len(batch)), dtype=object)
            yield pd.DataFrame({column: _column(chunk[column], column in as_text, notation) for column in chunk})
            start += len(batch)

    return Cells(layout.names, notation, chunks)


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record a wrong extent, which would cut the table short
    return sheet.iter_rows(values_only=True)


def _as_text(row: tuple[Any, ...]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]


def _column(cells: pd.Series, as_text: bool, notation: Notation) -> pd.Series:
    """Numbers if every cell is one; otherwise text, with the numbers among it in the sheet's notation."""
    if not as_text and all(type(cell) in (int, float) for cell in cells.dropna()):
        return cells.astype(float)

    def write(cell: Any) -> str:
        return str(cell).replace(".", notation.decimal) if isinstance(cell, float) else str(cell)

    return cells.map(write, na_action="ignore")


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if name is not None:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet
        raise UsageError(f"The workbook has no sheet {name!r}. Its sheets are {titles}.")
    tables = sheets if len(sheets) == 1 else [sheet for sheet in sheets if _holds_table(sheet)]
    if len(tables) != 1:
        raise UsageError(f"The workbook has the sheets {titles}. Choose one with --sheet.")
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    rows = map(_as_text, islice(_rows(sheet), HEAD_ROWS))
    return sum(sum(map(bool, row)) > 1 and has_data(row) for row in rows) > 2
