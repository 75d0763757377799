"""The branch and bound for least squares, and its warm start."""
