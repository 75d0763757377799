"""What every layer shares: the numeric problem, what is found, errors and the clock."""
