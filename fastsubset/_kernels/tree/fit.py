"""Fit given models by QR. Every RSS that is reported comes from here, so it depends on the model alone."""

from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import Pointer, at, halted, pointers

from .layout import IN, OUT, Columns, Reflections, Terms
from .qr import has_idle_term, solve, span, tail, take
from .states import is_required


class Fits(NamedTuple):
    models: int
    which: Pointer  # models by terms
    size: Pointer
    length: Pointer  # of the residual
    valid: Pointer  # every term that could leave adds rank to the rest; checked only where it comes in as 1
    solved: int  # how many of the models, from the first, get their coefficients
    slopes: Pointer  # those by columns; zeros, which stay where a column is absent or adds no rank


@entry
def fit(terms: Terms, columns: Columns, factor: Reflections, fits: Fits) -> None:
    """Fill in `fits`. If the last model's validity is not checked, its QR stays in `factor`."""
    terms_, columns_, factor_, fits_ = pointers(terms), pointers(columns), pointers(factor), pointers(fits)
    for model in range(fits.models):
        which = at(fits_.which, model * terms.p)
        # The first pass fits the model. If it lacks rank, each further pass fits it without one of its terms.
        for left_out in range(-1, terms.p):
            if left_out >= 0:
                if which[left_out] != IN or is_required(terms_, which, left_out):
                    continue
                which[left_out] = OUT
            count = take(terms_, columns_, factor_, which, IN, 0)
            rank = span(columns_, factor_, count, count)
            if halted(factor_.halt):
                return
            if left_out < 0:
                fits_.size[model], fits_.length[model] = rank, tail(columns_, factor_, count, rank)
                if model < fits.solved:
                    solve(columns_, factor_, count, 0, rank)
                    for row in range(rank):
                        fits_.slopes[model * columns.p + factor_.source[factor_.basis[row]]] = factor_.solution[row]
                if has_idle_term(terms_, factor_, which, count, rank):
                    fits_.valid[model] = 0
                if rank == count:
                    break
            else:
                which[left_out] = IN
                fits_.valid[model] = rank < fits_.size[model]
            if not fits_.valid[model]:
                break
