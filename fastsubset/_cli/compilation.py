"""The compilation of the search, which happens once for each installation."""

import logging
from argparse import Namespace

from fastsubset._search.compilation import compile_all

from .console import tell


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        self.setLevel(logging.CRITICAL)  # once is enough
        tell("compiling the search for this machine, which takes a while; later runs reuse the result")


def announce() -> None:
    """Explain the wait, if a compile begins."""
    log = logging.getLogger("fastsubset.compiling")
    log.handlers = [_Announcer()]
    log.setLevel(logging.INFO)


def run(args: Namespace) -> None:
    """--compile"""
    announce()
    compile_all()
    tell("the search is compiled")
