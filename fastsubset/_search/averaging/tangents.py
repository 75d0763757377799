"""A sum of a few exponentials that lies above a power of the RSS."""

import math

import numpy as np

from fastsubset._core.problem import Floats
from fastsubset._kernels.runtime.lanes import DOUBLES

_SPACING = 2.4  # between the tangents, in widths of the stretch on which one is close
_CELLS = 64


def tangents(power: float) -> tuple[Floats, Floats]:
    """Rates and heights such that x^-power ≤ Σ exp(heights - rates · x), from x = 1 on.

    Each exponential but the last touches the power at a knot, and all are raised until every two neighbours cover
    the stretch between their knots. The last is a constant, which covers all beyond the knots.
    """
    step = _SPACING / math.sqrt(max(power, 1.0))
    knots, cells = step * np.arange(DOUBLES - 1), np.linspace(0.0, step, _CELLS + 1)

    def share(distance: Floats) -> Floats:
        """Of the power, at this distance in log x from a knot. It falls on both sides."""
        return np.exp(power * (distance - np.expm1(distance)))

    covered = (share(cells[1:]) + share(cells[:-1] - step)).min()
    heights = power * (1 - knots) - math.log(covered)
    return np.append(power * np.exp(-knots), 0.0), np.append(heights, -power * knots[-1])
