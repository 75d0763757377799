"""Averages over models: their moments, their posteriors, and the ways to show them."""

from .assembly import assemble
from .average import Average
from .glm import assemble_glm
from .linear import LinearEstimator
from .posterior import Posterior

__all__ = ["Average", "LinearEstimator", "Posterior", "assemble", "assemble_glm"]
