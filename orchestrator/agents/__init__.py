"""The Developer, and the model client that the judge shares with it."""
