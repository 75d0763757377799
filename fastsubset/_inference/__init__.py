"""P values and intervals that allow for the selection. Results import this layer only when they are first asked."""

from .adjusting import Adjustment, Chosen, adjust, adjust_effects

__all__ = ["Adjustment", "Chosen", "adjust", "adjust_effects"]
