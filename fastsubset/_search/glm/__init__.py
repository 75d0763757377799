"""The search of binomial and Poisson models, and their fits."""

from .engine import GlmEngine, compile_glm
from .fitting import GlmFitter, fit_glms, glm_problem
from .packing import pack
from .scored import GlmScoredEngine

__all__ = ["GlmEngine", "GlmFitter", "GlmScoredEngine", "compile_glm", "fit_glms", "glm_problem", "pack"]
