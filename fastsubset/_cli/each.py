"""Several responses, or --by: a row for each search."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

import fastsubset as fs
from fastsubset._core.errors import DataError

from .answer import answer
from .request import Request


def run_each(request: Request, criteria: list[Any], args: Namespace) -> None:
    found: list[fs.Each] = []
    frame = request.data[isinstance(request.data[0], str)]
    for name in request.by:
        frame[name] = _in_order(frame[name])

    def search() -> fs.Each:
        each = request.call(fs.select_each, criterion=criteria or None, by=request.by or None)
        found.append(replace(each, _errors={row: request.in_file_rows(why) for row, why in each._errors.items()}))
        return found[0]

    answer(search, lambda _: [], request, args)
    if len(found[0]._errors) == len(found[0]):
        raise DataError("None of the searches gave a model. The table says why.")


def _in_order(labels: "pd.Series[Any]") -> "pd.Categorical":
    """They keep the file's spelling, and those that are numbers come first, by their value."""
    levels = pd.Series(sorted(labels.dropna().unique()), dtype=object)
    by_value = pd.to_numeric(levels, errors="coerce").sort_values(kind="stable")
    return pd.Categorical(labels, levels[by_value.index])
