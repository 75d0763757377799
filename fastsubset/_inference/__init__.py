"""P values and intervals that allow for the selection. Results import this layer only when they are first asked."""

from .adjusting import Adjustment, Chosen, adjust

__all__ = ["Adjustment", "Chosen", "adjust"]
