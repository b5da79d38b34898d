"""JSON Lines files. They stay readable when the process that writes them is killed."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from orchestrator.base_schema import BaseSchema

__all__ = ["append_line", "read_lines"]

_Model = TypeVar("_Model", bound=BaseSchema)


def append_line(path: Path, record: BaseSchema) -> None:
    # Agents' text can hold lone surrogates, which pydantic's own JSON writer refuses.
    text = json.dumps(
        record.model_dump(), ensure_ascii=False, default=lambda time: time.isoformat()
    )
    with path.open("a", encoding="utf-8", errors="replace") as file:
        file.write(text + "\n")


def read_lines(path: Path, model: type[_Model]) -> Iterator[_Model]:
    """Yield the records, none if there is no file. A line that a kill cut short is passed over."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValidationError):
                yield model.model_validate_json(line)
