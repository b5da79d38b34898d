"""All the parts of a workflow, and which of them others cannot work without."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.ablation.sources import Source
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Workflow
from orchestrator.config.commands import Command
from orchestrator.store.ablations import PartKind
from sandbox.contract import Phase

__all__ = ["Need", "Part", "list_parts", "phase_part", "server_part"]

_TASK = re.compile(r"\{\s*(prompt|task)\s*\}")
_PREVIOUS_RESULT = re.compile(r"\{\s*previous_result\s*\}")


class Need(NamedTuple):
    """A reason to hold a part fixed."""

    reason: str
    by: str | None = None
    """The part that has the need. The two can still be left out together."""
    is_certain: bool = True
    """If it is not, naming the part with `--part` tests it all the same."""


@dataclass
class Part:
    name: str
    kind: PartKind
    tasks: set[str] = field(default_factory=set)
    """The tasks on which the workflow has it."""
    needs: list[Need] = field(default_factory=list)
    content: str = ""
    """A digest of all its versions."""


def phase_part(phase: Phase) -> str:
    return f"phase:{phase.name}"


def server_part(name: str) -> str:
    return f"mcp:{name}"


def list_parts(workflow: Workflow, sources: Sequence[Source], tasks: set[str]) -> list[Part]:
    """Return the parts. One that several tasks' repositories have under one name is one part."""
    parts: dict[str, Part] = {}

    def add(name: str, kind: PartKind, content: object, on: Sequence[str] = ()) -> Part:
        part = parts.setdefault(name, Part(name, kind))
        part.tasks.update(on or tasks)
        part.content = digest([part.content, repr(content)])
        return part

    for source in sources:
        for found in source.parts:
            part = add(found.name, found.kind, found.cuts, source.tasks)
            part.needs += [
                Need(f"{reader} refers to its files", reader, is_certain=False)
                for reader in found.readers
            ]
    for name, server in workflow.mcp_servers.items():
        add(server_part(name), "mcp", server)
    for part in parts.values():
        part.needs[:0] = _needs_of_phases(part, workflow.phases)
    if workflow.type != "direct":
        for index, phase in enumerate(workflow.phases):
            add(phase_part(phase), "phase", phase).needs += _needs_for_phase(workflow, index)
    return list(parts.values())


def _needs_of_phases(part: Part, phases: Sequence[Phase]) -> Iterator[Need]:
    """Yield a need for each phase whose prompt names a command, a skill or a subagent."""
    if part.kind not in ("command", "skill", "subagent"):
        return
    full_name = part.name.partition(":")[2]
    short_name = full_name.rpartition(":")[2]
    spellings = [f"/{full_name}", f"/{short_name}", *([full_name] if ":" in full_name else [])]
    named = re.compile(rf"(?<![\w:/.-])({'|'.join(map(re.escape, spellings))})(?![\w/-]|:\w)")
    for phase in phases:
        if named.search(phase.prompt):
            yield Need(f"{phase_part(phase)} names it", phase_part(phase))


def _needs_for_phase(workflow: Workflow, index: int) -> Iterator[Need]:
    phases = workflow.phases
    if workflow.type != "multi_command":
        yield Need(f"`{workflow.type}` cannot do without it")
        return
    for following in phases[index + 1 : index + 2]:
        name = phase_part(following)
        if _PREVIOUS_RESULT.search(following.prompt):
            yield Need(f"{name} takes its result", name)
        elif not _TASK.search(following.prompt):
            reason = f"{name} is not told the task, so it may need this phase's work"
            yield Need(reason, name, is_certain=False)
    told = [phase for phase in phases if _TASK.search(phase.prompt)] or phases
    working = [phase for phase in phases if Command(phase.name).stage == "implement"]
    # Some phase has to give the task in every run.
    if phases[index] is next((phase for phase in working if phase in told), told[0]):
        yield Need("it gives the Worker the task")
    elif phases[index] in working:
        yield Need("its name says that it does the work", is_certain=False)
