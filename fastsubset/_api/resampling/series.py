"""A series of searches: its options, its time, and one account of what went wrong in it."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from fastsubset._api.options import Options, read_options, takes_options
from fastsubset._core.checks import count
from fastsubset._core.clock import overtime, time_left
from fastsubset._core.errors import FastSubsetError, UsageError, warn
from fastsubset._core.problem import Bools, Problem
from fastsubset._input import Moments
from fastsubset._results.show.display import Page, as_html, as_text
from fastsubset._search import Controls
from fastsubset._search.run.replicates import Replicate, Shortcut, repeat
from fastsubset._search.selection import compile_scored
from fastsubset._stored import Storable

from .trial import Verdict

if TYPE_CHECKING:
    import pandas as pd

MAX_SEARCHES = 1_000_000
_LEAST_SHARE = 0.1  # seconds that a search may take, however many share the limit
_REFUSED = {
    "top": "keeps one winner from each search",
    "checkpoint": "runs many searches, and cannot resume them",
}

Extra = TypeVar("Extra")
Function = TypeVar("Function", bound=Callable[..., Any])


def repeats_search(function: Function) -> Function:
    """Like `takes_options`, without the options that a series refuses."""
    function = takes_options(function)
    signature = function.__signature__  # type: ignore[attr-defined]
    kept = [parameter for name, parameter in signature.parameters.items() if name not in _REFUSED]
    function.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    lines = (function.__doc__ or "").splitlines()
    function.__doc__ = "\n".join(line for line in lines if line.partition("  ")[0] not in _REFUSED)
    return function


def read_request(function: str, X: Any, options: Mapping[str, Any]) -> tuple[Options, Controls]:
    """The request for each search, and the controls of the series, which alone have the executor."""
    if isinstance(X, Moments):
        raise UsageError(f"{function} needs the rows, which Moments do not keep. Pass X and y instead.")
    for name, reason in _REFUSED.items():
        if options.get(name) is not None:
            raise UsageError(f"{function} {reason}, so leave out {name}=.")
    controls = read_options({**options, "method": None}).controls
    return read_options({**options, "executor": None}), controls


def read_seed(seed: Any) -> int:
    return 0 if seed is None else count("seed", seed, 0)


class Record(NamedTuple):
    """How a series went."""

    unit: str  # what each search was of, in the plural
    method: str
    asked: int
    done: int  # those that gave their winners
    skipped: int
    unproven: int  # the search of the caller's own rows counts too
    interrupted: bool

    @property
    def proven(self) -> bool:
        return not self.unproven

    @property
    def status(self) -> list[str]:
        if self.method != "exhaustive":
            lines = [f"Not proven optimal: the models were found by {self.method} selection."]
        elif self.unproven:
            lines = [f"Not proven optimal: time_limit cut {self.unproven} of the searches short."]
        else:
            lines = ["Every search was proven optimal."]
        if self.skipped:
            lines.append(f"{self.skipped} {self.unit} gave no model, and are left out.")
        if self.done + self.skipped < self.asked:
            lines.append(f"Stopped after {self.done + self.skipped} of {self.asked} {self.unit}.")
        return lines


class Series:
    """The searches of one call, which share its time limit."""

    def __init__(self, request: Options, controls: Controls, problem: Problem, searches: int, unit: str) -> None:
        if request.time_limit is not None:
            compile_scored(problem)
        self._request, self._searches, self._unit = request, searches, unit
        self._controls = controls

    @property
    def first(self) -> Options:
        """The request for the search of the caller's own rows."""
        limit = None if self._request.time_limit is None else time_left()
        share = None if limit is None else max(limit / (self._searches + 1), min(limit / 2, _LEAST_SHARE))
        return replace(self._request, time_limit=share)

    def run(
        self,
        work: Callable[[Replicate], tuple[Verdict, Extra]],
        seed: int,
        proven: bool = True,
        every: bool = False,
        shortcut: Shortcut | None = None,
    ) -> tuple[list[Verdict], list[Extra], Record]:
        """`proven` is that of the first search. Unless `every` one is needed, a failed or late one is left out."""
        request, unit, searches = self._request, self._unit, self._searches
        left = None if request.time_limit is None else time_left()
        overhead = 0.0  # by how much the last search outlasted its share

        def attempt(replicate: Replicate) -> tuple[Verdict, Extra] | str:
            nonlocal overhead
            share, began = None, time.monotonic()
            if left is not None:
                even = min(left / searches, time_left() / (searches - replicate.number)) if every else left / searches
                share = max(even - overhead, 0.0 if every else _LEAST_SHARE)
            try:
                return work(replicate._replace(controls=replace(replicate.controls, time_limit=share)))
            except FastSubsetError as error:
                if every or isinstance(error, Refusal):
                    raise
                return str(error)
            finally:
                overhead = 0.0 if share is None else max(time.monotonic() - began - share, 0.0)

        controls = replace(self._controls, time_limit=None if every else left)
        with overtime():
            values, interrupted = repeat(attempt, searches, seed, controls, unit, shortcut)
        reasons = [value for value in values if isinstance(value, str)]
        good = [value for value in values if not isinstance(value, str)]
        if interrupted and (every or not good):
            raise KeyboardInterrupt
        if len(values) < (searches if every else 1):
            raise UsageError(
                f"time_limit={request.time_limit:g} ran out after {len(values)} of the {searches} {unit}. Allow longer."
            )
        if not good:
            raise UsageError(f"None of the {unit} gave a model. In the first: {reasons[0]}")
        verdicts = [verdict for verdict, _ in good]
        if reasons:
            warn(f"{len(reasons)} of the {len(values)} {unit} gave no model, and are left out. The first: {reasons[0]}")
        if degenerate := sum(verdict.degenerate for verdict in verdicts):
            fault = request.distribution.degeneracy
            warn(
                f"In {degenerate} of the {len(good)} {unit} a chosen model {fault}, so it may predict other rows very "
                "badly. Lower max_size, or merge rare levels."
            )
        unproven = (not proven) + sum(not verdict.proven for verdict in verdicts)
        record = Record(unit, request.method, searches, len(good), len(reasons), unproven, interrupted)
        return verdicts, [extra for _, extra in good], record


class Refusal(Storable, UsageError):
    """A fault in the request that only showed in some search. It ends the series."""


@dataclass(frozen=True, eq=False, repr=False)
class Report(Storable):
    """Base of the results. They keep no rows, and every frame that they return is a new one."""

    _record: Record
    _terms: tuple[Hashable, ...]
    _choices: tuple[Any, ...]  # the criteria's names, or the sizes
    _which: Bools  # searches by choices by terms

    @property
    def proven(self) -> bool:
        """Whether every search showed that nothing better exists."""
        return self._record.proven

    @property
    def count(self) -> int:
        """How many folds, resamples or replicates the figures rest on."""
        return self._record.done

    def __repr__(self) -> str:
        return as_text(self._pages())

    def _repr_html_(self) -> str:
        return as_html(self._pages())

    def _pages(self) -> Sequence[Page]:
        raise NotImplementedError

    def _named(self, which: Bools) -> tuple[Hashable, ...]:
        return tuple(compress(self._terms, which.tolist()))

    def _term_index(self) -> "pd.Index[Any]":
        import pandas as pd

        return pd.Index(self._terms, name="term", tupleize_cols=False)

    def _inclusion(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._which.mean(axis=0).T, index=self._term_index(), columns=list(self._choices))
