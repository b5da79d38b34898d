"""The files of one run."""

from __future__ import annotations

from pathlib import Path

__all__ = ["RunFolder"]


class RunFolder:
    """Owns the names in `runs/<run_id>/`. The manual says what each file holds."""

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
        self.trace = path / "trace.jsonl"
        """The events with their whole texts, which criteria read."""
        self.snapshot = path / "snapshot"
        self.live_check = path / "live-check.json"
        """The result of a Harbor task's tests, if they ran while the Worker's servers were up."""
        self.attempts = path / "attempts"
        self.scoring = path / "scoring.json"
        self.patch = path / "change.patch"
        self.work_archive = path / "work.tar.gz"
        self.base_pack = path / "base.pack"
        self.start_record = path / "start.json"
        self.base_tree = path / "base.tree"
        """Format 1 has this in place of `start_record`."""
        self.shared = path.parent / ".shared"
        """The archives of repositories, which all the runs beside this one share."""

    @property
    def has_work(self) -> bool:
        """Whether the Worker's work was saved, with the record of what it started from."""
        has_start = self.start_record.exists() or self.base_tree.exists()
        return has_start and self.work_archive.exists() and self.base_pack.exists()

    def earlier_scoring(self, number: int) -> Path:
        """Where `scoring` goes when the run is scored again. The first scoring is number 1."""
        return self.path / f"scoring-{number}.json"
