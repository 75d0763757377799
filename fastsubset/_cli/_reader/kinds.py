"""What a column of text is meant as: quantities, dates, or a factor's levels."""

import re

import pandas as pd

from .numbers import measure_of

TRUTH = {"true": 1.0, "false": 0.0}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _MM, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"[12]\d{3}"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d:?\d\d))?"
_DATES = [
    rf"{_YEAR}[-/.]{_MM}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}[-/](?:0[1-9]|1[0-2])|{_MM}[-/]{_YEAR}",
    rf"(?:{_DAY}(?:st|nd|rd|th)?[-/. ]*)?{_MONTH}[-/ ]?(?:{_DAY}(?:st|nd|rd|th)?,?[-/ ])?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}[-/ ]{_MONTH}(?:[-/ ]{_DAY})?",
    r"-?\d+ days?(?=,? \+?\d)",  # a span of time, as pandas and Python write it
]
_TEMPORAL = re.compile(rf"(?:[a-z]+day,? |[a-z]{{3}}, )?(?:{'|'.join(_DATES)})(?:,?[t ]\+?{_TIME})?|{_TIME}", re.I)


def are_dates(counts: pd.Series) -> bool:
    """Whether most of the distinct cells are dates or times. `counts` has the rows of each."""
    return 2 * sum(_TEMPORAL.fullmatch(cell) is not None for cell in counts.index) > len(counts)


def quantities(counts: pd.Series) -> list[str]:
    """The cells that are meant as quantities, if the column is. Otherwise none."""
    measures = {cell: "" if cell.lower() in TRUTH else measure_of(cell) for cell in counts.index}
    bare = [cell for cell, measure in measures.items() if measure == ""]
    if 2 * len(bare) >= len(counts) or 2 * counts.loc[bare].sum() >= counts.sum():
        return bare
    # Measurements have many values for each unit. Labels such as 1Fam, 2Story and 1.5Fin have few.
    numbers = [cell for cell, measure in measures.items() if measure is not None]
    units = {*measures.values()} - {None, ""}
    return numbers if 2 * len(numbers) > len(counts) and len(numbers) >= len(units) ** 2 else []
