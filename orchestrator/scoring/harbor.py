"""Running a Harbor task's tests beside a box whose servers still run, and trying a task out.

Under Harbor the tests run inside the agent's container. Here they run in a copy of it, which shares
only its network, so the tests never enter a container in which the Worker's programs run.
"""

from __future__ import annotations

import asyncio
import re
import secrets
import shlex
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath

from structlog import get_logger

from orchestrator import bundles
from orchestrator.base_schema import BaseSchema
from orchestrator.engines.base import Box, Engine
from orchestrator.errors import ConfigError, EngineError, ScoringError
from orchestrator.interrupts import uncancellable
from orchestrator.scoring.checking_box import CheckingBox, open_checking_box
from orchestrator.scoring.checks.harbor_reward import HarborReward
from orchestrator.scoring.measured import measured_once
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.solutions import Solution
from orchestrator.store.details import CriterionDetails, ScoringDetails
from orchestrator.store.run_folder import RunFolder
from orchestrator.units import some_of
from sandbox.contract import Layout
from sandbox.contract.checks import Servers

__all__ = [
    "check_live_servers",
    "check_solution",
    "own_solution",
    "read_live_check",
    "require_scorable",
    "rule_out_outage",
]

ATTEMPTS = 3

_FAILED_DOWNLOAD = re.compile(
    r"^.*(Could not resolve|Temporary failure (in name resolution|resolving)|Failed to fetch"
    r"|Unable to locate package|No matching distribution|Failed to download|getaddrinfo E"
    r"|CONNECT tunnel failed|from proxy after CONNECT|is not in `sandbox.network`"
    r"|npm (ERR!|error) (network|code E40\d)|Could not open lock file|No module named (pip|pytest)"
    r"|\b(apt-get|curl|npm|npx|pip3?|pytest|uvx?|wget): (command )?not found).*$",
    re.MULTILINE,
)
"""What shows that apt, curl, pip, uv or npm could not get something, or is missing itself."""
_INSTALL_ADVICE = (
    "If the tests install a tool, allow its hosts in `sandbox.network` and in task.toml, or install"
    " it in the task's Dockerfile."
)

log = get_logger(__name__)


class _Trial(BaseSchema):
    """What is kept from a trial that a task has passed."""

    reward_names: list[str]


async def require_scorable(plan: ScoringPlan, engine: Engine) -> None:
    """Try a task out with no model, once for each content of it.

    Raises:
        ConfigError: If right work could not score here as it does under Harbor.
    """
    check = _check_of(plan)
    try_out = partial(_try_out, plan, engine)
    announcement = f"Trying out the tests of `{plan.task.id}`"
    trial = await measured_once(plan, check, engine, _Trial, try_out, announcement)
    check.reward_names = trial.reward_names


async def rule_out_outage(plan: ScoringPlan, engine: Engine, result: CriterionDetails) -> None:
    """Raise `ScoringError` if a download of the tests failed, and fails without this work too."""
    if result.score != 100 and _failed_download(result):
        try:
            await _try_out(plan, engine)
        except ConfigError as error:
            raise ScoringError(f"The tests fail without this run's work too. {error}") from error


def own_solution(plan: ScoringPlan) -> Solution | None:
    """Return the task's `solution` folder, if it has one."""
    verifier = plan.task.evaluation.verifier
    if not (verifier and verifier.solution):
        return None
    files = bundles.collect(verifier.solution, PurePosixPath("solution"))
    return plan.untouched().with_files(files, plan.scratch)


async def check_solution(
    plan: ScoringPlan, engine: Engine, box: CheckingBox, solution: Solution
) -> CriterionDetails:
    """Run a solution's `solve.sh` in a fresh box in place of a Worker, and score it as a run."""
    await box.start_as_a_worker(solution.start)
    for layer in solution.layers:
        await box.upload(layer)
        await box.run(f"cd {shlex.quote(box.workdir or '.')} && bash /solution/solve.sh")
    return await _check_beside(plan, engine, box.box, f"check-{secrets.token_hex(6)}")


async def check_live_servers(
    plan: ScoringPlan, engine: Engine, box: Box, servers: Servers, folder: RunFolder
) -> None:
    """Run the tests while the Worker's servers are up, and store the result for the scoring."""
    details = ScoringDetails(
        fingerprint=bundles.digest(plan.fingerprint), timestamp=datetime.now(UTC)
    )
    try:
        result = await _check_with_retries(plan, engine, box, folder.path.name)
    except ScoringError as error:
        details.error = str(error)
    else:
        details.criteria, details.notes = [result], result.notes
        if result.score != 100:
            details.notes.append(_describe_reach(servers))
    folder.live_check.write_text(details.model_dump_json(), encoding="utf-8")


def read_live_check(plan: ScoringPlan, folder: RunFolder) -> CriterionDetails:
    """Return the result that `check_live_servers` stored."""
    details = ScoringDetails.model_validate_json(folder.live_check.read_bytes())
    if details.error:
        raise ScoringError(details.error)
    if details.fingerprint != bundles.digest(plan.fingerprint):
        raise ScoringError("The tests have changed, and the Worker's servers are gone.")
    return details.criteria[0].model_copy(update={"notes": details.notes})


async def _check_with_retries(
    plan: ScoringPlan, engine: Engine, box: Box, run_id: str
) -> CriterionDetails:
    """Try again after a failure of the engine, since no later scoring can."""
    for _ in range(ATTEMPTS - 1):
        try:
            return await _check_beside(plan, engine, box, run_id)
        except EngineError:
            log.debug("live_check_failed", exc_info=True)
    return await _check_beside(plan, engine, box, run_id)


async def _check_beside(
    plan: ScoringPlan, engine: Engine, box: Box, run_id: str
) -> CriterionDetails:
    """Run the tests on a copy of a running box's files, and in that box's network."""
    snapshot = await box.snapshot()
    try:
        async with open_checking_box(engine, plan.task, run_id, snapshot, box) as copy:
            with tempfile.TemporaryDirectory(dir=plan.scratch) as scratch:
                work = Path(scratch, "work.tar.gz")  # A snapshot holds no volume.
                await box.export(Layout().work, work)
                await copy.run(f"find /{Layout().work} -mindepth 1 -delete")
                await copy.upload(work)
            result = await _check_of(plan).run(copy)
            result.notes += filter(None, [copy.egress.advice])
            return result
    finally:
        await uncancellable(engine.discard(snapshot))


async def _try_out(plan: ScoringPlan, engine: Engine) -> _Trial:
    solution = await asyncio.to_thread(own_solution, plan)
    try:
        if solution:
            result = await _try_solution(plan, engine, solution)
        else:
            result = await _try_untouched(plan, engine)
    except ScoringError as error:
        raise ConfigError(f"{error}\n{_INSTALL_ADVICE}") from error
    return _Trial(reward_names=list(result.rewards))


async def _try_solution(plan: ScoringPlan, engine: Engine, solution: Solution) -> CriterionDetails:
    """Require that the task's own solution scores, and as much as it does in Harbor's way."""
    async with open_checking_box(engine, plan.task) as box:
        result = await check_solution(plan, engine, box, solution)
        assert result.ran and result.score is not None
        if result.score == 100:
            return result
        inside = await _check_of(plan).run(box)  # No Worker was ever in this box.
        said = "\n".join(filter(None, [result.ran.output[-2000:], box.egress.advice]))
    if (inside.score or 0) > result.score:
        raise ConfigError(
            f"Its solution scores {inside.score:g} with the tests inside its container, and"
            f" {result.score:g} with the tests beside it, where bench runs them. They can reach a"
            f" server's ports, but not its process, its socket file or files that change.\n{said}"
        )
    if result.score == 0 or _failed_download(result):
        raise ScoringError(
            f"Its own solution scores {result.score:g}. If that solution is wrong, remove its"
            f" folder. The tests said:\n{said}"
        )
    return result


async def _try_untouched(plan: ScoringPlan, engine: Engine) -> CriterionDetails:
    """Require that the tests can get their tools, and write a reward that can be read."""
    async with open_checking_box(engine, plan.task) as box:
        await box.start_as_a_worker((await asyncio.to_thread(plan.untouched)).start)
        result = await _check_of(plan).run(box)
        if problem := box.egress.advice or _failed_download(result):
            raise ScoringError(
                "tests/test.sh could not get a tool, and there is no solution/solve.sh to"
                f" show that right work passes all the same.\n{problem}"
            )
    return result


def _failed_download(result: CriterionDetails) -> str | None:
    found = _FAILED_DOWNLOAD.search(result.ran.output) if result.ran else None
    return found[0][:500] if found else None


def _describe_reach(servers: Servers) -> str:
    reached = f"port(s) {some_of([*map(str, servers.ports)])}" if servers.ports else "network"
    unreached = some_of(["its processes", "later changes to its files", *servers.socket_files])
    return f"the tests could reach the {reached} of the Worker's container, but not {unreached}."


def _check_of(plan: ScoringPlan) -> HarborReward:
    (check,) = plan.checks
    assert isinstance(check, HarborReward)
    return check
