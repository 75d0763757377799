"""From the caller's `signs`, which name coefficients, to a sign for each design column."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Ints
from fastsubset._input.data.messages import cite, listing, unknown

from .encoder import Encoder
from .terms import spelling


def read_signs(given: Any, encoder: Encoder) -> Ints | None:
    """+1, -1 or 0 for each column, or None if no column has a sign. Those of excluded terms are passed over."""
    if given is None:
        return None
    if not callable(getattr(given, "items", None)):
        raise UsageError('`signs` must map each coefficient to its sign, as in {"age": +1, "price": -1}.')
    place: dict[Hashable, int] = {name: j for j, name in enumerate(encoder.columns)}
    spelled = {spelling(name): j for name, j in place.items() if isinstance(name, str)}
    excluded = encoder.recipe.effects.keys() - encoder.layout.effects.keys()
    signs: dict[int, int] = {}
    for name, sign in given.items():
        if isinstance(name, bool | np.bool_):  # it would pass for column 0 or 1
            raise UsageError("`signs` takes the names of coefficients, not booleans.")
        if isinstance(sign, bool) or not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise UsageError(f"`signs` gives {cite(name)} the sign {cite(sign)}. Use +1, -1, or 0 for either.")
        column = place.get(name, spelled.get(spelling(name)) if isinstance(name, str) else None)
        if column is None and not belongs_to(name, excluded):
            raise _no_coefficient(name, encoder)
        if column is not None and signs.setdefault(column, int(float(sign))) != sign:
            raise UsageError(f"`signs` gives {cite(encoder.columns[column])} two different signs. Keep one.")
    column_signs = np.zeros(len(place), np.int64)
    column_signs[list(signs)] = list(signs.values())
    return column_signs if column_signs.any() else None


def belongs_to(name: Hashable, effects: Iterable[Hashable]) -> bool:
    """Whether a coefficient of this name would be one of these effects'."""
    if not isinstance(name, str):
        return name in effects
    parts = spelling(name)
    return any(
        len(own := spelling(label)) == len(parts)
        and all(any(part == variable or part.startswith(f"{variable}[") for part in parts) for variable in own)
        for label in effects
        if isinstance(label, str)
    )


def _no_coefficient(name: Hashable, encoder: Encoder) -> UsageError:
    if name == "Intercept":
        return UsageError("`signs` cannot hold the intercept, whose sign depends on the units. Leave it out.")
    if name in encoder.members or name in encoder.layout.effects:
        own = [column for label in encoder.members.get(name, [name]) for column in encoder.layout.names(label)]
        return UsageError(f"`signs` names the term {cite(name)}. Name its coefficients instead: {listing(own)}.")
    return unknown(name, encoder.columns, f"`signs` names {cite(name)}, which is not a coefficient.")
