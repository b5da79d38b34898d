"""What to run, in which order, and the life of one run."""
