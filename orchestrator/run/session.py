"""The Worker's part of a run, seen from the host: one box from its start to its export."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator.agents.claude import Agent
from orchestrator.agents.developer import Developer
from orchestrator.config.schema import DeveloperSettings
from orchestrator.engines.base import Box
from orchestrator.errors import EngineError
from orchestrator.gateway.activity import TEXT_CHARACTERS, Activity
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits, StopRequest
from orchestrator.gateway.relay import QUIET_SECONDS, Relay
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.interrupts import uncancellable
from orchestrator.run import launch
from orchestrator.run.cell import Cell
from orchestrator.run.first_reply import FirstReplyWatch
from orchestrator.run.outputs import gather_work, save_outputs, save_start
from orchestrator.run.parts import PartsWatch
from orchestrator.run.tally import Tally, with_ledger_totals
from orchestrator.run.termination import (
    MAX_WORK_BYTES,
    Observations,
    Termination,
    decide_termination,
    is_bug,
)
from orchestrator.scoring.harbor import check_live_servers
from orchestrator.store.lines import append_line
from orchestrator.store.records import Metrics
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import Event, clip
from sandbox import contract as c
from sandbox.contract.checks import EndWorker, Servers
from sandbox.contract.parts import HookFailed, PartsChecked
from sandbox.link import Channel, Link, LinkError
from sandbox.pauses import now, paused_since

__all__ = ["Session"]

STOP_SECONDS = 120
GATHER_SECONDS = 1800

log = get_logger(__name__)


class Session:
    """One attempt in one box: starts the Worker, serves its requests and enforces its limits.

    The session writes what it sees into `observed`. It leaves the verdict to `decide_termination`.
    """

    _link: Link

    def __init__(
        self,
        cell: Cell,
        developer: DeveloperSettings,
        folder: RunFolder,
        gateway: Gateway,
        caller: Caller,
    ) -> None:
        self.ledger = Ledger(folder.ledger)
        self.egress = launch.egress_for(cell)
        self.parts = PartsWatch(cell)
        self.observed = Observations(
            memory_limit=cell.task.sandbox.memory,
            work_dies_with_box=bool(cell.engine.workdir) and not cell.task.evaluation.verifier,
        )
        self._cell = cell
        self._folder = folder
        self._tally = Tally()
        self._pending_command: str | None = None
        self._pending_answers: set[asyncio.Task[c.Message]] = set()
        limits, clock = _worker_limits(cell), self._tally.clock
        max_repeats = cell.workflow.settings.max_repeats
        self._activity = Activity(self._record_event, self._workspace_digest, max_repeats)
        self._relay = Relay(gateway, self.ledger, limits, caller, clock, self._activity)
        self._relay.blames_workflow = self._blames_workflow
        self._first_reply = FirstReplyWatch(self._relay.halt)
        agent = Agent(
            gateway,
            developer.model,
            replace(caller, agent="developer"),
            self.ledger,
            Limits(needs_prices=limits.needs_prices),
            clock,
        )
        self._developer = Developer(developer, cell.task, agent, folder.decisions)

    async def run(self, save: Callable[[Termination], None]) -> None:
        """Run the Worker, stop it, and export what it left, however it ended.

        If finished work cannot be exported, its box is kept for `Engine.reopen`.

        Args:
            save: Stores a termination. It is called as soon as there is work to score, so that a
                kill during the export does not have that work paid for again.
        """
        seen = self.observed
        async with (
            self._relay,
            self._finishing_answers(),
            self._cell.engine.box(self._folder.path.name) as box,
        ):
            log.debug("box_started")
            try:
                async with Link(box.wire, self._answer, self._serve, host=True) as self._link:
                    await self._run_worker_or_note_bug(box)
                    await uncancellable(self._collect_work(save))
            except LinkError as error:
                log.debug("link_failed", exc_info=True)
                seen.link_error = str(error)
            finally:
                self._tally.clock.stop()
                keep = seen.saved is not None and seen.saved.scored
                seen.box = await uncancellable(
                    save_outputs(box, self._cell, self._folder, keep=keep)
                )
                log.debug("outputs_saved", out_of_memory=seen.box.out_of_memory)
        self._observe_services()

    @property
    def phase(self) -> str:
        return self._relay.phase

    def termination(self) -> Termination:
        """Return how the attempt ended, going by what has been observed so far."""
        self.observed.turns, self.observed.tokens = self.ledger.turns, self.ledger.tokens
        self.observed.gateway_asked = self._relay.was_asked
        return decide_termination(self.observed)

    def notes(self, termination: Termination) -> list[str]:
        """Return the remarks that a reader of this attempt's result should see."""
        notes = [*self._developer.notes.values(), *termination.notes, self.egress.advice]
        notes += self.parts.notes()
        return [note for note in (*notes, *self.ledger.notes) if note]

    def metrics(self) -> Metrics:
        metrics = with_ledger_totals(self._tally.metrics(), self.ledger)
        metrics.tool_errors = dict(self._activity.tool_errors)
        metrics.skills = dict(self._activity.skills)
        metrics.subagents = dict(self._relay.subagents)
        return metrics

    async def _run_worker_or_note_bug(self, box: Box) -> None:
        """Run the Worker. A bug ends it, and its work so far is collected all the same."""
        try:
            await self._run_worker()
            await self._test_live_servers(box)
        except Exception as error:
            if not is_bug(error):
                raise
            log.debug("worker_cut_short", exc_info=True)
            self.observed.error = error

    async def _run_worker(self) -> None:
        """Set the box up, then wait until the Worker ends, is halted or runs out of time."""
        seen = self.observed
        prepared = await launch.set_up(self._link, self._cell, self.egress)
        log.debug("box_set_up", problem=prepared.problem)
        if prepared.problem:
            seen.setup_problem = prepared.problem
            return
        await save_start(self._link, self._cell, prepared, self._folder)
        order = launch.work_order(self._cell, self._relay.upstream, self._relay.placeholder)
        began = now()
        self._link.stalled = False  # A large repository keeps the harness silent during set-up.
        worker = asyncio.create_task(self._link.ask(order, c.Finished))
        timer = asyncio.create_task(self._wait_for_time_limit())
        try:
            events: list[asyncio.Future[Any]] = [worker, timer, self._relay.halted]
            await asyncio.wait(events, return_when=asyncio.FIRST_COMPLETED)
            if self._relay.halted.done():
                halt = self._relay.halted.result()
                halt.raise_if_fatal()
                seen.halt = halt
            elif worker.done():
                seen.finished = worker.result()
            else:
                seen.time_limit = timer.result()
        finally:
            self._tally.clock.stop()
            seen.paused_seconds = paused_since(began)
            worker.cancel()
            timer.cancel()
            await asyncio.gather(worker, timer, return_exceptions=True)

    async def _test_live_servers(self, box: Box) -> None:
        """Run a Harbor task's tests now if they may need a server, which ends with the box."""
        cell = self._cell
        self._observe_services()
        if not (cell.task.evaluation.verifier and self.termination().scored):
            return
        async with asyncio.timeout(STOP_SECONDS):
            servers = await self._link.ask(EndWorker(), Servers)
        if servers.ports or servers.socket_files:
            await check_live_servers(cell.scoring_plan, cell.engine, box, servers, self._folder)

    async def _wait_for_time_limit(self) -> str:
        """Sleep until the run has taken too long or been idle too long, and say which."""
        settings, clock = self._cell.workflow.settings, self._tally.clock
        limit, idle_limit = settings.timeout_seconds, settings.idle_timeout_seconds
        start_deadline = now() + launch.START_SECONDS
        while not clock.started:
            if now() > start_deadline:
                raise EngineError(f"Claude Code did not start in {launch.START_SECONDS} s.")
            await asyncio.sleep(0.2)
        while (remaining := limit - clock.elapsed) > 0:
            idle = now() - max(self._relay.last_active, self._tally.last_active)
            if idle >= idle_limit:
                return f"The Worker was idle for its limit of {idle_limit:g} s."
            await asyncio.sleep(max(0.05, min(remaining, idle_limit - idle)))
        return f"The run reached its limit of {limit:g} s."

    async def _collect_work(self, save: Callable[[Termination], None]) -> None:
        """Stop the Worker's processes, and have the harness gather its work for export."""
        seen = self.observed
        self._observe_services()
        log.debug("worker_ended", turns=self.ledger.turns, tokens=self.ledger.tokens)
        self._checkpoint(save)
        try:
            async with asyncio.timeout(STOP_SECONDS):
                await self._link.ask(c.Stop(), c.Done)
            seen.box_stalled = self._link.stalled
            async with asyncio.timeout(GATHER_SECONDS):
                gathered = await gather_work(self._link, self._cell, MAX_WORK_BYTES)
            seen.dropped_files = tuple(gathered.dropped)
            log.debug("work_gathered", dropped_files=len(seen.dropped_files))
        except Exception as error:
            log.debug("gather_failed", exc_info=True)
            seen.gather_error = repr(error)
            if is_bug(error):
                seen.error = seen.error or error
        seen.link_alive = self._link.alive
        self._checkpoint(save)

    def _checkpoint(self, save: Callable[[Termination], None]) -> None:
        """Save the termination once the work is sure to be scored, and again if that changes."""
        termination, saved = self.termination(), self.observed.saved
        if termination == saved or (saved is None and not termination.certainly_scored):
            return
        self.observed.saved = termination
        try:
            save(termination)
        except Exception:
            # The work must still be gathered. If the fault stays, the last save reports it.
            log.debug("checkpoint_failed", exc_info=True)

    def _observe_services(self) -> None:
        """Write down how well the model and the network were served to the Worker."""
        seen, relay = self.observed, self._relay
        seen.model_fault = relay.faults.unresolved or self._developer.fault
        seen.refusals, seen.last_turn_refused = relay.refusals.total(), relay.last_turn_refused
        seen.network_stalled = self.egress.stalled

    @asynccontextmanager
    async def _finishing_answers(self) -> AsyncIterator[None]:
        """On exit, wait for the Developer's last request: it is paid for, so it must be counted."""
        try:
            yield
            if self._pending_answers:
                await asyncio.wait(self._pending_answers, timeout=QUIET_SECONDS)
        finally:
            for answer in self._pending_answers:
                answer.cancel()
            await asyncio.gather(*self._pending_answers, return_exceptions=True)

    async def _answer(self, message: c.Message) -> c.Message:
        try:
            return await self._handle(message)
        except Exception as error:
            self._relay.fail(error)
            raise

    async def _handle(self, message: c.Message) -> c.Message:
        """Handle one message from the harness."""
        match message:
            case c.PhaseStarted(name=name):
                log.debug("phase_started", phase=name)
                self._relay.phase = name
                self._tally.start_phase(name)
                self._developer.start_phase(name, last=name == self._cell.workflow.phases[-1].name)
                self._record_event(Event(phase=name, agent="bench", kind="phase", text=name))
            case c.Prompted(text=text):
                log.debug("prompt_sent", phase=self.phase, command=message.command)
                self._tally.prompts += 1
                self._pending_command = message.command
                self._developer.record_prompt(text)
                text = clip(text, TEXT_CHARACTERS)
                event = Event(phase=self.phase, agent="developer", kind="prompt", text=text)
                self._record_event(event)
            case PartsChecked():
                if stop := self.parts.on_checked(message):
                    self._relay.halt(stop)
            case HookFailed():
                self.parts.on_hook_failed(message)
            case _:
                with bound_contextvars(phase=self.phase):
                    return await self._ask_developer(message)
        return c.Done()

    def _blames_workflow(self, agent: str, model: str) -> bool:
        """Tell whether a part chose a model that the service lacks, and if so act on that."""
        if not self.parts.chose_model(model):
            return False
        if stop := self.parts.on_unknown_model(agent, model):
            self._relay.halt(stop)
        return True

    async def _ask_developer(self, message: c.Message) -> c.Message:
        log.debug("developer_asked", kind=type(message).__name__)
        with self._tally.developer_answering():
            task = asyncio.create_task(self._developer.answer(message))
            self._pending_answers.add(task)
            task.add_done_callback(self._pending_answers.discard)
            answer = await asyncio.shield(task)
        if fault := self._developer.fault:  # The rest of the run would be paid for in vain.
            self._relay.halt(StopRequest("infrastructure", fault.text))
        return answer

    def _record_event(self, event: Event) -> None:
        # A slash command counts only once the model has responded to it.
        if self._pending_command and event.agent not in ("bench", "developer"):
            self._tally.commands[self._pending_command] += 1
            self._pending_command = None
        if self._cell.task.first_reply_only:
            self._first_reply.on_event(event)
        try:
            append_line(self._folder.events, event)
            whole = event.model_copy(update={"text": event.whole_text or event.text})
            append_line(self._folder.trace, whole)
        except OSError as error:
            self._relay.halt(StopRequest("ledger", f"{self._folder.events}: {error.strerror}."))

    async def _workspace_digest(self) -> str:
        """Return a digest of the Worker's files, by which the loop detector sees progress."""
        with suppress(LinkError):
            return (await self._link.ask(c.Stamp(), c.Stamped)).digest
        return secrets.token_hex()  # Unknown files must never look unchanged.

    async def _serve(self, name: str, channel: Channel) -> None:
        try:
            if name == c.MODEL_CHANNEL:
                await self._relay.serve(channel)
            elif name == c.EGRESS_CHANNEL:
                await self.egress.serve(channel)
        except ConnectionError:
            pass  # The program in the box has hung up.
        except Exception as error:
            self._relay.fail(error)


def _worker_limits(cell: Cell) -> Limits:
    settings = cell.workflow.settings
    budget_set_by_user = "max_budget_usd" in settings.model_fields_set
    return Limits(
        settings.max_turns,
        settings.max_budget_usd,
        settings.max_tokens,
        web_tools=cell.task.sandbox.network == "full",
        needs_prices=budget_set_by_user and bool(settings.max_budget_usd),
    )
