"""A trigger list: queries on which a skill should fire, and queries on which it should not."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from orchestrator.bundles import digest
from orchestrator.config.document import Document
from orchestrator.config.fields import Text, slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.evals import eval_benchmark, hidden_folders, require_skill
from orchestrator.config.formats.foreign import ForeignSection, validate_foreign
from orchestrator.config.skills import declared_name

__all__ = ["SHOULD_FIRE", "SHOULD_NOT_FIRE", "TriggersFormat"]

SHOULD_FIRE, SHOULD_NOT_FIRE = "should-trigger", "should-not-trigger"
"""The names of the criteria, by which the rates are found in stored runs."""


class Trigger(ForeignSection):
    query: Text
    should_trigger: bool


class TriggersFile(ForeignSection):
    queries: list[Trigger] = Field(min_length=1)


class TriggersFormat:
    marker = "queries"
    schema = TriggersFile

    def matches(self, source: Source) -> bool:
        return source.has_key(self.marker) or source.lists("query")

    def read(self, source: Source) -> Document:
        """Make each query a task that ends with the Worker's first reply."""
        reader = source.keyed_reader(self.marker)
        file = validate_foreign(reader, TriggersFile)
        skill = require_skill(source, None)
        tasks = [_task(source, each, skill) for each in file.queries]
        data = eval_benchmark(f"{skill.name}-triggers", tasks, skills=[str(skill)])
        del data["workflows"]["direct"]  # Without the skill, the answer is known.
        written = (self.marker,) if source.has_key(self.marker) else ()
        return reader.document.translated(data | {"runs": 3}, {("tasks",): written})


def _task(source: Source, trigger: Trigger, skill: Path) -> dict[str, Any]:
    name = SHOULD_FIRE if trigger.should_trigger else SHOULD_NOT_FIRE
    # Claude Code knows a skill by its folder, and by the `name` in its front matter.
    names = "|".join(
        map(re.escape, dict.fromkeys([skill.name, declared_name(skill) or skill.name]))
    )
    call = {"tool": "Skill", "input": rf'"skill":"/?([^":]+:)?({names})"'}
    criterion = {
        "name": name,
        # Among other workflows, one that lacks the skill would lose by this alone.
        "weight": 0 if source.is_imported else 1,
        "tool_used": call if trigger.should_trigger else call | {"max": 0},
    }
    return {
        "id": slug(f"{slug(trigger.query)[:24].lower()}-{digest(trigger.query)[:6]}"),
        "prompt": trigger.query,
        "tags": [name],
        "first_reply_only": True,
        "evaluation": {"criteria": [criterion], "hidden": hidden_folders(source.path, skill)},
    }
