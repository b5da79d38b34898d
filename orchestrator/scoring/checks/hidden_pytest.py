"""Hidden pytest files, which lie outside the work and are run against it."""

from __future__ import annotations

import re
import secrets
import shlex
from pathlib import PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ScoringError
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.scoring.checks.pytest_outcomes import (
    MeasuredCases,
    case_results,
    files_of_other_size,
    percent_passed,
)
from orchestrator.store.details import CaseResult, CommandResult, CriterionDetails
from orchestrator.units import some_of
from sandbox.contract import Layout
from sandbox.contract.checks import CommandReport, RunPytest

__all__ = ["HiddenPytest"]

_MISSING_PLUGIN = re.compile(
    r"^E +(fixture '\w{1,80}' not found)$|^(async def functions are not natively supported)", re.M
)


class HiddenPytest:
    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        assert criterion.tests
        self.criterion = criterion
        self.measured = MeasuredCases()
        """Set by `calibrate`, unless the source of the tests settles what counts."""
        self._tests = criterion.tests
        path = criterion.tests.path
        # The folder keeps its name, by which its tests may import their helpers.
        name = "hidden" if path.suffix == ".py" else path.name
        self._folder = PurePosixPath(Layout().inputs, "check", name)
        if path.is_dir():
            files = bundles.collect(path, self._folder, inputs.results)
        else:
            wanted = [path, path.with_name("conftest.py")]
            files = {self._folder / file.name: file for file in wanted if file.exists()}
        self.contents_digest: str | None = bundles.digest_files(files)
        self.archive = bundles.pack(files, inputs.scratch / f"{self.contents_digest}.tests")

    @property
    def test_files(self) -> list[str]:
        """The test files, relative to the checking box's root."""
        return [str(self._folder / name) for name in self._tests.expected]

    @property
    def needs_measuring(self) -> bool:
        return not self._tests.are_plain

    async def run(self, box: CheckingBox) -> CriterionDetails:
        report = await self.observe(box)
        tests = case_results(self._tests, self.measured, report)
        if problem := _fault_of_the_tests(tests):
            raise self._could_not_run(problem)
        result = result_of(self.criterion, percent_passed(self._tests, self.measured, tests))
        result.tests = tests
        result.left_out = self.measured.left_out
        result.notes = _notes_on_skips(tests, self.measured)
        if files := some_of(files_of_other_size(self._tests, self.measured, tests)):
            advice = "" if self.measured.on_reference else " Give a `reference` to settle it."
            result.notes.append(f"the number of tests in {files} depends on the work.{advice}")
        result.ran = CommandResult(
            command="pytest", exit_code=report.exit_code, output=report.output
        )
        return result

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        await box.upload(self.archive)
        # Another criterion's tests may have a folder of the same name.
        own = root / f"{self._folder.parent}-{secrets.token_hex(4)}"
        await box.run(shlex.join(["mv", str(root / self._folder.parent), str(own)]))
        await box.run(f"echo '[pytest]' > {shlex.quote(str(own / 'pytest.ini'))}")
        folder = own / self._folder.name
        flags = ["-q", "-p", "no:cacheprovider", f"--rootdir={folder}", f"--confcutdir={folder}"]
        files = [str(folder / name) for name in self._tests.expected]
        pytest = shlex.join(["python3", "-m", "pytest", *flags, *files])
        return f'PYTHONPATH="$PWD:$PWD/src${{PYTHONPATH:+:$PYTHONPATH}}" {pytest}'

    async def observe(self, box: CheckingBox, *, count_only: bool = False) -> CommandReport:
        """Run pytest on the box's files as they are, or have it only collect the tests."""
        await box.upload(self.archive)
        request = RunPytest(
            folder=str(self._folder),
            files=list(self._tests.expected),
            timeout_seconds=self.criterion.timeout_seconds,
            test_timeout_seconds=self.criterion.test_timeout_seconds,
            count_only=count_only,
        )
        report = await box.ask(request, CommandReport)
        if report.problem:
            raise self._could_not_run(report.problem)
        return report

    def _could_not_run(self, problem: str) -> ScoringError:
        return ScoringError(f"The tests of `{self.criterion.name}` could not run: {problem}")


def _notes_on_skips(tests: list[CaseResult], measured: MeasuredCases) -> list[str]:
    notes = []
    if measured.left_out:
        notes.append(f"left out, since the reference skips them: {some_of([*measured.left_out])}.")
    if skipped := [test.id for test in tests if test.failure == "skipped"]:
        notes.append(f"skipped, and counted as failed: {some_of(skipped)}.")
        if not measured.on_reference:
            notes[-1] += " To leave out tests that any work would skip, give a `reference`."
    return notes


def _fault_of_the_tests(tests: list[CaseResult]) -> str | None:
    """Return why no work could pass these tests, if that is so."""
    if not tests:
        return "their own settings select none of them."
    for test in tests:
        traceback = test.output.partition("\n--- std")[0]
        if test.failure and (found := _MISSING_PLUGIN.search(traceback)):
            return f"{found[1] or found[2]}. Add the pytest plugin to `sandbox.setup`."
    return None
