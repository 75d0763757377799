"""The stepwise methods, which prove nothing."""
