"""What a scoring rests on: the shape of `scoring.json`.

Every text in it may come from the Worker or from a model.
"""

from __future__ import annotations

from typing import Literal

from pydantic import Field, ValidationError

from orchestrator.errors import StorageError
from orchestrator.store.fields import Record, Score, Time
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.scorings import CriterionScore, Measures
from sandbox.contract.checks import Failure

__all__ = [
    "CaseResult",
    "CommandResult",
    "CriterionDetails",
    "LeftOut",
    "RubricDetails",
    "Sample",
    "ScoringDetails",
    "read_details",
    "write_details",
]


_OUTCOMES = {
    ("keep", False): "broken",
    ("fix", False): "not fixed",
    (None, False): "failed",
    ("fix", True): "fixed",
    (None, True): "passed",
}
"""By a test's role, and by whether it passed."""


class CaseResult(Record):
    """One hidden test, or one of the project's own tests."""

    id: str
    failure: Failure | None
    """None if it passed."""
    output: str = ""
    """The traceback, then what the test wrote to stdout and stderr."""
    cases: int = 1
    """Above 1 for a test with parameters that could not be collected."""
    role: Literal["fix", "keep"] | None = None
    """For a project's own test: whether the work had to make it pass, or keep it passing."""


class CommandResult(Record):
    command: str
    exit_code: int | None
    """None if the time ran out."""
    output: str


class Sample(Record):
    """One answer of the judge's: 0 to 100 for a criterion, 1 to 5 for a rubric's dimension."""

    score: int
    reason: str
    evidence: str


class CriterionDetails(CriterionScore):
    ran: CommandResult | None = None
    """The command, or pytest."""
    tests: list[CaseResult] = Field(default_factory=list)
    kept: int | None = None
    """How many of the project's tests still pass. They are too many to list in `tests`."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The tests that do not count, with the reason for each."""
    rewards: dict[str, float] = Field(default_factory=dict)
    """What a Harbor task's tests wrote, by name."""
    notes: list[str] = Field(default_factory=list, exclude=True)
    """A check's remarks on their way to the scoring's `notes`."""
    samples: list[Sample] = Field(default_factory=list)
    reason: str | None = None
    """Why the judge was not asked, or what a criterion on behaviour found."""

    def tests_by_outcome(self) -> dict[str, list[CaseResult]]:
        """Return the tests under the words that reports use for them, the worst news first."""
        groups: dict[str, list[CaseResult]] = {word: [] for word in _OUTCOMES.values()}
        for case in self.tests:
            groups[_OUTCOMES[case.role, case.failure is None]].append(case)
        return groups


class RubricDetails(Record):
    paths: list[str]
    """The files that make up the document. None of them: it is missing."""
    dimensions: dict[str, Sample | None]
    error: str | None = None
    """Why a document that was found is N/A."""


class LeftOut(Record):
    path: str
    reason: str


class ScoringDetails(Record):
    fingerprint: str
    timestamp: Time
    score: Score | None = None
    found_in: str | None = None
    files: list[str] | None = None
    """Those that the work changed."""
    setup: list[CommandResult] = Field(default_factory=list)
    criteria: list[CriterionDetails] = Field(default_factory=list)
    rubrics: dict[str, RubricDetails] = Field(default_factory=dict)
    measures: Measures | None = None
    left_out: list[LeftOut] = Field(default_factory=list)
    """What the run left that a judge does not read."""
    notes: list[str] = Field(default_factory=list)
    error: str | None = None
    """A failure of ours, never of the work's."""


def read_details(folder: RunFolder, number: int | None = None) -> ScoringDetails | None:
    """Return the details of the newest scoring, or of an earlier one by its number from 1.

    Returns None if the folder does not hold them, as when the run was never scored.
    """
    path = folder.scoring if number is None else folder.earlier_scoring(number)
    try:
        return ScoringDetails.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def write_details(folder: RunFolder, details: ScoringDetails, number: int) -> None:
    """Write the details of a run's scoring of this number, and keep those of the one before."""
    partial = folder.scoring.with_suffix(".partial")
    try:
        partial.write_text(details.model_dump_json(indent=2) + "\n", encoding="utf-8")
        if number > 1 and folder.scoring.exists():
            folder.scoring.replace(folder.earlier_scoring(number - 1))
        partial.replace(folder.scoring)
    except OSError as error:
        raise StorageError(f"{folder.scoring}: {error.strerror}.") from error
