"""Every use of Numba's private parts. Check this file against each new release, before raising the upper bound."""

import ctypes
import inspect
import pickle
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple, Protocol, cast

from llvmlite import binding, ir
from numba import config, njit, typeof, types
from numba.core import cgutils, codegen, compiler, compiler_lock, registry, serialize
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


class _Link(NamedTuple):
    """A call from compiled code to the machine code of an entry kernel, through an address that is filled in late."""

    module: str
    name: str
    args: tuple[Any, ...]
    symbol: str


_addresses: dict[_Link, ctypes.c_void_p] = {}


def _declare(link: _Link) -> None:
    if link not in _addresses:
        _addresses[link] = ctypes.c_void_p()
        binding.add_symbol(link.symbol, ctypes.addressof(_addresses[link]))


def _links_of(result: Any) -> list[_Link]:
    symbols = {variable.name for variable in result.library._final_module.global_variables} if _addresses else ()
    return [link for link in _addresses if link.symbol in symbols]


class _Cache:
    """Stands in for Numba's own, which needs a writable folder, and depends on the source's path and time."""

    cache_path = None

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self.links = shelf, list[_Link]()

    def load_overload(self, signature: Any, context: Any) -> Any:
        code = self._shelf.load(str(signature))
        if code is None:
            return None
        context.refresh()
        links, parts = pickle.loads(code)
        for link in links:
            _declare(link)
        self.links += links
        return compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        self.links += (links := _links_of(result))
        if not result.library.has_dynamic_globals:  # addresses in this process
            self._shelf.save(str(signature), serialize.dumps((links, result._reduce())))


class _Whole(codegen.JITCodeLibrary):
    """An entry kernel with all that it calls. Without reference counts to prune, one round of optimisation does."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes = self._codegen._module_pass_manager(opt=min(_SETTINGS["OPT"], 2))  # the third level gains nothing
        passes[0].run(self._final_module, passes[1]) if isinstance(passes, tuple) else passes.run(self._final_module)

    def finalize(self) -> None:
        self._linking_libraries: list[Any] = _callers_first(self._linking_libraries)
        super().finalize()


class _Part(_Whole):
    """Code that is only ever linked into an entry kernel, and is optimised and turned into machine code there.

    Numba would do both for each kernel, and link in its callees, and again for every caller above it.
    """

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def finalize(self) -> None:
        self._finalized = True


def _callers_first(libraries: list[Any]) -> list[Any]:
    """With all that the parts among them call. The linker takes only the functions that are wanted by then."""
    found: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library not in found:
            for callee in library._linking_libraries if isinstance(library, _Part) else ():
                visit(callee)
            found[library] = None

    for library in libraries:
        visit(library)
    return list(found)[::-1]


class _WholeCompiler(compiler.Compiler):
    library = _Whole

    def __init__(self, typing: Any, context: Any, _: Any, *rest: Any) -> None:
        library = self.library(context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, context, library, *rest)

    def define_pipelines(self) -> list[Any]:
        """Less the passes that look for array expressions and for closures, unless the kernel has one."""
        (pipeline,), code = super().define_pipelines(), self.state.func_id.code
        idle = {"NopythonRewrites", "InlineOverloads"}
        idle |= set() if any(isinstance(one, CodeType) for one in code.co_consts) else {"InlineClosureLikes"}
        pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in idle]
        pipeline.finalize()
        return [pipeline]


class _PartCompiler(_WholeCompiler):
    library = _Part


def compile_inner(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A dispatcher that only compiled code can call. Numba would compile it once more for each constant passed."""
    options = options | {"no_cpython_wrapper": True, "pipeline_class": _PartCompiler}
    compiled: Any = njit(**options)(function)
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(tuple(map(types.unliteral, args)), keywords)
    return compiled


def compile_outer(function: Callable[..., Any], options: dict[str, Any], shelf: Shelf, around: Any) -> Any:
    """A dispatcher that keeps its code on the shelf. The decorator `around` is put on its loading and compiling."""
    compiled: Any = njit(pipeline_class=_WholeCompiler, **options)(function)
    compiled._cache, compiled.unlinked = _Cache(shelf), around(compiled.compile)

    @compiler_lock.global_compiler_lock
    def compile_and_link(signature: Any) -> Any:
        start = compiled.unlinked(signature)
        for link in compiled._cache.links:
            callee = getattr(import_module(link.module), link.name)._compiled
            callee.compile(link.args)
            result = callee.overloads[link.args]
            _addresses[link].value = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        return start

    compiled.compile = compile_and_link
    return compiled


def machine_code(compiled: Any, args: Sequence[Any], linked: bool = True) -> Callable[..., Any]:
    """For arguments of these types, which it does not check. If not `linked` it is only for the cache."""
    if (code := compiled.py_func.__code__).co_flags & inspect.CO_VARARGS:
        args = (*args[: code.co_argcount], tuple(args[code.co_argcount :]))
    signature = tuple(map(compiled.typeof_pyval, args))
    start: Callable[..., Any] = compiled.compile(signature) if linked else compiled.unlinked(signature)
    return start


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


def call_entry(function: Callable[..., Any], args: Sequence[Any]) -> tuple[Any, Any]:
    """A primitive of `*args` that calls the entry kernel of this function, which returns an int or None."""
    result = {int: types.int64, None: types.none}[function.__annotations__["return"]]
    call = function.__module__, function.__name__, tuple(map(_unliteral, args))
    link = _Link(*call, f"fastsubset.link.{sha256(repr(call).encode()).hexdigest()[:16]}")

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _declare(link)
        pointer = context.call_conv.get_function_type(result, link.args).as_pointer()
        address = builder.module.globals.get(link.symbol) or ir.GlobalVariable(builder.module, pointer, link.symbol)
        members = [builder.extract_value(values[0], index) for index in range(len(args))]
        return context.call_conv.call_function(builder, builder.load(address), result, link.args, members)[1]

    return result(types.StarArgTuple.from_types(link.args)), build


def _unliteral(kind: Any) -> Any:
    is_group: bool = isinstance(kind, types.BaseNamedTuple)
    return tuple_like(kind, [*map(_unliteral, cast(Any, kind))]) if is_group else types.unliteral(kind)


def packed(context: Any, builder: Any, kind: Any, values: Sequence[Any]) -> Any:
    return context.make_tuple(builder, kind, values)


def declared(builder: Any, signature: Any, name: str) -> Any:
    return cgutils.get_or_insert_function(builder.module, signature, name)


def copy_items(context: Any, builder: Any, kind: Any, target: Any, source: Any, count: Any) -> None:
    cgutils.raw_memcpy(builder, target, source, count, context.get_abi_sizeof(context.get_data_type(kind)))
