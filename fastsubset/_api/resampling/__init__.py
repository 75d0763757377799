"""The public functions that repeat a whole search, on folds, on resamples or on simulated data."""

from .cross_validation import CrossValidation, cross_validate
from .simulation import Simulation, simulate
from .stability import Stability, stability

__all__ = ["CrossValidation", "Simulation", "Stability", "cross_validate", "simulate", "stability"]
