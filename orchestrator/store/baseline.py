"""A baseline, as it is stored."""

from __future__ import annotations

from pydantic import Field, JsonValue

from orchestrator.store.fields import Fingerprint, Record, Time
from orchestrator.store.records import Run

__all__ = ["FORMAT", "Baseline"]

FORMAT = 1


class Baseline(Record):
    format: int = FORMAT
    workflow_name: str
    workflow_version: str = "1.0.0"
    model: str | None = None
    runs: list[Run]
    stats: dict[str, JsonValue] = Field(default_factory=dict)
    """For people who read the file. bench works them out anew each time."""
    updated_at: Time | None = None
    fingerprints: dict[str, Fingerprint] = Field(default_factory=dict)
    """The fields behind the digests that runs and scorings carry."""

    def scored_alike(self) -> dict[str | None, list[Run]]:
        """Return, for each task, the scored runs that were scored as its newest one was."""
        by_task: dict[str | None, list[Run]] = {}
        for run in sorted(self.runs, key=lambda run: run.timestamp, reverse=True):
            if run.score is not None:
                alike = by_task.setdefault(run.task, [])
                if not alike or alike[0].scoring_fingerprint == run.scoring_fingerprint:
                    alike.append(run)
        return by_task

    def scores(self) -> dict[str | None, list[float]]:
        """Return the scores of `scored_alike`."""
        return {
            task: [run.score for run in runs if run.score is not None]
            for task, runs in self.scored_alike().items()
        }
