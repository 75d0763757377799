"""Each kind of model's warm start and workers."""
