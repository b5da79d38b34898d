"""Readers of other tools' file formats, one file for each."""
