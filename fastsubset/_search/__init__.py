"""The search: goals, tasks, threads and time limits around the kernels. It knows nothing of labels or pandas."""

from .best import Interrupted, best_by_rules, best_by_size, compile_kernels
from .run.driver import Controls
from .sizes import size_range

__all__ = [
    "Controls",
    "Interrupted",
    "best_by_rules",
    "best_by_size",
    "compile_kernels",
    "size_range",
]
