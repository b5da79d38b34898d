"""The levels of effort that each model has. A test compares them with the pinned Claude Code's."""

from __future__ import annotations

from typing import get_args

from orchestrator.config.models import possible_models, same_model
from sandbox.contract import Effort

__all__ = ["levels_of", "why_unavailable"]

_LEVELS: tuple[str, ...] = get_args(Effort)
_FEWER_LEVELS: dict[str, tuple[str, ...]] = {
    "3-5-haiku haiku-4-5 3-5-sonnet 3-7-sonnet sonnet-4 sonnet-4-5 opus-4 opus-4-1": (),
    "opus-4-5": ("low", "medium", "high"),
    "sonnet-4-6 opus-4-6": ("low", "medium", "high", "max"),
}


def levels_of(model_id: str) -> tuple[str, ...]:
    """Return a model's levels. One that bench does not know is left to the free trial."""
    for names, levels in _FEWER_LEVELS.items():
        if any(same_model(model_id, f"claude-{name}") for name in names.split()):
            return levels
    return _LEVELS


def why_unavailable(effort: str, model: str) -> str | None:
    """Return why a model cannot work at a level. Claude Code would silently take another."""
    for model_id in possible_models(model):
        levels = levels_of(model_id)
        if effort not in levels:
            remedy = f"It has {', '.join(levels)}." if levels else "It takes no `effort` at all."
            return f"`{model_id}` has no effort `{effort}`. {remedy}"
    return None
