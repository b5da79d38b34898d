"""Takes the Worker through a workflow's phases, and relays its questions to the Developer."""

from __future__ import annotations

import asyncio
import difflib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandbox import contract as c
from sandbox.contract.parts import ModelUnknown, PartsChecked
from sandbox.link import Link
from sandbox.parts.check import check_parts
from sandbox.parts.hooks import failure_in
from sandbox.prompts import as_known_command, command_of, render, shell_lines
from sandbox.recorder import Recorder
from sandbox.sdk_import import load_sdk_worker
from sandbox.settings_check import knows_model, settings_problem
from sandbox.worker import (
    Decision,
    Launch,
    TurnResult,
    Worker,
    WorkerDiedError,
    is_read_only,
)
from sandbox.worker_cli import CliWorker

__all__ = ["PhaseRunner"]

_EDITING_TOOLS = ("Edit", "NotebookEdit", "Write")
_LOAD_REPORT_SECONDS = 5
_SESSION_COMMANDS = {"clear", "compact"}
"""These commands succeed without any request to the model."""


class _StopPhasesError(Exception):
    def __init__(self, finished: c.Finished) -> None:
        self.finished = finished


class PhaseRunner:
    """Runs the phases of one `Work` message, and listens to the Worker while they run."""

    _worker: Worker

    def __init__(self, work: c.Work, launch: Launch, recorder: Recorder, link: Link) -> None:
        self._work = work
        self._launch = launch
        self._link = link
        self._recorder = recorder
        self._results: list[dict[str, Any]] = []
        self._reached_model = False
        self._bypassing_for_shell_lines = False
        self._index = -1
        self._mode = "default"
        self._approved_plan: str | None = None
        self._init: asyncio.Future[dict[str, Any]] = asyncio.Future()
        self._parts_checked = asyncio.Event()
        self._hook_reports: list[asyncio.Task[c.Done]] = []
        self._failure: asyncio.Future[None] = asyncio.Future()

    async def run(self) -> c.Finished:
        phases = asyncio.create_task(self._run_to_the_end())
        checking = asyncio.create_task(self._check_parts())
        try:
            under_way: set[asyncio.Future[Any]] = {phases, checking, self._failure}
            while phases in under_way:
                done, under_way = await asyncio.wait(under_way, return_when=asyncio.FIRST_COMPLETED)
                for each in done:
                    each.result()  # A run must not go on unchecked, or after a failure of ours.
            await asyncio.gather(*self._hook_reports)
            return phases.result()
        finally:
            phases.cancel()
            checking.cancel()

    async def wait_until_loaded(self) -> None:
        """Hold back a model request until the parts are checked. In a dry run, never return."""
        # A hook may ask the model before Claude Code says anything.
        await asyncio.wait([self._init], timeout=_LOAD_REPORT_SECONDS)
        if self._work.dry:
            await asyncio.Event().wait()
        if self._init.done():
            await self._parts_checked.wait()

    async def _check_parts(self) -> None:
        """Tell the host what became of each declared part. The host decides what follows."""
        init = await asyncio.shield(self._init)
        with suppress(WorkerDiedError):  # The turn that is under way reports this.
            if parts := await check_parts(self._worker, self._launch, init, trial=self._work.dry):
                await self._link.ask(PartsChecked(parts=parts), c.Done)
            self._parts_checked.set()

    async def _run_to_the_end(self) -> c.Finished:
        try:
            await self._run_phases()
        except _StopPhasesError as ended:
            return ended.finished
        except WorkerDiedError as error:
            return c.Finished(reason="crashed", detail=str(error))
        return c.Finished(reason="completed", reached_model=self._reached_model)

    @property
    def _phase(self) -> c.Phase:
        return self._work.phases[self._index]

    @property
    def _next_phase(self) -> c.Phase | None:
        return next(iter(self._work.phases[self._index + 1 :]), None)

    async def _run_phases(self) -> None:
        commands = await self._start_worker()
        await self._check_settings()
        if self._work.dry:
            await self._wait_for_parts_check()
        self._verify_commands(commands)
        if self._work.dry:
            return
        result = ""
        while phase := self._next_phase:
            if self._index >= 0 and not phase.continue_session:
                await self._worker.close()
                await self._start_worker()
            await self._start_next_phase()
            await self._set_mode(phase.permission_mode)
            prompt = render(phase.prompt, self._work.task, result)
            if self._work.task_is_command and prompt.lstrip().startswith(self._work.task):
                prompt = as_known_command(prompt, commands)
            result = await self._converse(prompt)
        await self._worker.close()

    async def _check_settings(self) -> None:
        work = self._work
        if problem := await settings_problem(self._worker, work):
            raise _StopPhasesError(c.Finished(reason="setup_error", detail=problem))
        if work.dry and work.claude_code and not await knows_model(self._worker, work.model):
            await self._link.ask(ModelUnknown(), c.Done)

    async def _wait_for_parts_check(self) -> None:
        """Send a prompt, since Claude Code tells what it loaded only once it has one."""
        turn = asyncio.create_task(self._worker.turn("Wait."))
        checked = asyncio.create_task(self._parts_checked.wait())
        await asyncio.wait([turn, checked], return_when=asyncio.FIRST_COMPLETED)
        if turn.done():  # Claude Code died, or a hook blocked the prompt.
            turn.result()
        if self._init.done():
            await checked
        turn.cancel()
        checked.cancel()

    async def _start_worker(self) -> set[str]:
        """Start Claude Code, and return the names of its slash commands."""
        kind = load_sdk_worker() if self._work.mode == "sdk" else CliWorker
        self._worker = kind(self._launch, self)
        commands = await self._worker.start()
        return {name for each in commands for name in (each["name"], *each.get("aliases", ()))}

    async def _set_mode(self, mode: c.PermissionMode) -> None:
        await self._worker.set_mode(mode)
        self._mode = mode

    def _verify_commands(self, known: set[str]) -> None:
        # Claude Code would send an unknown command to the model and report success.
        for phase in self._work.phases:
            command = command_of(phase.prompt.lstrip())
            if command and command not in known:
                similar = [name for name in sorted(known) if name.endswith(f":{command}")]
                similar += difflib.get_close_matches(command, known, n=1, cutoff=0.7)
                hint = (
                    f"Did you mean /{similar[0]}?" if similar else "Is its plugin under `plugins`?"
                )
                detail = f"Phase `{phase.name}` uses /{command}, which does not exist. {hint}"
                raise _StopPhasesError(c.Finished(reason="setup_error", detail=detail))

    async def _start_next_phase(self) -> None:
        self._index += 1
        self._approved_plan = None
        self._recorder.phase = self._phase.name
        await self._link.ask(c.PhaseStarted(name=self._phase.name), c.Done)

    async def _converse(self, prompt: str) -> str:
        """Talk until the Developer has nothing to add, and return the phase's result."""
        while True:
            await self._link.ask(c.Prompted(text=prompt, command=command_of(prompt)), c.Done)
            self._recorder.record({"type": "user", "message": {"role": "user", "content": prompt}})
            edits = self._count_edits()
            await self._approve_shell_lines(command_of(prompt))
            self._results = []
            await self._worker.turn(prompt)
            result = TurnResult.of(self._results)
            self._require_success(result, prompt)
            if self._approved_plan is not None:
                return self._approved_plan
            ended = c.TurnEnded(text=result.text, edited=self._count_edits() > edits)
            reply = await self._link.ask(ended, c.Reply)
            if reply.text is None:
                return result.text
            prompt = reply.text

    async def _approve_shell_lines(self, command: str | None) -> None:
        """Get approval for a slash command's shell lines. Claude Code would fail without asking."""
        if command and self._mode in ("default", "acceptEdits"):
            folders = [*map(Path, self._launch.plugins), self._launch.cwd / ".claude"]
            if lines := shell_lines(command, [*folders, Path.home() / ".claude"]):
                request = c.ToolRequest(name="Bash", summary="\n".join(lines)[:2000])
                if (await self._link.ask(request, c.Approval)).approved:
                    self._bypassing_for_shell_lines = True
                    await self._set_mode("bypassPermissions")

    def stop_reason_after_plan(self) -> str | None:
        # An interrupt would end the turn too, but tell the model that its plan was rejected.
        return None if self._approved_plan is None else "The next step follows."

    def _count_edits(self) -> int:
        return sum(self._recorder.tool_counts[tool] for tool in _EDITING_TOOLS)

    def _require_success(self, result: TurnResult, prompt: str) -> None:
        self._reached_model |= result.reached_model and command_of(prompt) not in _SESSION_COMMANDS
        if result.failed:
            # If the model service was to blame, the gateway knows, and the host overrules this.
            raise _StopPhasesError(c.Finished(reason="crashed", detail=result.text))
        if not result.reached_model and command_of(prompt) not in _SESSION_COMMANDS:
            detail = f"Phase `{self._phase.name}` ended before it reached the model: {result.text}"
            # The Worker's own files may be the cause. The host knows if no Worker has run yet.
            forbidden = "permission check failed" in result.text
            raise _StopPhasesError(
                c.Finished(reason="setup_error" if forbidden else "crashed", detail=detail)
            )

    def on_message(self, message: dict[str, Any]) -> None:
        self._recorder.record(message)
        if message["type"] == "result":
            self._results.append(message)
        elif message["type"] == "system":
            self._mode = message.get("permissionMode") or self._mode
            if message["subtype"] == "init":
                self._on_init(message)
            elif message["subtype"] == "hook_response":
                self._on_hook_response(message)

    def _on_init(self, init: dict[str, Any]) -> None:
        if self._bypassing_for_shell_lines:  # The command's shell lines have run by now.
            self._bypassing_for_shell_lines = False
            self._restoring = asyncio.create_task(self._set_mode(self._phase.permission_mode))
        if not self._init.done():
            self._init.set_result(init)

    def _on_hook_response(self, response: dict[str, Any]) -> None:
        if not self._work.dry and (failure := failure_in(response)):
            self._hook_reports.append(asyncio.create_task(self._link.ask(failure, c.Done)))

    async def decide(self, tool: str, tool_input: dict[str, Any]) -> Decision:
        try:
            return await self._decide(tool, tool_input)
        except WorkerDiedError:
            raise  # The turn that is under way reports this.
        except Exception as error:
            # Claude Code would take this for the tool's own error, and go on.
            if not self._failure.done():
                self._failure.set_exception(error)
            raise

    async def _decide(self, tool: str, tool_input: dict[str, Any]) -> Decision:
        if tool == "AskUserQuestion":
            return await self._ask_questions(tool_input)
        if tool == "ExitPlanMode":
            return await self._review_plan(tool_input.get("plan", ""))
        if self._mode == "plan" and not await is_read_only(tool, self._worker.mcp_servers):
            # Plan mode blocks nothing by itself: it asks, and a yes writes the file.
            return Decision(refusal="Nothing may be changed until the plan is approved.")
        request = c.ToolRequest(
            name=tool, summary=json.dumps(tool_input, ensure_ascii=False)[:2000]
        )
        approval = await self._link.ask(request, c.Approval)
        return Decision(refusal=None if approval.approved else approval.feedback)

    async def _ask_questions(self, tool_input: dict[str, Any]) -> Decision:
        questions = [
            c.Question(
                text=asked["question"],
                several=bool(asked.get("multiSelect")),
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
            await self._start_next_phase()
        if self._phase.permission_mode != "plan":
            return Decision(next_mode=self._phase.permission_mode)
        self._approved_plan = plan
        return Decision()
