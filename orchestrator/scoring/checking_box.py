"""The checking box: a fresh one, with no way to the model, where tests and commands run."""

from __future__ import annotations

import asyncio
import secrets
import shlex
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath
from typing import TypeVar

from orchestrator import bundles
from orchestrator.config.benchmark import Task
from orchestrator.engines.base import MAX_EXPORT_BYTES, Box, Engine
from orchestrator.engines.transfer import download_base, upload, upload_start
from orchestrator.errors import ConfigError, EngineError
from orchestrator.gateway.egress import Egress
from orchestrator.scoring.papers import paths_named_in
from orchestrator.scoring.solutions import Solution
from orchestrator.store.details import CommandResult
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.starts import StoredStart, read_start, store_start
from sandbox import contract as c
from sandbox.contract import checks as m
from sandbox.link import Channel, Link, LinkError

__all__ = ["CheckingBox", "describe_failure", "open_checking_box", "start_entrypoint"]

SETUP_SECONDS = 1800

_LAYOUT = c.Layout()
_Answer = TypeVar("_Answer", bound=c.Message)


def describe_failure(ran: CommandResult) -> str:
    end = "ran out of time" if ran.exit_code is None else f"exited with {ran.exit_code}"
    return f"`{ran.command}` {end}:\n{ran.output[-2000:]}".strip().removesuffix(":")


async def start_entrypoint(link: Link, task: Task, engine: Engine) -> str | None:
    """Start the image's ENTRYPOINT if this is a Harbor task, and return what went wrong."""
    if not (task.evaluation.verifier and engine.entrypoint):
        return None
    ran = await link.ask(engine.entrypoint, m.CommandReport)
    if ran.exit_code == 0:
        return None
    end = (
        "never passed its HEALTHCHECK" if ran.exit_code is None else f"exited with {ran.exit_code}"
    )
    return f"The image's ENTRYPOINT {end}.\n{ran.output[-2000:]}".strip()


class CheckingBox:
    """A checking box. `load` or `lay` puts work into it."""

    def __init__(self, box: Box, link: Link, egress: Egress, task: Task, engine: Engine) -> None:
        self.egress = egress
        self.workdir = engine.workdir
        self.box = box
        self._engine = engine
        self._link = link
        self._task = task
        self._start = StoredStart(None, "")

    async def load(self, folder: RunFolder) -> m.Change:
        """Restore what a run's Worker left, and find the work in it."""
        await self.restore_work(folder)
        with tempfile.NamedTemporaryFile() as scratch:
            base = {PurePosixPath(_LAYOUT.base_pack): folder.base_pack}
            await self.upload(await asyncio.to_thread(bundles.pack, base, Path(scratch.name)))
        request = m.FindChange(
            self._start.base_tree,
            named=sorted(paths_named_in(self._task)),
            old_branch_trees=[*self._start.branch_trees],
        )
        change = await self._link.ask(request, m.Change)
        await self._move_to_workdir()
        return change

    async def load_start(self, folder: RunFolder, *, only_tracked: bool = False) -> None:
        """Restore what a run's Worker began with: the repository, after the workflow's set-up."""
        start = read_start(folder)
        await self.start_as_a_worker(start.archive)
        pack = PurePosixPath(".git/objects/pack/pack-base.pack")
        with tempfile.NamedTemporaryFile() as scratch:
            base = {PurePosixPath(_LAYOUT.workspace, pack): folder.base_pack}
            await self.upload(await asyncio.to_thread(bundles.pack, base, Path(scratch.name)))
        steps = [
            'cd "$(git rev-parse --show-toplevel)"',
            f"git index-pack {pack}",
            f"git read-tree --reset -u {shlex.quote(start.base_tree)}",
            "(git diff --cached --quiet || git commit --no-verify --message='Set-up')",
            *(["git clean -ffdx"] if only_tracked else []),
        ]
        if (ran := await self.run(" && ".join(steps))).exit_code != 0:
            raise EngineError(f"The run's start could not be restored.\n{ran.output[-2000:]}")
        await self._link.ask(m.FinishSolution(base_tree=start.base_tree), c.Done)
        await self._move_to_workdir()

    async def restore_work(self, folder: RunFolder) -> None:
        """Make the work folder what a run's Worker left."""
        self._start = read_start(folder)
        await upload_start(self._link, self._start.archive, self._task)
        await upload(self._link, folder.work_archive, c.STORED_WORK_CHANNEL)
        await self._link.ask(m.RestoreWork(), c.Done)

    async def lay(self, solution: Solution) -> None:
        """Make the workspace that a Worker would start from, and put a solution into it.

        Raises:
            ConfigError: If its patch does not apply.
        """
        await self.start_as_a_worker(solution.start)
        if solution.replaces_all and not self.workdir:  # No checkout holds the image's files.
            await self._delete_tracked_files()
        if solution.deleted:
            await self._link.ask(m.DeleteFiles(paths=list(solution.deleted)), c.Done)
        for layer in solution.layers:
            await self.upload(layer)
        if solution.patch:
            applied = await self._link.ask(m.ApplyPatch(patch=solution.patch), m.CommandReport)
            if applied.exit_code:
                raise ConfigError(f"The patch does not apply. {applied.output}")
        await self._link.ask(m.FinishSolution(base_tree=self._start.base_tree), c.Done)
        await self._move_to_workdir()

    async def start_as_a_worker(self, start: Path | None) -> None:
        """Make the box that a Worker would start in."""
        await upload_start(self._link, start, self._task)
        if problem := await start_entrypoint(self._link, self._task, self._engine):
            raise ConfigError(problem)
        prepared = await self._link.ask(c.Prepare(setup=[], workdir=self.workdir), c.Prepared)
        self._start = StoredStart(start, prepared.base_tree)

    async def _delete_tracked_files(self) -> None:
        """Empty the workspace, but for the dependencies that the image put there."""
        await self.run(
            'cd "$(git rev-parse --show-toplevel)" && git ls-files -z | xargs -0 rm -rf --'
        )

    async def _move_to_workdir(self) -> None:
        if self.workdir:
            await self._link.ask(m.MoveWork(workdir=self.workdir), c.Done)

    async def save(self, folder: RunFolder) -> None:
        """Store what was laid as a Worker's work is stored. That ends the box."""
        await download_base(self._link, folder.base_pack)
        await asyncio.to_thread(store_start, folder, self._start)
        await self._link.ask(c.Gather(max_bytes=MAX_EXPORT_BYTES), c.Gathered)
        await self.export_work(folder.work_archive)

    async def export_work(self, archive: Path) -> None:
        """Write the work folder to an archive. That ends the box."""
        await self.box.stop()
        await self.box.export(_LAYOUT.work, archive)

    async def ran_out_of_memory(self) -> bool:
        """Tell whether any process was killed for its memory. That ends the box."""
        return (await self.box.stop()).out_of_memory

    async def upload(self, archive: Path) -> None:
        await upload(self._link, archive)

    async def read(self, paths: Sequence[str]) -> dict[str, str]:
        """Return the text of those files of the change that are small enough."""
        if not paths:
            return {}
        return (await self._link.ask(m.ReadFiles(paths=list(paths)), m.Texts)).by_path

    async def run(self, command: str, timeout_seconds: float = SETUP_SECONDS) -> CommandResult:
        order = m.RunCommand(command=command, timeout_seconds=timeout_seconds)
        report = await self._link.ask(order, m.CommandReport)
        return CommandResult(command=command, exit_code=report.exit_code, output=report.output)

    async def python(self, source: str, argument: str, files: list[str]) -> m.CommandReport:
        """Run a script with the task's Python. It gets `argument`, then the files' full paths."""
        order = m.RunPython(source=source, argument=argument, files=files)
        return await self._link.ask(order, m.CommandReport)

    async def set_up(self, commands: Sequence[str]) -> list[CommandResult]:
        """Run commands up to the first that fails."""
        results: list[CommandResult] = []
        for command in commands:
            results.append(await self.run(command))
            if results[-1].exit_code != 0:
                break
        return results

    async def ask(self, request: c.Message, answer: type[_Answer]) -> _Answer:
        """Send the harness a request of a check's own."""
        return await self._link.ask(request, answer)

    def open(self, name: str) -> Channel:
        """Open a channel to the harness."""
        return self._link.open(name)

    async def end_processes(self) -> None:
        """End whatever a check left running."""
        await self._link.ask(c.Stop(), c.Done)


@asynccontextmanager
async def open_checking_box(
    engine: Engine,
    task: Task,
    run_id: str | None = None,
    snapshot: str | None = None,
    beside: Box | None = None,
) -> AsyncIterator[CheckingBox]:
    """Start a checking box with the task's network. With a run's id, it has that run's paths.

    `snapshot` and `beside` are as in `Engine.box`.
    """
    egress = Egress(task.sandbox, confined=engine.kind == "isolated")

    async def answer(message: c.Message) -> c.Message:
        raise ValueError("a checking box has nothing to ask")

    async def serve(name: str, channel: Channel) -> None:
        if name == c.EGRESS_CHANNEL:
            await egress.serve(channel)

    async with engine.box(run_id or f"check-{secrets.token_hex(6)}", snapshot, beside) as box:
        try:
            async with Link(box.wire, answer, serve, host=True) as link:
                await egress.open(link)
                yield CheckingBox(box, link, egress, task, engine)
        except LinkError as error:
            stderr = (await box.stop()).stderr
            raise EngineError(f"The checks were cut off: {error}\n{stderr}".strip()) from error
    if egress.stalled:  # That can fail a test which the work would pass.
        raise EngineError(
            "The checks were disturbed: bench was paused while they used the network."
        )
