"""Running a Harbor task's `test.sh`, and reading its reward."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion, Verifier
from orchestrator.errors import ScoringError
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.store.details import CriterionDetails

__all__ = ["check_reward", "verifier_files"]

# Whatever the Worker left in these would pass for the tests' own.
_CLEAR = "mkdir -p /tests /logs/verifier && find /tests/ /logs/verifier/ -mindepth 1 -delete"
_READ = "cd /logs/verifier && if [ -e reward.json ]; then cat reward.json; else cat reward.txt; fi"


def verifier_files(verifier: Verifier, without: Collection[Path]) -> bundles.Bundle:
    return bundles.collect(verifier.folder, PurePosixPath("tests"), without)


async def check_reward(
    checker: CheckingBox, criterion: Criterion, archive: Path, workdir: str | None
) -> CriterionDetails:
    """Score the box as it stands.

    Raises:
        ScoringError: If the tests ended and left no reward from 0 to 1. That is never a 0.
    """
    assert criterion.verifier
    if (cleared := await checker.run(_CLEAR)).exit_code != 0:
        raise ScoringError(f"/tests and /logs/verifier could not be emptied: {cleared.output}")
    await checker.upload(archive)
    variables = [f"{name}={value}" for name, value in criterion.verifier.env.items()]
    start = shlex.join(["env", *variables, "/tests/test.sh"])
    command = f"chmod +x /tests/test.sh && cd {shlex.quote(workdir or '.')} && {start}"
    ran = await checker.run(command, criterion.timeout_seconds)
    ran.command = "tests/test.sh"
    score = 0.0  # As with any test, work that makes it run out of time has failed.
    if ran.exit_code is not None:
        written = await checker.run(_READ)
        if written.exit_code != 0:
            raise ScoringError(f"tests/test.sh wrote no reward. It said:\n{ran.output[-2000:]}")
        score = 100 * _reward(written.output)
    return CriterionDetails(
        name=criterion.name, kind=criterion.kind, weight=criterion.weight, score=score, ran=ran
    )


def _reward(text: str) -> float:
    try:
        reward = json.loads(text) if text.lstrip().startswith("{") else float(text)
    except ValueError:
        reward = None
    if isinstance(reward, dict):
        reward = next(iter(reward.values())) if len(reward) == 1 else reward.get("reward")
    if not (isinstance(reward, int | float) and 0 <= reward <= 1):
        wanted = "one number from 0 to 1, alone or under the key `reward`"
        raise ScoringError(f"The reward must be {wanted}, and is: {text[:200].strip()}")
    return float(reward)
