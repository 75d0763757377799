"""How any search runs: threads, executors, checkpoints and progress."""
