"""One function for each use case. The CLI and the Python interface both call these."""
