"""Allocation of all that these kernels write to. Memory is committed only as far as it is used."""

import numpy as np

from fastsubset._kernels.runtime.memory import aligned, round_up

from .layout import PROGRESS, GlmRows, Newton


def new_newton(sample: GlmRows, most: int) -> Newton:
    """For fits of up to `most` columns."""
    width, side = round_up(sample.p + 2) + 8, round_up(min(most, sample.n) + 2)
    return Newton._make(
        [
            np.zeros(1, PROGRESS),
            *np.zeros((3, width), np.int64),
            *aligned(5 * width).reshape(5, -1),
            *aligned(4 * side * side).reshape(4, -1),
            *aligned(7 * sample.stride).reshape(7, -1),
            aligned(side * sample.stride),
            aligned(sample.room),
            np.zeros(1, np.uint8),
        ]
    )
