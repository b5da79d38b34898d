"""The table of foreign formats. A new format needs its own file and one entry here."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.config.benchmark import Task
from orchestrator.config.document import Document
from orchestrator.config.formats.base import Format, Source
from orchestrator.config.formats.experiment import ExperimentFormat
from orchestrator.config.formats.harbor import HarborFormat
from orchestrator.config.formats.manifest import ManifestFormat
from orchestrator.config.formats.plugin_evals import PluginEvalsFormat
from orchestrator.config.formats.skill_evals import SkillEvalsFormat
from orchestrator.config.formats.suite import SuiteFormat
from orchestrator.config.formats.triggers import TriggersFormat
from orchestrator.config.skills import EVALS_FOLDER
from orchestrator.errors import ConfigError

__all__ = ["FORMATS", "read_source"]

FORMATS: dict[str, Format] = {
    # The first match wins. Formats recognised by file name come before those that parse the file.
    "harbor": HarborFormat(),
    "plugin evals": PluginEvalsFormat(),
    "manifest": ManifestFormat(),
    "suite": SuiteFormat(),
    "experiment": ExperimentFormat(),
    "skill evals": SkillEvalsFormat(),
    "triggers": TriggersFormat(),
}


def read_source(source: Source) -> Document | list[Task]:
    """Read a source in whichever format it has. A file in no foreign format is a benchmark file."""
    if source.path.is_dir() and (file := _evals_file(source.path)):
        if FORMATS["plugin evals"].matches(source):
            source.warnings.append(f"{file}: only the cases are read. Name this file to run it.")
        else:
            source = replace(source, path=file)
    for candidate in FORMATS.values():
        if candidate.matches(source):
            return candidate.read(source)
    if source.path.is_dir():
        markers = " or ".join(each.marker for each in FORMATS.values() if each.schema is None)
        raise ConfigError(f"{source.path} holds no {markers}, and no folder with one.")
    return source.reader.document


def _evals_file(folder: Path) -> Path | None:
    """Return the evals.json of an evals folder, or of a skill's folder."""
    return next(
        filter(Path.is_file, (folder / each / "evals.json" for each in ("", EVALS_FOLDER))), None
    )
