"""The public function, and the searches that go through select() one by one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastsubset._api.options import read_options, takes_options
from fastsubset._api.selection import select
from fastsubset._api.steps import interrupt_with
from fastsubset._core.clock import OutOfTime, check, reading, time_left
from fastsubset._core.errors import FastSubsetError, UsageError, held_warnings, warn
from fastsubset._criteria import CriterionLike, name_criteria
from fastsubset._input import Moments
from fastsubset._input.data.messages import cite
from fastsubset._input.several import Several
from fastsubset._results import Result
from fastsubset._results.tables.each import Each
from fastsubset._search.run.progress import Progress
from fastsubset._search.run.replicates import Replicate, repeat
from fastsubset._search.run.stopping import Stoppable

from .together import Together

_LEAST_SHARE = 0.02  # seconds that a search may take, however many share the limit
_LATE = "time_limit ran out before this search found a model. Allow longer."


class Answer(NamedTuple):
    result: Result | None
    error: str = ""
    misuse: bool = False  # the error is one of the options
    warnings: tuple[str, ...] = ()


@takes_options
def select_each(
    X: Any,
    Y: Any = None,
    criterion: CriterionLike | Sequence[CriterionLike] | None = None,
    *,
    by: Any = None,
    **options: Any,
) -> Each:
    """Run select() for each of many responses, or for each group of rows, or both.

    Pass the predictors and a column for each response; a frame and the labels of its responses; or a formula such as
    "a + b ~ ." and a frame. `by` is a column's label, a list of labels, or a value for each row. A search that gives no
    model has its reason in the table's `error`, and the others go on. `time_limit` is for all of them together.
    """
    if isinstance(X, Moments):
        raise UsageError("select_each needs the rows, which Moments do not keep. Pass X and Y instead.")
    if options.get("checkpoint") is not None:
        raise UsageError("select_each runs many searches, and cannot resume them, so leave out checkpoint=.")
    controls, request = read_options({**options, "method": None}).controls, read_options({**options, "executor": None})
    criteria = name_criteria(request.distribution.criterion if criterion is None else criterion)
    for value in criteria.values():
        value.check_family(request.distribution)
    with reading():
        data = Several(X, Y, by, request.per_row, request.distribution)
        together = Together.of(data, request, criteria)

    with Stoppable() as ending, Progress(controls.progress, "searches", len(data)) as progress:
        if together is not None:
            together.run(controls, lambda: progress.show(together.count))
    settled, interrupted = None if together is None else together.settled(), ending.interrupted
    rest = np.delete(np.arange(len(data)), [] if settled is None else settled.rows).tolist()
    answers: list[Answer] = []
    if rest and not interrupted and (settled is None or time_left()):
        shared = {name: value for name, value in options.items() if name != "executor" and name not in request.per_row}
        work = _Selecting(
            data, None if criterion is None else [*criteria.values()], shared, rest, time_left() / len(rest)
        )
        answers, interrupted = repeat(work, len(rest), 0, controls, "searches")
    if (
        settled is None
        and len(answers) == len(rest)
        and all(one.misuse and one.error == answers[0].error for one in answers)
    ):
        raise UsageError(answers[0].error)

    found = dict(zip(rest, answers, strict=False))
    results = {row: one.result for row, one in found.items() if one.result is not None}
    errors = {row: one.error for row, one in found.items() if one.result is None}
    errors |= dict.fromkeys(rest[len(answers) :], "Ctrl-C came before this search ended." if interrupted else _LATE)
    warnings = {row: one.warnings for row, one in found.items() if one.warnings}
    if together is not None and settled is not None:
        warnings |= together.warnings(settled.rows)
    each = Each(*_labels(data), tuple(criteria), settled, results, errors, warnings)
    if interrupted:
        raise interrupt_with(each)
    _warn_of(each)
    return each


@dataclass(frozen=True)
class _Selecting:
    """select(), on one of the searches that are left."""

    data: Several
    criterion: Any
    options: dict[str, Any]
    searches: list[int]
    share: float  # of the time

    def __call__(self, replicate: Replicate) -> Answer:
        search, controls, data = self.searches[replicate.number], replicate.controls, self.data
        seconds = None if controls.time_limit is None else min(controls.time_limit, max(self.share, _LEAST_SHARE))
        first, second, per_row = data.arguments(search)
        own = per_row | {"threads": controls.threads, "time_limit": seconds, "progress": False}
        try:
            with held_warnings() as messages, data.scope():
                result = select(first, second, self.criterion, **self.options | own)
        except FastSubsetError as error:
            return Answer(None, data.in_own_rows(search, str(error)), isinstance(error, UsageError) and time_left() > 0)
        except OutOfTime:
            check()
            return Answer(None, _LATE)
        return Answer(result, warnings=tuple(messages))


def _labels(data: Several) -> tuple[tuple[Hashable, ...], tuple[Hashable, ...]]:
    """The names of the keys, and each search's values of them."""
    responses, groups = [target.label for target in data.targets], data.groups
    if groups is None:
        return ("response",), tuple(responses)
    if len(responses) > 1:
        return (*groups.names, "response"), tuple((*group, label) for group in groups.labels for label in responses)
    return groups.names, tuple(groups.labels if len(groups.names) > 1 else [group[0] for group in groups.labels])


def _warn_of(each: Each) -> None:
    if errors := each._errors:
        row = min(errors)
        warn(
            f"{len(errors):,} of the {len(each):,} searches gave no model, and the table's `error` says why. "
            f"The first, {cite(each._labels[row])}: {errors[row]}"
        )
    if warnings := each._warnings:
        row = min(warnings)
        warn(
            f"{len(warnings):,} of the {len(each):,} searches have warnings, which are in .warnings. "
            f"The first, {cite(each._labels[row])}: {warnings[row][0]}"
        )
