"""Mappings of the forms that other tools read too, and so may hold keys that are not for us."""

from __future__ import annotations

import difflib
from collections import defaultdict
from typing import Any, ClassVar, TypeVar, get_args

from orchestrator.config.document import MAX_PROBLEMS, Keys, Section
from orchestrator.config.reader import Reader

__all__ = ["ForeignSection", "validate_foreign"]

_Form = TypeVar("_Form", bound="ForeignSection")


class ForeignSection(Section):
    """A mapping in which an unknown key gets a warning, unless it looks like a slip."""

    IGNORED_KEYS: ClassVar[dict[str, str]] = {}
    """Keys that are known to have no effect, each with what to do instead."""


def validate_foreign(reader: Reader, form: type[_Form]) -> _Form:
    """Validate the reader's file, with one warning for each key that has no effect."""
    idle: dict[tuple[type[ForeignSection], str], list[Keys]] = defaultdict(list)

    def is_idle(key: str, model: type[ForeignSection]) -> bool:
        if key in model.model_fields:
            return False
        if key in model.IGNORED_KEYS or (model, key) in idle:
            return True
        # A misspelt `max_budget_usd` must stop the run, and so must a file of nothing but noise.
        slip = len(idle) > MAX_PROBLEMS or difflib.get_close_matches(
            key.lower(), model.model_fields, cutoff=0.82
        )
        return not slip

    def pruned(data: Any, kind: Any, keys: Keys) -> Any:
        model = next((k for k in (kind, *get_args(kind)) if _is_foreign(k)), None)
        if model and isinstance(data, list):
            return [pruned(each, model, (*keys, i)) for i, each in enumerate(data)]
        if not (model and isinstance(data, dict)):
            return data
        kept = {}
        for key, value in data.items():
            if is_idle(key, model):
                idle[model, key].append((*keys, key))
            else:
                field = model.model_fields.get(key)
                kept[key] = pruned(value, field and field.annotation, (*keys, key))
        return kept

    document = reader.document
    file = document.translated(pruned(document.data, form, ()), None).validate(form)
    for (model, key), places in idle.items():
        more = f", nor in {len(places) - 1} more place(s)" if places[1:] else ""
        reader.warn(
            places[0],
            f"`{key}` has no effect here{more}. {model.IGNORED_KEYS.get(key, '')}".strip(),
        )
    return file


def _is_foreign(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, ForeignSection)
