"""The prompts that bench writes itself, kept as Jinja templates in `prompts/`."""

from __future__ import annotations

from pathlib import Path

import jinja2

__all__ = ["prompt"]

_FOLDER = Path(__file__).with_name("prompts")


def prompt(name: str, **values: object) -> str:
    """Render `prompts/NAME.md`."""
    source = (_FOLDER / f"{name}.md").read_text(encoding="utf-8")
    template: jinja2.Template = jinja2.Template(
        source, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return template.render(values).strip()
