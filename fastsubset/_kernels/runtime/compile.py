"""Every Numba compile option, and the cache policy."""

import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

from llvmlite.binding import get_host_cpu_name
from numba import extending, njit, types
from numba.core import caching, serialize

from fastsubset._core.clock import uncounted

intrinsic: Callable[..., Any] = extending.intrinsic

# Kernels allocate nothing, so they go without reference counts (_nrt).
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_BORROWS = {"glm_search": ["glm", "linear"]}  # the folders whose kernels another calls, besides runtime and tree


@cache
def _digest(folder: Path) -> str:
    """Of all that a kernel in this folder may call, and of the CPU.

    Numba checks only a kernel's own file for changes, and CPU types share one cache index.
    """
    kernels = Path(__file__).parents[1]
    folders = {"runtime", "tree", folder.name, *_BORROWS.get(folder.name, ())}
    paths = sorted(path for name in folders for path in (kernels / name).glob("*.py"))
    paths.append(kernels.parent / "_core" / "problem.py")
    cpu = f"{platform.machine()} {get_host_cpu_name()}".encode()
    return sha256(b"".join(path.read_bytes() for path in paths) + cpu).hexdigest()[:12]


class _Checked(caching.CompileResultCacheImpl):
    """Machine code with a checksum. Damage that still unpickles would crash the process."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        packed = serialize.dumps(super().reduce(result))
        return crc32(packed), packed

    def rebuild(self, context: Any, payload: tuple[int, bytes]) -> Any:
        if crc32(payload[1]) != payload[0]:
            raise ValueError("The cached kernel is damaged.")
        return super().rebuild(context, pickle.loads(payload[1]))


class _Cache(caching.FunctionCache):
    """One whose faults cost only a compile. Unpickling a damaged file can raise anything."""

    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()  # or saving would trip over the same index
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def _ignore_literals(compiled: Any) -> Any:
    """Numba would compile a callee once more for each constant that it is passed."""
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(tuple(map(types.unliteral, args)), keywords)
    return compiled


def entry(function: Callable[..., Any]) -> Any:
    """Compile a kernel that Python calls. It is cached, releases the GIL, and must keep to one signature."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache directory: compile in each process
        compiled._cache = _Cache(function)
    compiled.compile = uncounted()(compiled.compile)
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that only other kernels call."""
    return _ignore_literals(njit(**_INNER)(function))


def inline(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for one so small that the call would cost more than the body."""
    return _ignore_literals(njit(forceinline=True, **_INNER)(function))


def expanded(function: Callable[..., Any]) -> Any:
    """Like `inline`, but by Numba itself, which is slower to compile. For a result that a call cannot return."""
    return njit(inline="always", **_OPTIONS)(function)


def is_cached(compiled: Any) -> bool:
    """Whether an entry kernel can run without being compiled first."""
    if compiled.signatures:
        return True
    folder = compiled.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{compiled.py_func.__qualname__}-*.nbi"))
