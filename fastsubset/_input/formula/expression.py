"""The expressions in a formula, such as log(x) or bs(age, df=4)."""

import ast
import copy
import hashlib
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fastsubset._core.errors import DataError, FastSubsetError, UsageError
from fastsubset._input.data.messages import clip
from fastsubset._input.data.table import Table
from fastsubset._input.data.values import (
    NUMERIC_KINDS,
    Basis,
    Categories,
    Values,
    blank,
    find_missing,
    read_column,
    refuse_rows,
    to_series,
)
from fastsubset._input.design.recipe import Derived
from fastsubset._stored import Storable

from .formulaic_parts import State, to_pandas
from .functions import FUNCTIONS
from .learners import Calls, forget
from .probe import depends_on_batch
from .scope import Scope

_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "integer-na", "decimal", "boolean", "empty"}
_GAP_FUNCTIONS = {
    *("isna", "is_na", "isnull", "notna", "notnull", "isnan", "isfinite"),
    *("fillna", "ffill", "bfill", "interpolate", "nan_to_num", "lag", "shift"),
}


class Expression(Derived):
    """Its first evaluation is the fit: what a call learns there, such as knots or a mean, serves all later rows.

    Every attribute but `captured` is a plain value.
    """

    code: str
    logical: bool
    handles_gaps: bool
    as_given: bool
    captured: "_Captured"
    states: dict[int, State]
    constants: dict[int, Any]
    learning: bool  # until the fit
    opaque: bool  # it has code that is not ours, which may look at other rows
    only_rows: str | None  # if it does: a digest of the fit's inputs, the only rows that it can serve

    def __init__(self, node: ast.expr, text: str, scope: Scope) -> None:
        self.text = text if isinstance(node, ast.Call | ast.Attribute | ast.Subscript) else f"I({text})"
        parts = list(ast.walk(node))
        self.logical = any(isinstance(part, ast.Invert | ast.BitAnd | ast.BitOr) for part in parts)
        self.handles_gaps = any(getattr(part, "attr", getattr(part, "id", None)) in _GAP_FUNCTIONS for part in parts)
        match node:
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name(), *_]):
                self.as_given = True  # so that the levels keep their spelling
            case _:
                self.as_given = False
        self.opaque = any(map(_is_opaque, parts))
        rewriter = _Rewriter(node, scope)
        self.code = ast.unparse(rewriter.visit(node))
        self.inputs = tuple(rewriter.inputs)
        self.captured = _Captured(rewriter.captured)
        self.opaque |= any(map(callable, self.captured.values()))
        self.states, self.constants = {}, {}
        self.learning, self.only_rows = True, None

    def evaluate(self, table: Table) -> Values:
        columns = [self._column(table, label) for label in self.inputs]
        learning, self.learning = self.learning, False
        if self.only_rows is not None and self.only_rows != _digest(columns):
            raise self._cannot_repeat()
        calls = Calls(self.states, self.constants, learning)
        values = self._compute(columns, table.n, calls)

        def part(rows: Any) -> Values:
            some = [column.iloc[rows].reset_index(drop=True) for column in columns]
            return self._compute(some, len(rows), calls.within(rows))

        if self.opaque and self.only_rows is None and depends_on_batch(columns, values, part):
            if not learning:
                raise self._cannot_repeat()
            self.only_rows = _digest(columns)
        return values

    def relearned(self, table: Table) -> "Expression":
        if self.only_rows is not None:
            raise self._cannot_repeat()
        if not (self.states or self.constants):
            return self
        again = copy.copy(self)
        again.states = {key: forget(state) for key, state in self.states.items()}
        again.constants, again.learning = {}, True
        again.evaluate(table)
        return again

    def _cannot_repeat(self) -> UsageError:
        return UsageError(
            f"{self!r} makes a row's value depend on the other rows, in a way that the fit cannot repeat for new ones. "
            "Compute it beforehand, as a column of the data."
        )

    def _compute(self, columns: list[Any], n: int, calls: Calls) -> Values:
        names = {**FUNCTIONS, **self.captured, **{f"_input{j}": column for j, column in enumerate(columns)}}
        names |= {"_call": calls, "_number": _number, "_power": _power, "__name__": __name__}
        invalid: list[str] = []
        try:
            with np.errstate(all="ignore", invalid="call", call=lambda kind, _: invalid.append(kind)):
                values = _to_values(eval(self.code, names), repr(self))
        except (FastSubsetError, Warning):
            raise
        except OverflowError:
            raise DataError(f"{self!r} has a number that is too large for floating point. Rescale it.") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {clip(str(error), 300)}"
            raise DataError(f"{self!r} cannot be computed from the data. {cause}") from error
        if values.shape[0] != n:
            raise DataError(f"{self!r} gives {values.shape[0]} values for {n} rows. It must give one for each.")
        gaps = np.zeros(n, dtype=bool)
        for column in columns:
            gaps |= column.isna().to_numpy()
        if gaps.any() and not self.handles_gaps:
            values = blank(values, gaps)  # x > 0, for one, would turn a missing x into False
        if invalid and (missing := find_missing(values, repr(self))) is not None:
            refuse_rows(missing & ~gaps, f"{self!r} is undefined", "Correct that row, or use another transform.")
        return values

    def _column(self, table: Table, label: Hashable) -> Any:
        """Numbers as float64, so that integers cannot overflow and booleans add up."""
        series = to_series(table.raw(label))
        if self.as_given or (self.logical and series.dtype.kind == "b"):
            return series
        if series.dtype == object and infer_dtype(series) in _NUMERIC_OBJECTS:
            return pd.Series(np.asarray(table.read(label), dtype=float)[:, 0])
        if series.dtype.kind in NUMERIC_KINDS:
            return pd.Series(series.to_numpy(dtype=float, na_value=np.nan))
        return series


def _to_values(result: Any, name: str) -> Values:
    if isinstance(result, Categories):
        return result
    if result is None or np.isscalar(result):
        raise DataError(f"{name} gives a single value. It must give one for each row.")
    result = to_pandas(result)
    if isinstance(result, pd.Series):
        return read_column(result, name)
    if not result.shape[1]:
        raise DataError(f"{name} gives no columns. Remove it from the formula.")
    return Basis(result.to_numpy(dtype=float, na_value=np.nan), tuple(result.columns.tolist()))


def _digest(columns: list[Any]) -> str:
    hashes = [pd.util.hash_pandas_object(column, index=False) for column in columns]
    return hashlib.sha256(np.array(hashes).tobytes()).hexdigest()


def _number(value: Any) -> Any:
    return value * 1.0 if getattr(getattr(value, "dtype", None), "kind", None) == "b" else value


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        math.pow(base, exponent)  # overflows at once, where the exact power could take hours
    return base**exponent


def _is_opaque(node: ast.AST) -> bool:
    """Operators, NumPy's ufuncs and our own functions treat each row alone, or remember what they learn."""
    match node:
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return not isinstance(getattr(np, name, None), np.ufunc | float)
        case ast.Call(func=ast.Name(id=name)):
            return name not in FUNCTIONS or name == "is_element"
    return isinstance(node, ast.Attribute | ast.Subscript | ast.MatMult | ast.comprehension | ast.Lambda | ast.IfExp)


def _is_arithmetic(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub))


def _wrap(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])


class _Rewriter(ast.NodeTransformer):
    """Renames columns to _input0, _input1..., and routes each call through _call, with a key of its own."""

    def __init__(self, root: ast.expr, scope: Scope) -> None:
        self.scope = scope
        self.inputs: dict[Hashable, int] = {}
        self.captured: dict[str, Any] = {}
        self.calls = 0
        nodes = list(ast.walk(root))
        self.called = {node.func for node in nodes if isinstance(node, ast.Call)}
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.bound:
            return node
        if node.id in self.scope.labels and node not in self.called:
            return ast.Name(f"_input{self.inputs.setdefault(self.scope.labels[node.id], len(self.inputs))}")
        self.captured |= self.scope.capture(node.id, node in self.called)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        counts = isinstance(node.op, ast.Add | ast.Sub | ast.Pow)  # where NumPy would not take booleans for 0 and 1
        left, right = (
            _wrap("_number", self.visit(side)) if counts and not _is_arithmetic(side) else self.visit(side)
            for side in (node.left, node.right)
        )
        return _wrap("_power", left, right) if isinstance(node.op, ast.Pow) else ast.BinOp(left, node.op, right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        repeats = any(isinstance(part, ast.Name) and part.id in self.bound for part in ast.walk(node))
        self.generic_visit(node)
        if repeats:  # it may run once for each row, so it has nothing to remember
            return node
        self.calls += 1
        return ast.Call(ast.Name("_call"), [ast.Constant(self.calls), node.func, *node.args], node.keywords)


class _Captured(Storable, dict[str, Any]):
    """The caller's names. They may be modules, lambdas or local functions, which plain pickle refuses."""
