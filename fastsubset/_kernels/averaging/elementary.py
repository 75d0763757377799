"""Weights from their logarithms, and random numbers."""

from typing import Any

import numpy as np

from fastsubset._kernels.runtime.compile import inline
from fastsubset._kernels.runtime.lanes import below, larger
from fastsubset._kernels.runtime.maths import exp
from fastsubset._kernels.runtime.memory import Pointer

UNDERFLOW = -600.0  # a smaller log weight counts as none, which keeps products clear of the slow subnormal numbers

_WHOLE = 2.0**52
_GOLDEN, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@inline
def weight_of(x: Any) -> Any:
    """The exponential, of lanes up to 0."""
    return exp(larger(x, UNDERFLOW)) * below(UNDERFLOW, x)


@inline
def scramble(bits: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = bits + _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inline
def fraction(bits: Any) -> float:
    """In (0, 1)."""
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) / _WHOLE


@inline
def uniform(state: Pointer) -> float:
    state[0] += _GOLDEN
    return fraction(scramble(state[0]))
