"""The least-squares search with bounds that know of signs. docs/methods.md derives them."""
