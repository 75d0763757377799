"""The searches behind an average: every model, a Markov chain's sample of them, or those in a window."""

from .enumeration import compile_sums
from .sampling import Chains
from .scope import Covered, ModelSet, Sampling, compile_sampler, list_models, reach_level, weigh_all, with_sums
from .sums import SAMPLE, Drawn, Pooled, Shrinkage, Target
from .windows import ByRss

__all__ = [
    "SAMPLE",
    "ByRss",
    "Chains",
    "Covered",
    "Drawn",
    "ModelSet",
    "Pooled",
    "Sampling",
    "Shrinkage",
    "Target",
    "compile_sampler",
    "compile_sums",
    "list_models",
    "reach_level",
    "weigh_all",
    "with_sums",
]
