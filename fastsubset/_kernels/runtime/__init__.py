"""How kernels are compiled, and the pointers and vectors that they work with."""
