"""The compilation of the search, which happens once for each installation."""

from argparse import Namespace

from fastsubset._search.compilation import compile_all, is_ready

from .console import tell


def announce(by_columns: bool = False, needs_rows: bool = False) -> None:
    """Explain the wait, if there is going to be one."""
    if not is_ready(by_columns, needs_rows):
        tell("compiling the search for this machine, which takes a while; later runs reuse the result")


def run(args: Namespace) -> None:
    """--compile"""
    announce(by_columns=True, needs_rows=not is_ready(True, needs_rows=True))
    compile_all()
    tell("the search is compiled")
