"""Choosing an engine by name. Nothing outside this package knows which is in use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError

__all__ = ["Engines", "engine_name"]


def engine_name(engine: str | None, *, isolated: bool, local: bool) -> str:
    """Return the engine that the command line's three options ask for."""
    name = engine or ("local" if local else "docker")
    if (local and name != "local") or (isolated and name == "local"):
        raise ConfigError("Choose --isolated or --local, not both.")
    return name


class Engines:
    """The engines of one kind: one for each set of sandbox settings that tasks ask for.

    Args:
        name: `docker` or `local`.
        hidden: Paths that no image may hold.
    """

    def __init__(self, name: str, hidden: Sequence[Path] = ()) -> None:
        self.name = name
        self._hidden = hidden
        self._ready: dict[str, Engine] = {}

    def connect(self, sandbox: SandboxSettings) -> Engine:
        """Return an engine that answers, and has built nothing yet."""
        if self.name == "local":
            from orchestrator.engines.local import LocalEngine

            return LocalEngine(sandbox)
        from orchestrator.engines.docker import DockerEngine

        return DockerEngine(sandbox, self._hidden)

    def ready(self, sandbox: SandboxSettings) -> Engine:
        """Return an engine whose boxes can start at once."""
        key = sandbox.model_dump_json()
        if key not in self._ready:
            engine = self.connect(sandbox)
            engine.prepare()
            self._ready[key] = engine
        return self._ready[key]
