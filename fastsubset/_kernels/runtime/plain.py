"""Run the kernels' own source as plain Python, with the arithmetic of machine code.

Each module of kernels gets a twin, in which kernels and primitives are plain functions and `math` raises nothing.
The code keeps its file and lines, so a debugger and coverage follow it. Lanes are NumPy arrays.
"""

import ast
import math
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .checked import checked

_sources: dict[int, tuple[Any, Any]] = {}  # by the id of a compiled kernel: that, and its Python function
_twins: dict[int, tuple[Any, Any]] = {}  # by the id of an original: that, and its plain form
_making = threading.RLock()


def note_kernel(compiled: Any, function: Callable[..., Any]) -> Any:
    _sources[id(compiled)] = compiled, function
    return compiled


def note_primitive(compiled: Any, plain: Any) -> Any:
    _twins[id(compiled)] = compiled, plain
    return compiled


def twin_of(function: Callable[..., Any]) -> Any:
    with _making:
        return _twin_function(function)


def run_plain(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    with np.errstate(all="ignore"):
        return twin_of(function)(*map(checked, args))


class _Zero:
    """A divisor."""

    def __init__(self, value: float) -> None:
        self._value = value

    def __rtruediv__(self, number: float) -> float:
        return number * math.copysign(math.inf, self._value)

    def __rfloordiv__(self, number: float) -> float:
        return number / self if isinstance(number, float) else 0

    def __rmod__(self, number: float) -> float:
        return math.nan if isinstance(number, float) else 0

    __array_ufunc__ = None  # so that lanes defer to these


def _divisor(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) or value else _Zero(value)


def _quiet(strict: Callable[..., Any], lenient: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        try:
            return strict(*args)
        except (ValueError, OverflowError):
            return float(lenient(*map(float, args)))

    return function


_real_power = _quiet(math.pow, np.power)


def _power(base: Any, exponent: Any) -> Any:
    return _real_power(base, exponent) if isinstance(base, float) or isinstance(exponent, float) else base**exponent


_MATH = SimpleNamespace(**vars(math))
for _name in ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "floor", "ceil", "sinh", "cosh", "sin", "cos"):
    setattr(_MATH, _name, _quiet(getattr(math, _name), getattr(np, _name)))
_MATH.pow, _MATH.lgamma = _real_power, _quiet(math.lgamma, lambda _: math.inf)
note_primitive(math, _MATH)


class _Arithmetic(ast.NodeTransformer):
    """Division and powers raise nothing, and `x += y` makes new lanes rather than change those that others share."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow):
            return _called("__power", node, node.left, node.right)
        node.right = _operand(node.op, node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if isinstance(node.target, ast.Name):
            old = ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
            new = self.visit(ast.copy_location(ast.BinOp(old, node.op, node.value), node))
            return ast.copy_location(ast.Assign([node.target], new), node)
        self.generic_visit(node)
        node.value = _operand(node.op, node.value)
        return node


def _operand(operator: ast.operator, value: ast.expr) -> ast.expr:
    return _called("__divisor", value, value) if isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod) else value


def _called(name: str, place: ast.expr, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(name, ast.Load()), place), list(args), []), place)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


@cache
def _codes(file: str) -> dict[tuple[str, int], CodeType]:
    module = compile(_Arithmetic().visit(ast.parse(Path(file).read_bytes())), file, "exec")
    return {(code.co_name, code.co_firstlineno): code for code in _nested(module)}


def _twin(value: Any) -> Any:
    if id(value) in _twins:
        return _twins[id(value)][1]
    if id(value) in _sources:
        return _twin_function(_sources[id(value)][1])
    if isinstance(value, ModuleType) and value.__name__.startswith("fastsubset._kernels."):
        return _twin_module(vars(value))
    return value


def _twin_module(names: dict[str, Any]) -> Any:
    if id(names) not in _twins:
        module = ModuleType(names["__name__"])
        note_primitive(names, module)
        vars(module).update({name: _twin(value) for name, value in names.items()}, __divisor=_divisor, __power=_power)
    return _twins[id(names)][1]


def _twin_function(function: Any) -> Any:
    if id(function) not in _twins:
        code, names = function.__code__, vars(_twin_module(function.__globals__))
        cells = tuple(CellType(_twin(cell.cell_contents)) for cell in function.__closure__ or ())
        code = _codes(code.co_filename)[code.co_name, code.co_firstlineno]
        note_primitive(function, FunctionType(code, names, None, function.__defaults__, cells))
    return _twins[id(function)][1]
