"""Setting a box up for a cell, for a run or for a free trial of the workflow."""

from __future__ import annotations

from orchestrator.engines import transfer
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.egress import Egress
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.run.cell import Cell
from orchestrator.run.skills import skill_commands
from orchestrator.scoring.checking_box import start_entrypoint
from sandbox import contract as c
from sandbox.link import Link

__all__ = ["START_SECONDS", "egress_for", "set_up", "work_order"]

START_SECONDS = 300


def egress_for(cell: Cell) -> Egress:
    return Egress(cell.task.sandbox, confined=cell.engine.kind == "isolated")


async def set_up(link: Link, cell: Cell, egress: Egress) -> c.Prepared:
    await egress.open(link)
    await transfer.upload_start(link, cell.start, cell.task)
    for archive in filter(None, [cell.task_archive, cell.skills_archive, cell.workflow_archive]):
        await transfer.upload(link, archive)
    if problem := await start_entrypoint(link, cell.task, cell.engine):
        return c.Prepared(problem=problem)
    order = c.Prepare(
        setup=[*skill_commands(cell), *cell.task.setup, *cell.workflow.setup],
        workdir=cell.engine.workdir,
        commit=cell.task.commit_setup,
    )
    return await link.ask(order, c.Prepared)


def work_order(cell: Cell, upstream: Upstream, placeholder: Credential) -> c.Work:
    workflow = cell.workflow
    setup = upstream.client_setup(workflow.settings.model).with_settings(cell.task.sandbox.env)
    return c.Work(
        task=cell.task.prompt,
        task_is_command=cell.task.slash_command,
        phases=workflow.phases,
        model=setup.model,
        placeholders=dict(placeholder.variables),
        provider_variables=dict(setup.variables),
        url_variable=setup.url_variable,
        plugins=cell.plugins,
        mcp_servers=workflow.mcp_servers,
        allowed_tools=workflow.settings.allowed_tools,
        web_tools=cell.task.sandbox.network == "full",
        mode=workflow.settings.execution_mode,
        effort=workflow.settings.effort,
        system_prompt=workflow.settings.system_prompt,
        claude_code=workflow.other_release,
    )
