"""Allocation of all that the walk writes to."""

import numpy as np

from fastsubset._core.clock import halt_flag
from fastsubset._kernels.linear.workspace import ARENA
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import TALLY, Terms

from . import finish, prices
from .layout import GUESSES, HEAD, RISK, Root, RowVectors, ScoredStack, Scoring


def new_stack(terms: Terms, recipe: Scoring, root: Root, sample: RowVectors, levels: int) -> ScoredStack:
    """Memory is committed only as deep as the walk goes."""
    table = (2 * root.height + 1) * round_up(root.height)  # a triangle's inverse, a row, and the inverse transposed
    if recipe.kind == RISK:
        table = max(table, finish.table_size(root.foci))
    if sample.length:
        table = max(table, prices.table_size(root.height))
    capacity = min(sample.values.size * 8, ARENA)
    return ScoredStack(
        np.zeros(levels, HEAD),
        np.zeros(1, TALLY),
        np.zeros((levels, terms.p), np.uint8),
        aligned(levels * root.matrix.size),
        aligned(levels * sample.length),
        aligned(levels * GUESSES * root.p, np.float32),
        capacity,
        aligned(capacity),
        aligned(sample.length),
        aligned(sample.length),
        aligned(sample.length),
        aligned(sample.length),
        aligned(root.stride),
        aligned(table),
        halt_flag(),
    )
