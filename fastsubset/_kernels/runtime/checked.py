"""What stands for pointers and records when kernels run as plain Python. Every index is checked."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _assign(array: NDArray[Any], index: int, value: Any) -> None:
    try:
        array[index] = value
    except (OverflowError, ValueError):  # machine code wraps an integer that does not fit
        array[index] = np.array(value).astype(array.dtype)


class CheckedPointer:
    """A place in a flat array. It gives Python's own numbers, which are as wide as those that a kernel works in."""

    __slots__ = ("_read", "array", "offset")

    def __init__(self, array: NDArray[Any], offset: int = 0, read: Any = None) -> None:
        self.array, self.offset, self._read = array, offset, read or _reader(array)

    def moved(self, offset: int) -> "CheckedPointer":
        return CheckedPointer(self.array, self.offset + offset, self._read)

    def __len__(self) -> int:
        return len(self.array) - self.offset

    def __getitem__(self, index: int) -> Any:
        if index < 0 or self.offset < 0:
            raise self._outside(index, 1)
        return self._read(self.offset + index)

    def __setitem__(self, index: int, value: Any) -> None:
        if index < 0 or self.offset < 0:
            raise self._outside(index, 1)
        _assign(self.array, self.offset + index, value._row if isinstance(value, _Record) else value)

    def view(self, index: int, count: int) -> NDArray[Any]:
        start = self.offset + index
        if min(index, self.offset, count) < 0 or (count and start + count > len(self.array)):
            raise self._outside(index, count)
        return self.array[start : start + count]

    def _outside(self, index: int, count: int) -> IndexError:
        return IndexError(f"{count} at index {index} from place {self.offset} of an array of {len(self.array)}")


def _reader(array: NDArray[Any]) -> Any:
    if array.dtype.names:
        kind, fields = _record_class(array.dtype.names), [array[name] for name in array.dtype.names]
        return lambda index: kind(array[index], fields, index)
    return array.__getitem__ if array.dtype == np.uint64 else array.item  # NumPy's own type wraps around


class _Record:
    __slots__ = ("_fields", "_index", "_row")

    def __init__(self, row: Any, fields: list[NDArray[Any]], index: int) -> None:
        self._row, self._fields, self._index = row, fields, index

    def __repr__(self) -> str:
        return repr(dict(zip(self._row.dtype.names, self._row.item(), strict=True)))


@cache
def _record_class(names: tuple[str, ...]) -> type:
    def field(place: int) -> property:
        return property(
            lambda self: self._fields[place].item(self._index),
            lambda self, value: _assign(self._fields[place], self._index, value),
        )

    return type("Record", (_Record,), {"__slots__": ()} | {name: field(place) for place, name in enumerate(names)})


def checked(value: Any) -> Any:
    """An entry kernel's argument, with a pointer in place of each array."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("A kernel's arrays must be contiguous.")
        return CheckedPointer(value.reshape(-1))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(checked, value))
    return value.item() if isinstance(value, np.generic) and not isinstance(value, np.uint64) else value
