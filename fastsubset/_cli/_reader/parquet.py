"""Parquet files."""

from collections.abc import Iterator
from typing import IO

import pandas as pd

from fastsubset._core.errors import DataError

from .layout import name_columns
from .numbers import Notation
from .settings import Cells, Settings, import_extra


def read_parquet(file: IO[bytes], settings: Settings) -> Cells:
    """The cells of a Parquet file, less the index that pandas stores in it."""
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    try:
        source = parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)  # else it holds whole row groups
    except arrow.ArrowException as error:
        raise DataError(
            f"The file is not in the Parquet format ({error}). Check its name, or save it again."
        ) from error
    schema = source.schema_arrow
    metadata = schema.pandas_metadata or {}
    stored = [field for field in schema if field.name not in metadata.get("index_columns", [])]
    names = name_columns([field.name for field in stored])
    # Arrow's own types keep a categorical only if it is of text.
    declared = {field.name for field in stored if arrow.types.is_dictionary(field.type)}
    declared |= {own.get("field_name") for own in metadata.get("columns", []) if own["pandas_type"] == "categorical"}
    factors = frozenset(name for name, position in names.items() if stored[position].name in declared)

    def chunks(rows: int, as_text: set[int]) -> Iterator[pd.DataFrame]:
        start = 1
        for batch in source.iter_batches(rows, columns=[field.name for field in stored]):
            chunk = batch.to_pandas(ignore_metadata=True, integer_object_nulls=bool(as_text))
            yield chunk.set_axis(range(len(stored)), axis=1).set_axis(range(start, start + len(chunk)))
            start += len(chunk)
        arrow.default_memory_pool().release_unused()

    return Cells(names, Notation(settings.decimal or ".", certain=settings.decimal is not None), chunks, factors)
