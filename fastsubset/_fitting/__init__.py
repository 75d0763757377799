"""Fit given models of any family: rank, coefficients, covariance and likelihood."""
