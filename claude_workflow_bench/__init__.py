"""The public Python interface of bench: `load`, `run` and `compare`.

The names in `__all__` keep working in later releases. Every other module is internal.
"""

from __future__ import annotations

from claude_workflow_bench._packages import own_packages
from claude_workflow_bench._types import Baseline, Benchmark, Comparison, Run, Verdict

with own_packages():
    from claude_workflow_bench._api import compare, load, run
    from orchestrator.errors import BenchError

__all__ = [
    "Baseline",
    "BenchError",
    "Benchmark",
    "Comparison",
    "Run",
    "Verdict",
    "compare",
    "load",
    "run",
]
