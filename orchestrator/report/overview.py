"""The import path by which the command line reaches `orchestrator.analysis.overview`."""

from orchestrator.analysis.overview import Overview, survey

__all__ = ["Overview", "survey"]
