"""Everything that decides a verdict from stored runs."""
