"""All that we take from formulaic: its transforms and contrasts. No other file imports it.

Its documents do not promise `TRANSFORMS`, the mark on a stateful transform, the attributes of `FactorValues`, the keys
of a transform's state, `UNSET`, or the methods that name a contrast's columns.
"""

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.transforms import TRANSFORMS as TRANSFORMS
from formulaic.transforms import contrasts as kinds

from fastsubset._core.problem import Floats

State = dict[str, Any]  # what one call of a transform has learned
SPLINE_ENDS = ("lower_bound", "upper_bound")  # keys in the state of bs, cr and cc


def is_stateful(function: Callable[..., Any]) -> bool:
    """Whether it takes `_state`, a dict that its first call fills and later calls follow."""
    return getattr(function, "__is_stateful_transform__", False)


def is_b_spline(state: State) -> bool:
    return SPLINE_ENDS[0] in state and "cyclic" not in state


def to_pandas(result: Any) -> Any:
    """What a transform returned, as a Series or a DataFrame."""
    names = None
    if isinstance(result, FactorValues):
        metadata, result = result.__formulaic_metadata__, result.__wrapped__
        if metadata.kind.value == "categorical":
            return pd.Series(result, dtype="category")
        names = metadata.column_names
    if isinstance(result, dict) or np.ndim(result) == 2:
        return pd.DataFrame(result, columns=names)
    return pd.Series(result)


def read_contrasts(given: Any) -> Any:
    """Contrasts from their class, an instance, a matrix or a dict of columns. None stays None."""
    if inspect.isclass(given):
        given = given()
    return given if given is None or isinstance(given, kinds.Contrasts) else kinds.CustomContrasts(given)


def describe_contrasts(contrasts: Any) -> tuple[str, dict[str, Any]]:
    """formulaic's contrasts as plain values: the name of their class, and its arguments."""
    given = {key: value for key, value in vars(contrasts).items() if value is not kinds.UNSET}
    return type(contrasts).__name__, {key.removeprefix("contrast_"): value for key, value in given.items()}


def restore_contrasts(kind: str, arguments: dict[str, Any]) -> Any:
    return getattr(kinds, kind)(**arguments)


def contrast_names(contrasts: Any, levels: Sequence[Hashable]) -> list[str]:
    template = contrasts.get_factor_format(levels, reduced_rank=True)
    fields = contrasts.get_coding_column_names(list(levels), reduced_rank=True)
    return [template.format(name="", field=field) for field in fields]


def contrast_matrix(contrasts: Any, levels: Sequence[Hashable]) -> Floats:
    return np.asarray(contrasts.get_coding_matrix(list(levels), reduced_rank=True), dtype=float)
