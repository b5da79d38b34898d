"""From a file to one validated benchmark."""
