"""Small least-squares searches that stay in compiled code: one, or thousands. What it leaves, the driver searches."""
