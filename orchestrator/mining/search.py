"""Going through the history, newest first, until enough candidates have been verified."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from orchestrator.mining.benchmark_file import MinedFile
from orchestrator.mining.candidates import Candidate
from orchestrator.mining.changes import Change, read_change
from orchestrator.mining.environments import Environments
from orchestrator.mining.project import Project
from orchestrator.mining.prompts import Wording
from orchestrator.mining.reasons import Reason, Rejection
from orchestrator.mining.toolchains.base import Environment
from orchestrator.mining.verification import Verifier

__all__ = ["Findings", "Search", "Verified"]

MAX_FAILURES_IN_A_ROW = 10
"""After so many failed installs or test commands, older commits are unlikely to do better."""


@dataclass(frozen=True)
class Verified:
    change: Change
    environment: Environment


@dataclass
class Findings:
    """What became of each commit that was looked at."""

    new: list[Verified] = field(default_factory=list)
    already_in_file: int = 0
    rejected: list[Rejection] = field(default_factory=list)
    gave_up: bool = False
    """Whether the search stopped early, since the tests could not be run on many commits."""

    @property
    def kept(self) -> int:
        return len(self.new) + self.already_in_file


@dataclass
class Search:
    """Finds the newest commits that make good tasks. Those that the file has already count too."""

    project: Project
    file: MinedFile
    environments: Environments
    verifier: Verifier
    on_verdict: Callable[[Candidate, Rejection | None, Findings], None]
    """Called for each candidate that was tried in containers."""
    findings: Findings = field(default_factory=Findings)
    _failures_in_a_row: set[str] = field(default_factory=set)

    async def run(self, choices: Iterable[Candidate | Rejection], count: int, jobs: int) -> None:
        findings, running = self.findings, set[asyncio.Task[None]]()
        in_file, mined_before = tuple(self.file.commits), tuple(self.file.mined_before)
        try:
            for choice in choices:
                # No more are tried than could be kept, so the result does not depend on timing.
                while running and len(running) >= min(jobs, count - findings.kept):
                    await _finish_one(running)
                findings.gave_up = len(self._failures_in_a_row) >= MAX_FAILURES_IN_A_ROW
                if findings.kept >= count or findings.gave_up:
                    break
                commit = choice.commit if isinstance(choice, Rejection) else choice.id
                if commit.startswith(in_file):
                    findings.already_in_file += 1
                elif commit.startswith(mined_before):
                    findings.rejected.append(Rejection(commit, Reason.REMOVED))
                elif isinstance(choice, Rejection):
                    findings.rejected.append(choice)
                elif any(each.startswith(in_file + mined_before) for each in choice.merged):
                    findings.rejected.append(Rejection(commit, Reason.MINED_ON_BRANCH))
                else:
                    running.add(asyncio.create_task(self._examine(choice)))
            while running:
                await _finish_one(running)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _examine(self, candidate: Candidate) -> None:
        findings = self.findings
        change = await asyncio.to_thread(read_change, self.project, candidate)
        if problem := change.problem:
            findings.rejected.append(Rejection(candidate.id, problem))
            return
        environment = await asyncio.to_thread(
            self.environments.at, candidate.start, self.file.environment
        )
        if not environment:
            findings.rejected.append(Rejection(candidate.id, Reason.NO_TOOLCHAIN))
            return
        entry = self.file.entry(candidate, environment, Wording(candidate.message))
        rejection = await self.verifier.verify(self.file.with_tasks([entry]).load())
        if rejection:
            findings.rejected.append(rejection)
        else:
            findings.new.append(Verified(change, environment))
        self._count_failures(candidate, rejection)
        self.on_verdict(candidate, rejection, findings)

    def _count_failures(self, candidate: Candidate, rejection: Rejection | None) -> None:
        if not rejection or rejection.reason is Reason.NOTHING_TO_FIX:
            self._failures_in_a_row.clear()
        elif rejection.reason is Reason.INSTALL_FAILS:  # Commits that share an image count once.
            self._failures_in_a_row.add(f"install at {candidate.setup_ref}")
        else:
            self._failures_in_a_row.add(candidate.id)


async def _finish_one(running: set[asyncio.Task[None]]) -> None:
    """Wait until a task ends, take it out of the set, and raise its error if it has one."""
    done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    task = done.pop()
    running.remove(task)
    task.result()
