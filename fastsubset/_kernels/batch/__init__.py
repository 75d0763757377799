"""Many small least-squares problems in one call, from their rows to their winners."""
