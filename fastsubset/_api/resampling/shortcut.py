"""The trials that the compiled loop can settle together."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from fastsubset._api.options import Options
from fastsubset._api.steps import setting_for
from fastsubset._core.problem import Floats, Ints, Rows
from fastsubset._criteria import BaseCriterion
from fastsubset._input import Design
from fastsubset._search.batch.many import Solved
from fastsubset._search.batch.resamples import Draw, Resampler, resampler

from .trial import Verdict

Extra = TypeVar("Extra")
Predictor = Callable[[Floats], Floats]  # as `Trial.predict`


def shortcut_for(
    design: Design,
    request: Options,
    rows: Rows,
    choices: Mapping[str, BaseCriterion] | Ints,
    count: int,
    draw: Draw,
    extra: Callable[[int, Predictor], Extra],
) -> Resampler[tuple[Verdict, Extra]] | None:
    """For trials by these criteria, or of these sizes. `extra` is given a replicate's number and its winners."""
    if request.method != "exhaustive":
        return None
    if isinstance(choices, Mapping):
        criteria, sizes = list(choices.values()), setting_for(*design, request, capped=False).sizes
        wanted: Ints | slice = slice(None)
    else:
        criteria, sizes, wanted = [], range(choices[0], choices[-1] + 1), choices - choices[0]

    def finish(numbers: list[int], solved: Solved) -> list[tuple[Verdict, Extra]]:
        which, size = solved.models.which[:, wanted, 0], solved.models.size[:, wanted, 0]
        fits = map(partial(partial, _predict), solved.problems.means, solved.slopes[:, wanted])
        return [(Verdict(which[at], size[at], True, False), extra(numbers[at], fit)) for at, fit in enumerate(fits)]

    return resampler(design.problem, rows, sizes, criteria, count, draw, finish)


def _predict(means: Floats, slopes: Floats, X: Floats) -> Floats:
    return means[-1] + slopes @ (X - means[:-1]).T
