"""Baselines and run folders."""
