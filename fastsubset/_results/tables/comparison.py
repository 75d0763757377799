"""Each criterion's winner, as every criterion rates it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._results.show.display import Page

from .result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The result of compare(): one row for each criterion, which holds its winner."""

    @classmethod
    def of(cls, found: Result) -> "Comparison":
        """A criterion that is infinite on every model has a column, but no row."""
        ratings = found._ratings or {}
        winners = {name: rating.best for name, rating in ratings.items() if rating.best is not None}
        rows = np.array(list(winners.values()), dtype=np.int64)
        places = {name: place for place, name in enumerate(winners)}
        ratings = {name: rating.take(rows, places.get(name)) for name, rating in ratings.items()}
        return cls(found._origin, found._models.take(rows), ratings, found._steps)

    @property
    def table(self) -> "pd.DataFrame":
        """Indexed by criterion: its winner's terms, size, rss and r2, and that model's value by every criterion."""
        return super().table.set_index("best_by")

    @property
    def which(self) -> "pd.DataFrame":
        """Criteria by terms: whether the criterion's winner holds the term."""
        return super().which.set_axis(self.table.index)

    @property
    def delta(self) -> "pd.DataFrame":
        """How much worse the row's winner is, by the column's criterion, than that criterion's own winner."""
        values = self.table[self._choosers]
        return (values - np.diag(values)).abs()

    @property
    def _choosers(self) -> list[str]:
        return [name for name, rating in (self._ratings or {}).items() if rating.best is not None]

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {"best_by": np.array(self._choosers, dtype=object)} | self._measures()

    def _pages(self, most: int | None) -> list[Page]:
        (page,) = super()._pages(most)
        return [page._replace(columns={**page.columns, "": self._choosers[:most]})]
