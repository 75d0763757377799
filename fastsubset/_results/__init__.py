"""Results: tables of models, fitted models, and the ways to show and export them."""

from .models.model import Model
from .models.summary import Summary
from .record.origin import Origin
from .record.ratings import Rating, rate
from .tables.comparison import Comparison
from .tables.result import Result, Steps

__all__ = ["Comparison", "Model", "Origin", "Rating", "Result", "Steps", "Summary", "rate"]
