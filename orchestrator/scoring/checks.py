"""Hidden tests and commands, run on the Worker's archive in a second, fresh box."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.config.hidden_tests import HiddenTests
from orchestrator.engines.base import Engine
from orchestrator.engines.transfer import upload
from orchestrator.store.run_folder import RunFolder
from sandbox import contract as c
from sandbox.contract.checks import Change, CommandReport, FindChange, RunCommand, RunPytest
from sandbox.link import Channel, Link

__all__ = ["Checker", "hidden_files", "open_checker"]

_LAYOUT = c.Layout()


def hidden_files(tests: HiddenTests, without: Collection[Path]) -> bundles.Bundle:
    """Return the files of a criterion's hidden tests, at their paths in the checking box."""
    at = _folder(tests)
    if tests.path.is_dir():
        return bundles.collect(tests.path, at, without)
    files = [tests.path, tests.path.with_name("conftest.py")]
    return {at / file.name: file for file in files if file.exists()}


class Checker:
    """A box that holds the Worker's work."""

    def __init__(self, link: Link, change: Change) -> None:
        self.change = change
        self._link = link

    async def check(
        self, criterion: Criterion, tests_archive: Path | None
    ) -> tuple[float, CommandReport]:
        """Return a test or command criterion's score, and what it rests on."""
        if criterion.tests and tests_archive:
            await upload(self._link, tests_archive)
            tests = RunPytest(
                folder=str(_folder(criterion.tests)),
                files=list(criterion.tests.cases_by_file),
                timeout_seconds=criterion.timeout_seconds,
                test_timeout_seconds=criterion.test_timeout_seconds,
            )
            report = await self._link.ask(tests, CommandReport)
            score = _share_passed(criterion.tests, report.tests)
        else:
            assert criterion.command
            run = RunCommand(command=criterion.command, timeout_seconds=criterion.timeout_seconds)
            report = await self._link.ask(run, CommandReport)
            score = 100.0 if report.exit_code == 0 else 0.0
        await self._link.ask(c.Stop(), c.Done)
        return score, report


@asynccontextmanager
async def open_checker(engine: Engine, folder: RunFolder) -> AsyncIterator[Checker]:
    """Put a run's archive in a fresh box, which has no way to the model, and find the work."""

    async def answer(message: c.Message) -> c.Message:
        raise ValueError("a checking box has nothing to ask")

    async def serve(name: str, channel: Channel) -> None:
        """Close the connection."""

    async with (
        engine.box(folder.path.name) as box,
        Link(box.wire, answer, serve, host=True) as link,
    ):
        with tempfile.NamedTemporaryFile() as scratch:
            base = {PurePosixPath(_LAYOUT.base_pack): folder.base_pack}
            await upload(link, await asyncio.to_thread(bundles.pack, base, Path(scratch.name)))
        await upload(link, folder.work_archive)
        order = FindChange(base_tree=folder.base_tree.read_text())
        yield Checker(link, await link.ask(order, Change))


def _folder(tests: HiddenTests) -> PurePosixPath:
    # The folder keeps its name, by which its tests may import their helpers.
    name = tests.path.name if tests.path.suffix != ".py" else "hidden"
    return PurePosixPath(_LAYOUT.inputs, "check", name)


def _share_passed(tests: HiddenTests, outcomes: dict[str, str]) -> float:
    collected = [test for test, outcome in outcomes.items() if outcome != "not collected"]
    files = {test.partition("::")[0] for test in collected}
    broken = outcomes.keys() - collected
    missing = sum(n for file, n in tests.cases_by_file.items() if file not in files)
    # Whatever could not be collected costs at least one test, even if the source showed none.
    missing += sum(not tests.cases_by_file.get(name) for name in broken)
    passed = sum(outcome == "passed" for outcome in outcomes.values())
    return 100 * passed / (len(collected) + missing)
