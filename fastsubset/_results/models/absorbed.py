"""What absorbed factors add to a model's predictions and to its refit."""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError, warn
from fastsubset._core.problem import Bools, Floats, Ints
from fastsubset._input.design.absorbed import level_starts
from fastsubset._results.record.origin import Origin

_MOST_CELLS = 50_000_000  # of dummies that statsmodels is given


class NewRows(NamedTuple):
    """As the problem's fits take them. The effects of absorbed factors are in the offset."""

    X: Floats
    offset: Floats
    levels: Ints | None


def read_new(origin: Origin, new: Any, which: Bools, offset: Any, shrinkage: float = 1.0) -> NewRows:
    encoder, effects = origin.encoder, origin.encoder.level_effects
    X, offsets = encoder.transform(new, which), encoder.offset(new, offset)
    if effects is None:
        return NewRows(X, offsets, None)
    levels = encoder.levels_of(new)
    if strays := int(effects.unlinked(levels).sum()):
        warn(
            f"The data do not determine the prediction for {strays} of the new rows, whose levels of the absorbed "
            "factors lie in groups that no fitted row links."
        )
    X, explained = effects.within(X, levels, shrinkage)
    return NewRows(X, offsets + explained, levels)


def absorbed_variance(origin: Origin, levels: Ints | None, shrinkage: float = 1.0) -> Floats | float:
    """Of the absorbed effects in these rows, if the error variance were 1. A prior shrinks all but their mean."""
    effects, problem = origin.encoder.level_effects, origin.problem
    if effects is None or levels is None:
        return 0.0
    return shrinkage * effects.unit_variance(levels) + (1 - shrinkage) * problem.centred / problem.weight_sum


def dummy_columns(origin: Origin, levels: Ints) -> dict[str, Floats]:
    """The intercept and the dummies of the absorbed factors, less those that the ones before them determine."""
    from scipy.linalg import lapack

    factors, starts = origin.encoder.shown.absorbed, level_starts(origin.encoder.shown.absorbed)
    if len(levels) * starts[-1] > _MOST_CELLS:
        raise UsageError(
            f"statsmodels would need the {starts[-1]:,} dummies of the absorbed factors on {len(levels):,} rows, and "
            f"the limit is {_MOST_CELLS:,} values. Refit the model's terms with software that absorbs them."
        )
    names = ["Intercept", *(f"{label}[T.{level}]" for label, factor in factors.items() for level in factor.levels)]
    columns = np.zeros((len(levels), len(names)))
    columns[:, 0] = columns[np.arange(len(levels))[:, None], levels + 1] = 1.0
    kept = np.delete(np.arange(len(names)), starts[:-1] + 1)
    if len(factors) > 2 or len(kept) > origin.problem.base:
        gram = columns[:, kept].T @ columns[:, kept]
        rest = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / len(levels)
        _, order, rank, _ = lapack.dpstrf(rest, tol=1e-8)
        kept = kept[np.append(0, np.sort(order[:rank]))]
    return {names[column]: columns[:, column] for column in kept.tolist()}
