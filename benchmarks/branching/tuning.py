"""Fit the steering constants to counted work, one at a time."""

from collections.abc import Callable, Iterator

import numpy as np

WORKS = 4e6, 6e7  # between which a problem is aimed
_FROM_ONE = "CAUTION", "PESSIMISM", "STEP"  # it is their distance from 1 that matters
_HEAT = 20  # problems between looks at a trial
_SURE = 2.5  # standard errors by which a change must save work
_WORTHWHILE = 0.002  # and the least that it must save, in log work

Values = dict[str, float]
Measure = Callable[[Values, int], float]  # the log work of the problem with this index


def moved(name: str, value: float, factor: float) -> float:
    if isinstance(value, int):
        return max(round(value * factor), value + 1) if factor > 1 else max(min(round(value * factor), value - 1), 1)
    origin = float(name in _FROM_ONE)
    return round(origin + float(f"{(value - origin) * factor:.2g}"), 9)


def descend(measure: Measure, count: int, values: Values, factor: float) -> Iterator[tuple[str, float, Values]]:
    """Move each constant by this factor for as long as that surely helps. Yields its name, the gain and all values."""
    base = np.array([measure(values, index) for index in range(count)])
    for name in values:
        for step in (factor, 1 / factor):
            before = values
            while (
                works := _race(measure, trial := values | {name: moved(name, values[name], step)}, base)
            ) is not None:
                yield name, float(np.mean(base - works)), trial
                values, base = trial, works
            if values is not before:
                break


def _race(measure: Measure, values: Values, base: np.ndarray) -> np.ndarray | None:
    """The log work of each problem, if that is surely below `base`. A trial that falls behind is given up early."""
    works: list[float] = []
    while len(works) < len(base):
        works += [measure(values, index) for index in range(len(works), min(len(works) + _HEAT, len(base)))]
        gains = base[: len(works)] - works
        error = gains.std() / np.sqrt(len(gains))
        wanted = (_SURE + 1) * len(works) / len(base) - 1  # standard errors, rising to _SURE at the end
        if gains.mean() + error < _WORTHWHILE or gains.mean() < wanted * error:
            return None
    return np.array(works) if gains.mean() > _WORTHWHILE else None
