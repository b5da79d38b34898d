"""Connecting to the engine that a use case will run on."""

from __future__ import annotations

from structlog import get_logger

from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import EngineError

__all__ = ["DEFAULT_ENGINE", "open_engines"]

DEFAULT_ENGINE = "docker"

log = get_logger(__name__)


def open_engines(benchmark: Benchmark, engine: str | None) -> Engines:
    """Return the engines of this kind, after checking that one answers."""
    if engine == "local":
        log.warning(
            "local_engine_unconfined",
            message="Nothing confines a local run. The Worker can reach your files, processes and"
            " network, the hidden tests included. Of `sandbox`, only `env` applies.",
        )
    engines = Engines.of(engine or DEFAULT_ENGINE, benchmark)
    try:
        engines.connect(benchmark.sandbox)
    except EngineError as error:
        raise EngineError(f"{error}\n--local needs no engine, but confines nothing.") from error
    return engines
