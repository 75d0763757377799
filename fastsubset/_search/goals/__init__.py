"""What a search is after, as thresholds."""
