"""Validates files that other tools read too, and that may hold keys which bench ignores."""

from __future__ import annotations

import difflib
from collections import defaultdict
from typing import Any, ClassVar, TypeVar, get_args

from orchestrator.config.document import MAX_PROBLEMS, Keys, Section
from orchestrator.config.reader import Reader

__all__ = ["ForeignSection", "validate_foreign"]

_File = TypeVar("_File", bound="ForeignSection")
_IgnoredKeys = dict[tuple[type["ForeignSection"], str], list[Keys]]
"""For each kind of section and each key ignored in it, the places where the key stands."""

_TYPO_SIMILARITY = 0.82


class ForeignSection(Section):
    """A mapping in which an unknown key gets a warning, unless it looks like a typo."""

    IGNORED_KEYS: ClassVar[dict[str, str]] = {}
    """Keys that are known to have no effect, each with advice on what to do instead."""


def validate_foreign(reader: Reader, model: type[_File]) -> _File:
    """Validate the reader's file, with one warning for each key that has no effect."""
    ignored: _IgnoredKeys = defaultdict(list)
    data = _drop_ignored(reader.document.data, model, (), ignored)
    file = reader.document.with_data(data).validate(model)
    for (section, key), (first, *others) in ignored.items():
        more = f", nor in {len(others)} more place(s)" if others else ""
        advice = section.IGNORED_KEYS.get(key, "")
        reader.warn(first, f"`{key}` has no effect here{more}. {advice}".strip())
    return file


def _drop_ignored(data: Any, annotation: Any, keys: Keys, ignored: _IgnoredKeys) -> Any:
    """Return the data without the keys that have no effect, and add those to `ignored`."""
    section = next(filter(_is_foreign, (annotation, *get_args(annotation))), None)
    if section and isinstance(data, list):
        return [_drop_ignored(each, section, (*keys, i), ignored) for i, each in enumerate(data)]
    if not (section and isinstance(data, dict)):
        return data
    kept = {}
    for key, value in data.items():
        if field := section.model_fields.get(key):
            kept[key] = _drop_ignored(value, field.annotation, (*keys, key), ignored)
        elif _may_ignore(section, key, ignored):
            ignored[section, key].append((*keys, key))
        else:
            kept[key] = value  # Validation will refuse it.
    return kept


def _may_ignore(section: type[ForeignSection], key: str, ignored: _IgnoredKeys) -> bool:
    if key in section.IGNORED_KEYS or (section, key) in ignored:
        return True
    if len(ignored) > MAX_PROBLEMS:  # The file is most likely not in this format at all.
        return False
    # A misspelt `max_budget_usd` must stop the run.
    return not difflib.get_close_matches(key.lower(), section.model_fields, cutoff=_TYPO_SIMILARITY)


def _is_foreign(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, ForeignSection)
