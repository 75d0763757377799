"""The extended information criterion of Ishiguro, Sakamoto and Kitagawa (1997)."""

from dataclasses import dataclass

from fastsubset._core.checks import count

from .by_columns import SelectOnly

MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class EIC(SelectOnly):
    """-2 log L plus a bootstrap estimate of its optimism at each size, which counts the search for the best subset.

    The table's column `eic_se` is the Monte Carlo standard error.
    """

    resamples: int = 200
    seed: int = 0
    name = "eic"
    needs_rows = True

    def __post_init__(self) -> None:
        count("resamples", self.resamples, 2, MAX_RESAMPLES)
        count("seed", self.seed, 0)
