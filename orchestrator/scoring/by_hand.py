"""Puts a task's checks into a checking box as one command, for a person to run there."""

from __future__ import annotations

import shlex
from pathlib import PurePosixPath

from orchestrator import bundles
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import RunsByHand
from orchestrator.scoring.plan import ScoringPlan
from sandbox.contract import Layout
from sandbox.contract.shell import COMMANDS_FOLDER

__all__ = ["CHECK_COMMAND", "install_checks"]

CHECK_COMMAND = "check"


async def install_checks(box: CheckingBox, plan: ScoringPlan, project: str) -> list[str]:
    """Add the command `check [NAME]` to a box, and return the names of the checks that it runs.

    Nothing in the work changes until the command is run.

    Args:
        project: The absolute path at which the checks run.
    """
    checks = [check for check in plan.checks if isinstance(check, RunsByHand)]
    names = [check.criterion.name for check in checks]
    below_root = PurePosixPath(Layout().workspace, plan.task.project_folder)
    root = PurePosixPath("/" if box.workdir else project.removesuffix(str(below_root)))
    unknown = shlex.quote(f"The checks are: {', '.join(names) or 'none'}")
    lines = [
        "#!/usr/bin/env bash",
        f"cd {shlex.quote(project)} || exit",
        *(f"bash -c {shlex.quote(command)}" for command in plan.task.evaluation.setup),
    ]
    for check in checks:
        name = shlex.quote(check.criterion.name)
        lines += [
            f'if [ $# = 0 ] || [ "$1" = {name} ]; then',
            f"printf '== %s ==\\n' {name}; status=${{status:-0}}",
            f"({await check.by_hand(box, root)}) || status=1",
            "fi",
        ]
    lines.append(f'[ -n "$status" ] || echo {unknown} >&2; exit "${{status:-2}}"')
    script = plan.scratch / CHECK_COMMAND
    script.write_text("\n".join(lines) + "\n", encoding="utf-8")
    script.chmod(0o755)
    place = PurePosixPath(Layout().inputs, COMMANDS_FOLDER, CHECK_COMMAND)
    await box.upload(bundles.pack({place: script}, plan.scratch / "by-hand.tgz"))
    return names
