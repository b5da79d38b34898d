"""Scoring with a project's own tests: the overlay, the reports, and which tests count."""
