"""Renders results as terminal text, JSON, CSV, Markdown, HTML, JUnit and ATIF."""
