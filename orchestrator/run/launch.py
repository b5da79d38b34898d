"""Setting a box up for a cell, for a run or for a free trial of the workflow."""

from __future__ import annotations

import asyncio
import secrets

from orchestrator.engines import transfer
from orchestrator.errors import EngineError, WorkflowError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.egress import Egress
from orchestrator.run.cell import Cell
from sandbox import contract as c
from sandbox.link import Channel, Link, LinkError

__all__ = ["START_SECONDS", "egress_for", "set_up", "try_out", "work_order"]

START_SECONDS = 300


def egress_for(cell: Cell) -> Egress:
    return Egress(cell.task.sandbox, confined=cell.engine.kind == "isolated")


async def set_up(link: Link, cell: Cell, egress: Egress) -> c.Prepared:
    await egress.open(link)
    await transfer.upload_start(link, cell.start, cell.task)
    if cell.workflow_archive:
        await transfer.upload(link, cell.workflow_archive)
    order = c.Prepare(setup=cell.workflow.setup, workdir=cell.engine.workdir)
    return await link.ask(order, c.Prepared)


def work_order(cell: Cell, placeholder: Credential) -> c.Work:
    workflow = cell.workflow
    return c.Work(
        task=cell.task.prompt,
        phases=workflow.phases,
        model=workflow.settings.model,
        placeholders=dict(placeholder.variables),
        plugins=cell.plugins,
        mcp_servers=workflow.mcp_servers,
        allowed_tools=workflow.settings.allowed_tools,
        web_tools=cell.task.sandbox.network == "full",
        mode=workflow.settings.execution_mode,
    )


async def try_out(cell: Cell, credential: Credential) -> None:
    """Start a workflow in a box that has no way to the model.

    Raises:
        WorkflowError: If its set-up fails, something does not load, or a command is missing.
    """
    workflow, egress = cell.workflow, egress_for(cell)
    commands = any(phase.prompt.lstrip().startswith("/") for phase in workflow.phases)
    if not (commands or workflow.plugins or workflow.mcp_servers or workflow.setup):
        return

    async def answer(message: c.Message) -> c.Message:
        raise ValueError("a trial has nothing to ask")

    async def serve(name: str, channel: Channel) -> None:
        if name == c.EGRESS_CHANNEL:
            await egress.serve(channel)

    order = work_order(cell, credential.placeholder())
    order.dry = True
    try:
        async with (
            cell.engine.box(f"trial-{secrets.token_hex(6)}") as box,
            Link(box.wire, answer, serve, host=True) as link,
        ):
            if not (problem := (await set_up(link, cell, egress)).problem):
                async with asyncio.timeout(START_SECONDS):
                    problem = (await link.ask(order, c.Finished)).detail
    except (LinkError, TimeoutError) as error:
        raise EngineError(f"`{workflow.name}` could not be tried out: {error!r}") from error
    if problem:
        lines = [f"The workflow `{workflow.name}` cannot run, and nothing was spent.", problem]
        raise WorkflowError("\n".join(filter(None, [*lines, egress.advice])))
