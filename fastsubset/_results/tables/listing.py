"""What a result and an average share: a table of models, and the ways to show and save it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, overload

from fastsubset._core.files import replace_file
from fastsubset._results.record.origin import Traced
from fastsubset._results.show.display import Page, as_html, as_text, figures, listed
from fastsubset._results.show.export import as_csv

_ROWS_IN_REPR = 60


class Shown:
    @overload
    def to_csv(self, path: None = None) -> str: ...

    @overload
    def to_csv(self, path: str | os.PathLike[str]) -> None: ...

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the table and a column `proven` (an average's is `exact`) to a file in UTF-8, or return the text."""
        text = as_csv(self._csv_columns())
        if path is None:
            return text
        replace_file(path, text.encode())
        return None

    def __str__(self) -> str:
        return as_text(self._pages(None))

    def __repr__(self) -> str:
        return as_text(self._pages(_ROWS_IN_REPR))

    def _repr_html_(self) -> str:
        return as_html(self._pages(_ROWS_IN_REPR))

    def _csv_columns(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def _pages(self, most: int | None) -> Sequence[Page]:
        """With up to so many rows each. The first has the models."""
        raise NotImplementedError


class Listing(Shown, Traced):
    """The models of one search."""


def page_of_models(heading: Sequence[str], columns: Mapping[str, Any], most: int | None) -> Page:
    shown = {name: values[:most].tolist() for name, values in columns.items()}
    terms, sizes = shown.pop("terms"), shown.pop("size")
    cells = {"": [str(row) for row in range(len(sizes))], "size": [str(size) for size in sizes]}
    cells |= {name: figures(values) for name, values in shown.items()} | {"terms": [*map(listed, terms)]}
    hidden = len(columns["size"]) - len(sizes)
    return Page(heading, cells, "terms", [f"{hidden} more rows are in .table."] if hidden else [])
