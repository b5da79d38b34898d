"""Building the images that runs start from."""

from __future__ import annotations

from pathlib import Path

from orchestrator.app.loading import load_inputs
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.choice import Engines

__all__ = ["build"]


def build(file: Path | None, *, push: bool) -> dict[str, str | None]:
    """Return the image of each task by its id. Without a file, the default image has the id ""."""
    benchmark = load_inputs(file) if file else None
    engines = Engines.of("docker", benchmark)
    sandboxes = {t.id: t.sandbox for t in benchmark.tasks} if benchmark else {"": SandboxSettings()}
    return {
        task: engines.push(sandbox) if push else engines.ready(sandbox).image
        for task, sandbox in sandboxes.items()
    }
