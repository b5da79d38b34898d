"""The files of one run."""

from __future__ import annotations

from pathlib import Path

__all__ = ["RunFolder"]


class RunFolder:
    """Owns the names in `runs/<run_id>/`. The docs say what each file holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.report = path / "report.json"
        self.metrics = path / "metrics.json"
        self.transcript = path / "transcript.jsonl"
        self.harness_metrics = path / "harness-metrics.json"
        self.ledger = path / "ledger.jsonl"
        self.judge_ledger = path / "judge-ledger.jsonl"
        self.decisions = path / "decisions.jsonl"
        self.events = path / "events.jsonl"
        self.snapshot = path / "snapshot"
        self.attempts = path / "attempts"
        self.scoring = path / "scoring.json"
        self.patch = path / "change.patch"
        self.work_archive = path / "work.tar.gz"
        self.base_pack = path / "base.pack"
        self.base_tree = path / "base.tree"

    @property
    def has_work(self) -> bool:
        """Whether the folder holds all that scoring the Worker's work needs."""
        return all(path.exists() for path in (self.work_archive, self.base_pack, self.base_tree))

    def earlier_scoring(self, number: int) -> Path:
        """Where `scoring` goes when the run is scored again. The first scoring is number 1."""
        return self.path / f"scoring-{number}.json"
