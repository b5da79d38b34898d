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
    """Return the image of each task by its id. Without a file, the default image has the id ""."""
    benchmark = load_inputs(file) if file else None
    engines = Engines.of("docker", benchmark)

    def image(sandbox: SandboxSettings, checkout: SetupCheckout | None = None) -> str | None:
        return engines.push(sandbox, checkout) if push else engines.ready(sandbox, checkout).image

    if not benchmark:
        return {"": image(SandboxSettings())}
    snapshots = Snapshots(benchmark.hidden, [])
    return {t.id: image(t.sandbox, setup_checkout(t, snapshots)) for t in benchmark.tasks}
