"""Building the images that runs start from."""

from __future__ import annotations

from pathlib import Path

from orchestrator.app.loading import load_inputs
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import SetupCheckout
from orchestrator.engines.choice import Engines
from orchestrator.inputs.repository import Snapshots
from orchestrator.inputs.task_inputs import setup_checkout

__all__ = ["build"]


def build(file: Path | None, *, push: bool) -> dict[str, str | None]:
    """Return the image of each task by its id. Without a file, the default image has the id "".

    A task's image with the Claude Code of another release has the id `TASK+RELEASE`.
    """
    benchmark = load_inputs(file) if file else None
    engines = Engines.of("docker", benchmark)

    def image(
        sandbox: SandboxSettings, checkout: SetupCheckout | None = None, release: str | None = None
    ) -> str | None:
        if push:
            return engines.push(sandbox, checkout, release)
        return engines.ready(sandbox, checkout, release).image

    if not benchmark:
        return {"": image(SandboxSettings())}
    snapshots = Snapshots(benchmark.hidden, [])
    images = {t.id: image(t.sandbox, setup_checkout(t, snapshots)) for t in benchmark.tasks}
    for task, workflow in benchmark.pairs():
        if (release := workflow.other_release) and (name := f"{task.id}+{release}") not in images:
            images[name] = image(task.sandbox, setup_checkout(task, snapshots), release)
    return images
