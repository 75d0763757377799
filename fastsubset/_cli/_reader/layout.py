"""Find the header in a sheet's first rows, and the columns that it names."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median_high

from fastsubset._core.errors import DataError
from fastsubset._input.data.messages import listing

from .columns import MISSING, tidy
from .numbers import looks_numeric

HEAD_ROWS = 200  # the rows from which a file's layout and notation are found
_ROW_NAMES = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1|row\.?names")  # as R and pandas head them


@dataclass(frozen=True)
class Sheet:
    """Where the table lies."""

    header_row: int  # counted from 1, as a spreadsheet does
    names: dict[str, int]  # the position of each named column, row names left out


def find_layout(head: list[list[str]], header_row: int | None) -> Sheet:
    """The layout of a sheet that starts with these rows."""
    rows = {number: row for number, cells in enumerate(head, 1) if any(row := [cell.strip() for cell in cells])}
    if not rows:
        raise DataError("The file is empty. It needs a row of column names, then a row for each observation.")
    number = header_row or _find_header(rows)
    if number not in rows:
        raise DataError(f"Row {number} has no column names. Check --header-row; the first row is 1.")
    header, body = rows[number], [row for below, row in rows.items() if below > number]
    if header_row is None and _is_data(header):
        raise DataError(
            f"Row {number} holds numbers where the column names should be. Add a row of names above it, "
            f"or pass --header-row {number} if these are the names."
        )
    if _lacks_corner(header, body):
        header = ["", *header]
    names = name_columns(header)
    if not header[0] and not _could_name_rows([row[0] for row in body if row[0] and sum(map(bool, row)) > 1]):
        raise DataError(
            f"The first column has no name in row {number}, and its cells do not look like row names. "
            "Name that column, or delete it."
        )
    return Sheet(number, names)


def name_columns(header: list[str]) -> dict[str, int]:
    """The position of each column by its name. Leading columns of row names, and those without a name, are left out."""
    names = [tidy(cell) for cell in header]
    start = next((position for position, name in enumerate(names) if not _ROW_NAMES.fullmatch(name)), len(names))
    if repeated := [name for name, count in Counter(names[start:]).items() if name and count > 1]:
        raise DataError(f"More than one column is named {listing(repeated)}. Give each its own name.")
    if start == len(names):
        raise DataError("The file's columns have no names. Add a row of names above the data.")
    return {name: position for position, name in enumerate(names) if name and position >= start}


def has_data(row: list[str]) -> bool:
    """Whether a cell of this row is a number, or marks a missing one."""
    return any(cell and (cell in MISSING or looks_numeric(cell)) for cell in row)


def _find_header(rows: dict[int, list[str]]) -> int:
    """Of the rows from the first wide one down to the data, the one with the most names.

    Titles and notes are narrow; group names above the header and units below it have gaps or repeats.
    """
    width = median_high(sum(map(bool, row)) for row in list(rows.values())[len(rows) // 2 :])
    wide = [number for number, row in rows.items() if 2 * sum(map(bool, row)) > width]
    start = next((number for number in wide if not _is_comment(rows[number])), wide[0])
    below = [number for number in wide if number > start]
    counts = Counter(cell for row in rows.values() for cell in enumerate(row) if cell[1])
    data = next((number for number in below if has_data(rows[number]) or _has_levels(rows[number], counts)), start)
    return max([start, *(number for number in below if number < data)], key=lambda n: len({*rows[n]} - {""}))


def _has_levels(row: list[str], counts: Counter[tuple[int, str]]) -> bool:
    """Whether half of the cells come again in their columns, as levels do and names do not."""
    return 2 * sum(counts[cell] > 1 for cell in enumerate(row)) >= sum(map(bool, row))


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _is_data(header: list[str]) -> bool:
    """Years, wavelengths and pandas' 0, 1, 2 can be names, but those are in order or beside a word."""
    try:
        values = [float(cell.replace(",", ".")) for cell in header if cell]
    except ValueError:
        return False
    return values != sorted({*values}) or any(value % 1 for value in values)


def _could_name_rows(cells: list[str]) -> bool:
    """Whole numbers may repeat, as in frames that pandas has stacked. R marks a repeated row 7 as 7.1."""
    numbers = [cell for cell in cells if re.fullmatch(r"-?\d*[.,]?\d+(?:[eE][-+]?\d+)?", cell)]
    stems, words = {*cells}, [cell for cell in cells if not cell[-1].isdecimal()]
    return len({*words}) == len(words) and all(cell.split(".")[0] in stems and "," not in cell for cell in numbers)


def _lacks_corner(header: list[str], body: list[list[str]]) -> bool:
    """Whether every row starts with a row name that has no cell in the header, as R's write.table leaves it."""
    labels = {row[0] for row in body if len(row) == len(header) + 1}
    return len(labels) == len(body) and any(row[-1] for row in body)


def too_many_cells(row: int) -> str:
    """The message for a value that has no column name above it."""
    return (
        f"Row {row} has a value in a column that has no name. Name that column, or put quotes around any cell "
        "that holds the separator. If the column names are in another row, pass --header-row."
    )
