"""The kernels that average the families which need the rows."""
