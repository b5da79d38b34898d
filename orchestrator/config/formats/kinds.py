"""The table of foreign formats. A new format needs its own file and one entry here."""

from __future__ import annotations

from orchestrator.config.benchmark import Task
from orchestrator.config.document import Document
from orchestrator.config.formats.base import Format, Source
from orchestrator.config.formats.experiment import ExperimentFormat
from orchestrator.config.formats.harbor import HarborFormat
from orchestrator.config.formats.manifest import ManifestFormat
from orchestrator.config.formats.suite import SuiteFormat
from orchestrator.errors import ConfigError

__all__ = ["FORMATS", "read_source"]

FORMATS: dict[str, Format] = {
    # The first match wins. Formats recognised by file name come before those that parse the file.
    "harbor": HarborFormat(),
    "manifest": ManifestFormat(),
    "suite": SuiteFormat(),
    "experiment": ExperimentFormat(),
}


def read_source(source: Source) -> Document | list[Task]:
    """Read a source in whichever format it has. A file in no foreign format is a benchmark file."""
    for candidate in FORMATS.values():
        if candidate.matches(source):
            return candidate.read(source)
    if source.path.is_dir():
        markers = " or ".join(each.marker for each in FORMATS.values() if each.schema is None)
        raise ConfigError(f"{source.path} holds no {markers}, and no folder with one.")
    return source.reader.document
