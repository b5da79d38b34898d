"""The Worker's part of a run, seen from the host: one box from its start to its archive."""

from __future__ import annotations

import asyncio
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.agents.developer import RulesDeveloper
from orchestrator.batch.plan import Cell
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines import transfer
from orchestrator.engines.base import Box, Engine
from orchestrator.errors import CredentialError, EngineError, StorageError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstream import Caller
from orchestrator.store.records import UNSCORED_REASONS, Metrics, Reason
from orchestrator.store.run_folder import RunFolder
from sandbox import contract as c
from sandbox.link import Channel, Link, LinkError

__all__ = ["End", "Session"]

START_SECONDS = 300
WIND_UP_SECONDS = 120
MAX_WORK_BYTES = 4 << 30

_LAYOUT = c.Layout()


class End(NamedTuple):
    reason: Reason
    detail: str = ""


class Session:
    """Sends the Worker its order, serves it the model and the Developer, and holds its limits."""

    def __init__(
        self,
        benchmark: Benchmark,
        cell: Cell,
        folder: RunFolder,
        gateway: Gateway,
        caller: Caller,
    ) -> None:
        self.ledger = Ledger(folder.ledger)
        self._cell = cell
        self._settings = settings = cell.workflow.settings
        self._folder = folder
        self._web_tools = cell.task.sandbox.network == "full"
        limits = Limits(
            settings.max_turns, settings.max_budget_usd, settings.max_tokens, self._web_tools
        )
        self._relay = Relay(gateway, self.ledger, limits, caller)
        self._developer = RulesDeveloper(benchmark.developer, folder.decisions)
        self._deadline = asyncio.timeout(None)
        self._prompts = 0
        self._began: float | None = None
        self._ended: float | None = None

    @property
    def phase(self) -> str:
        return self._relay.phase

    def metrics(self) -> Metrics:
        """Return the metrics so far. None of them comes from a file that the Worker could edit."""
        ledger, now = self.ledger, time.monotonic()
        return Metrics(
            total_runtime_ms=round(((self._ended or now) - self._began) * 1000)
            if self._began
            else 0,
            total_tokens=ledger.tokens,
            total_cost_usd=ledger.cost_usd,
            turn_count=ledger.turns,
            prompt_count=self._prompts,
            tokens_by_agent=ledger.tokens_by_agent,
            tokens_by_phase=ledger.tokens_by_phase,
            tokens_by_model=ledger.tokens_by_model,
            tokens_by_kind=ledger.tokens_by_kind,
            tool_counts=ledger.tool_counts,
            exact=ledger.exact,
        )

    async def run(self, engine: Engine) -> End:
        """Run the Worker, stop it, and save what it left, however it ended."""
        lost = False
        async with self._relay, engine.box(self._folder.path.name) as box:
            try:
                async with Link(box.wire, self._answer, self._serve, host=True) as link:
                    end = await self._drive(link)
                    end = await self._wind_up(link, end)
            except LinkError as error:
                end, lost = End("infrastructure", f"The harness failed: {error}"), True
            finally:
                self._ended = self._ended or time.monotonic()
                ending = await box.stop()
                await self._save(box)
        if lost:
            end = End(end.reason, f"{end.detail}\n{ending.stderr}".strip())
        return self._blame(end, out_of_memory=ending.out_of_memory, lost=lost)

    def _blame(self, end: End, *, out_of_memory: bool, lost: bool) -> End:
        """Overrule an ending that looks like the workflow's and is not, or the other way round."""
        if fault := self._relay.faults.standing:
            return End("infrastructure", fault.text)
        if out_of_memory and (lost or end.reason in ("crashed", "setup_error")):
            if self.ledger.turns:
                return End("memory", "The container ran out of memory.")
            return End("setup_error", "Memory ran out at the start. Raise `sandbox.memory`.")
        if end.reason == "crashed" and not self.ledger.turns:
            return End("setup_error", end.detail)
        return end

    async def _drive(self, link: Link) -> End:
        for archive in self._cell.archives:
            await transfer.upload(link, archive)
        prepared = await link.ask(c.Prepare(setup=self._cell.workflow.setup), c.Prepared)
        if prepared.problem:
            return End("setup_error", prepared.problem)
        await transfer.download_base(link, self._folder.base_pack)
        self._folder.base_tree.write_text(prepared.base_tree)
        work = asyncio.create_task(link.ask(self._order(), c.Finished))
        try:
            async with self._deadline:
                self._allow(START_SECONDS)
                ends: list[asyncio.Future[Any]] = [work, self._relay.halted]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            if not self._began:
                raise EngineError(f"Claude Code did not start in {START_SECONDS} s.") from None
            end = End(
                "timeout", f"The run reached its limit of {self._settings.timeout_seconds:g} s."
            )
        else:
            halted = self._relay.halted.done()
            end = self._halted_end() if halted else End(work.result().reason, work.result().detail)
        finally:
            self._ended = time.monotonic()
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        return end

    async def _wind_up(self, link: Link, end: End) -> End:
        # Without this the engine still stops the box, and exports what lies in its volumes.
        with suppress(LinkError, TimeoutError):
            async with asyncio.timeout(WIND_UP_SECONDS):
                await link.ask(c.Stop(), c.Done)
                gathered = await link.ask(c.Gather(max_bytes=MAX_WORK_BYTES), c.Gathered)
            if gathered.dropped and end.reason not in UNSCORED_REASONS:
                excess = f"The run left over {MAX_WORK_BYTES >> 30} GiB"
                return End("output_limit", f"{excess}. Dropped: {', '.join(gathered.dropped)}")
        return end

    def _halted_end(self) -> End:
        reason, detail = self._relay.halted.result()
        if reason == "credential":
            raise CredentialError(detail)
        if reason == "ledger":
            raise StorageError(detail)
        return End(reason, detail)

    def _order(self) -> c.Work:
        return c.Work(
            task=self._cell.task.prompt,
            phases=self._cell.workflow.phases,
            model=self._settings.model,
            placeholders=dict(self._relay.placeholder.variables),
            plugins=self._cell.plugins,
            mcp_servers=self._cell.workflow.mcp_servers,
            allowed_tools=self._settings.allowed_tools,
            web_tools=self._web_tools,
        )

    def _allow(self, seconds: float) -> None:
        self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _answer(self, message: c.Message) -> c.Message:
        match message:
            case c.PhaseStarted():
                self._relay.phase = self._developer.phase = message.name
                if self._began is None:
                    self._began = time.monotonic()
                    self._allow(self._settings.timeout_seconds)
                return c.Done()
            case c.Prompted():
                self._prompts += 1
                return c.Done()
        return self._developer.answer(message)

    async def _serve(self, name: str, channel: Channel) -> None:
        if name == c.MODEL_CHANNEL:
            await self._relay.serve(channel)

    async def _save(self, box: Box) -> None:
        wanted = {
            f"{_LAYOUT.out}/transcript.jsonl": self._folder.transcript,
            f"{_LAYOUT.out}/metrics.json": self._folder.harness_metrics,
        }
        with tempfile.NamedTemporaryFile(dir=self._folder.path) as out:
            await box.export(_LAYOUT.out, Path(out.name))
            await asyncio.to_thread(transfer.copy_members, Path(out.name), wanted)
        await box.export(_LAYOUT.work, self._folder.work_archive)
