"""The free trial, which starts a workflow in a box that has no way to the model."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.config.models import Prices
from orchestrator.config.releases import PINNED_RELEASE, is_later
from orchestrator.errors import EngineError
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.run import launch
from orchestrator.run.cell import Cell
from orchestrator.run.parts import refusal
from orchestrator.units import some_of
from sandbox import contract as c
from sandbox.contract.parts import ModelUnknown, PartsChecked, PartStatus
from sandbox.link import Channel, Link, LinkError

__all__ = ["WorkflowTrial", "group_for_trials", "try_out"]

_CLAUDE_FILE = re.compile(r"(^|/)(\.claude(/|$)|\.mcp\.json$)")


@dataclass(frozen=True)
class WorkflowTrial:
    """The outcome of one trial, which holds for all of its cells."""

    cells: list[Cell]
    parts: list[PartStatus]
    problem: str | None
    """Why the workflow cannot run, and what to do."""
    knows_model: bool = True
    """Whether the Claude Code that the workflow chose knows the workflow's model."""

    @property
    def workflow(self) -> str:
        return self.cells[0].workflow.name

    @property
    def tasks(self) -> str:
        return some_of([cell.task.id for cell in self.cells])

    @property
    def broken_parts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.id for part in self.parts if part.problem))

    def warnings(self, prices: Prices) -> Iterator[str]:
        """Yield what the user should know of a workflow that may run."""
        yield from self._version_warnings()
        if self.broken_parts and not self.problem:
            yield f"`{self.workflow}` runs without {some_of(self.broken_parts)}, as you allowed."
        for part in self.parts:
            if part.model and part.model != "inherit" and not prices.covers(part.model):
                yield (
                    f"In `{self.workflow}`, {part.id} asks for the model `{part.model}`, which"
                    " bench does not know. If the service lacks it, a run that uses it is stopped."
                )

    def _version_warnings(self) -> Iterator[str]:
        workflow, version = self.cells[0].workflow, self.cells[0].engine.claude_code_version
        name = f"Claude Code {version} (`claude_code: {workflow.release}`)"
        if not self.knows_model:
            yield (
                f"{name} does not know the model {workflow.settings.model}, and gives it another"
                " system prompt and lower limits. To compare versions, use a model that both know."
            )
        if is_later(workflow.release, PINNED_RELEASE):
            yield f"{name} is newer than any that this bench was tested with."


def group_for_trials(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Return the cells that need a trial, grouped so that one trial speaks for each group."""
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        task, workflow = cell.task, cell.workflow
        if _declares_anything(cell):
            surroundings = (cell.engine, cell.start, task.project_folder, repr(task.sandbox))
            groups.setdefault((workflow.key, surroundings, tuple(task.setup)), []).append(cell)
        elif workflow.settings.effort or workflow.other_release:
            # With no settings file in the task, only its variables can change the outcome.
            groups.setdefault((workflow.key, repr(task.sandbox.env)), []).append(cell)
    return list(groups.values())


def _declares_anything(cell: Cell) -> bool:
    """Tell whether anything could fail to load. A plain prompt is spared the time of a trial."""
    workflow = cell.workflow
    if workflow.plugins or workflow.skills or workflow.mcp_servers or workflow.setup:
        return True
    if cell.task.setup or cell.task.skills:
        return True
    if any(_CLAUDE_FILE.search(name) or path.is_dir() for name, path in workflow.files.items()):
        return True
    if any(_CLAUDE_FILE.search(name) for listing in workflow.listings.values() for name in listing):
        return True
    if any(phase.prompt.lstrip().startswith("/") for phase in workflow.phases):
        return True
    if any("claude" in command for command in cell.task.sandbox.setup):
        return True
    start = cell.scoring_plan.snapshot(workflow.without)
    return start is not None and any(map(_CLAUDE_FILE.search, start.files))


async def try_out(cells: list[Cell], upstream: Upstream) -> WorkflowTrial:
    """Set a workflow up, start Claude Code, and see that all that is declared takes effect."""
    cell, parts = cells[0], list[PartStatus]()
    egress, knows_model = launch.egress_for(cell), True

    async def answer(message: c.Message) -> c.Message:
        nonlocal knows_model
        if isinstance(message, ModelUnknown):
            knows_model = False
        elif isinstance(message, PartsChecked):
            parts.extend(message.parts)
        else:
            raise ValueError("a trial has nothing to ask")
        return c.Done()

    async def serve(name: str, channel: Channel) -> None:
        if name == c.EGRESS_CHANNEL:
            await egress.serve(channel)

    order = launch.work_order(cell, upstream, upstream.placeholder())
    order.dry = True
    try:
        async with (
            cell.engine.box(f"trial-{secrets.token_hex(6)}") as box,
            Link(box.wire, answer, serve, host=True) as link,
        ):
            if not (failure := (await launch.set_up(link, cell, egress)).problem):
                async with asyncio.timeout(launch.START_SECONDS):
                    failure = (await link.ask(order, c.Finished)).detail
    except (LinkError, TimeoutError) as error:
        raise EngineError(f"`{cell.workflow.name}` could not be tried out: {error!r}") from error
    problems = [*filter(None, [failure, refusal(parts, cell)])]
    if problems and egress.advice:
        problems.append(egress.advice)
    return WorkflowTrial(cells, parts, "\n".join(problems) or None, knows_model)
