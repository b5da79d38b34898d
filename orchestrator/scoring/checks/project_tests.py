"""A project's own tests, run by its own command and read from that command's report."""

from __future__ import annotations

import asyncio
import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from orchestrator import bundles
from orchestrator.config.evaluation import OUTPUT_FORMATS, Criterion
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.scoring.project_tests.counting import WHOLE_PROJECT, CountedTests, tally
from orchestrator.scoring.project_tests.overlay import TaskTests
from orchestrator.scoring.project_tests.reports.entries import Reported
from orchestrator.scoring.project_tests.reports.read import read_reports, without_colours
from orchestrator.store.details import CaseResult, CommandResult, CriterionDetails
from orchestrator.units import some_of
from sandbox.contract.checks import MAX_REPORT_BYTES, Failure, RunTests, TestReports

__all__ = ["Observation", "ProjectTests"]

MAX_FAILURE_OUTPUTS = 200
MAX_LEFT_OUT = 200

_FAILURES: dict[str, Failure | None] = {
    "passed": None,
    "failed": "assertion",
    "error": "exception",
    "not started": "exception",
    "skipped": "skipped",
}
_FIRST_ERROR = re.compile(r"^.{0,200}?(\berror\b|Error\b|\.go:\d+:\d+: )", re.MULTILINE)


@dataclass(frozen=True)
class Observation:
    """One run of the test command."""

    ran: CommandResult
    report: dict[str, Reported]
    problem: str | None
    """Why no test was reported."""


class ProjectTests:
    """Scores the tests that the work fixed, against those to fix and those that it broke."""

    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        self.criterion = criterion
        self.overlay = TaskTests(criterion, inputs)
        self.counted: CountedTests | None = None
        """Set by `calibrate`, before any work is scored."""
        reference = inputs.reference.digest if inputs.reference else None
        self.contents_digest: str | None = bundles.digest([self.overlay.digest, reference])

    async def run(self, box: CheckingBox) -> CriterionDetails:
        assert self.counted, "the tests that count have not been measured"
        async with self.overlay.laid(box) as disregarded:
            seen = await self.observe(box)
        outcome = tally(self.counted, seen.report)
        result = result_of(self.criterion, outcome.score)
        result.ran = seen.ran
        result.tests = [_case(test, "fix", seen, self.counted.unloaded) for test in outcome.to_fix]
        result.tests += [
            _case(test, "keep", seen, self.counted.unloaded) for test in outcome.broken
        ]
        for case in [each for each in result.tests if each.failure][MAX_FAILURE_OUTPUTS:]:
            case.output = ""
        result.kept = len(self.counted.to_keep) - len(outcome.broken)
        result.left_out = dict(list(self.counted.left_out.items())[:MAX_LEFT_OUT])
        if outcome.score < 100:
            result.notes = _explain(seen, self.counted, disregarded)
        return result

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        command = shlex.join(["bash", "-c", _running_every_test(self.criterion.command or "")])
        return f"{await self.overlay.by_hand(box, root)} && {command}"

    async def observe(self, box: CheckingBox) -> Observation:
        """Run the command on the box's files as they are, and read its report."""
        command, report = self.criterion.command or "", self.criterion.report or ""
        request = RunTests(
            command=_running_every_test(command),
            timeout_seconds=self.criterion.timeout_seconds,
            report_glob=None if report in OUTPUT_FORMATS else report,
        )
        answer = await box.ask(request, TestReports)
        output = without_colours(answer.output)
        ran = CommandResult(command=command, exit_code=answer.exit_code, output=output)
        try:
            return Observation(ran, await asyncio.to_thread(_read, report, answer), None)
        except ValueError as error:
            nothing = Reported(WHOLE_PROJECT, "error", _first_error(output), "load error")
            return Observation(ran, {nothing.id: nothing}, str(error))


def _running_every_test(command: str) -> str:
    """Keep Cargo from stopping at the first test program that fails, which hides the others."""
    if "--no-fail-fast" in command:
        return command
    return re.sub(r"\bcargo( \+\S+)? (test|nextest run)(?=\s|$)", r"\g<0> --no-fail-fast", command)


def _read(report: str, answer: TestReports) -> dict[str, Reported]:
    """Return the reported tests, or raise `ValueError` with the reason why there is none."""
    if answer.reports is None:
        raise ValueError(f"its report is over {MAX_REPORT_BYTES >> 20} MiB")
    if not answer.reports:
        raise ValueError(f"it wrote no file that matches `{report}`")
    try:
        entries = read_reports(report, answer.reports, answer.folder)
    except ValueError as error:
        raise ValueError(f"it wrote `{report}`, but {error}") from error
    if not entries:
        raise ValueError(f"its `{report}` report holds no test")
    return entries


def _case(
    test: str, role: Literal["fix", "keep"], seen: Observation, unloaded: list[str]
) -> CaseResult:
    entry = seen.report.get(test)
    if entry is None or (test in unloaded and entry.status == "passed"):
        failure: Failure = "timeout" if seen.ran.exit_code is None else "never reported"
        return CaseResult(id=test, failure=failure, role=role)
    output = "" if entry.status == "passed" else entry.output
    return CaseResult(id=test, failure=_FAILURES[entry.status], output=output, role=role)


def _explain(seen: Observation, counted: CountedTests, disregarded: list[str]) -> list[str]:
    """Return what a reader needs besides the failed tests, to see why the work lost points."""
    notes = []
    unloaded = [
        entry
        for entry in seen.report.values()
        if entry.kind == "load error" and entry.id not in counted.left_out
    ]
    if seen.problem:
        notes.append(f"no test ran, since {seen.problem}.\n{_first_error(seen.ran.output)}")
    elif unloaded:
        message = _first_error(f"{unloaded[0].output}\n{seen.ran.output}")
        notes.append(f"{some_of([each.id for each in unloaded])} did not load.\n{message}")
    if disregarded:
        notes.append(f"the tests ran without the work's changes to {some_of(disregarded)}.")
    return [note.strip() for note in notes]


def _first_error(output: str) -> str:
    """Return the compiler's first message or, if none can be told, the end of the output."""
    if found := _FIRST_ERROR.search(output):
        return "\n".join(output[found.start() :].splitlines()[:12])[:1500]
    return output[-1500:]
