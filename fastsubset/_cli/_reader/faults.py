"""What is wrong with a file's columns, told all at once."""

from collections import Counter
from collections.abc import Sequence

from fastsubset._core.errors import DataError

_EXPLAINED = 12  # columns; further ones are only named
_NAMED = 100


class ColumnError(DataError):
    """One column's fault. `stray` is the row of a word among numbers."""

    def __init__(self, name: str, complaint: str, remedy: str, stray: int | None = None) -> None:
        super().__init__(f"Column {name!r} {complaint}. {remedy}")
        self.name, self.complaint, self.remedy, self.stray = name, complaint, remedy, stray


def refusal(faults: Sequence[ColumnError], first_row: int) -> DataError:
    """One error for them all, which gives each remedy once."""
    complaints: dict[str, list[str]] = {}
    for fault in faults[:_EXPLAINED]:
        complaints.setdefault(fault.remedy, []).append(f"Column {fault.name!r} {fault.complaint}.")
    parts = [" ".join([*group, remedy]) for remedy, group in complaints.items()]
    if others := [repr(fault.name) for fault in faults[_EXPLAINED:]]:
        more = f" and {len(others) - _NAMED:,} more" if len(others) > _NAMED else ""
        parts.append(f"These columns are refused too: {', '.join(others[:_NAMED])}{more}.")
    strays = Counter(fault.stray for fault in faults if fault.stray)
    if rows := [row for row, count in strays.items() if count > 1 or row == first_row]:
        parts.append(f"If row {min(rows)} holds units, descriptions or other notes, pass --skip-rows {min(rows)}.")
    return DataError(" ".join(parts))
