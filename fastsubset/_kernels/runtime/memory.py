"""Raw pointers for the kernels.

A Numba array is seven words, and every index is checked for being negative. A pointer is one word, which makes
kernels several times quicker to call and to compile. Entry kernels turn their arrays into pointers once.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import DTypeLike, NDArray

from .compile import primitive
from .internals import array_start, copy_items, packed, tuple_like

Pointer = Any  # to numbers in an array that Python keeps alive; indexed like a flat array


def aligned(count: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line. Pages are committed only when they are first written."""
    block = np.zeros(count + 64, dtype)
    start = -block.__array_interface__["data"][0] % 64 // block.itemsize
    return block[start : start + count]


def round_up(count: int, width: int = 8) -> int:
    """`count` rounded up to whole lanes, of a width that is a power of two."""
    return (count + width - 1) & -width


def _holds_numbers(member: Any) -> bool:
    return isinstance(member, types.Array) and not isinstance(member.dtype, types.Record)


def _pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return array_start(context, builder, kind, value) if _holds_numbers(kind) else value


@primitive(lambda group: group)
def pointers(_: Any, group: Any) -> Any:
    """The same NamedTuple, with a pointer in place of each contiguous array of numbers."""
    if any(_holds_numbers(member) and member.layout != "C" for member in group):
        return None
    members = [types.CPointer(member.dtype) if _holds_numbers(member) else member for member in group]
    result = tuple_like(group, members)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            _pointer(context, builder, member, builder.extract_value(args[0], i)) for i, member in enumerate(group)
        ]
        return packed(context, builder, result, values)

    return result(group), build


@primitive(lambda pointer, offset: pointer.moved(offset))
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer moved on by `offset` items."""
    return pointer(pointer, types.intp), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@primitive(lambda flag: flag[0] != 0)
def halted(_: Any, flag: Any) -> Any:
    """Whether `clock.halt_flag()`, as an array or a pointer, is set. The load is atomic, so no loop hoists it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load_atomic(_pointer(context, builder, flag, args[0]), "monotonic", 1)
        return builder.icmp_unsigned("!=", value, value.type(0))

    return types.boolean(flag), build


def _plain_copy(target: Pointer, source: Pointer, count: int) -> None:
    new, old = target.view(0, count), source.view(0, count)
    if np.may_share_memory(new, old):
        raise ValueError("The places of a copy overlap.")
    new[:] = old


@primitive(_plain_copy)
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` items between places that do not overlap."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        copy_items(context, builder, target.dtype, *args)

    return (types.void(target, source, types.intp), build) if target == source else None
