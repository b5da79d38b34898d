"""One run, from its container's start to its stored score."""
