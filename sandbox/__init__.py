"""The container side of bench: the harness that drives the Worker and runs the checks."""
