"""The messages that tell the host whether a workflow's parts take effect."""

from __future__ import annotations

from sandbox.contract import Message, Part

__all__ = ["HookFailed", "ModelUnknown", "PartStatus", "PartsChecked"]


class PartStatus(Part):
    """One declared part, held against what Claude Code loaded and could start."""

    id: str
    """The kind and the name, such as `skill:my-plugin:review`."""
    file: str = ""
    problem: str | None = None
    """Why the part takes no effect. None if it loaded."""
    missing_program: str | None = None
    missing_module: str | None = None
    """A Python module that the part imports and the box lacks."""
    model: str | None = None
    """The model that a subagent, skill or command asks for."""


class PartsChecked(Message):
    """Sent once, if anything is declared. No model request leaves before the host has answered."""

    parts: list[PartStatus]


class ModelUnknown(Message):
    """Sent in a trial, if the Claude Code that the workflow chose does not know its model."""


class HookFailed(Message):
    name: str
    """The hook's event and what it matched, such as `PreToolUse:Write`."""
    detail: str
