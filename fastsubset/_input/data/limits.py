"""The sizes past which input is refused, before anything that large is allocated."""

from fastsubset._core.errors import DataError

from .messages import clip

MAX_COLUMNS = 10_000  # design columns, and so also terms
MAX_PRODUCTS = 500_000  # products formed while a formula expands
MAX_CLASHES = 2_000_000  # pairs of terms that `exclusive` rules out
FEW_LEVELS = 2000  # of a second absorbed factor, up to which its Schur complement is factored


def check_columns(count: int, remedy: str = "Screen the columns first.") -> None:
    if count > MAX_COLUMNS:
        count, remedy = min(count, 10**15), clip(remedy, 300)
        raise DataError(f"The design would have at least {count:,} columns, and the limit is {MAX_COLUMNS:,}. {remedy}")
