"""The families of models, and the problem of one that is not least squares."""
