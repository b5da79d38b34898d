"""A shared drive, in memory."""
