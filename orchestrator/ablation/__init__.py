"""Finds the parts of a workflow, makes variants without some of them, and writes the patch."""
