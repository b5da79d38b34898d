"""Checking one baseline for a regression against another."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator.analysis.base_gate import Gates
from orchestrator.analysis.decision import command_for_pair, command_for_tasks
from orchestrator.analysis.gate import choose_pair, evaluate_gate
from orchestrator.analysis.matching import scored_baselines
from orchestrator.analysis.selection import changed_since_run, find_key, select
from orchestrator.app.outdated import require_present_tasks
from orchestrator.app.stored import StoredResults
from orchestrator.errors import ConfigError
from orchestrator.report.gates import as_junit, as_markdown
from orchestrator.store.results import as_storage_error

__all__ = ["gate", "write_summaries"]


def gate(
    stored: StoredResults,
    candidate: str | None,
    against: str | None,
    *,
    tolerance: float | None,
    strict: bool,
    max_cost_ratio: float | None = None,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Gates:
    """Decide whether the candidate, or each of `--base`, has dropped beyond the tolerance."""
    stored.require_baselines()
    benchmark = stored.benchmark
    sides = scored_baselines(benchmark, stored.baselines, tasks, tags)
    if benchmark.base:
        changed = select(benchmark, sides, against, [candidate] if candidate else []).leading
        pairs = [(sides[pair.candidate], sides[pair.reference]) for pair in changed]
        require_present_tasks(stored, pairs)
    elif not candidate and (names := ", ".join(changed_since_run(benchmark, sides))):
        raise ConfigError(
            f"Changed since the last run: {names}. `bench run` measures that, or --candidate names"
            " a stored baseline to check."
        )
    else:
        candidate = candidate and find_key("--candidate", candidate, benchmark, sides)
        against = against and find_key("--against", against, benchmark, sides)
        pairs = [choose_pair(benchmark, sides, candidate, against)]
    command = command_for_tasks(stored.run_command, tasks, tags)
    gates = [
        evaluate_gate(
            benchmark,
            *pair,
            tolerance,
            strict=strict,
            scripted=stored.results.scripted,
            max_cost_ratio=max_cost_ratio,
            run_command=command_for_pair(command, benchmark, sides, pair[0].key, pair[1].key),
        )
        for pair in pairs
    ]
    return Gates(benchmark.name, stored.results.scripted, benchmark.base, gates)


def write_summaries(result: Gates, *, markdown: Path | None, junit: Path | None) -> None:
    """Write the gate's result to each of the files that is given."""
    for path, render in ((markdown, as_markdown), (junit, as_junit)):
        if path:
            with as_storage_error(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(result), encoding="utf-8")
