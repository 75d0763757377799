"""Open a file in its format, and read the wanted columns as typed chunks."""

import bz2
import csv
import gzip
import lzma
import shutil
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools

from .columns import Column, by_distinct
from .delimited import read_delimited
from .faults import ColumnError, refusal
from .foot import Foot
from .layout import too_many_cells
from .parquet import read_parquet
from .settings import Cells, Settings
from .workbook import read_workbook

CHUNK_CELLS = 1_000_000
_FORMATS = {".xlsx": read_workbook, ".xlsm": read_workbook, ".parquet": read_parquet, ".pq": read_parquet}
_COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = {".xls", ".xlsb", ".ods", ".numbers", ".zip", ".json", ".feather", ".rds", ".rdata", ".dta", ".sav"}


@dataclass(frozen=True)
class FileTable:
    """An open file."""

    cells: Cells
    settings: Settings

    @property
    def names(self) -> list[str]:
        return list(self.cells.names)

    def chunks(
        self,
        wanted: Sequence[str],
        factors: Collection[str] = (),
        named: Collection[object] = (),
        coded: Collection[object] = (),
    ) -> Iterator[pd.DataFrame]:
        """The wanted columns as floats or text, indexed by their row in the file.

        `factors` are text whatever they hold. `named` are those that the user asked for by name, and `coded` those
        that a formula makes factors of. After a fault the file is read on, so that one error names every bad column.
        """
        cells, factors, first_row = self.cells, {*factors, *self.cells.factors}, 0
        columns = [
            Column(name, cells.notation, self.settings.missing, name in factors, name in named, name in coded)
            for name in wanted
        ]
        faults: dict[str, ColumnError] = {}
        for raw in self._observations({cells.names[name] for name in factors}):
            self._check_unnamed(raw)
            typed, first_row = {}, first_row or raw.index[0]
            for column in columns:
                try:
                    if column.name not in faults:
                        typed[column.name] = column.convert(raw[cells.names[column.name]])
                except ColumnError as fault:
                    faults[column.name] = fault.with_traceback(None)  # which would keep the chunk
            if not faults:
                yield pd.DataFrame(typed, index=raw.index)
        for name in (column.name for column in columns if column.numeric is None):
            faults.setdefault(name, ColumnError(name, "has no values", "Fill it in, or pass it to --exclude."))
        if faults:
            raise refusal(list(faults.values()), first_row)

    def _observations(self, as_text: set[int]) -> Iterator[pd.DataFrame]:
        """The raw chunks without empty and skipped rows, and the last without the notes and totals at its foot."""
        held: list[pd.DataFrame] = []
        foot, width = Foot(list(self.cells.names.values()), self.cells.notation), len(self.names)
        # Merging the moments of a chunk costs as much as reading `width` rows, so no chunk is shorter than that.
        for raw in self.cells.chunks(max(CHUNK_CELLS // width, width), as_text):
            raw = raw.copy()  # joins the columns of one type, which makes what follows far quicker on a wide file
            kept = _has_values(raw)
            for rows in self.settings.skip_rows:
                kept &= (raw.index < rows.start) | (raw.index >= rows.stop)
            if len(raw := raw if kept.all() else raw[kept]):
                held.append(raw)
            if len(held) > 2:  # the foot may begin in the last chunk but one
                foot.add(held[0])
                yield held.pop(0)
        if not held:
            raise DataError("The file has column names but no rows below them.")
        yield from foot.cut(held)

    def _check_unnamed(self, raw: pd.DataFrame) -> None:
        named = set(self.cells.names.values())
        unnamed = raw[[position for position in range(min(named), raw.shape[1]) if position not in named]]
        if len(rows := unnamed.index[_has_values(unnamed)]):
            raise DataError(too_many_cells(rows[0]))


def _has_values(raw: pd.DataFrame) -> Bools:
    """Per row."""
    numbers = raw.select_dtypes(["number", "bool"])
    filled = np.array(numbers.notna().to_numpy().any(axis=1), np.bool_)
    for position in raw.columns.difference(numbers.columns):
        if filled.all():
            break
        filled |= by_distinct(raw[position], lambda cell: bool(str(cell).strip()), float) == 1
    return filled


def gathered(chunks: Iterable[pd.DataFrame], header: Sequence[str]) -> pd.DataFrame:
    """All the rows, without ever holding them twice. The columns that were not read are empty, and take no memory."""
    numbers: dict[Hashable, bytearray] = defaultdict(bytearray)  # these grow in place
    texts: dict[Hashable, list[pd.Series]] = defaultdict(list)
    rows = []
    for chunk in chunks:
        for name, values in chunk.items():
            if values.dtype == np.float64:
                numbers[name] += values.to_numpy().tobytes()
            else:
                texts[name].append(values.copy())
        rows.append(chunk.index)
    index = rows[0].append(rows[1:])
    columns: dict[Hashable, Any] = dict.fromkeys(header, np.broadcast_to(np.nan, len(index)))
    columns |= {name: np.frombuffer(values) for name, values in numbers.items()}
    for name, parts in texts.items():  # the chunks before a column's first value pass for numbers
        columns[name] = pd.concat(parts).reindex(index)
    return pd.DataFrame(columns, index, copy=False)


@contextmanager
def open_table(path: str, settings: Settings) -> Iterator[FileTable]:
    """Open a file in the format that its name says; "-" is text on standard input."""
    suffix = Path(path).suffix.lower()
    if suffix in _UNREADABLE:
        raise DataError(f"fastsubset does not read {suffix} files. Save the table as CSV, xlsx or Parquet.")
    try:
        with ExitStack() as stack:
            file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if path == "-" or not file.seekable():  # every format is read from its start twice
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                file = copy
            if suffix in _COMPRESSIONS:
                file = stack.enter_context(_COMPRESSIONS[suffix](file))
            yield FileTable(_FORMATS.get(suffix, read_delimited)(file, settings), settings)
    except UnicodeError as error:
        raise DataError(
            f"The file is not {settings.encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or name its "
            "encoding, such as --encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)."
        ) from error
    except (OSError, EOFError, csv.Error, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {path!r}: {reason}. Check the path and the file.") from error
