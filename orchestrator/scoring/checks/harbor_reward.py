"""Running a Harbor task's `test.sh`, and reading its reward."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from statistics import fmean

from orchestrator import bundles
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ScoringError
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.store.details import CriterionDetails
from orchestrator.units import some_of

__all__ = ["HarborReward"]

# Whatever the Worker left in these would pass for the tests' own.
_CLEAR = "mkdir -p /tests /logs/verifier && find /tests/ /logs/verifier/ -mindepth 1 -delete"
_READ = "cd /logs/verifier && if [ -e reward.json ]; then cat reward.json; else cat reward.txt; fi"


class HarborReward:
    """Scores a box as it stands, so it needs the Worker's whole container and not only its work."""

    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        assert criterion.verifier
        self.criterion = criterion
        self.reward_names: Sequence[str] = ()
        """The rewards that the task wrote in its trial. Work that lacks one gets 0 for it."""
        self._env = criterion.verifier.env
        files = bundles.collect(criterion.verifier.folder, PurePosixPath("tests"), inputs.results)
        self.contents_digest: str | None = bundles.digest_files(files)
        self._archive = bundles.pack(files, inputs.scratch / f"{self.contents_digest}.tests")

    async def run(self, box: CheckingBox) -> CriterionDetails:
        if (cleared := await box.run(_CLEAR)).exit_code != 0:
            raise ScoringError(f"/tests and /logs/verifier could not be emptied: {cleared.output}")
        await box.upload(self._archive)
        ran = await box.run(self._command(box), self.criterion.timeout_seconds)
        ran.command = "tests/test.sh"
        # As with any test, work that makes it run out of time has failed.
        result = result_of(self.criterion, 0.0)
        result.ran = ran
        if ran.exit_code is not None:
            written = await box.run(_READ)
            if written.exit_code != 0:
                raise ScoringError(f"tests/test.sh wrote no reward. It said:\n{ran.output[-2000:]}")
            result.rewards = _read_rewards(written.output)
            result.score = 100 * _reward(result.rewards, self.reward_names)
            if len(result.rewards) > 1:
                named = [f"{name} {value:g}" for name, value in result.rewards.items()]
                result.notes = [f"the rewards are {some_of(named, most=20)}."]
        return result

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        await box.run(_CLEAR)
        await box.upload(self._archive)
        return f"{self._command(box)}; printf 'reward: '; {_READ}"

    def _command(self, box: CheckingBox) -> str:
        variables = [f"{name}={value}" for name, value in self._env.items()]
        start = shlex.join(["env", *variables, "/tests/test.sh"])
        return f"chmod +x /tests/test.sh && cd {shlex.quote(box.workdir or '.')} && {start}"


def _read_rewards(text: str) -> dict[str, float]:
    """Return the rewards by name. As under Harbor, a bare number is named `reward`."""
    try:
        written = json.loads(text) if text.lstrip().startswith("{") else {"reward": float(text)}
    except ValueError:
        written = {}
    rewards = {
        name: float(n)
        for name, n in written.items()
        if isinstance(n, int | float) and math.isfinite(n)
    }
    counting = ["reward"] if "reward" in written else list(written)
    if not (counting and all(name in rewards and 0 <= rewards[name] <= 1 for name in counting)):
        wanted = "a number from 0 to 1, or several such numbers by name, or have one named `reward`"
        raise ScoringError(f"The reward must be {wanted}, and is: {text[:200].strip()}")
    return rewards


def _reward(rewards: dict[str, float], expected_names: Sequence[str] = ()) -> float:
    """Return the reward named `reward`, or else the mean of all."""
    if "reward" in rewards:
        return rewards["reward"]
    # With a single reward, Harbor does not look at its name.
    names = {*rewards, *expected_names} - {"reward"} if len(expected_names) > 1 else rewards
    return fmean(rewards.get(name, 0) for name in names)
