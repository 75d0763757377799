"""The searches behind an average: every model, a Markov chain's sample of them, or those in a window."""

from .enumeration import compile_sums
from .pooling import Target
from .scope import ModelSet, Sampling, compile_sampler, list_models, reach_level, weigh_all, with_sums
from .windows import ByRss

__all__ = [
    "ByRss",
    "ModelSet",
    "Sampling",
    "Target",
    "compile_sampler",
    "compile_sums",
    "list_models",
    "reach_level",
    "weigh_all",
    "with_sums",
]
