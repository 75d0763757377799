"""What every mode does with its search: show the result and write the report, even after Ctrl-C."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from fastsubset._results import Result
from fastsubset._results.averages import Average
from fastsubset._results.tables.each import Each

from .arguments import CREDIT
from .console import tell, write
from .report import reporting
from .request import Request

Found = TypeVar("Found", Result, Average, Each)


def answer(
    search: Callable[[], Found], details: Callable[[Found], list[str]], request: Request, args: Namespace
) -> None:
    """`details` are the blocks that follow the result in plain text."""

    def show(found: Found) -> None:
        with nullcontext() if isinstance(found, Each) else reporting(found, request, args):
            if args.json:
                write(found.to_json())
            elif args.csv:
                write(found.to_csv())
            else:
                write(found, *details(found))

    try:
        found = search()
    except KeyboardInterrupt as interrupt:
        if partial := getattr(interrupt, "result", None):
            show(partial)
        raise
    if args.example:
        tell(CREDIT)
    show(found)
