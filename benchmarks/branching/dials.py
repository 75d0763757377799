"""The kernels' constants, made adjustable in this process so that a trial needs no compilation."""

import re
from pathlib import Path
from types import ModuleType

import numpy as np
from numba import types
from numba.core.imputils import lower_constant

from fastsubset._kernels.linear import backward, branching, pairs, relax, shear, sweep
from fastsubset._kernels.runtime.compile import _OPTIONS
from fastsubset._kernels.runtime.internals import compile_outer
from fastsubset._kernels.tree import layout
from fastsubset._search.engines import linear

Values = dict[str, float]

# None of these may reach `visit_top`, which is cached and would keep the addresses of the dials.
MODULES = backward, branching, pairs, relax, shear, sweep
_CONSTANT = re.compile(r"^([A-Z_]+)( = )([\d.]+)(?=  #|$)", re.MULTILINE)
_BEND = re.compile(r"^    (bend)(: float = )([\d.]+)", re.MULTILINE)


class _Float(float):
    cell: np.ndarray


class _Int(int):
    cell: np.ndarray


def dial(value: float) -> _Float | _Int:
    """A number that compiled code reads from its `cell` at each use."""
    number = _Int(value) if isinstance(value, int) else _Float(value)
    number.cell = np.array([value])
    return number


@lower_constant(types.int64)
@lower_constant(types.float64)
def _lower(context, builder, kind, value):
    held = context.get_value_type(kind)
    if isinstance(value, _Float | _Int):
        return builder.load(
            builder.inttoptr(context.get_constant(types.uintp, value.cell.ctypes.data), held.as_pointer())
        )
    return held(value)


def _homes() -> dict[str, ModuleType]:
    return {name: module for module in MODULES for name, *_ in _CONSTANT.findall(_source(module).read_text("utf-8"))}


def _source(module: ModuleType) -> Path:
    return Path(module.__file__)


def present() -> Values:
    """Every number that the modules name, and the strategy's `bend`."""
    return {name: getattr(module, name) for name, module in _homes().items()} | {"bend": linear.STRATEGY.bend}


class _NoShelf:
    """Code with dials holds addresses, so it cannot be cached."""

    def load(self, signature: str) -> None:
        pass

    def save(self, signature: str, code: bytes) -> None:
        pass


class Dials:
    """Make this before any search: a kernel that has been compiled keeps its constants."""

    def __init__(self) -> None:
        self._dials = {}
        for name, module in _homes().items():
            self._dials[name] = dial(getattr(module, name))
            setattr(module, name, self._dials[name])
        linear.advance = compile_outer(linear.advance.py_func, _OPTIONS, _NoShelf(), lambda step: step)

    def set(self, values: Values) -> None:
        for name, number in self._dials.items():
            number.cell[0] = values[name]
        linear.STRATEGY = linear.STRATEGY._replace(bend=values["bend"])


def rewritten(source: str, values: Values) -> str:
    for pattern in (_CONSTANT, _BEND):
        source = pattern.sub(lambda m: m[0].removesuffix(m[3]) + str(values.get(m[1], m[3])), source)
    return source


def write(values: Values) -> None:
    for path in map(_source, (*MODULES, layout)):
        path.write_text(rewritten(path.read_text("utf-8"), values), "utf-8")
