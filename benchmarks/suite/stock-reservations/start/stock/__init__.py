"""Stock levels at several sites."""
