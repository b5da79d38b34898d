"""The interface that every foreign format implements."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from orchestrator.config.benchmark import Task
from orchestrator.config.document import Document, Section
from orchestrator.config.reader import Reader
from orchestrator.config.sandbox import SandboxSettings

__all__ = ["Format", "Source"]


@dataclass
class Source:
    """A file or folder to read: one given to a command, or one named under `tasks`."""

    path: Path
    inputs: bool
    """Whether the files that the source names must exist and be valid."""
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    """The `sandbox` section of the benchmark file that names this source."""
    warnings: list[str] = field(default_factory=list)
    is_imported: bool = False
    """Whether a benchmark file names the source under `tasks`, and so brings the workflows."""

    @cached_property
    def reader(self) -> Reader:
        """The file, parsed as YAML or JSON on first use."""
        document = Document(self.path)
        self.warnings += document.warnings
        return Reader(document, inputs=self.inputs, warnings=self.warnings)

    def has_key(self, key: str) -> bool:
        """Return whether the source is a file with this top-level key, and no benchmark file."""
        data = None if self.path.is_dir() else self.reader.document.data
        # Beside `workflows`, `evaluations` is a typo for `evaluation` and must be reported as one.
        return isinstance(data, dict) and key in data and "workflows" not in data

    def lists(self, key: str) -> bool:
        """Return whether the source is a file with a bare list, in which an item has this key."""
        data = None if self.path.is_dir() else self.reader.document.data
        items = data if isinstance(data, list) else []
        return any(isinstance(item, dict) and key in item for item in items)

    def keyed_reader(self, key: str) -> Reader:
        """Return the file's reader. A bare list is read as if it stood under this key."""
        document = self.reader.document
        if isinstance(document.data, list):
            document = document.translated({key: document.data}, {(key,): ()})
        return Reader(document, inputs=self.inputs, warnings=self.warnings)


class Format(Protocol):
    """Another tool's way of writing down tasks. `kinds.FORMATS` lists them all."""

    @property
    def marker(self) -> str:
        """The top-level key that identifies such a file, or the file that identifies a folder."""

    @property
    def schema(self) -> type[Section] | None:
        """The model of the file, for editors. A format made of folders has none."""

    def matches(self, source: Source) -> bool:
        """Return whether the source is in this format, valid or not."""

    def read(self, source: Source) -> Document | list[Task]:
        """Translate the source into a benchmark file.

        A format whose tasks cannot be written as a benchmark file returns the tasks themselves.
        Such a source has no workflows, so it can only be named under `tasks`.

        Raises:
            ConfigError: With the file, and the line where there is one.
        """
