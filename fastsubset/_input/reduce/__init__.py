"""From rows to a triangular factor."""
