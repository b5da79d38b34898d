"""Reads a user's files into one validated `Benchmark`."""
