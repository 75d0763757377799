"""Text, HTML, JSON, CSV and pandas forms."""
