"""The decorators that make kernels, and their compile options."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import extending, njit

from fastsubset._core.clock import uncounted
from fastsubset._kernels.warmup import note_compile, running_plain, suits_plain

from .cache import KernelFiles
from .internals import JIT_IS_DISABLED, LEAN, call_entry, compile_inner, compile_outer, machine_code
from .plain import note_kernel, note_primitive, run_plain, twin_of

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}} | LEAN


@contextmanager
def _undisturbed() -> Iterator[None]:
    """The clock stands still for a compile, and so does the garbage collector, which would slow it by a tenth."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with uncounted():
            yield
    finally:
        if collecting:
            gc.enable()


class Entry:
    """A kernel that Python calls. It is cached, releases the GIL, and must keep to one signature."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func, self.files = function, KernelFiles(function)
        self._compiled: Any = None
        if not JIT_IS_DISABLED:
            self._compiled = compile_outer(function, _OPTIONS | {"nogil": True}, self.files, _undisturbed())
        self._call = self.unchecked = self._call_first  # `unchecked` is for callers that make every argument themselves

    @property
    def signatures(self) -> list[Any]:
        return [] if JIT_IS_DISABLED else self._compiled.signatures

    def __call__(self, *args: Any) -> Any:
        return self._call(*args)

    def store(self, *args: Any) -> None:
        """Put its code for such arguments in the cache, without that of the entry kernels which it calls."""
        if not is_cached(self):
            note_compile(self.py_func)
            machine_code(self._compiled, args, linked=False)

    def _call_first(self, *args: Any) -> Any:
        if JIT_IS_DISABLED:
            return run_plain(self.py_func, args)
        if not is_cached(self):
            if suits_plain(args):
                with running_plain():
                    return run_plain(self.py_func, args)
            note_compile(self.py_func)
        self.unchecked = machine_code(self._compiled, args)  # typing many arrays takes longer than a small search
        self._call = self._compiled
        return self._compiled(*args)


entry: Callable[[Callable[..., Any]], Any] = Entry


def _inner(function: Any, **options: Any) -> Any:
    function.py_func = function  # as a compiled one has
    return note_kernel(function if JIT_IS_DISABLED else compile_inner(function, _OPTIONS | options), function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that only other kernels call."""
    return _inner(function)


def inline(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for one so small that the call would cost more than the body."""
    return _inner(function, forceinline=True)


def expanded(function: Callable[..., Any]) -> Any:
    """Like `inline`, but by Numba itself, which is slower to compile. For a result that a call cannot return."""
    return note_kernel(njit(inline="always", **_OPTIONS)(function), function)


def primitive(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make one of Numba's intrinsics, given what it does in plain Python."""
    return lambda definition: note_primitive(extending.intrinsic(definition), plain)


def linked(callee: Entry) -> Any:
    """An entry kernel as other kernels call it, with arrays. They share its machine code, and compile without it."""
    return primitive(lambda *args: twin_of(callee.py_func)(*args))(lambda _, *args: call_entry(callee.py_func, args))


def is_cached(compiled: Entry) -> bool:
    """Whether an entry kernel can run without being compiled first."""
    return JIT_IS_DISABLED or bool(compiled.signatures) or compiled.files.exist()
