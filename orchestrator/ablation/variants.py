"""Makes the variants of a workflow, each without some of its parts."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.ablation.parts import Part, list_parts, phase_part, server_part
from orchestrator.ablation.sources import Source, copy_sources
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark, Overlay, Task, Workflow
from orchestrator.config.plugins import Plugin
from orchestrator.errors import ConfigError
from orchestrator.inputs.repository import Snapshot
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.store.ablations import VARIANT_VERSION
from orchestrator.store.fields import Fingerprint
from orchestrator.store.results import Results

__all__ = ["Subject", "take_apart"]


@dataclass(frozen=True)
class Subject:
    """A workflow that has been taken apart."""

    benchmark: Benchmark
    """It has only this workflow, and each task is pinned to the commit that it starts from."""
    sources: list[Source]
    parts: list[Part]
    fingerprint: Fingerprint
    """What must stay the same from an experiment's first run to its last."""
    loses_history: bool
    """Whether the variants lack git history that the workflow itself gets."""

    @property
    def workflow(self) -> Workflow:
        return self.benchmark.workflows[0]

    def variant(self, label: str, left_out: Collection[str]) -> Workflow:
        """Return the workflow without the parts of these names."""
        whole = self.workflow

        def entries(key: str, given: Sequence[Plugin]) -> list[Plugin]:
            return [
                Plugin(path=str(source.without(left_out)), ignore=given[source.index].ignore)
                for source in self.sources
                if source.key == key and not source.is_empty_without(left_out)
            ]

        servers = whole.mcp_servers.items()
        return replace(
            whole,
            name=f"{whole.name}-{label}",
            version=VARIANT_VERSION,
            variant_of=whole.name,
            matrix_labels={},
            phases=[phase for phase in whole.phases if phase_part(phase) not in left_out],
            mcp_servers={name: each for name, each in servers if server_part(name) not in left_out},
            plugins=entries("plugins", whole.plugins),
            skills=entries("skills", whole.skills),
            files={},
            overlays={
                task: Overlay(source.without(left_out), _patterns_for_repository(source))
                for source in self.sources
                for task in source.tasks
            },
        )


def take_apart(benchmark: Benchmark, results: Results, scratch: Path) -> Subject:
    """Find the parts of a benchmark's only workflow."""
    (workflow,) = benchmark.workflows
    plans = plan_all_scoring(benchmark, results, scratch)
    starts = [(plan.task, plan.snapshot(workflow.without)) for plan in plans]
    try:
        sources = copy_sources(workflow, starts, [*benchmark.hidden, *results.places], scratch)
    except OSError as error:
        raise ConfigError(f"The files of `{workflow.name}` cannot be copied: {error}") from error
    parts = list_parts(workflow, sources, {task.id for task in benchmark.tasks})
    edited = {task for each in sources if each.in_repository for task in each.tasks}
    tasks = [_pinned(task, start, keep_history=task.id not in edited) for task, start in starts]
    settings = workflow.settings.model_dump(exclude={"allow_broken"})
    fingerprint: Fingerprint = {
        **{f"`{name}`": digest(value) for name, value in settings.items()},
        **{f"the prompt of {task.id}": digest(task.prompt) for task in benchmark.tasks},
        **{part.name: part.content for part in parts},
        **{f"the start of {task.id}": start.commit for task, start in starts if start},
        **{f"the scoring of {plan.task.id}": digest(plan.fingerprint) for plan in plans},
    }
    repositories = [task.repository for task, _ in starts if task.id in edited]
    loses_history = any(each and each.depth != 1 for each in repositories)
    return Subject(replace(benchmark, tasks=tasks), sources, parts, fingerprint, loses_history)


def _patterns_for_repository(source: Source) -> list[str]:
    """Return patterns for the repository's files that hold parts.

    Every variant starts without them and has its own laid in, so that git shows none of them what
    it lacks.
    """
    names = sorted(source.in_repository)
    return ["/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", str(name)) for name in names]


def _pinned(task: Task, start: Snapshot | None, *, keep_history: bool) -> Task:
    if not (task.repository and start) or start.commit.startswith("files-"):
        return task
    depth = task.repository.depth if keep_history else 1
    changes = {"ref": start.commit, "depth": depth}
    return replace(task, repository=task.repository.model_copy(update=changes))
