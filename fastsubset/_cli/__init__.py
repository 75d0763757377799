"""The fastsubset command. Nothing heavy is imported until the arguments have been parsed."""

import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from enum import IntEnum
from functools import cache

from fastsubset._core.errors import FastSubsetError, FastSubsetWarning, UsageError

from . import report
from .arguments import in_flags, parse
from .console import tell


class Exit(IntEnum):
    SUCCESS = 0
    BAD_DATA = 1
    BAD_USAGE = 2
    FAULT = 3
    INTERRUPTED = 130  # as a shell reports SIGINT
    CLOSED_PIPE = 141  # and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may not exist in the terminal's encoding
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", FastSubsetWarning)
            once = cache(tell)  # a formula is read twice
            warnings.showwarning = lambda message, *_, **__: once(f"warning: {in_flags(str(message))}")
            _run(parse(argv))
    except FastSubsetError as error:
        tell(f"error: {in_flags(str(error))}")
        return Exit.BAD_USAGE if isinstance(error, UsageError) else Exit.BAD_DATA
    except KeyboardInterrupt:
        tell("interrupted")
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains when it flushes at exit
        return Exit.CLOSED_PIPE
    except MemoryError:
        tell("error: There is not enough memory. Use fewer columns, or a machine with more.")
        return Exit.FAULT
    except OSError as error:
        tell(f"error: {error}")
        return Exit.FAULT
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        tell(
            f"internal error: {type(error).__name__}: {error}. Set PYTHONDEVMODE=1 to see where, and please report it."
        )
        return Exit.FAULT
    return Exit.SUCCESS


def _run(args: Namespace) -> None:
    """Each mode is a module with a `run`."""
    if args.report is not None:
        report.check(args)
    if args.compile:
        from .compilation import run
    elif args.average:
        from .average import run
    else:
        from .search import run
    run(args)
