"""Other libraries' objects that ours hold, as plain values. Their own pickles may not open in another version."""

from collections.abc import Callable
from typing import Any

from .kinds import located

_FORMULAIC = "_input.formula.formulaic_parts"

Fields = dict[str, Any]


def describe_contrasts(contrasts: Any) -> Fields:
    name, arguments = located(f"{_FORMULAIC}.describe_contrasts")(contrasts)
    return {"name": name, "arguments": arguments}


def describe_table(table: Any) -> Fields:
    """Of a frame or a series whose columns have NumPy's types or hold text."""
    if table.ndim == 1:
        return {"index": table.index, "values": table.to_numpy(), "name": table.name}
    return {"index": table.index, "columns": {label: column.to_numpy() for label, column in table.items()}}


def is_plain_index(value: Any) -> bool:
    """An index of another type, such as dates in a time zone, is left to pandas, as the user's other labels are."""
    cls = type(value)
    is_index = cls.__name__ in ("Index", "RangeIndex") and cls.__module__.partition(".")[0] == "pandas"
    return is_index and str(value.dtype) in ("int64", "object", "str")


def _contrasts(name: str, arguments: Fields) -> Any:
    return located(f"{_FORMULAIC}.restore_contrasts")(name, arguments)


def _index(values: Any, name: Any, objects: bool) -> Any:
    import pandas as pd

    dtype: Any = object if objects else None
    return pd.Index(values, dtype=dtype, name=name, tupleize_cols=False)


def _table(index: Any, columns: Any = None, values: Any = None, name: Any = None) -> Any:
    import pandas as pd

    return pd.Series(values, index, name=name) if columns is None else pd.DataFrame(columns, index)


RESTORERS: dict[str, Callable[..., Any]] = {"contrasts": _contrasts, "index": _index, "table": _table}
