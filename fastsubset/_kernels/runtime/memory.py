"""Raw pointers for the kernels.

A Numba array is seven words, and every index is checked for being negative. A pointer is one word, which makes
kernels several times quicker to call and to compile. Entry kernels turn their arrays into pointers once.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from .compile import intrinsic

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


@intrinsic
def pointers(_: Any, group: Any) -> Any:
    """The same NamedTuple, with a pointer in place of each contiguous array of numbers."""
    if any(_holds_numbers(member) and member.layout != "C" for member in group):
        return None
    members = [types.CPointer(member.dtype) if _holds_numbers(member) else member for member in group]
    result = types.BaseTuple.from_types(members, group.instance_class)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            context.make_array(member)(context, builder, value).data if _holds_numbers(member) else value
            for member, value in zip(group, cgutils.unpack_tuple(builder, args[0]), strict=True)
        ]
        return context.make_tuple(builder, result, values)

    return result(group), build


@intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer moved on by `offset` items."""
    return pointer(pointer, types.intp), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def halted(_: Any, flag: Any) -> Any:
    """Whether `_clock.halt_flag()`, as an array or a pointer, is set. The load is atomic, so no loop hoists it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.make_array(flag)(context, builder, args[0]).data if _holds_numbers(flag) else args[0]
        return cgutils.is_not_null(builder, builder.load_atomic(pointer, "monotonic", 1))

    return types.boolean(flag), build


@intrinsic
def copy(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` items between places that do not overlap."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(
            builder, args[0], args[1], args[2], context.get_abi_sizeof(context.get_data_type(target.dtype))
        )

    return (types.void(target, source, types.intp), build) if target == source else None
