"""Taking the Worker through a workflow's phases, with the Developer across the link."""

from __future__ import annotations

import asyncio
import difflib
import json
from contextlib import suppress
from typing import Any

from sandbox import contract as c
from sandbox.link import Link
from sandbox.prompts import command_of, render
from sandbox.recorder import Recorder
from sandbox.worker import Decision, TurnResult, Worker, WorkerDiedError

__all__ = ["Conductor"]

_EDITING_TOOLS = ("Edit", "NotebookEdit", "Write")
_LOAD_REPORT_SECONDS = 5
_SESSION_COMMANDS = {"clear", "compact"}
"""These do their job without a turn of the model."""


class _EndedError(Exception):
    def __init__(self, finished: c.Finished) -> None:
        self.finished = finished


class Conductor:
    """Runs the phases of one order."""

    def __init__(self, order: c.Work, layout: c.Layout, link: Link, gateway_url: str) -> None:
        self._order = order
        self._layout = layout
        self._link = link
        self._gateway_url = gateway_url
        self._recorder = Recorder(layout.out)
        self._index = -1
        self._mode = "default"
        self._approved_plan: str | None = None
        self._loaded = asyncio.Event()
        self._load_failure: asyncio.Future[c.Finished] = asyncio.Future()

    async def run(self) -> c.Finished:
        phases = asyncio.create_task(self._run_to_the_end())
        try:
            await asyncio.wait([phases, self._load_failure], return_when=asyncio.FIRST_COMPLETED)
            return (self._load_failure if self._load_failure.done() else phases).result()
        finally:
            phases.cancel()

    async def cleared(self) -> None:
        """Hold a model request until Claude Code has said that the workflow loaded."""
        with suppress(TimeoutError):  # A hook may ask the model before Claude Code says anything.
            await asyncio.wait_for(self._loaded.wait(), _LOAD_REPORT_SECONDS)
        if self._load_failure.done():
            await asyncio.Event().wait()

    async def _run_to_the_end(self) -> c.Finished:
        try:
            await self._run_phases()
        except _EndedError as ended:
            return ended.finished
        except WorkerDiedError as error:
            return c.Finished(reason="crashed", detail=str(error))
        return c.Finished(reason="completed")

    @property
    def _phase(self) -> c.Phase:
        return self._order.phases[self._index]

    @property
    def _next_phase(self) -> c.Phase | None:
        return next(iter(self._order.phases[self._index + 1 :]), None)

    async def _run_phases(self) -> None:
        worker = await self._start_worker()
        result = ""
        while phase := self._next_phase:
            if self._index >= 0 and not phase.continue_session:
                await worker.close()
                worker = await self._start_worker()
            await self._advance()
            await worker.set_mode(phase.permission_mode)
            self._mode = phase.permission_mode
            result = await self._converse(worker, render(phase.prompt, self._order.task, result))
        await worker.close()

    async def _start_worker(self) -> Worker:
        worker = Worker(self._order, self._layout, self._gateway_url, self)
        commands = await worker.start()
        if self._index < 0:
            self._verify_commands(commands)
        return worker

    def _verify_commands(self, known: set[str]) -> None:
        # Claude Code would send an unknown command to the model and report success.
        for phase in self._order.phases:
            command = command_of(phase.prompt)
            if command and command not in known:
                near = [name for name in sorted(known) if name.endswith(f":{command}")]
                near += difflib.get_close_matches(command, known, n=1, cutoff=0.7)
                hint = f"Did you mean /{near[0]}?" if near else "Is its plugin under `plugins`?"
                detail = f"Phase `{phase.name}` uses /{command}, which does not exist. {hint}"
                raise _EndedError(c.Finished(reason="setup_error", detail=detail))

    async def _advance(self) -> None:
        self._index += 1
        self._approved_plan = None
        self._recorder.phase = self._phase.name
        await self._link.ask(c.PhaseStarted(name=self._phase.name), c.Done)

    async def _converse(self, worker: Worker, prompt: str) -> str:
        """Talk until the Developer has nothing to add, and return the phase's result."""
        while True:
            await self._link.ask(c.Prompted(), c.Done)
            self._recorder.record({"type": "user", "message": {"role": "user", "content": prompt}})
            edits = self._count_edits()
            result = await worker.turn(prompt)
            self._require_success(result, prompt)
            if self._approved_plan is not None:
                return self._approved_plan
            ended = c.TurnEnded(text=result.text, edited=self._count_edits() > edits)
            reply = await self._link.ask(ended, c.Reply)
            if reply.text is None:
                return result.text
            prompt = reply.text

    def _count_edits(self) -> int:
        return sum(self._recorder.tool_counts[tool] for tool in _EDITING_TOOLS)

    def _require_success(self, result: TurnResult, prompt: str) -> None:
        if result.failed:
            # If the model service was to blame, the gateway knows, and the host overrules this.
            raise _EndedError(c.Finished(reason="crashed", detail=result.text))
        if not result.reached_model and command_of(prompt) not in _SESSION_COMMANDS:
            detail = f"Phase `{self._phase.name}` ended before it reached the model: {result.text}"
            raise _EndedError(c.Finished(reason="setup_error", detail=detail))

    def hear(self, message: dict[str, Any]) -> None:
        self._recorder.record(message)
        if message["type"] == "system":
            self._mode = message.get("permissionMode") or self._mode
            if message["subtype"] == "init" and not self._loaded.is_set():
                self._verify_loading(message)
                self._loaded.set()

    def _verify_loading(self, init: dict[str, Any]) -> None:
        problems = [f"A plugin did not load: {e['message']}" for e in init.get("plugin_errors", ())]
        for server in init.get("mcp_servers", ()):
            name = server["name"]
            is_the_workflows = name in self._order.mcp_servers or name.startswith("plugin:")
            if is_the_workflows and server["status"] == "failed":
                problems.append(f"The MCP server `{name}` did not start. Does it need a network?")
        if problems:
            self._load_failure.set_result(
                c.Finished(reason="setup_error", detail="\n".join(problems))
            )

    async def decide(self, tool: str, tool_input: dict[str, Any], *, read_only: bool) -> Decision:
        if tool == "AskUserQuestion":
            return await self._ask_questions(tool_input)
        if tool == "ExitPlanMode":
            return await self._review_plan(tool_input.get("plan", ""))
        if self._mode == "plan" and not read_only:
            # Plan mode blocks nothing by itself: it asks, and a yes writes the file.
            return Decision(refusal="Nothing may be changed until the plan is approved.")
        request = c.ToolRequest(name=tool, summary=json.dumps(tool_input)[:2000])
        approval = await self._link.ask(request, c.Approval)
        return Decision(refusal=None if approval.approved else approval.feedback)

    async def _ask_questions(self, tool_input: dict[str, Any]) -> Decision:
        questions = [
            c.Question(
                text=asked["question"],
                options=[
                    c.Option(label=option["label"], description=option.get("description", ""))
                    for option in asked.get("options", ())
                ],
            )
            for asked in tool_input["questions"]
        ]
        given = await self._link.ask(c.Questions(questions=questions), c.Answers)
        return Decision(updated_input={**tool_input, "answers": given.answers})

    async def _review_plan(self, plan: str) -> Decision:
        approval = await self._link.ask(c.PlanReview(plan=plan), c.Approval)
        if not approval.approved:
            return Decision(refusal=approval.feedback)
        if self._next_phase and self._next_phase.follows_approval:
            await self._advance()
        if self._phase.permission_mode != "plan":
            return Decision(next_mode=self._phase.permission_mode)
        self._approved_plan = plan
        return Decision(end_turn=True)
