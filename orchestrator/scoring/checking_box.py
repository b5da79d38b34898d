"""The checking box: a fresh one, with no way to the model, where tests and commands run."""

from __future__ import annotations

import asyncio
import re
import secrets
import tempfile
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.config.hidden_tests import HiddenTests
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Box, Engine
from orchestrator.engines.transfer import download_base, upload
from orchestrator.errors import ConfigError, EngineError, ScoringError
from orchestrator.gateway.egress import Egress
from orchestrator.scoring.outcomes import case_results, share_passed
from orchestrator.scoring.solutions import Solution
from orchestrator.store.details import CommandResult, CriterionDetails
from orchestrator.store.run_folder import RunFolder
from sandbox import contract as c
from sandbox.contract import checks as m
from sandbox.link import Channel, Link, LinkError

__all__ = ["CheckingBox", "describe_failure", "hidden_files", "open_checking_box", "paths_in_box"]

SETUP_SECONDS = 1800

_LAYOUT = c.Layout()
_CLEAR = "GLOBIGNORE=.git; rm -rf -- *"
_FAULT_OF_THE_TESTS = re.compile(
    r"^E +(fixture '\w{1,80}' not found)$|^(async def functions are not natively supported)", re.M
)


def hidden_files(tests: HiddenTests, without: Collection[Path]) -> bundles.Bundle:
    """Return the files of a criterion's hidden tests, at their paths in the checking box."""
    at = _folder(tests)
    if tests.path.is_dir():
        return bundles.collect(tests.path, at, without)
    files = [tests.path, tests.path.with_name("conftest.py")]
    return {at / file.name: file for file in files if file.exists()}


def paths_in_box(tests: HiddenTests) -> list[str]:
    """Return the test files, relative to the checking box's root."""
    return [str(_folder(tests) / name) for name in tests.expected]


def describe_failure(ran: CommandResult) -> str:
    end = "ran out of time" if ran.exit_code is None else f"exited with {ran.exit_code}"
    return f"`{ran.command}` {end}:\n{ran.output[-2000:]}".strip().removesuffix(":")


class CheckingBox:
    """A checking box. `load` or `lay` puts work into it."""

    def __init__(self, box: Box, link: Link, egress: Egress, workdir: str | None) -> None:
        self.egress = egress
        self._box = box
        self._link = link
        self._workdir = workdir
        self._base_tree = ""

    async def load(self, folder: RunFolder) -> m.Change:
        """Unpack a run's archive, and find the work in it."""
        with tempfile.NamedTemporaryFile() as scratch:
            base = {PurePosixPath(_LAYOUT.base_pack): folder.base_pack}
            await self.upload(await asyncio.to_thread(bundles.pack, base, Path(scratch.name)))
        await self.upload(folder.work_archive)
        order = m.FindChange(base_tree=folder.base_tree.read_text())
        change = await self._link.ask(order, m.Change)
        await self._move_to_workdir()
        return change

    async def lay(self, solution: Solution) -> None:
        """Make the workspace that a Worker would start from, and put a solution into it.

        Raises:
            ConfigError: If its patch does not apply.
        """
        if solution.start:
            await self.upload(solution.start)
        order = c.Prepare(setup=[], workdir=self._workdir)
        self._base_tree = (await self._link.ask(order, c.Prepared)).base_tree
        if solution.replaces_all and not self._workdir:  # No checkout holds the image's files.
            await self.run(_CLEAR)
        for layer in solution.layers:
            await self.upload(layer)
        if solution.patch:
            applied = await self._link.ask(m.ApplyPatch(patch=solution.patch), m.CommandReport)
            if applied.exit_code:
                raise ConfigError(f"The patch does not apply. {applied.output}")
        await self._move_to_workdir()

    async def start_as_a_worker(self, start: Path | None) -> None:
        """Make the box that a Worker would start in, for checks that look at all of it."""
        if start:
            await self.upload(start)
        await self._link.ask(c.Prepare(setup=[], workdir=self._workdir), c.Prepared)

    async def _move_to_workdir(self) -> None:
        if self._workdir:
            await self._link.ask(m.MoveWork(workdir=self._workdir), c.Done)

    async def save(self, folder: RunFolder) -> None:
        """Store what was laid as a Worker's work is stored. That ends the box."""
        await download_base(self._link, folder.base_pack)
        folder.base_tree.write_text(self._base_tree)
        await self._box.stop()
        await self._box.export(_LAYOUT.work, folder.work_archive)

    async def ran_out_of_memory(self) -> bool:
        """Tell whether any process was killed for its memory. That ends the box."""
        return (await self._box.stop()).out_of_memory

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

    async def check(self, criterion: Criterion, tests_archive: Path | None) -> CriterionDetails:
        """Score a test or command criterion.

        Raises:
            ScoringError: If the tests could not have passed on any work.
        """
        details = CriterionDetails(
            name=criterion.name, kind=criterion.kind, weight=criterion.weight, score=None
        )
        if criterion.tests and tests_archive:
            await self.upload(tests_archive)
            order = m.RunPytest(
                folder=str(_folder(criterion.tests)),
                files=list(criterion.tests.expected),
                timeout_seconds=criterion.timeout_seconds,
                test_timeout_seconds=criterion.test_timeout_seconds,
            )
            report = await self._link.ask(order, m.CommandReport)
            details.tests = case_results(criterion.tests, report)
            if problem := report.problem or _fault_of_the_tests(details):
                raise ScoringError(f"The tests of `{criterion.name}` could not run: {problem}")
            details.score = share_passed(details.tests)
            details.ran = CommandResult(
                command="pytest", exit_code=report.exit_code, output=report.output
            )
        else:
            assert criterion.command
            details.ran = await self.run(criterion.command, criterion.timeout_seconds)
            details.score = 100.0 if details.ran.exit_code == 0 else 0.0
        await self._link.ask(c.Stop(), c.Done)
        return details


@asynccontextmanager
async def open_checking_box(
    engine: Engine, sandbox: SandboxSettings, run_id: str | None = None, snapshot: str | None = None
) -> AsyncIterator[CheckingBox]:
    """Start a checking box with the task's network. With a run's id, it has that run's paths."""
    egress = Egress(sandbox, confined=engine.kind == "isolated")

    async def answer(message: c.Message) -> c.Message:
        raise ValueError("a checking box has nothing to ask")

    async def serve(name: str, channel: Channel) -> None:
        if name == c.EGRESS_CHANNEL:
            await egress.serve(channel)

    async with engine.box(run_id or f"check-{secrets.token_hex(6)}", snapshot) as box:
        try:
            async with Link(box.wire, answer, serve, host=True) as link:
                await egress.open(link)
                yield CheckingBox(box, link, egress, engine.workdir)
        except LinkError as error:
            stderr = (await box.stop()).stderr
            raise EngineError(f"The checks were cut off: {error}\n{stderr}".strip()) from error


def _folder(tests: HiddenTests) -> PurePosixPath:
    # The folder keeps its name, by which its tests may import their helpers.
    name = tests.path.name if tests.path.suffix != ".py" else "hidden"
    return PurePosixPath(_LAYOUT.inputs, "check", name)


def _fault_of_the_tests(details: CriterionDetails) -> str | None:
    if not details.tests:
        return "their own settings select none of them."
    for test in details.tests:
        trace = test.output.partition("\n--- std")[0]
        if test.failure and (found := _FAULT_OF_THE_TESTS.search(trace)):
            return f"{found[1] or found[2]}. Add the pytest plugin to `sandbox.setup`."
    return None
