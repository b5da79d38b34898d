"""What all stored records have in common."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from orchestrator.base_schema import BaseSchema

__all__ = ["Fingerprint", "Record", "Score", "Time", "changed_fields"]

Fingerprint = dict[str, JsonValue]
Score = Annotated[float, Field(ge=0, le=100)]
Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class Record(BaseSchema):
    # Keys that another writer added survive a merge.
    model_config = ConfigDict(extra="allow")


def changed_fields(old: Fingerprint, new: Fingerprint) -> list[str]:
    """Return the fields in which two fingerprints differ."""
    return [name for name in new | old if old.get(name) != new.get(name)]
