"""Turning a repository's history into a verified benchmark file."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structlog import get_logger

from orchestrator.app.engines import DEFAULT_ENGINE
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.models import Prices
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, CredentialError, EngineError
from orchestrator.gateway.gateway import open_gateway
from orchestrator.inputs.resolve import resolve_tasks
from orchestrator.interrupts import run_interruptibly
from orchestrator.mining.benchmark_file import MinedFile
from orchestrator.mining.candidates import Candidate, choose_candidates
from orchestrator.mining.claude_files import find_claude_files_out_of_reach
from orchestrator.mining.commits import read_commits
from orchestrator.mining.dockerfile import require_no_solutions
from orchestrator.mining.environments import Environments
from orchestrator.mining.interface import needed_names
from orchestrator.mining.project import Project, Tree, open_project
from orchestrator.mining.prompts import Wording, make_fair
from orchestrator.mining.reasons import Rejection
from orchestrator.mining.search import Findings, Search, Verified
from orchestrator.mining.verification import Verifier
from orchestrator.mining.writer import PromptWriter
from orchestrator.units import counted, dollars, some_of

__all__ = ["MineOptions", "Mined", "mine"]

_UNSHALLOW = "Run `git fetch --unshallow` there, or clone it without --depth."

log = get_logger(__name__)


@dataclass(frozen=True)
class MineOptions:
    output: Path
    count: int
    jobs: int
    since: str | None
    use_model: bool
    max_cost: float | None
    environment: Mapping[str, Any]
    """The parts of the environment that flags set, by the names of `Environment`'s fields."""


@dataclass(frozen=True)
class Mined:
    findings: Findings
    benchmark: Benchmark | None
    """The file as it is now. None if there is no task to write."""
    spent_usd: float = 0


def mine(
    location: str,
    options: MineOptions,
    on_verdict: Callable[[Candidate, Rejection | None, Findings], None],
) -> Mined:
    """Add the newest commits that make good tasks to a benchmark file. Nothing else is changed."""
    project = open_project(location)
    commits = read_commits(project, options.since)
    choices = choose_candidates(commits, project.paths)
    has_candidates = any(isinstance(each, Candidate) for each in choices)
    _require_history(project, has_candidates)
    engines = Engines(DEFAULT_ENGINE, [options.output.resolve()])
    environments = _find_environments(project, options)
    file = _open_file(project, options.output, environments, engines)
    writer = _open_writer(options) if options.use_model and has_candidates else None
    if has_candidates:
        _prepare_toolchain(project, file, environments, engines)

    search = Search(project, file, environments, Verifier(engines), on_verdict)
    run_interruptibly(search.run(choices, options.count, options.jobs))
    findings, position = search.findings, {each.id: n for n, each in enumerate(commits)}
    findings.new.sort(key=lambda each: position[each.change.candidate.id])
    findings.rejected.sort(key=lambda each: position[each.commit])
    wordings = _write_prompts(project, findings.new, writer)
    if _has_content(options.output):  # The user may have edited it in the meantime.
        file = MinedFile.read(options.output, project)
    if findings.new:
        pairs = zip(findings.new, wordings, strict=True)
        file = file.with_tasks([file.entry(v.change.candidate, v.environment, w) for v, w in pairs])
    benchmark = resolve_tasks(file.load()) if file.commits else None
    if findings.new:
        file.save()
    return Mined(findings, benchmark, writer.spent_usd if writer else 0)


def _require_history(project: Project, has_candidates: bool) -> None:
    """Name the cause if a history has no candidates because it is cut short, or has no tests."""
    if project.history.is_shallow():
        problem = f"{project.history.folder} is a shallow clone, so most of its history is missing."
        if not has_candidates:
            raise ConfigError(f"{problem} {_UNSHALLOW}")
        log.warning("shallow_clone", message=f"{problem} {_UNSHALLOW}")
    if not has_candidates and not project.has_tests():
        raise ConfigError(
            f"{project.name} has no tests under the usual names, such as tests/ or *_test.go, so no"
            " commit can be scored, whatever --test-command says. To write tasks by hand, list"
            " them in a benchmark file with `commit` and `test_paths`."
        )


def _find_environments(project: Project, options: MineOptions) -> Environments:
    """Return the project's environments. Its own Dockerfile serves if its toolchain is unknown."""
    flags = dict(options.environment)
    dockerfile: Path | None = flags.get("dockerfile")
    own = project.checkout and project.checkout / "Dockerfile"
    has_only_a_command = "command" in flags and not flags.keys() & {"image", "dockerfile", "setup"}
    if has_only_a_command and own and own.is_file() and not Environments(project, {}).toolchain:
        dockerfile = own
    if dockerfile:
        require_no_solutions(dockerfile.resolve(), project)
        flags["dockerfile"] = os.path.relpath(dockerfile.resolve(), options.output.parent.resolve())
    return Environments(project, flags)


def _open_file(
    project: Project, path: Path, environments: Environments, engines: Engines
) -> MinedFile:
    """Return the existing file, or a new one that has no tasks yet."""
    newer = None if environments.base else environments.newer_image
    if _has_content(path):
        file = MinedFile.read(path, project)
        _warn_of_rewritten_commits(project, file)
        if newer and newer == file.environment.image:
            environments.base = {"image": newer}
        return file
    environments.today()  # An unknown test runner is refused before anything is pulled.
    _warn_of_set_up_out_of_reach(project)
    if newer:
        engines.connect(SandboxSettings())
        try:
            engines.ready(SandboxSettings(image=newer))
            environments.base = {"image": newer}
        except EngineError as error:
            message = f"The project asks for {newer}, but gets Debian's older toolchain. {error}"
            log.warning("older_toolchain", message=message)
    return MinedFile.new(path, project, environments.today())


def _warn_of_rewritten_commits(project: Project, file: MinedFile) -> None:
    """After a rebase or a squash, the same change is mined again under its new id."""
    mined_before = tuple(file.mined_before)
    mined = [each for each in file.commits if each.startswith(mined_before)]
    if gone := [each[:7] for each in mined if not project.history.is_ancestor(each, project.head)]:
        message = (
            f"{file.path} has tasks whose commits are not on this branch: {some_of(gone)}. If they"
            " were rebased or squashed, remove those tasks, or the same change may count twice."
        )
        log.warning("commits_not_on_branch", message=message)


def _warn_of_set_up_out_of_reach(project: Project) -> None:
    if names := find_claude_files_out_of_reach(project):
        place = "the repository's root" if project.checkout else "a clone"
        message = (
            f"No workflow will get today's {', '.join(names)}. To measure that set-up, run"
            f" `bench mine` in {place}."
        )
        log.warning("set_up_not_compared", message=message)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _prepare_toolchain(
    project: Project, file: MinedFile, environments: Environments, engines: Engines
) -> None:
    """Build what all commits share first, so that a failure of it is not blamed on each commit."""
    environment = environments.at(project.head, file.environment) or file.environment
    message = f"Mining {project.name}. Its tests run with: {environment.command}"
    log.info("mining_started", message=message)
    shared = SandboxSettings(image=environment.image, packages=list(environment.packages))
    if environment.dockerfile:
        path = (file.path.parent / environment.dockerfile).resolve()
        shared.dockerfile = str(path / "Dockerfile" if path.is_dir() else path)
    engines.connect(shared)  # If no engine answers, another image is no remedy.
    try:
        engines.ready(shared)
    except EngineError as error:
        raise EngineError(f"{error}\nTo bring your own toolchain, use --image.") from error


def _open_writer(options: MineOptions) -> PromptWriter | None:
    try:
        writer = PromptWriter(open_gateway(Prices(), None), options.max_cost)
    except CredentialError as error:
        message = (
            "There is no usable credential, so the prompts will be the commits' messages, as with"
            f" --no-model.\n{error}"
        )
        log.warning("prompts_without_model", message=message)
        return None
    most = min(options.count * writer.estimate_usd(), options.max_cost or float("inf"))
    message = (
        f"{writer.model} will write up to {counted(options.count, 'prompt')} once the tasks are"
        f" verified. That should cost at most {dollars(most)}. --max-cost caps it, and"
        " --no-model avoids it."
    )
    log.info("prompts_cost", message=message)
    return writer


def _write_prompts(
    project: Project, tasks: Sequence[Verified], writer: PromptWriter | None
) -> list[Wording]:
    wordings: list[Wording] = []

    async def write(task: Verified) -> Wording:
        change = task.change
        start = Tree(project, change.candidate.start)
        names = await asyncio.to_thread(needed_names, change, start.has_word)
        by_model = await writer.write(change, names) if writer else None
        return make_fair(by_model or Wording(change.candidate.message), change, names)

    async def write_all() -> None:
        try:
            wordings.extend(await asyncio.gather(*map(write, tasks)))
        finally:
            if writer:
                await writer.close()

    run_interruptibly(write_all())
    return wordings
