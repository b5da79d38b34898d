"""What all stored records have in common."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from orchestrator.base_schema import BaseSchema

__all__ = [
    "TASK_FIELDS",
    "WORKFLOW_FIELDS",
    "Fingerprint",
    "Record",
    "Score",
    "Time",
    "changed_fields",
    "unless_default",
]

Fingerprint = dict[str, JsonValue]
TASK_FIELDS = ("task prompt", "brief", "commit", "kind")
"""Work that differs in these is not work on the same task."""
WORKFLOW_FIELDS = frozenset(
    {
        *("phases", "plugin contents", "files", "setup", "MCP servers", "without", "model"),
        *("max_turns", "max_budget_usd", "max_tokens", "timeout_seconds", "idle_timeout_seconds"),
        *("max_repeats", "execution_mode", "allowed_tools", "skills", "task skills"),
        *("effort", "system_prompt", "claude_code"),
    }
)
"""The fields that a workflow chooses. A comparison notes a difference in any other field."""
Score = Annotated[float, Field(ge=0, le=100)]
Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class Record(BaseSchema):
    # Keys that another writer added survive a merge.
    model_config = ConfigDict(extra="allow")


def changed_fields(old: Fingerprint, new: Fingerprint) -> list[str]:
    """Return the fields in which two fingerprints differ."""
    return [name for name in new | old if old.get(name) != new.get(name)]


def unless_default(name: str, value: JsonValue, default: JsonValue) -> Fingerprint:
    """Return a fingerprint field for a setting that is newer than some stored baselines.

    At its default the setting adds nothing, so those baselines keep taking new runs.
    """
    return {} if value == default else {name: value}
