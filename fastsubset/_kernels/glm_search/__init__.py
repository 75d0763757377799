"""The kernels that search on deviance. Throughout, a deviance is a share of the null model's."""

from fastsubset._kernels.runtime.compile import is_cached

from .advance import advance


def is_compiled() -> bool:
    """Whether their search can start without compiling first."""
    return is_cached(advance)
