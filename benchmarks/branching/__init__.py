"""Fit the network that chooses the term to branch on. docs/contributing.md has the commands."""
