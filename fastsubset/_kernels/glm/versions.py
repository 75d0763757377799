"""Kernels that another kind of rows may replace. The type of the rows chooses, so only one version is compiled."""

from collections.abc import Callable
from typing import Any

from fastsubset._kernels.runtime.compile import Entry, kernel, primitive
from fastsubset._kernels.runtime.internals import call_by_class
from fastsubset._kernels.runtime.plain import run_plain

_entries: dict[tuple[Entry, type], Entry] = {}


def replaceable(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for one whose first argument is the rows. `.usual` is this version, and `.on(kind)` adds one."""
    usual, versions = kernel(function), dict[type, Any]()

    @primitive(lambda *args: run_plain(versions.get(type(args[0]), usual).py_func, args))
    def call(typing: Any, *args: Any) -> Any:
        return call_by_class(typing, versions, usual, args)

    call.usual, call.on = usual, lambda kind: lambda own: versions.setdefault(kind, kernel(own))
    return call


def in_place_of(usual: Entry, kind: type) -> Callable[[Entry], Entry]:
    """An entry keeps to one signature, and is cached by its own folder. So each kind of rows has its own."""
    return lambda own: _entries.setdefault((usual, kind), own)


def entry_for(usual: Entry, sample: object) -> Entry:
    return _entries.get((usual, type(sample)), usual)
