"""What a result and each of its models know of the search that they came from."""

import math
from collections.abc import Hashable
from itertools import compress
from typing import Any, NamedTuple

from fastsubset._core.problem import Bools, Problem
from fastsubset._family.base import Family
from fastsubset._family.problem import family_of
from fastsubset._fitting.glm_fit import Book, Kept
from fastsubset._input import Encoder
from fastsubset._stored import Storable

_CAUSES = {
    "exhaustive": "the search was cut short",
    "by size": "this criterion counts terms, so its winner may not have the least RSS of its size; select() finds it",
}


class Origin(NamedTuple):
    problem: Problem  # without rows
    encoder: Encoder
    method: str
    proven: bool
    gap: float
    ridge: float
    unit: str = "-2 log L"  # of the gap
    fits: Book = {}  # noqa: RUF012  # if the family needs the rows
    cap: int | None = None  # the largest size, if it was set so that no model interpolates the rows
    sizes: range | None = None  # those that were searched
    largest: Kept | None = None  # the fit of all the terms, if the family needs the rows and the search made it

    @property
    def family(self) -> Family:
        return family_of(self.problem)

    @property
    def measure(self) -> str:
        """The name of what a search lowers."""
        return self.family.measure

    def terms(self, which: Bools) -> tuple[Hashable, ...]:
        return tuple(compress(self.encoder.shown.terms, self.encoder.widened(which).tolist()))

    @property
    def status(self) -> str:
        """One line on whether the models are certainly the best."""
        if self.proven:
            return "Proven optimal." if self.cap is None else f"Proven optimal up to size {self.cap}."
        cause = _CAUSES.get(self.method, f"found by {self.method} selection")
        gap = f" The gap is at most {self.gap:.4g} in {self.unit}." if math.isfinite(self.gap) else ""
        return f"Not proven optimal: {cause}.{gap}"

    @property
    def notes(self) -> list[str]:
        """On what was left out of the search, and what was absorbed."""
        note = f"The columns can fit the rows exactly, so sizes above {self.cap} were left out. max_size changes that."
        notes, factors = [] if self.cap is None else [note], self.encoder.shown.absorbed
        if factors:
            named = ", ".join(f"{label} ({len(factor.levels):,} levels)" for label, factor in factors.items())
            bound = ", a conservative count that may exceed their rank" * (len(factors) > 2)
            notes.append(f"Absorbed: {named}. They count as {self.absorbed_rank:,} coefficients{bound}.")
        return notes

    @property
    def absorbed(self) -> dict[str, Any]:
        """For a JSON document."""
        factors = self.encoder.shown.absorbed
        facts = {"factors": list(factors), "rank": self.absorbed_rank, "exact": len(factors) < 3}
        return {"absorbed": facts} if factors else {}

    @property
    def absorbed_rank(self) -> int:
        return self.problem.base - self.problem.listed if self.encoder.shown.absorbed else 0


class Traced(Storable):
    """Base of the frozen dataclasses that have an origin."""

    _origin: Origin

    @property
    def family(self) -> str:
        return self._origin.family.name

    @property
    def link(self) -> str:
        return self._origin.family.link_name

    @property
    def proven(self) -> bool:
        """Whether the search showed that nothing better exists."""
        return self._origin.proven

    @property
    def gap(self) -> float:
        """The most by which anything asked for could still improve, in units of -2 log L. It is 0 when proven."""
        return self._origin.gap

    @property
    def size_cap(self) -> int | None:
        """The largest size searched, if the columns can fit the rows exactly and there was no `max_size`."""
        return self._origin.cap

    @property
    def absorbed_rank(self) -> int:
        """What the factors in `absorb` add to k: their rank, or for three or more a count that may exceed it."""
        return self._origin.absorbed_rank

    @property
    def n(self) -> float:
        """The number of rows used, counted with their frequencies."""
        n = float(self._origin.problem.n)
        return int(n) if n.is_integer() else n
