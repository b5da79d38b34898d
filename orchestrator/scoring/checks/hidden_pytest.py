"""Hidden pytest files, which lie outside the work and are run against it."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ScoringError
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.scoring.checks.pytest_outcomes import case_results, percent_passed
from orchestrator.store.details import CaseResult, CommandResult, CriterionDetails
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

    async def run(self, box: CheckingBox) -> CriterionDetails:
        await box.upload(self.archive)
        request = RunPytest(
            folder=str(self._folder),
            files=list(self._tests.expected),
            timeout_seconds=self.criterion.timeout_seconds,
            test_timeout_seconds=self.criterion.test_timeout_seconds,
        )
        report = await box.ask(request, CommandReport)
        tests = case_results(self._tests, report)
        if problem := report.problem or _fault_of_the_tests(tests):
            raise ScoringError(f"The tests of `{self.criterion.name}` could not run: {problem}")
        result = result_of(self.criterion, percent_passed(tests))
        result.tests = tests
        result.ran = CommandResult(
            command="pytest", exit_code=report.exit_code, output=report.output
        )
        return result


def _fault_of_the_tests(tests: list[CaseResult]) -> str | None:
    """Return why no work could pass these tests, if that is so."""
    if not tests:
        return "their own settings select none of them."
    for test in tests:
        traceback = test.output.partition("\n--- std")[0]
        if test.failure and (found := _MISSING_PLUGIN.search(traceback)):
            return f"{found[1] or found[2]}. Add the pytest plugin to `sandbox.setup`."
    return None
