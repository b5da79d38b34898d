"""The criteria that need no model. Each kind is one file, and a row of `kinds.py`."""
