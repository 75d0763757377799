"""Every use of Numba's private parts. Check this file against each new release, before raising the upper bound."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from numba import config, njit, typeof, types
from numba.core import cgutils, codegen, compiler, registry, serialize
from numba.misc.appdirs import user_cache_dir

# Kernels allocate nothing, so they go without reference counts, and none is called from C.
LEAN: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}

_SETTINGS = vars(config)
JIT_IS_DISABLED = bool(_SETTINGS["DISABLE_JIT"])
if _SETTINGS["CPU_NAME"] and _SETTINGS["CPU_FEATURES"] is None:
    _SETTINGS["CPU_FEATURES"] = ""  # or Numba would add all this machine's instructions to those of the named CPU


def target() -> str:
    """What the machine code is for, and the settings that change it."""
    settings = [_SETTINGS[name] for name in ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT")]
    return repr((registry.cpu_target.target_context.codegen().magic_tuple(), settings))


def cache_folders(beside_source: Path) -> list[Path]:
    """Where Numba's settings put a cache, and then the user's own."""
    chosen = _SETTINGS["CACHE_DIR"]
    return [Path(chosen, "fastsubset") if chosen else beside_source, Path(user_cache_dir("numba", False), "fastsubset")]


class Shelf(Protocol):
    def load(self, signature: str) -> bytes | None: ...
    def save(self, signature: str, code: bytes) -> None: ...


class _Cache:
    """Stands in for Numba's own, which needs a writable folder, and depends on the source's path and time."""

    cache_path = None

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def load_overload(self, signature: Any, context: Any) -> Any:
        code = self._shelf.load(str(signature))
        if code is None:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses in this process
            self._shelf.save(str(signature), serialize.dumps(result._reduce()))


class _Part(codegen.JITCodeLibrary):
    """Code that is only ever linked into an entry kernel, and is optimised and turned into machine code there.

    Numba would do both for each kernel, and again for every caller above it.
    """

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(compiler.Compiler):
    def __init__(self, typing: Any, context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, context, _Part(context.codegen(), "part"), *rest)


def compile_inner(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A dispatcher that only compiled code can call. Numba would compile it once more for each constant passed."""
    options = options | {"no_cpython_wrapper": True, "pipeline_class": _PartCompiler}
    compiled: Any = njit(**options)(function)
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(tuple(map(types.unliteral, args)), keywords)
    return compiled


def compile_outer(function: Callable[..., Any], options: dict[str, Any], shelf: Shelf, around: Any) -> Any:
    """A dispatcher that keeps its code on the shelf. The decorator `around` is put on its loading and compiling."""
    compiled: Any = njit(**options)(function)
    compiled._cache, compiled.compile = _Cache(shelf), around(compiled.compile)
    return compiled


# The rest serves the primitives, whose `context` is Numba's and whose `builder` is llvmlite's.


def array_start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    return context.cast(builder, value, kind, wanted)


def tuple_like(group: Any, members: Sequence[Any]) -> Any:
    """The type of the same NamedTuple, with members of other types."""
    return types.BaseTuple.from_types(members, group.instance_class)


def call_by_class(typing: Any, versions: dict[type, Any], usual: Any, args: Sequence[Any]) -> tuple[Any, Any]:
    """A primitive of `*args` that calls the kernel for the class of the first, which is a NamedTuple."""
    chosen = typeof(versions.get(args[0].instance_class, usual))
    inner = typing.resolve_function_type(chosen, args, {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        members = [builder.extract_value(values[0], index) for index in range(len(args))]
        return context.get_function(chosen, inner)(builder, members)

    return inner.return_type(types.StarArgTuple.from_types(args)), build


def packed(context: Any, builder: Any, kind: Any, values: Sequence[Any]) -> Any:
    return context.make_tuple(builder, kind, values)


def declared(builder: Any, signature: Any, name: str) -> Any:
    return cgutils.get_or_insert_function(builder.module, signature, name)


def copy_items(context: Any, builder: Any, kind: Any, target: Any, source: Any, count: Any) -> None:
    cgutils.raw_memcpy(builder, target, source, count, context.get_abi_sizeof(context.get_data_type(kind)))
