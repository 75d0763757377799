"""Fit the branching network and the constants that steer the search. docs/contributing.md has the commands."""
