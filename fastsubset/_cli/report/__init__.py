"""--report: the data, the winners, the rivals and the plots, on one page that needs no other file."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastsubset._core.errors import UsageError
from fastsubset._core.files import replace_file

if TYPE_CHECKING:
    from fastsubset import Average, Result
    from fastsubset._cli.request import Request


def check(args: Namespace) -> None:
    """Refuse, before any search, a report that could not be written or would destroy something."""
    path = Path(args.report)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"--report writes a web page, but {args.report!r} does not end in .html. Use a name that does."
        )
    if _is_input(path, args):
        raise UsageError(f"The report would overwrite {args.report!r}, which the search reads. Use another name.")
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"The report cannot replace {args.report!r}, which is not a file. Use another name.")
        new = not path.exists()
        open(args.report, "a").close()
        if new:
            path.resolve().unlink()
        else:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()  # its successor is written beside it
    except OSError as error:
        raise UsageError(f"Cannot write the report {args.report!r}: {error.strerror}. Use another path.") from error

    from fastsubset.plots._canvas import pyplot

    pyplot().switch_backend("agg")  # no window, and no need of a display


@contextmanager
def reporting(result: "Result | Average", request: "Request", args: Namespace) -> Iterator[None]:
    """Write the report, if there is to be one, after the block has printed the result or found its pipe closed."""
    try:
        yield
    finally:
        if args.report:
            from .sections import page

            replace_file(args.report, page(result, request, args).encode())


def _is_input(path: Path, args: Namespace) -> bool:
    """By any name or link, or as standard input. A checkpoint may not exist yet."""
    for other in filter(None, (args.file, args.checkpoint)):
        if os.path.realpath(other) == os.path.realpath(path):
            return True
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)):
                return True
    return False
