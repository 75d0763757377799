"""The kernels for criteria that depend on which columns a model holds. They compile on first use."""

from fastsubset._kernels.runtime.compile import is_cached

from .walk import walk


def is_compiled() -> bool:
    """Whether their search can start without compiling first."""
    return is_cached(walk)
