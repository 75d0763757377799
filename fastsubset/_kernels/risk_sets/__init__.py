"""The partial likelihood, in place of the kernels that read a sum over rows. See docs/family-methods.md."""

from . import dual, entries, minorant, newton

__all__ = ["dual", "entries", "minorant", "newton"]
