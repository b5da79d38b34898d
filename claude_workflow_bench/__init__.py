"""The public Python interface of bench: `load`, `run` and `compare`.

The names in `__all__` keep working in later releases. Every other module is internal.
"""

from __future__ import annotations

import sys

from claude_workflow_bench._packages import own_packages
from claude_workflow_bench._types import Baseline, Benchmark, Comparison, Run, Verdict

with own_packages():
    from orchestrator.errors import NEEDS_WSL, BenchError

    if sys.platform == "win32":
        raise ImportError(NEEDS_WSL)
    from claude_workflow_bench._api import compare, load, run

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
