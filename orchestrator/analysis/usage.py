"""Works out which skills, commands, subagents and MCP tools the runs used."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline
from orchestrator.analysis.models import Usage
from orchestrator.store.baseline import ByTask
from orchestrator.store.fields import changed_fields
from orchestrator.store.records import Run

__all__ = ["differs_only_in_unused_parts", "unused_additions", "usage", "usage_of_parts"]

_ACTS_UNASKED = ("hook:", "lsp:", "settings:")
_PART_FIELDS = {"plugin contents", "skills", "task skills"}


def usage(runs: ByTask) -> dict[str, Usage]:
    """Return how many runs used each part. Work done by hand has no record, and is left out."""
    recorded = [run for run in _every(runs) if run.metrics.tool_counts is not None]
    counts = Counter(name for run in recorded for name in _used(run))
    return {
        name: Usage(share=100 * count / len(recorded), used=count, n=len(recorded))
        for name, count in sorted(counts.items())
    }


def usage_of_parts(runs: ByTask, parts: Sequence[str]) -> Usage | None:
    """Return how many runs used any of the parts with these ids. None if no run has a record."""
    if not (recorded := [run for run in _every(runs) if run.metrics.tool_counts is not None]):
        return None
    count = sum(_took_effect(parts, run) for run in recorded)
    return Usage(share=100 * count / len(recorded), used=count, n=len(recorded))


def unused_additions(runs: MatchedRuns) -> list[str]:
    """Return the plugins and bare skills that only the candidate has, and that no run used."""
    return [
        owner
        for owner, parts in _additions(runs).items()
        if not any(_took_effect(parts, run) for run in _every(runs.candidate))
    ]


def differs_only_in_unused_parts(
    candidate: ScoredBaseline, reference: ScoredBaseline, runs: MatchedRuns
) -> bool:
    """Tell whether all that the candidate adds went unused, so that more runs would not help."""
    unused = unused_additions(runs)
    if not unused or len(unused) < len(_additions(runs)):
        return False
    if _loaded(runs.reference) - _loaded(runs.candidate):
        return False
    task = next(iter(runs.candidate))
    ours = candidate.baseline.fingerprints.get(runs.candidate[task][-1].work_fingerprint or "")
    theirs = reference.baseline.fingerprints.get(runs.reference[task][-1].work_fingerprint or "")
    return bool(ours and theirs and set(changed_fields(ours, theirs)) <= _PART_FIELDS)


def _every(runs: ByTask) -> list[Run]:
    return [run for group in runs.values() for run in group]


def _used(run: Run) -> set[str]:
    metrics = run.metrics
    return {
        *(f"skill {name}" for name in metrics.skills or ()),
        *(f"command /{name.lstrip('/')}" for name in metrics.commands or ()),
        *(f"subagent {name}" for name in metrics.subagents or ()),
        *(f"MCP tool {name}" for name in metrics.tool_counts or () if name.startswith("mcp__")),
    }


def _loaded(runs: ByTask) -> set[str]:
    return {part for run in _every(runs) for part in run.loaded_parts}


def _additions(runs: MatchedRuns) -> dict[str, list[str]]:
    """Return the ids of the parts that only the candidate loaded, by their plugin or skill."""
    owners: dict[str, list[str]] = {}
    for part in sorted(_loaded(runs.candidate) - _loaded(runs.reference)):
        kind, first, *rest = part.split(":")
        if rest and f"plugin:{first}" in _loaded(runs.candidate):
            owners.setdefault(f"the plugin {first}", []).append(part)
        elif kind == "skill":
            owners[f"the skill {first}"] = [part]
    return owners


def _took_effect(parts: Sequence[str], run: Run) -> bool:
    """Tell whether a run used any of the parts, or one may have acted without being called."""
    return any(part.startswith(_ACTS_UNASKED) or _was_called(part, run) for part in parts)


def _was_called(part: str, run: Run) -> bool:
    kind, _, name = part.partition(":")
    metrics = run.metrics
    if kind == "mcp":
        servers = (re.sub(r"[^\w-]", "_", each) for each in (name, f"plugin:{name}"))
        prefixes = tuple(f"mcp__{server}__" for server in servers)
        return any(tool.startswith(prefixes) for tool in metrics.tool_counts or ())
    if kind == "agent":
        kinds, calls = ["agent"], [*(metrics.subagents or ())]
    else:  # The Skill tool and a slash can each call both kinds.
        kinds, calls = ["skill", "command"], [*(metrics.skills or ()), *(metrics.commands or ())]
    # A call may leave out the plugin's prefix, unless another part has just that name.
    return any(
        call == name
        or (name.endswith(f":{call}") and not any(f"{k}:{call}" in run.loaded_parts for k in kinds))
        for call in (each.lstrip("/") for each in calls)
    )
