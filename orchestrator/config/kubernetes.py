"""The cluster file, which says where pods run. It enters no benchmark and no fingerprint."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from orchestrator.config.document import Document, Section
from orchestrator.config.fields import Text, Texts
from orchestrator.errors import ConfigError

__all__ = ["CLUSTER_FILE", "ClusterSettings", "load_cluster"]

CLUSTER_FILE = "bench-cluster.yaml"


def _matching(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"`{value[:80]}` is not valid. Write it like {example}.")
        return value

    return AfterValidator(check)


def _check_limit(name: str) -> str:
    if name in ("cpu", "memory"):
        raise ValueError(
            "this limit shapes a run's work, so it is the benchmark's own:"
            " set `sandbox.cpus` or `sandbox.memory`."
        )
    return name


_Quantity = Annotated[str, _matching(r"\d+(\.\d+)?([mkMGT]|[KMGT]i)?", "`500m`, `2` or `4Gi`")]
_Namespace = Annotated[str, _matching(r"[a-z\d]([a-z\d-]{0,61}[a-z\d])?", "`my-team`")]
_Repository = Annotated[
    str,
    _matching(r"[\w.-]+(:\d+)?(/[a-z\d][a-z\d._-]*)+", "`registry.example.com/bench`, with no tag"),
]


class Toleration(Section):
    key: Text | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    tolerationSeconds: int | None = None


class Resources(Section):
    requests: dict[Text, _Quantity] = Field(default={"cpu": "20m", "memory": "64Mi"})
    limits: dict[Text, _Quantity] = Field(default={"cpu": "500m", "memory": "128Mi"})


class ClusterSettings(Section):
    registry: _Repository | None = None
    """The repository that holds the images."""
    context: Text | None = None
    namespace: _Namespace | None = None
    requests: dict[Text, _Quantity] = Field(default_factory=dict)
    limits: dict[Annotated[Text, AfterValidator(_check_limit)], _Quantity] = Field(
        default_factory=dict
    )
    keeper: Resources = Field(default_factory=Resources)
    node_selector: dict[Text, str] = Field(default_factory=dict)
    tolerations: list[Toleration] = Field(default_factory=list)
    pull_secrets: Texts = Field(default_factory=list)
    labels: dict[Text, str] = Field(default_factory=dict)
    annotations: dict[Text, str] = Field(default_factory=dict)
    pending_seconds: PositiveInt = 1800
    keep_seconds: int = Field(default=900, ge=10)
    deadline_seconds: int | None = Field(default=None, gt=0, lt=1 << 31)


def load_cluster() -> ClusterSettings:
    """Read the file that `BENCH_CLUSTER` names, or else the current folder's, if there is one."""
    named = os.environ.get("BENCH_CLUSTER")
    path = Path(named or CLUSTER_FILE).expanduser()
    if path.exists():
        return Document(path).validate(ClusterSettings)
    if named:
        raise ConfigError(f"BENCH_CLUSTER names {path}, which does not exist.")
    return ClusterSettings()
