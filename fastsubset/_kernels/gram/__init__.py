"""The reduction of a few thousand rows."""
