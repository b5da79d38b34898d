"""An ablation, as it is stored: its plan, and the results of its two batches."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from orchestrator.errors import StorageError
from orchestrator.store.batches import BatchOptions, new_batch_id
from orchestrator.store.fields import Fingerprint, Record
from orchestrator.store.results import ABLATIONS, Results, as_storage_error

__all__ = [
    "VARIANT_VERSION",
    "Ablation",
    "AblationOptions",
    "ChosenPart",
    "PartKind",
    "StoredPatch",
    "stored_ablations",
]

VARIANT_VERSION = "1"

PartKind = Literal[
    "section", "rule", "skill", "command", "subagent", "hook", "mcp", "phase", "group"
]


class AblationOptions(Record):
    """The options of `bench ablate`."""

    parts: list[str] = Field(default_factory=list)
    tasks: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    runs: int | None = None
    confirm_runs: int | None = None
    output: str | None = None
    engine: str = "docker"
    jobs: int = 1
    retries: int = 2
    max_cost: float | None = None
    allow_broken: bool = False

    def for_batch(self) -> BatchOptions:
        shared = {"engine", "jobs", "retries", "max_cost", "allow_broken"}
        return BatchOptions(**self.model_dump(include=shared))


class ChosenPart(Record):
    """A part, or a group of parts that are left out together."""

    name: str
    kind: PartKind
    members: list[str] = Field(default_factory=list)
    held_fixed: str | None = None
    """Why every run has it, if that is so."""
    tokens: int | None = None
    used: tuple[int, int] | None = None
    """How many of the workflow's stored runs had used it at the start, and how many there were."""


class StoredPatch(Record):
    file: str
    folder: str | None
    """The folder to apply it in."""
    clone_of: str | None
    """The repository to apply it to, if that is not on this machine."""


class Ablation(Record):
    """One `bench ablate`. Its runs join none of the benchmark's own baselines."""

    format: Literal[1] = 1
    id: str = Field(default_factory=new_batch_id)
    workflow: str
    options: AblationOptions
    tasks: list[str]
    parts: list[ChosenPart]
    arms: list[list[bool]]
    """For each arm, whether it has each of the tested parts."""
    repeats: int
    """The runs of each arm on each task."""
    min_difference: float
    fingerprint: Fingerprint
    request_tokens: int | None = None
    expected_run_usd: float | None = None
    """The mean cost of the workflow's stored runs, judge included."""
    max_run_usd: float | None = None
    notes: list[str] = Field(default_factory=list)
    left_out: list[str] | None = None
    """The tested parts that the lean workflow lacks. None until the experiment is complete."""
    patches: list[StoredPatch] = Field(default_factory=list)
    finished: bool = False

    @property
    def tested(self) -> list[ChosenPart]:
        return [part for part in self.parts if not part.held_fixed]

    @property
    def arm_labels(self) -> list[str]:
        return [f"arm{number:02}" for number in range(1, len(self.arms) + 1)]

    def key(self, label: str) -> str:
        """Return the key of the baseline of an arm, of `whole` or of `lean`."""
        return f"{self.workflow}-{label}-v{VARIANT_VERSION}"

    def folder(self, results: Results) -> Path:
        return results.run_folder(ABLATIONS).path / self.id

    def experiment(self, results: Results) -> Results:
        return results.nested(self.folder(results) / "experiment")

    def confirmation(self, results: Results) -> Results:
        return results.nested(self.folder(results) / "confirmation")

    def save(self, results: Results) -> None:
        results.make_ready()
        with as_storage_error(self.folder(results)):
            self.folder(results).mkdir(parents=True, exist_ok=True)
        results.write(self.folder(results) / "ablation.json", self.model_dump_json(indent=2))


def stored_ablations(results: Results) -> list[Ablation]:
    """Return a benchmark's ablations, the newest last."""
    ablations = []
    for path in sorted(results.run_folder(ABLATIONS).path.glob("*/ablation.json")):
        try:
            ablations.append(Ablation.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError) as error:
            raise StorageError(f"{path} cannot be read. Remove it to give its runs up.") from error
    return ablations
