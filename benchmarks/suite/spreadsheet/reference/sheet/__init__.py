"""The core of a spreadsheet."""
