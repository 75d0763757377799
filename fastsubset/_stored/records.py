"""Each object of ours is pickled as a call of `load` on a record: the format's version, a kind, and named fields."""

import dataclasses
import inspect
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, Self, SupportsIndex
from weakref import WeakValueDictionary

from fastsubset._core.errors import UsageError

from .foreign import RESTORERS, Fields, describe_contrasts, describe_table, is_plain_index
from .kinds import KINDS, SAVED_AS, is_ours, kind_of, located

VERSION = 1
_ESTIMATOR_VERSION = "_fastsubset_format"
_CONTAINERS = (tuple, list, set, frozenset)

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


class Storable:
    """Base of what a user can hold. The classes inside one need only their line in `KINDS`."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return record_of(self._as_saved()) if is_ours(type(self)) else super().__reduce_ex__(protocol)

    def _as_saved(self) -> "Storable":
        """A copy without what should stay out of a file, if it has any."""
        return self

    def __copy__(self) -> Self:
        """Or `copy` would hand the parts of a record to `load` as they are."""
        twin = type(self).__new__(type(self), *getattr(self, "args", ()))
        vars(twin).update(vars(self))
        return twin


class _Inner:
    """Stands in a record for an object that would otherwise be pickled under its class's path."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> Reduced:
        return record_of(self.value)


# A pickler keeps alive all that it has written. So until it ends an object has one part, and stays shared.
_PARTS: WeakValueDictionary[int, _Inner] = WeakValueDictionary()


def record_of(value: Any) -> Reduced:
    kind, fields = _describe(value)
    return load, (VERSION, kind, mapped(fields, _part))


def load(version: int, kind: str, fields: Fields) -> Any:
    """The object that a record describes. A field that the record lacks takes its default."""
    _check_version(version)
    if kind in RESTORERS:
        return RESTORERS[kind](**fields)
    if kind not in KINDS:
        raise _too_new(f"a {kind!r}")
    cls = located(KINDS[kind])
    if issubclass(cls, BaseException):
        error = cls(*fields["args"])
        vars(error).update(fields["attributes"])
        return error
    if issubclass(cls, dict):
        return cls(pickle.loads(fields["pickled"]) if fields else {})
    names = field_names(kind)
    if unknown := fields.keys() - names.keys():
        raise _too_new(f"the {min(unknown)!r} of a {kind!r}")
    values = {names[saved]: value for saved, value in fields.items()}
    if issubclass(cls, tuple) or dataclasses.is_dataclass(cls):
        return cls(**values)
    bare = cls.__new__(cls)
    vars(bare).update(values)
    return bare


@cache
def field_names(kind: str) -> dict[str, str]:
    """From the names in a record to those in the code: a dataclass's, or else the annotations in a class's body."""
    cls = located(KINDS[kind])
    if dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls) if field.init]
    else:
        names = [name for base in reversed(cls.__mro__) for name in inspect.get_annotations(base)]
    return {SAVED_AS.get(kind, {}).get(name, name.removeprefix("_")): name for name in names}


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """With the change made to everything inside Python's own containers."""
    if type(value) is dict:
        return {mapped(key, change): mapped(item, change) for key, item in value.items()}
    if type(value) in _CONTAINERS:
        return type(value)([mapped(item, change) for item in value])
    return change(value)


def estimator_state(state: Fields) -> Fields:
    """scikit-learn pickles an estimator under its public name, with its attributes."""
    return state | {_ESTIMATOR_VERSION: VERSION}


def restored_estimator_state(cls: type, state: Fields) -> Fields:
    """As with a field, a parameter that the state lacks takes its default."""
    defaults = {
        name: parameter.default
        for base in filter(is_ours, reversed(cls.__mro__))
        for name, parameter in inspect.signature(base).parameters.items()
        if parameter.default is not parameter.empty
    }
    state = defaults | state
    _check_version(state.pop(_ESTIMATOR_VERSION, 0))
    return state


def _part(value: Any) -> Any:
    if _needs_part(type(value)) or is_plain_index(value):  # type: ignore[arg-type]
        return _PARTS.setdefault(id(value), _Inner(value))
    return value


@cache
def _needs_part(cls: type) -> bool:
    return (is_ours(cls) and not issubclass(cls, Storable)) or _is_contrasts(cls)


def _is_contrasts(cls: type) -> bool:
    return cls.__module__ == "formulaic.transforms.contrasts"


@dataclasses.dataclass
class _Table:
    fields: Fields


def _describe(value: Any) -> tuple[str, Fields]:
    if _is_contrasts(type(value)):
        return "contrasts", describe_contrasts(value)
    if is_plain_index(value):
        return "index", {"values": value.to_numpy(), "name": value.name, "objects": str(value.dtype) == "object"}
    if isinstance(value, _Table):
        return "table", value.fields
    kind = kind_of(type(value))  # type: ignore[arg-type]
    if isinstance(value, BaseException):
        return kind, {"args": value.args, "attributes": vars(value)}
    if isinstance(value, dict):  # of a user's modules, lambdas or local functions, which plain pickle refuses
        import cloudpickle

        return kind, {"pickled": cloudpickle.dumps(dict(value))} if value else {}
    names = field_names(kind)
    if not dataclasses.is_dataclass(value) and (lost := getattr(value, "__dict__", {}).keys() - names.values()):
        raise TypeError(f"The {min(lost)!r} of a {kind!r} would not be saved. Annotate it in the body of its class.")
    fields = {saved: getattr(value, name) for saved, name in names.items()}
    if kind == "diagnostics":  # the only frames that are ours, and not the user's
        fields |= {saved: _Table(describe_table(item)) for saved, item in fields.items() if hasattr(item, "iloc")}
    return kind, fields


def _check_version(version: int) -> None:
    if version > VERSION:
        raise _too_new(f"format {version}")


def _too_new(what: str) -> UsageError:
    return UsageError(f"This object was saved by a newer fastsubset, and this one cannot read {what}. Upgrade it.")
