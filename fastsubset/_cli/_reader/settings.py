"""What the user says about a file, and what each format hands over."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType

import pandas as pd

from fastsubset._core.errors import UsageError

from .numbers import Notation


@dataclass(frozen=True)
class Settings:
    """Answers for what a file leaves open. None means: find it from the file."""

    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    skip_rows: tuple[range, ...] = ()

    def skips(self, row: int) -> bool:
        return any(row in rows for rows in self.skip_rows)


@dataclass(frozen=True)
class Cells:
    """A table whose cells are not typed yet."""

    names: dict[str, int]  # the position of each named column, row names left out
    notation: Notation
    # Given a number of rows and the positions that must stay text, the rows below the header, that many at a time.
    # Columns are labelled by position and rows by their number in the file; a column holds numbers or text.
    chunks: Callable[[int, set[int]], Iterator[pd.DataFrame]]
    factors: frozenset[str] = frozenset()  # columns that the file itself declares as factors


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise UsageError(f"Reading this file needs the {extra} extra. Run: pip install {package}") from error
