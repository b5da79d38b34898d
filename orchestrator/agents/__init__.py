"""The Developer and the judge."""
