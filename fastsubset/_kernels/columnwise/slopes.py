"""The coefficients of a batch of models."""

from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import Pointer, at, pointers
from fastsubset._kernels.tree.layout import IN, Columns, Reflections, Terms
from fastsubset._kernels.tree.qr import solve, span, take


class Slopes(NamedTuple):
    models: int
    which: Pointer  # models by terms
    values: Pointer  # models by columns; zeros, which stay where a column is absent or adds no rank


@entry
def fill_slopes(terms_: Terms, columns_: Columns, factor_: Reflections, slopes_: Slopes) -> None:
    terms, columns, factor, slopes = pointers(terms_), pointers(columns_), pointers(factor_), pointers(slopes_)
    for model in range(slopes.models):
        count = take(terms, columns, factor, at(slopes.which, model * terms.p), IN, 0)
        rank = span(columns, factor, count, count)
        solve(columns, factor, count, 0, rank)
        for row in range(rank):
            slopes.values[model * columns.p + factor.source[factor.basis[row]]] = factor.solution[row]
