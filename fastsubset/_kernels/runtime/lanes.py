"""A cache line of floats as one value: 8 doubles or 16 singles.

The kernels' rows are tens of numbers long, and there the compiler's own vector loops spend most of their time on
remainders. These are plain LLVM vectors, so they compile for any processor. Rows are padded to whole lanes.
In plain Python they are NumPy arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from .compile import inline, primitive
from .internals import converted, declared
from .memory import Pointer, round_up
from .plain import note_primitive

DOUBLES = 8
SINGLES = 16
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 512 // dtype.bitwidth
        self.vector = ir.VectorType(ir.DoubleType() if dtype.bitwidth == 64 else ir.FloatType(), self.count)
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` as lanes: a scalar fills them all."""
    if isinstance(kind, Lanes):
        return value
    scalar = converted(context, builder, value, kind, lanes.dtype)
    return _shuffle(builder, builder.insert_element(lanes.vector(ir.Undefined), scalar, _INDEX(0)), [0] * lanes.count)


def _call(builder: Any, name: str, lanes: Lanes, *args: Any) -> Any:
    signature = ir.FunctionType(lanes.vector, [lanes.vector] * len(args))
    full_name = f"llvm.{name}.v{lanes.count}f{lanes.dtype.bitwidth}"
    return builder.call(declared(builder, signature, full_name), args)


def _define(function: Any, emit: Callable[..., Any]) -> None:
    """Give a binary operator or builtin its meaning for lanes, with a scalar allowed on either side."""

    @type_callable(function)
    def _typer(_: Any) -> Any:
        return lambda a, b: a if isinstance(a, Lanes) else b if isinstance(b, Lanes) else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type
        a, b = (_spread(context, builder, *pair, lanes) for pair in zip(args, signature.args, strict=True))
        return emit(builder, a, b)

    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(build)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _choice(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


for _name, _plain, _in_place in (
    ("fadd", operator.add, operator.iadd),
    ("fsub", operator.sub, operator.isub),
    ("fmul", operator.mul, operator.imul),
    ("fdiv", operator.truediv, operator.itruediv),
):
    _define(_plain, _arithmetic(_name))
    _define(_in_place, _arithmetic(_name))


def larger(a: Any, b: Any) -> Any:
    """Lane by lane; `b` where either is NaN."""
    return np.where(a > b, a, b)


def smaller(a: Any, b: Any) -> Any:
    """Lane by lane; `b` where either is NaN."""
    return np.where(a < b, a, b)


def below(a: Any, b: Any) -> Any:
    """1 in the lanes where a < b, and 0 in the others."""
    return (a < b).astype((a if isinstance(a, np.ndarray) else b).dtype)


_define(larger, _choice(">"))
_define(smaller, _choice("<"))
_define(below, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a.type(1.0), a.type(0.0)))


def _unary(name: str) -> Any:
    @primitive(getattr(np, name))
    def function(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda context, builder, signature, args: _call(builder, name, lanes, args[0])

    return function


magnitude = _unary("fabs")
root = _unary("sqrt")


@primitive(np.copysign)
def with_sign(_: Any, lanes: Any, sign: Any) -> Any:
    return lanes(lanes, sign), lambda context, builder, signature, args: _call(builder, "copysign", lanes, *args)


@primitive(lambda lanes: lanes.reshape(-1, 2)[:, ::-1].flatten())
def across(_: Any, lanes: Any) -> Any:
    """Lanes 0 and 1 change places, and so do 2 and 3, and so on."""
    order = [lane ^ 1 for lane in range(lanes.count)]
    return lanes(lanes), lambda context, builder, signature, args: _shuffle(builder, args[0], order)


@primitive(lambda even, odd: np.column_stack([even[::2], odd[1::2]]).flatten())
def woven(_: Any, even: Any, odd: Any) -> Any:
    """The even lanes of the first, and the odd lanes of the second."""
    order = ir.Constant(ir.VectorType(_INDEX, even.count), [lane + lane % 2 * even.count for lane in range(even.count)])
    return even(even, odd), lambda context, builder, signature, args: builder.shuffle_vector(*args, order)


def _plain_either(test: Any, a: Any, b: Any) -> Any:
    return np.where(test > 0, a, b).astype(test.dtype)


@primitive(_plain_either)
def either(_: Any, test: Any, a: Any, b: Any) -> Any:
    """Lane by lane, `a` where the test is above 0 and otherwise `b`. Each may be a scalar."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tested, *options = (_spread(context, builder, *pair, test) for pair in zip(args, signature.args, strict=True))
        return builder.select(builder.fcmp_ordered(">", tested, test.vector(0.0)), *options)

    return test(test, a, b), build


@primitive(lambda lanes: lanes.view(np.int32).astype(np.float32) * 2.0**-23 - 127.0)
def rough_log(_: Any, lanes: Any) -> Any:
    """Of positive singles: the log to base 2 at each power of two, and straight lines between. Never NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.sitofp(builder.bitcast(args[0], ir.VectorType(_INDEX, lanes.count)), lanes.vector)
        return builder.fsub(builder.fmul(bits, lanes.vector(2.0**-23)), lanes.vector(127.0))

    return (lanes(lanes), build) if lanes.count == SINGLES else None


@primitive(lambda pointer: np.zeros(64 // pointer.array.itemsize, pointer.array.dtype))
def zeros(_: Any, pointer: Any) -> Any:
    """Lanes of zero, of the kind that `pointer` holds."""
    lanes = Lanes(pointer.dtype)
    return lanes(pointer), lambda context, builder, signature, args: lanes.vector(0.0)


def _plain_load(pointer: Pointer, index: int) -> Any:
    return pointer.view(index, 64 // pointer.array.itemsize).copy()


@primitive(_plain_load)
def load(_: Any, pointer: Any, index: Any) -> Any:
    lanes = Lanes(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), lanes.vector.as_pointer()), align=4)

    return lanes(pointer, types.intp), build


@primitive(lambda pointer, index: pointer.view(index, DOUBLES).astype(np.float64))
def widened(_: Any, pointer: Any, index: Any) -> Any:
    """Load singles as doubles."""
    lanes = Lanes(types.float64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), ir.VectorType(ir.FloatType(), DOUBLES).as_pointer())
        return builder.fpext(builder.load(address, align=4), lanes.vector)

    return (lanes(pointer, types.intp), build) if pointer.dtype == types.float32 else None


def _plain_store(pointer: Pointer, index: int, lanes: Any) -> None:
    pointer.view(index, len(lanes))[:] = lanes


@primitive(_plain_store)
def store(_: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes from `index` on. Doubles may be written as singles."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(Lanes(pointer.dtype).vector.element, lanes.count)
        value = args[2] if pointer.dtype == lanes.dtype else builder.fptrunc(args[2], vector)
        builder.store(value, builder.bitcast(builder.gep(args[0], [args[1]]), vector.as_pointer()), align=4)

    return types.void(pointer, types.intp, lanes), build


def _plain_total(lanes: Any) -> float:
    while half := len(lanes) // 2:
        lanes = lanes[:half] + lanes[half:]
    return lanes.item()


@primitive(_plain_total)
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, as a double."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, count = args[0], lanes.count
        while count := count // 2:
            halves = (_shuffle(builder, value, list(range(start, start + count))) for start in (0, count))
            value = builder.fadd(*halves)
        return converted(context, builder, builder.extract_element(value, _INDEX(0)), lanes.dtype, types.float64)

    return types.float64(lanes), build


padded = inline(round_up)


@inline
def dot(a: Any, b: Any, start: int, stop: int) -> float:
    """Of doubles, over whole lanes from `start`."""
    sums = zeros(a)
    while start < stop:
        sums += load(a, start) * load(b, start)
        start += DOUBLES
    return total(sums)


@inline
def combine(weights: Any, step: int, rows: Any, stride: int, start: int, stop: int) -> Any:
    """The sum, for i from `start` to `stop`, of weights[i * step] times the lanes at rows[i * stride]."""
    s0 = s1 = s2 = s3 = zeros(rows)
    while start + 3 < stop:
        s0 += load(rows, start * stride) * weights[start * step]
        s1 += load(rows, (start + 1) * stride) * weights[(start + 1) * step]
        s2 += load(rows, (start + 2) * stride) * weights[(start + 2) * step]
        s3 += load(rows, (start + 3) * stride) * weights[(start + 3) * step]
        start += 4
    while start < stop:
        s0 += load(rows, start * stride) * weights[start * step]
        start += 1
    return s0 + s1 + (s2 + s3)


@inline
def subtract(target: Any, factor: float, source: Any, start: int, stop: int) -> None:
    """target -= factor * source, for doubles, over whole lanes from `start`."""
    while start < stop:
        store(target, start, load(target, start) - factor * load(source, start))
        start += DOUBLES


@inline
def copy_lanes(target: Any, source: Any, stop: int) -> None:
    """Copy doubles, in whole lanes."""
    start = 0
    while start < stop:
        store(target, start, load(source, start))
        start += DOUBLES


def _whole_lanes(pointer: Pointer, start: int, stop: int) -> Any:
    return pointer.view(start, round_up(max(stop - start, 0))).reshape(-1, DOUBLES)


def _plain_dot(a: Pointer, b: Pointer, start: int, stop: int) -> float:
    return _plain_total((_whole_lanes(a, start, stop) * _whole_lanes(b, start, stop)).sum(axis=0))


def _plain_subtract(target: Pointer, factor: float, source: Pointer, start: int, stop: int) -> None:
    _whole_lanes(target, start, stop)[:] -= factor * _whole_lanes(source, start, stop)


# Plain Python spends most of its time in these two, so there each takes all its lanes at once.
note_primitive(dot, _plain_dot)
note_primitive(subtract, _plain_subtract)
