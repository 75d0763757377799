"""Formulas: their syntax, their functions, and what those learn from the rows."""
