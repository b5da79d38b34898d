"""A key-value store in an append-only file."""
