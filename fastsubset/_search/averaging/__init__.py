"""The searches behind an average: every model, a Markov chain's sample of them, or those in a window."""

from .compiling import compile_glm_sampler, compile_glm_sums, compile_sampler
from .passes import compile_sums
from .pooling import Target
from .scope import METHODS, ModelSet, Sampling, is_listed, list_models, reach_level, weigh_all, with_sums
from .windows import ByRss

__all__ = [
    "METHODS",
    "ByRss",
    "ModelSet",
    "Sampling",
    "Target",
    "compile_glm_sampler",
    "compile_glm_sums",
    "compile_sampler",
    "compile_sums",
    "is_listed",
    "list_models",
    "reach_level",
    "weigh_all",
    "with_sums",
]
