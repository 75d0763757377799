"""Fit the branching network and the constants that steer the search. docs/fitting.md has the commands."""
