"""How a task is scored, frozen and fingerprinted before anything is spent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator import bundles
from orchestrator.bundles import digest, digest_files
from orchestrator.config.benchmark import Benchmark, Task
from orchestrator.config.evaluation import JudgeSettings
from orchestrator.scoring.checks import hidden_files
from orchestrator.store.fields import Fingerprint
from orchestrator.store.results import Results

__all__ = ["Scheme", "freeze_scheme"]

SCORING_BEHAVIOUR = 1
"""Raise this when a change to the checks or to the judge's prompts can change a score."""


@dataclass(frozen=True)
class Scheme:
    task: Task
    judge: JudgeSettings
    tests_archives: Mapping[str, Path]
    fingerprint: Fingerprint


def freeze_scheme(benchmark: Benchmark, task: Task, results: Results, scratch: Path) -> Scheme:
    """Copy what scoring needs to `scratch`, so that edits during a batch stay out."""
    tests = {c.name: hidden_files(c.tests, results.places) for c in task.criteria if c.tests}
    contents = {name: digest_files(files) for name, files in tests.items()}
    judged = any(criterion.kind == "judged" for criterion in task.criteria)
    criteria = [
        [c.name, round(c.weight, 9), c.description]
        if c.kind == "judged"
        else [c.name, round(c.weight, 9), c.command, c.timeout_seconds, c.test_timeout_seconds]
        for c in task.criteria
    ]
    fingerprint: Fingerprint = {
        "criteria": digest(criteria),
        "test contents": digest(contents),
        "judge": benchmark.judge.model_dump() if judged else None,
        "scoring behaviour": SCORING_BEHAVIOUR,
    }
    archives = {
        name: bundles.pack(files, scratch / f"{contents[name]}.tests")
        for name, files in tests.items()
    }
    return Scheme(task, benchmark.judge, archives, fingerprint)
