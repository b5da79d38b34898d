"""`matrix`: crosses settings with workflows, and says which cells are alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from orchestrator.config.benchmark import Workflow
from orchestrator.config.document import Keys, suggest
from orchestrator.config.fields import check_name, slug
from orchestrator.config.reader import Reader
from orchestrator.config.schema import Settings, WorkflowSection

__all__ = ["MAX_CELLS", "Choice", "Matrix", "counterparts"]

MAX_CELLS = 100

_NAMED_BY_VALUE = ("model", "effort", "claude_code", "execution_mode")
_NEED_LABELS = ("system_prompt", "allowed_tools", "allow_broken")


class Choice(NamedTuple):
    """One value of one setting."""

    label: str
    """The value's part in a cell's name."""
    settings: dict[str, Any]
    """The setting with its value. It is empty if the value leaves the setting to `defaults`."""
    keys: Keys


class Matrix:
    """The `matrix` of one file. Without one, each workflow is its own only cell."""

    def __init__(self, reader: Reader, given: Mapping[str, Any]) -> None:
        self._reader = reader
        self._choices = {setting: self._read(setting, values) for setting, values in given.items()}

    def cells(
        self, workflows: Mapping[str, WorkflowSection]
    ) -> Iterator[tuple[str, str, dict[str, Choice]]]:
        """Yield each cell's workflow, its name and its choices.

        A workflow that gives a setting itself is not crossed with that setting.
        """
        crossed = {
            name: {s: each for s, each in self._choices.items() if s not in own.model_fields_set}
            for name, own in workflows.items()
        }
        count = sum(prod(map(len, each.values())) for each in crossed.values())
        if self._choices and count > MAX_CELLS:
            text = f"this gives {count} cells, and the limit is {MAX_CELLS}. Cross fewer values."
            raise self._reader.error(("matrix",), text)
        for setting in self._choices:
            if not any(setting in each for each in crossed.values()):
                text = f"every workflow gives its own `{setting}`, so this has no effect."
                raise self._reader.error(("matrix", setting), text)
        for name, choices in crossed.items():
            for chosen in product(*choices.values()):
                yield name, self._name(name, chosen), dict(zip(choices, chosen, strict=True))

    def _name(self, workflow: str, chosen: Sequence[Choice]) -> str:
        name = "+".join([check_name(workflow), *(choice.label for choice in chosen)])
        try:
            return check_name(name)
        except ValueError as error:
            advice = "Give the values short labels, as in `model: {small: haiku}`."
            raise self._reader.error(("matrix",), f"`{name}` is too long. {advice}") from error

    def _read(self, setting: str, values: Any) -> list[Choice]:
        keys = ("matrix", setting)
        if setting not in Settings.model_fields:
            raise self._reader.error(
                keys, f"unknown key. {suggest(setting, Settings.model_fields)}"
            )
        if not values:
            raise self._reader.error(keys, "give at least one value.")
        if isinstance(values, dict):
            choices = [self._choice((*keys, label), each, label) for label, each in values.items()]
        elif setting in _NEED_LABELS:
            example = f"`{setting}: {{plain: null, mine: VALUE}}`"
            raise self._reader.error(keys, f"label each value for the cells' names: {example}.")
        elif isinstance(values, list):
            choices = [self._choice((*keys, i), each) for i, each in enumerate(values)]
        else:
            raise self._reader.error(keys, "expected a list here, such as [a, b].")
        self._reader.require_distinct((choice.keys, choice.label) for choice in choices)
        return choices

    def _choice(self, keys: Keys, value: Any, label: str | None = None) -> Choice:
        setting = str(keys[1])
        alone = self._reader.document.translated({setting: value}, {(setting,): keys})
        settings = alone.validate(Settings).model_dump(exclude_unset=True)
        try:
            label = _label(setting, settings.get(setting)) if label is None else check_name(label)
        except ValueError as error:
            raise self._reader.error(keys, str(error)) from error
        return Choice(label, settings, keys)


def _label(setting: str, value: Any) -> str:
    if setting in _NAMED_BY_VALUE:
        return "default" if value is None else slug(value)
    return f"{setting}-{'none' if value is None else str(value).removesuffix('.0')}"


def counterparts(
    workflows: Sequence[Workflow], settings: Sequence[str], reference: str | None = None
) -> dict[str, str]:
    """Return, by name, the cell of the reference workflow that each other cell is held against.

    Args:
        settings: The settings that the matrix crosses.
        reference: By default `direct`, else the first workflow of that type, else the first.
    """
    if not settings:
        return {}
    if reference is None:
        first = min(workflows, key=lambda w: (w.declared_name != "direct", w.type != "direct"))
        reference = first.declared_name
    references = [each for each in workflows if each.declared_name == reference]

    def alike(cell: Workflow, other: Workflow) -> bool:
        # A setting that the reference gives itself is the same in all its cells, and chooses none.
        return all(
            other.matrix_labels[name] == cell.matrix_labels[name]
            if name in cell.matrix_labels
            else getattr(other.settings, name) == getattr(cell.settings, name)
            for name in other.matrix_labels
        )

    return {
        cell.name: other.name
        for cell in workflows
        if cell.declared_name != reference
        for other in references
        if alike(cell, other)
    }
