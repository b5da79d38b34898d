"""Choosing an engine by name. Nothing outside this package knows which is in use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.config.releases import why_undrivable
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Engine, SetupCheckout
from orchestrator.errors import ConfigError

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.engines.kubernetes.cluster import Cluster

__all__ = ["Engines"]


class Engines:
    """The engines of one kind: one for each set of sandbox settings that tasks ask for.

    Args:
        name: `docker`, `kubernetes` or `local`.
        hidden: Paths that no image may hold.
        longest_seconds: The most that a box may be asked to work, if that is known.
    """

    def __init__(
        self, name: str, hidden: Sequence[Path] = (), longest_seconds: float | None = None
    ) -> None:
        self.name = name
        self._longest = longest_seconds
        self._hidden = hidden
        self._ready: dict[str, Engine] = {}

    @classmethod
    def of(cls, name: str, benchmark: Benchmark | None) -> Self:
        """Return the engines for a benchmark's runs and checks."""
        if not benchmark:
            return cls(name)
        runs = [workflow.settings.timeout_seconds for workflow in benchmark.workflows]
        checks = [sum(c.timeout_seconds for c in t.evaluation.checks) for t in benchmark.tasks]
        return cls(name, benchmark.hidden, max(runs + checks))

    def connect(
        self,
        sandbox: SandboxSettings,
        checkout: SetupCheckout | None = None,
        release: str | None = None,
    ) -> Engine:
        """Return an engine that has built and started nothing yet.

        Args:
            release: The SDK release whose Claude Code its boxes get, if it is not the pinned one.
        """
        if release and (problem := why_undrivable(release)):
            raise ConfigError(f"`claude_code`: {problem}")
        if self.name == "local":
            from orchestrator.engines.local import LocalEngine

            return LocalEngine(sandbox, release)
        if self.name == "kubernetes":
            cluster = self._cluster
            from orchestrator.engines.kubernetes.engine import KubernetesEngine

            return KubernetesEngine(
                cluster, sandbox, self._hidden, self._longest, checkout, release
            )
        from orchestrator.engines.docker import DockerEngine

        return DockerEngine(sandbox, self._hidden, checkout, release)

    def ready(
        self,
        sandbox: SandboxSettings,
        checkout: SetupCheckout | None = None,
        release: str | None = None,
    ) -> Engine:
        """Return an engine whose boxes can start at once."""
        key = f"{sandbox.model_dump_json()} {checkout} {release}"
        if key not in self._ready:
            engine = self.connect(sandbox, checkout, release)
            engine.prepare()
            self._ready[key] = engine
        return self._ready[key]

    def push(
        self,
        sandbox: SandboxSettings,
        checkout: SetupCheckout | None = None,
        release: str | None = None,
    ) -> str:
        """Build an image, publish it where the cluster pulls from, and return its name."""
        cluster = self._cluster
        from orchestrator.engines.kubernetes.images import push

        return push(cluster, sandbox, self._hidden, checkout, release)

    @cached_property
    def _cluster(self) -> Cluster:
        if not find_spec("kubernetes"):
            install = "pip install 'claude-workflow-bench[kubernetes]'"
            raise ConfigError(f"Kubernetes needs its client, an optional extra: {install}")
        from orchestrator.config.kubernetes import load_cluster
        from orchestrator.engines.kubernetes.cluster import Cluster

        return Cluster(load_cluster())
