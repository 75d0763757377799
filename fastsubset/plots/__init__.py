"""Plots of results. They need matplotlib, which the `plot` extra installs.

Each reads a result and never searches again. It draws on the `ax` or `fig` that it is given, or else on a new pyplot
figure, and returns that. A result that is not proven, or not exact, is marked so.
"""

from ._averages import inclusion, posterior, posteriors, weights
from ._calibration import calibration
from ._coefficients import coefficients
from ._models import criterion, grid
from ._residuals import diagnostics

__all__ = [
    "calibration",
    "coefficients",
    "criterion",
    "diagnostics",
    "grid",
    "inclusion",
    "posterior",
    "posteriors",
    "weights",
]
