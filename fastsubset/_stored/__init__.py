"""What users save. docs/contributing.md describes the format, and saved files name `load` here for ever."""

import copyreg
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec

from fastsubset._core.errors import DataError, FastSubsetError, FastSubsetWarning, UsageError

from .records import Storable, estimator_state, load, record_of, restored_estimator_state

__all__ = ["Storable", "estimator_state", "install", "load", "restored_estimator_state"]

load.__module__ = __name__


class _ReleasedPaths:
    """The last finder, so it is asked only for modules that do not exist."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("fastsubset._"):
            return None
        from .migration import released_module

        return released_module(name)


def install() -> None:
    """Let pickle find the first release's classes, and save the errors, which lie below this layer."""
    sys.meta_path.append(_ReleasedPaths)
    for error in (FastSubsetError, DataError, UsageError, FastSubsetWarning):
        copyreg.pickle(error, record_of)
