"""The Numba kernels. They know numbers and limits, and nothing of criteria, labels or Python objects."""

from .linear.advance import advance
from .runtime.compile import is_cached


def is_compiled() -> bool:
    """Whether a search can start without compiling first."""
    return is_cached(advance)
