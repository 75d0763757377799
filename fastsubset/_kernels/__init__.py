"""The Numba kernels. They know numbers and limits, and nothing of criteria, labels or Python objects."""
