"""Turning a repository's history into tasks."""
