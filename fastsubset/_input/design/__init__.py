"""From variables and constraints to terms and design columns."""
