"""Running a Harbor task's `test.sh`, and reading its reward."""

from __future__ import annotations

import json
import shlex
from pathlib import PurePosixPath

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ScoringError
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.store.details import CriterionDetails

__all__ = ["HarborReward"]

# Whatever the Worker left in these would pass for the tests' own.
_CLEAR = "mkdir -p /tests /logs/verifier && find /tests/ /logs/verifier/ -mindepth 1 -delete"
_READ = "cd /logs/verifier && if [ -e reward.json ]; then cat reward.json; else cat reward.txt; fi"


class HarborReward:
    """Scores a box as it stands, so it needs the Worker's whole container and not only its work."""

    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        assert criterion.verifier
        self.criterion = criterion
        self._env = criterion.verifier.env
        files = bundles.collect(criterion.verifier.folder, PurePosixPath("tests"), inputs.results)
        self.contents_digest: str | None = bundles.digest_files(files)
        self._archive = bundles.pack(files, inputs.scratch / f"{self.contents_digest}.tests")

    async def run(self, box: CheckingBox) -> CriterionDetails:
        if (cleared := await box.run(_CLEAR)).exit_code != 0:
            raise ScoringError(f"/tests and /logs/verifier could not be emptied: {cleared.output}")
        await box.upload(self._archive)
        variables = [f"{name}={value}" for name, value in self._env.items()]
        start = shlex.join(["env", *variables, "/tests/test.sh"])
        command = f"chmod +x /tests/test.sh && cd {shlex.quote(box.workdir or '.')} && {start}"
        ran = await box.run(command, self.criterion.timeout_seconds)
        ran.command = "tests/test.sh"
        # As with any test, work that makes it run out of time has failed.
        result = result_of(self.criterion, 0.0)
        result.ran = ran
        if ran.exit_code is not None:
            written = await box.run(_READ)
            if written.exit_code != 0:
                raise ScoringError(f"tests/test.sh wrote no reward. It said:\n{ran.output[-2000:]}")
            result.score = 100 * _reward(written.output)
        return result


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
