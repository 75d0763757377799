"""Sums and samples for the families that need the rows."""
