"""Tables as strict JSON, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_PLAIN = (str, int)


def plain(value: Any) -> Any:
    """The value in JSON's own types. A number that is not finite becomes None, and an odd label its text."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, _PLAIN):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.number | np.bool_) and type(own := value.tolist()) is not type(value):
        return plain(own)
    return str(value)


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    values = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps(plain(document), allow_nan=False)


def as_text_cell(label: Any) -> Any:
    """With an apostrophe wherever a spreadsheet might begin a formula. A number stays one."""
    if label is None or isinstance(label, int | float | np.number):
        return label
    return re.sub(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@])', "'", str(label))


def as_csv(columns: Mapping[str, Any]) -> str:
    """The terms are written as a JSON list, which no spreadsheet takes for a formula, a number or a date."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    for row in records(columns):
        terms = "" if row["terms"] is None else json.dumps(plain(row["terms"]), ensure_ascii=False)
        # Some spreadsheets split at semicolons, where a label could start a cell of its own.
        writer.writerow(row | {"terms": terms.replace(";", "\\u003b")})
    return text.getvalue()
