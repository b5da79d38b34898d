"""What a batch will run: every input frozen and fingerprinted before anything is spent."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec

from orchestrator import bundles
from orchestrator.batch.plugins import plugin_files
from orchestrator.batch.repository import Snapshot, take_snapshot
from orchestrator.bundles import digest, digest_files
from orchestrator.config.benchmark import Benchmark, Task, Workflow
from orchestrator.config.models import CLAUDE_CODE_VERSION
from orchestrator.engines.base import Engine
from orchestrator.engines.choice import Engines
from orchestrator.scoring.scheme import Scheme, freeze_scheme
from orchestrator.store.fields import Fingerprint
from orchestrator.store.results import Results
from sandbox.contract import Layout

__all__ = ["Cell", "plan_cells", "task_fields"]

HARNESS_BEHAVIOUR = 1
"""Raise this when a change to the harness or the Developer's rules can change what Workers do."""

_LAYOUT = Layout()


@dataclass(frozen=True, eq=False)
class Cell:
    """One workflow on one task. A batch repeats each cell."""

    workflow: Workflow
    scheme: Scheme
    engine: Engine
    archives: list[Path]
    """To unpack in the Worker's box, in order."""
    plugins: list[str]
    fingerprint: Fingerprint

    @property
    def task(self) -> Task:
        return self.scheme.task


@dataclass(frozen=True)
class _Kit:
    """A workflow's own files."""

    archives: list[Path]
    plugins: list[str]
    fingerprint: Fingerprint


def plan_cells(
    benchmark: Benchmark, engines: Engines, results: Results, scratch: Path
) -> list[Cell]:
    """Return the cells. Inputs are copied to `scratch`, so that edits during a batch stay out."""
    kits = {
        workflow.name: _kit(workflow, [*benchmark.hidden, *results.places], scratch)
        for workflow in benchmark.workflows
    }
    snapshots: dict[str, Snapshot] = {}
    cells = []
    schemes = {t.id: freeze_scheme(benchmark, t, results, scratch) for t in benchmark.tasks}
    for task, workflow in benchmark.pairs():
        source = repr(task.repository)
        if task.repository and source not in snapshots:
            snapshots[source] = take_snapshot(task.repository, benchmark.hidden, results.places)
        snapshot, kit = snapshots.get(source), kits[workflow.name]
        if task.timeout_seconds and task.timeout_seconds < workflow.settings.timeout_seconds:
            settings = workflow.settings.model_copy(
                update={"timeout_seconds": task.timeout_seconds}
            )
            workflow = replace(workflow, settings=settings)
        engine = engines.ready(task.sandbox)
        fingerprint = task_fields(task, snapshot) | kit.fingerprint
        fingerprint |= _setting_fields(benchmark, task, workflow, engine)
        archives = [snapshot.archive, *kit.archives] if snapshot else kit.archives
        cells.append(Cell(workflow, schemes[task.id], engine, archives, kit.plugins, fingerprint))
    return cells


def _kit(workflow: Workflow, hidden: list[Path], scratch: Path) -> _Kit:
    plugins: dict[PurePosixPath, Path] = {}
    places = [PurePosixPath(_LAYOUT.inputs, f"plugin-{n}") for n in range(len(workflow.plugins))]
    for plugin, place in zip(workflow.plugins, places, strict=True):
        plugins |= plugin_files(plugin, place, hidden, scratch)
    files: dict[PurePosixPath, Path] = {}
    for target, source in workflow.files.items():
        files |= bundles.collect(source, PurePosixPath(_LAYOUT.workspace, target), without=hidden)
    everything = plugins | files
    archives = [bundles.pack(everything, scratch / f"{workflow.name}.tgz")] if everything else []
    fingerprint: Fingerprint = {
        "phases": digest(msgspec.to_builtins(workflow.phases)),
        "plugin contents": digest_files(plugins),
        "files": digest_files(files),
        "setup": digest(workflow.setup),
        "MCP servers": digest(workflow.mcp_servers),
    }
    return _Kit(archives, [str(place) for place in places], fingerprint)


def task_fields(task: Task, snapshot: Snapshot | None) -> Fingerprint:
    """Return the part of a work fingerprint that says which task was set."""
    # Baselines go into git, so whatever is long or may be secret is kept as a digest.
    return {
        "task prompt": digest(task.prompt),
        "brief": task.brief and digest(task.brief),
        "commit": snapshot.commit if snapshot else None,
        "depth": task.repository.depth if task.repository else None,
    }


def _setting_fields(
    benchmark: Benchmark, task: Task, workflow: Workflow, engine: Engine
) -> Fingerprint:
    sandbox, developer = task.sandbox, benchmark.developer
    return {
        **workflow.settings.model_dump(),
        **sandbox.model_dump(include={"network", "cpus", "memory", "user", "workdir"}),
        "env": digest(sandbox.env),
        "image recipe": engine.recipe,
        "kind": engine.kind,
        "developer": digest(
            developer.model_dump(exclude={"model"} if developer.mode == "rules" else None)
        ),
        "Claude Code version": CLAUDE_CODE_VERSION,
        "harness behaviour": HARNESS_BEHAVIOUR,
    }
