"""Compiled kernels on disk. A file's name says all that its code depends on, so neither paths nor times matter.

A fault costs only a compile.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba

from .internals import cache_folders, target

_PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from fastsubset\.([\w.]+) import", re.MULTILINE)
_NEVER_COMPILED = {b"_core.clock", b"_kernels.warmup"}


def _sources(folder: Path) -> list[bytes]:
    """The files in a folder of kernels and in those that it imports from, and the other modules that they import."""
    texts: dict[Path, bytes] = {}
    waiting, seen = [folder], {folder}
    while waiting:
        for path in waiting.pop().glob("*.py"):
            texts[path] = path.read_bytes()
            imported = _IMPORT.findall(texts[path].replace(b"from ..", b"from fastsubset._kernels."))
            for name in set(imported) - _NEVER_COMPILED:
                place = _PACKAGE.joinpath(*name.decode().split("."))
                module = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
                if not name.startswith(b"_kernels"):
                    texts[module] = module.read_bytes()
                elif module.parent not in seen:
                    seen.add(module.parent)
                    waiting.append(module.parent)
    return sorted(texts.values())


def _hashed(*parts: bytes) -> str:
    return sha256(b"\0".join(parts)).hexdigest()[:16]


@cache
def _source_digest(folder: Path) -> str:
    return _hashed(*_sources(folder))


class KernelFiles:
    """Those of one entry kernel: one for each signature, with a checksum, since damaged code would crash."""

    def __init__(self, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        self.folders = cache_folders(source.parent / "__pycache__")
        self._name = f"{source.parent.name}.{source.stem}.{function.__name__}"
        self._digest = _source_digest(source.parent)  # now, while the files are those that were imported

    @cached_property
    def _stem(self) -> str:
        tools = f"{sys.implementation.cache_tag} {numba.__version__} {llvmlite.__version__} {target()}"
        return f"{self._name}-{_hashed(self._digest.encode(), tools.encode())}"

    def _paths(self, signature: str) -> list[Path]:
        return [folder / f"{self._stem}-{_hashed(signature.encode())}.nbc" for folder in self.folders]

    def exist(self) -> bool:
        for folder in self.folders:
            with suppress(OSError):
                if any(folder.glob(f"{self._stem}-*.nbc")):
                    return True
        return False

    def load(self, signature: str) -> bytes | None:
        for path in self._paths(signature):
            with suppress(OSError):
                checksum, _, code = path.read_bytes().partition(b"\n")
                if checksum == _hashed(code).encode():
                    return code
        return None

    def save(self, signature: str, code: bytes) -> None:
        """In the first folder that takes it."""
        for path in self._paths(signature):
            partial = path.with_suffix(f".{uuid4().hex[:8]}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(_hashed(code).encode() + b"\n" + code)
                partial.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    partial.unlink()
