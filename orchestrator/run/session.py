"""The Worker's part of a run, seen from the host: one box from its start to its archive."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

from orchestrator.agents.claude import Agent
from orchestrator.agents.developer import Developer
from orchestrator.config.schema import DeveloperSettings
from orchestrator.engines.base import Ending
from orchestrator.errors import EngineError, StorageError
from orchestrator.gateway.activity import TEXT_CHARACTERS, Activity
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Halt, Limits
from orchestrator.gateway.relay import QUIET_SECONDS, Relay
from orchestrator.gateway.upstream import Caller
from orchestrator.interrupts import to_its_end
from orchestrator.run import launch
from orchestrator.run.cell import Cell
from orchestrator.run.outputs import gather_work, save_outputs, save_start
from orchestrator.run.tally import Tally, ledger_metrics
from orchestrator.store.lines import append_line
from orchestrator.store.records import UNSCORED_REASONS, Metrics, Reason
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import Event, clip
from sandbox import contract as c
from sandbox.link import Channel, Link, LinkError

__all__ = ["End", "Session"]

STOP_SECONDS = 120
GATHER_SECONDS = 1800
MAX_WORK_BYTES = 4 << 30


class End(NamedTuple):
    reason: Reason
    detail: str = ""
    retryable: bool = False
    """Whether this is a failure of ours that another try might not meet."""

    @property
    def stands(self) -> bool:
        """Whether the work is scored whatever the engine has seen. A crash may be its doing."""
        return self.reason not in (*UNSCORED_REASONS, "crashed")


class Session:
    """Sends the Worker its order, serves it the model and the Developer, and holds its limits."""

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
        self._cell = cell
        self._settings = settings = cell.workflow.settings
        self._folder = folder
        self._tally = Tally()
        self._command: str | None = None
        self._notes: list[str] = []
        self._thoughts: set[asyncio.Task[c.Message]] = set()
        limits = Limits(
            settings.max_turns,
            settings.max_budget_usd,
            settings.max_tokens,
            web_tools=cell.task.sandbox.network == "full",
            needs_prices=bool(settings.max_budget_usd)
            and "max_budget_usd" in settings.model_fields_set,
        )
        clock = self._tally.clock
        self._activity = Activity(self._note, self._stamp, settings.max_repeats)
        self._relay = Relay(gateway, self.ledger, limits, caller, clock, self._activity)
        person = replace(caller, agent="developer")
        agent = Agent(
            gateway,
            developer.model,
            person,
            self.ledger,
            Limits(needs_prices=limits.needs_prices),
            clock,
        )
        self._developer = Developer(developer, cell.task, agent, folder.decisions)

    @property
    def phase(self) -> str:
        return self._relay.phase

    @property
    def notes(self) -> list[str]:
        unpriced = ", ".join(sorted(self.ledger.unpriced_models))
        cost = unpriced and f"No price is known for {unpriced}, so the cost is unknown."
        return list(
            filter(None, [*self._developer.notes.values(), *self._notes, self.egress.advice, cost])
        )

    def metrics(self) -> Metrics:
        metrics = ledger_metrics(self._tally.metrics(), self.ledger)
        metrics.tool_errors = dict(self._activity.tool_errors)
        metrics.skills = dict(self._activity.skills)
        metrics.subagents = dict(self._relay.subagents)
        return metrics

    async def run(self, ended: Callable[[End], None]) -> End:
        """Run the Worker, stop it, and save what it left, however it ended.

        If finished work cannot be saved, its box is left for `Engine.reopen`.

        Args:
            ended: Told as soon as the paid part is over and has left work to score, and again
                after the wind-up, which can change that.
        """
        lost = finished = False

        async def wind_up(end: End) -> End:
            nonlocal finished
            if finished := end.stands and not self._fault():
                with suppress(StorageError):  # The work must still be gathered. A later save tells.
                    ended(end)
            if (last := await self._wind_up(end)) != end and finished:
                finished = last.stands
                ended(last)
            return last

        async with (
            self._relay,
            self._thinking(),
            self._cell.engine.box(self._folder.path.name) as box,
        ):
            try:
                async with Link(box.wire, self._answer, self._serve, host=True) as self._link:
                    end = await to_its_end(wind_up(await self._drive()))
                    lost = end.reason == "infrastructure" and not self._link.alive
            except LinkError as error:
                end, lost = End("infrastructure", f"The harness failed: {error}", True), True
            finally:
                self._tally.clock.stop()
                ending = await to_its_end(
                    save_outputs(box, self._cell, self._folder, keep=finished)
                )
        if lost:
            end = end._replace(detail=f"{end.detail}\n{ending.stderr}".strip())
        return self._fault() or self._blame(end, ending, lost=lost)

    @asynccontextmanager
    async def _thinking(self) -> AsyncIterator[None]:
        """Let the Developer's last request end after the Worker has, since it is paid for."""
        try:
            yield
            if self._thoughts:
                await asyncio.wait(self._thoughts, timeout=QUIET_SECONDS)
        finally:
            for thought in self._thoughts:
                thought.cancel()
            await asyncio.gather(*self._thoughts, return_exceptions=True)

    def _fault(self) -> End | None:
        fault = self._relay.faults.standing or self._developer.fault
        return End("infrastructure", fault.text, fault.retryable) if fault else None

    def _blame(self, end: End, ending: Ending, *, lost: bool) -> End:
        """Overrule an ending that looks like the workflow's and is not, or the other way round."""
        unexplained = not ending.survived if lost else end.reason in ("crashed", "setup_error")
        if ending.out_of_memory and unexplained:
            if not self.ledger.turns:
                return End("setup_error", "Memory ran out at the start. Raise `sandbox.memory`.")
            if lost and self._cell.engine.workdir and not self._cell.task.evaluation.verifier:
                problem = "Memory ran out, and the work in `sandbox.workdir` was lost with the box."
                return End("infrastructure", f"{problem} Raise `sandbox.memory`.", True)
            if lost:
                self._notes.append("Plans and any work outside /work could not be collected.")
            return End("memory", "The container ran out of memory.")
        if ending.out_of_memory:
            limit = self._cell.task.sandbox.memory
            self._notes.append(f"A process was killed for passing `sandbox.memory` ({limit}).")
        if end.reason == "crashed" and not self.ledger.turns:
            return End("setup_error", end.detail)
        return end

    async def _drive(self) -> End:
        prepared = await launch.set_up(self._link, self._cell, self.egress)
        if prepared.problem:
            return End("setup_error", prepared.problem)
        await save_start(self._link, self._cell, prepared, self._folder)
        order = launch.work_order(self._cell, self._relay.placeholder)
        work = asyncio.create_task(self._link.ask(order, c.Finished))
        watch = asyncio.create_task(self._watch())
        try:
            ends: list[asyncio.Future[Any]] = [work, watch, self._relay.halted]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._relay.halted.done():
                halt = self._relay.halted.result()
                halt.raise_if_fatal()
                return End(cast(Reason, halt.reason), halt.detail)
            return (
                End(work.result().reason, work.result().detail) if work.done() else watch.result()
            )
        finally:
            self._tally.clock.stop()
            work.cancel()
            watch.cancel()
            await asyncio.gather(work, watch, return_exceptions=True)

    async def _watch(self) -> End:
        """Return when the run has taken too long, or has been idle for too long."""
        limit, idle_limit = self._settings.timeout_seconds, self._settings.idle_timeout_seconds
        clock, start_by = self._tally.clock, time.monotonic() + launch.START_SECONDS
        while not clock.started:
            if time.monotonic() > start_by:
                raise EngineError(f"Claude Code did not start in {launch.START_SECONDS} s.")
            await asyncio.sleep(0.2)
        while (left := limit - clock.elapsed) > 0:
            idle = time.monotonic() - max(self._relay.last_active, self._tally.last_active)
            if idle >= idle_limit:
                return End("timeout", f"The Worker was idle for its limit of {idle_limit:g} s.")
            await asyncio.sleep(max(0.05, min(left, idle_limit - idle)))
        return End("timeout", f"The run reached its limit of {limit:g} s.")

    async def _wind_up(self, end: End) -> End:
        try:
            async with asyncio.timeout(STOP_SECONDS):
                await self._link.ask(c.Stop(), c.Done)
            async with asyncio.timeout(GATHER_SECONDS):
                gathered = await gather_work(self._link, self._cell, MAX_WORK_BYTES)
        except (LinkError, TimeoutError) as error:
            if end.reason in UNSCORED_REASONS:
                return end
            # What is in reach may be a stale or half-made copy.
            return End("infrastructure", f"The work could not be collected: {error!r}", True)
        if gathered.dropped and end.reason not in UNSCORED_REASONS:
            excess = f"The run left over {MAX_WORK_BYTES >> 30} GiB"
            return End("output_limit", f"{excess}. Dropped: {', '.join(gathered.dropped)}")
        return end

    async def _answer(self, message: c.Message) -> c.Message:
        match message:
            case c.PhaseStarted(name=name):
                self._relay.phase = name
                self._tally.begin(name)
                self._developer.begin(name, last=name == self._cell.workflow.phases[-1].name)
                self._note(Event(phase=name, agent="bench", kind="phase", text=name))
            case c.Prompted(text=text):
                self._tally.prompts += 1
                self._command = message.command
                self._developer.overhear(text)
                text = clip(text, TEXT_CHARACTERS)
                self._note(Event(phase=self.phase, agent="developer", kind="prompt", text=text))
            case _:
                with self._tally.answering():
                    self._thoughts.add(
                        thought := asyncio.create_task(self._developer.answer(message))
                    )
                    thought.add_done_callback(self._thoughts.discard)
                    answer = await asyncio.shield(thought)
                if fault := self._developer.fault:  # The rest of the run would be paid for in vain.
                    self._relay.halt(Halt("infrastructure", fault.text))
                return answer
        return c.Done()

    def _note(self, event: Event) -> None:
        if event.agent not in ("bench", "developer") and self._command:
            self._tally.commands[self._command] += 1  # It has reached the model.
            self._command = None
        try:
            append_line(self._folder.events, event)
        except OSError as error:
            self._relay.halt(Halt("ledger", f"{self._folder.events}: {error.strerror}."))

    async def _stamp(self) -> str:
        with suppress(LinkError):
            return (await self._link.ask(c.Stamp(), c.Stamped)).digest
        return secrets.token_hex()

    async def _serve(self, name: str, channel: Channel) -> None:
        if name == c.MODEL_CHANNEL:
            await self._relay.serve(channel)
        elif name == c.EGRESS_CHANNEL:
            await self.egress.serve(channel)
