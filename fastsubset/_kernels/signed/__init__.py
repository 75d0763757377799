"""The least-squares search with bounds that know of signs. docs/signs.md derives them."""
