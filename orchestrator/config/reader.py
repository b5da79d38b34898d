"""What every part of loading needs: paths, models and warnings, each told where it stands."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from orchestrator.config import models
from orchestrator.config.document import Document, Keys, nearest
from orchestrator.errors import ConfigError

__all__ = ["Reader"]


class Reader:
    """Resolves the values of one document.

    Args:
        document: The file.
        inputs: Whether the files that it names must be in order. Reading results needs none.
    """

    def __init__(self, document: Document, *, inputs: bool) -> None:
        self.document = document
        self.inputs = inputs
        self.warnings: list[str] = []

    def error(self, keys: Keys, text: str) -> ConfigError:
        return self.document.error(keys, text)

    def warn(self, keys: Keys, text: str) -> None:
        self.warnings.append(self.document.locate(keys, text))

    def model(self, section: Keys, name: str) -> str:
        if self.inputs and (other := models.other_provider(name)):
            text = f"`{name}` is an id of {other[0]}, a provider that bench does not serve."
            raise self.error((*section, "model"), f"{text} On the Claude API, use `{other[1]}`.")
        model = models.resolve(name)
        if day := models.retirement(model):
            tense = "was" if day <= date.today() else "will be"
            text = f"`{name}` {tense} retired on {day}. Use `sonnet`, `opus` or a current id."
            self.warn((*section, "model"), text)
        elif not model.startswith("claude-"):
            text = f"`{name}` is no alias or Claude id. {nearest(name, models.ALIASES)}"
            self.warn((*section, "model"), text)
        return model

    def path(self, keys: Keys, location: str) -> Path:
        try:
            path = (self.document.path.parent / Path(location).expanduser()).resolve()
            missing = self.inputs and not path.exists()
        except (OSError, RuntimeError) as error:
            raise self.error(keys, f"this path cannot be read: {str(error)[:200]}") from error
        if missing:
            close = difflib.get_close_matches(path.name, [p.name for p in path.parent.glob("*")], 1)
            hint = nearest(path.name, close) if close else "Paths are relative to this file."
            raise self.error(keys, f"{path} does not exist. {hint}")
        return path

    def require_distinct(self, names: Iterable[tuple[Keys, str]]) -> None:
        seen = set()
        for keys, name in names:
            if name.lower() in seen:
                raise self.error(keys, f"`{name}` is used twice. Rename one.")
            seen.add(name.lower())
