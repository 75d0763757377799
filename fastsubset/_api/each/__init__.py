"""select_each: a search for every response, or for every group of rows."""

from .function import select_each

__all__ = ["select_each"]
