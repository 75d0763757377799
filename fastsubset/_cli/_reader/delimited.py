"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pandas as pd

from fastsubset._core.errors import DataError

from .columns import MISSING, by_distinct
from .layout import HEAD_ROWS, find_layout, too_many_cells
from .numbers import find_notation, looks_numeric
from .quotes import Shape
from .settings import Cells, Settings

_WIDE_HEAD = 500_000  # characters; the first rows of so wide a file already hold thousands of cells to judge by
_SEPARATORS = "\t;|,"  # on a tie the earlier wins, since commas also turn up inside numbers
# Before 3.1, pandas reads only a number's first 17 digits by default, leading zeros included.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EVERY_DIGIT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


class _Text(io.TextIOWrapper):
    def read(self, size: int | None = -1) -> str:
        return _without_nul(super().read(size))


def _without_nul(text: str) -> str:
    """pandas would end a cell at a NUL, and so join the rows on both sides of a damaged stretch."""
    if "\0" in text:
        raise DataError(
            "The file holds NUL characters, so it is damaged or is not text. Save it again as CSV, or pass "
            "--encoding utf-16 if it is Excel's Unicode text."
        )
    return text


def read_delimited(file: IO[bytes], settings: Settings) -> Cells:
    """The cells of a text file."""
    text = _Text(file, encoding=settings.encoding)
    lines = list(map(_without_nul, islice(text, HEAD_ROWS + (settings.header_row or 0))))
    if sum(map(len, lines)) > _WIDE_HEAD:
        lines = lines[: HEAD_ROWS // 8 + (settings.header_row or 0)]
    separator = settings.separator or _find_separator(lines)
    records = _split(lines, separator)
    head = [[] if settings.skips(number) else row for number, row in enumerate(records, 1)]
    layout = find_layout(head, settings.header_row)
    body = head[layout.header_row :]
    notation = find_notation(chain.from_iterable(body), separator, settings.decimal)
    # One spare column, since pandas lets extra cells pass in the first row of a chunk.
    width = max(len(row) for row in head[layout.header_row - 1 :]) + 1
    # Left alone, pandas would turn a chunk of a text column into numbers wherever it can.
    numeric = {column for column in range(width) if _starts_numeric(body, column)}
    shape = Shape(separator, max(layout.names.values()) + 1, numeric)
    # Rows of units are passed over with the header, or they would turn the first chunk into text.
    above = next((row for row in range(layout.header_row, len(head)) if not settings.skips(row + 1)), len(head))
    shape.check((number, *cell) for number, row in enumerate(records[:above], 1) for cell in enumerate(row))

    def chunks(rows: int, as_text: set[int]) -> Iterator[pd.DataFrame]:
        text.seek(0)
        for _ in islice(_records(text, separator), above):
            pass
        parsed = numeric - as_text
        marks: Any = {column: list(MISSING) if column in parsed else [""] for column in range(width)}
        try:
            for chunk in pd.read_csv(
                text,
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=range(width),
                index_col=False,
                dtype={column: object for column in range(width) if column not in parsed},
                decimal=notation.decimal,
                na_values=marks,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=rows,
                **_EVERY_DIGIT,
            ):
                chunk.index += above + 1
                shape.check(sorted(_with_line_breaks(chunk)))
                yield chunk
        except pd.errors.ParserError as error:
            raise DataError(_explain(str(error), above)) from error

    return Cells(layout.names, notation, chunks)


def _with_line_breaks(chunk: pd.DataFrame) -> Iterator[tuple[int, int, str]]:
    for position, dtype in enumerate(chunk.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            broken = by_distinct(chunk[position], lambda cell: isinstance(cell, str) and "\n" in cell, float) == 1
            yield from (
                (row, position, cell) for row, cell in zip(chunk.index[broken], chunk[position][broken], strict=True)
            )


def _records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(_records(iter(lines), separator))


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells; spaces only if no other cuts half of them."""
    lines = [line for line in lines if line.strip()]

    def agreeing(separator: str) -> int:
        try:
            return max(Counter(len(row) for row in _split(lines, separator) if len(row) > 1).values(), default=0)
        except csv.Error:  # to the wrong one, a line of a wide file is one cell, and too long for that
            return 0

    counts = {separator: agreeing(separator) for separator in _SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    return " " if 2 * counts[best] < len(lines) and agreeing(" ") > counts[best] else best


def _starts_numeric(body: list[list[str]], column: int) -> bool:
    cells = (row[column] for row in body if column < len(row))
    return looks_numeric(next((cell for cell in cells if cell.strip() not in MISSING), ""))


def _explain(message: str, above: int) -> str:
    """pandas' complaint, with the row counted from the top of the file."""
    if match := re.search(r"fields in line (\d+)", message):
        return too_many_cells(int(match[1]) + above)
    if match := re.search(r"inside string starting at row (\d+)", message):
        return f"A quotation mark in row {int(match[1]) + above + 1} is never closed. Close it or remove it."
    return f"The file is not a table: {message.strip()}"
