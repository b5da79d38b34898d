"""Resolves the paths and model names in a file, and reports problems by line and key."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from orchestrator.config import models
from orchestrator.config.document import Document, Keys, suggest
from orchestrator.config.providers import api_id, chosen_cloud, cloud_of, pinned_model
from orchestrator.errors import ConfigError

__all__ = ["Reader"]


class Reader:
    """Resolves the values of one document.

    Args:
        document: The file.
        inputs: Whether the files that it names must exist and be valid. Reading stored results
            does not need them.
        warnings: The list to add warnings to, which a file shares with its sources.
    """

    def __init__(self, document: Document, *, inputs: bool, warnings: list[str]) -> None:
        self.document = document
        self.inputs = inputs
        self.warnings = warnings

    def error(self, keys: Keys, text: str) -> ConfigError:
        return self.document.error(keys, text)

    def warn(self, keys: Keys, text: str) -> None:
        self.warnings.append(self.document.locate(keys, text))

    def model(self, keys: Keys, name: str) -> str:
        """Return the id for the model that stands at `keys`. Warn if it is retired or unknown."""
        # The id enters the fingerprints, so runs under different pins are never merged.
        pinned = pinned_model(name, os.environ)
        model = pinned or models.resolve(name)
        is_deployment = models.Prices(cloud=chosen_cloud(os.environ)).is_deployment(model)
        ids = [api_id(each) for each in models.possible_models(model)]
        if day := models.retirement(model):
            tense = "was" if day <= date.today() else "will be"
            where = " from the Claude API, and a cloud sets its own day" if cloud_of(model) else ""
            text = f"`{pinned or name}` {tense} retired on {day}{where}."
            self.warn(keys, f"{text} Use {'' if pinned else '`sonnet`, `opus` or '}a current id.")
        elif not (pinned or is_deployment or all(each.startswith("claude-") for each in ids)):
            aliases = [*models.ALIASES, *models.VARYING_ALIASES]
            text = f"`{name}` is no alias or Claude id. {suggest(name, aliases)}"
            self.warn(keys, text)
        return model

    def path(self, keys: Keys, location: str) -> Path:
        """Return the absolute path for a location that is relative to the file."""
        try:
            path = (self.document.path.parent / Path(location).expanduser()).resolve()
            missing = self.inputs and not path.exists()
        except (OSError, RuntimeError) as error:
            raise self.error(keys, f"this path cannot be read: {str(error)[:200]}") from error
        if missing:
            close = difflib.get_close_matches(path.name, [p.name for p in path.parent.glob("*")], 1)
            hint = suggest(path.name, close) if close else "Paths are relative to this file."
            raise self.error(keys, f"{path} does not exist. {hint}")
        return path

    def require_distinct(self, names: Iterable[tuple[Keys, str]]) -> None:
        """Refuse two names that are the same or differ only in case."""
        seen = set()
        for keys, name in names:
            if name.lower() in seen:
                raise self.error(keys, f"`{name}` is used twice. Rename one.")
            seen.add(name.lower())
