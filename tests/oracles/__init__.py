"""Brute-force answers that share no code with the package, and seeded problems to put to them."""
