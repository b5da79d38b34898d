"""The JSON Schemas of the files that users write or read."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.config.editors import benchmark_schema, file_schema, output_schema
from orchestrator.gateway.upstreams.script import Script
from orchestrator.store.run_report import RunReport

__all__ = ["schema"]


def schema(kind: str) -> Mapping[str, object]:
    """Return the schema of a `benchmark`, a `script` or a `report`."""
    if kind == "report":
        return output_schema(RunReport)
    return benchmark_schema() if kind == "benchmark" else file_schema(Script)
