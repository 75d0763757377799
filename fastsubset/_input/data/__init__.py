"""Columns and tables of any library, as numbers or categories."""
