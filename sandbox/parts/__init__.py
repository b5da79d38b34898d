"""The parts of a workflow: which ones its files declare, and whether each takes effect."""
