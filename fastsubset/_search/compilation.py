"""Which kernels are compiled, and the compilation of them all."""

from fastsubset._kernels import columnwise as scored
from fastsubset._kernels import glm_search, is_compiled

from .averaging import compile_sampler, compile_sums
from .engines.glm import compile_glm
from .selection import compile_criteria


def is_ready(by_columns: bool, needs_rows: bool) -> bool:
    """Whether a search can start without compiling. Fits to the rows have their own kernels, as do some criteria."""
    if needs_rows:
        return glm_search.is_compiled()
    return is_compiled() and (not by_columns or scored.is_compiled())


def compile_all() -> None:
    compile_criteria()
    compile_glm()
    compile_sums()
    compile_sampler()
