"""The pandas objects that models and averages return. pandas is imported only when one is asked for."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from fastsubset._core.problem import Floats

if TYPE_CHECKING:
    import pandas as pd


def label_index(labels: Iterable[Hashable]) -> "pd.Index[Any]":
    """A tuple stays one label."""
    import pandas as pd

    return pd.Index(list(labels), dtype=object, tupleize_cols=False)


def labelled(values: Floats, labels: Iterable[Hashable], name: str) -> "pd.Series[float]":
    import pandas as pd

    return pd.Series(values, index=label_index(labels), name=name, copy=True)
