"""The default mode: the best model of each size, or the best by some criteria."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from typing import Any

import fastsubset as fs
from fastsubset._core.errors import UsageError
from fastsubset._criteria import name_criteria

from . import compilation, names
from .answer import answer
from .each import run_each
from .request import Request, read_request


def run(args: Namespace) -> None:
    criteria = [names.criterion(text) for text in names.terms(args.criterion, ())]
    # A slip is reported before a file is read.
    values = list(name_criteria(criteria).values()) if args.criterion else []
    usual = args.compare and not criteria
    keep_rows = usual or any(value.needs_rows or _has_file_rows(value) for value in values)
    request = read_request(args, keep_rows)
    criteria = [_with_rows(value, request) if _has_file_rows(value) else value for value in values]
    compilation.announce()
    if request.several:
        return run_each(request, criteria, args)

    def search() -> "fs.Result":
        if args.compare or criteria:
            return request.call(fs.compare if args.compare else fs.select, criterion=criteria or None)
        return request.call(fs.subsets, ridge=args.ridge)

    return answer(search, lambda found: [] if args.compare else [*_path(found), *_winners(found, args)], request, args)


def _has_file_rows(criterion: object) -> bool:
    return isinstance(criterion, fs.FIC) and isinstance(criterion.focus, names.FileRows)


def _with_rows(criterion: Any, request: Request) -> Any:
    """FIC with the rows themselves in place of their numbers. Of several, it takes the complete ones."""
    first, last = criterion.focus
    frame = request.data[1] if isinstance(request.data[0], str) else request.data[0]
    rows = frame[(frame.index >= first) & (frame.index <= last)]
    if not len(rows):
        raise UsageError(f"FIC's focus is no row of the data, which are rows {frame.index[0]} to {frame.index[-1]}.")
    if len(rows) > 1:
        rows = rows.dropna(subset=list(request.predictors))
    return replace(criterion, focus=rows)


def _path(found: "fs.Result") -> list[str]:
    path = found.path
    return [] if path is None else ["Steps:\n" + path.fillna({"term": ""}).to_string(index=False)]


def _winners(found: "fs.Result", args: Namespace) -> list[str]:
    """Each distinct winner's summary, under the criteria that chose it."""
    if args.ridge:
        return [f"Least objective: {found.best().summary()}"]
    chosen: dict[tuple[object, ...], list[str]] = {}
    for name in found.criteria if args.criterion else found.criteria[:1]:
        with suppress(UsageError):  # it is infinite on every model
            chosen.setdefault(found.best(name).terms, []).append(name)
    ratios = args.exponentiate
    return [
        f"Best by {', '.join(names)}: {found.best(names[0]).summary(exponentiate=ratios)}" for names in chosen.values()
    ]
