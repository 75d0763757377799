"""The kernels for criteria that depend on which columns a model holds. They compile on first use."""
