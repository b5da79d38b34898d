"""Plans an ablation for free: its parts, their tokens and use, its arms and its cost."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from structlog import get_logger

from orchestrator.ablation.choice import choose_parts
from orchestrator.ablation.tokens import measure_tokens
from orchestrator.ablation.variants import Subject
from orchestrator.analysis import measures
from orchestrator.analysis.matching import present_keys, scored_baselines
from orchestrator.analysis.usage import usage_of_parts
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.inputs.versions import name_versions, with_stored_names
from orchestrator.stats.factorial import plan_arms, plan_repeats
from orchestrator.store.ablations import Ablation, AblationOptions
from orchestrator.store.baseline import ByTask
from orchestrator.store.results import Results
from orchestrator.units import counted, some_of

__all__ = ["add_estimates", "plan_ablation"]

_CALLED_KINDS = ("skill", "command", "subagent", "mcp")
"""Runs record the use of these. The other kinds act without being called."""

log = get_logger(__name__)


def plan_ablation(subject: Subject, options: AblationOptions) -> Ablation:
    """Choose the parts and the arms.

    Raises:
        ConfigError: If the workflow has no parts, or `--part` is faulty.
    """
    benchmark = subject.benchmark
    if not subject.parts:
        raise ConfigError(
            f"`{subject.workflow.name}` has no parts to leave out: no CLAUDE.md, rule file, skill,"
            " command, subagent, hook, MCP server or phase. Runs get only what is committed."
        )
    parts = choose_parts(subject.parts, options.parts)
    tested = sum(not part.held_fixed for part in parts)
    arms = plan_arms(tested) if tested else []
    runs = options.runs or benchmark.default_runs(until_decided=False)
    ablation = Ablation(
        workflow=subject.workflow.name,
        options=options,
        tasks=[task.id for task in benchmark.tasks],
        parts=parts,
        arms=[list(arm) for arm in arms],
        repeats=plan_repeats(runs, len(arms), len(benchmark.tasks)) if arms else 0,
        min_difference=benchmark.min_difference,
        fingerprint=subject.fingerprint,
        max_run_usd=subject.workflow.settings.max_budget_usd,
    )
    ablation.notes += _notes(subject, ablation)
    return ablation


def add_estimates(
    ablation: Ablation, subject: Subject, engines: Engines, results: Results, scratch: Path
) -> None:
    """Add each part's tokens and use, and the cost of a run. Nothing is paid for them."""
    message = f"Starting Claude Code to measure {counted(len(ablation.parts), 'part')}, for free."
    log.info("measuring_parts", message=message)
    tokens = measure_tokens(subject, ablation.parts, engines, results, scratch, ablation.options)
    ablation.request_tokens = tokens.whole
    ablation.notes += tokens.notes
    key, runs = _stored_runs(subject.benchmark, results, scratch)
    if not runs and not results.scripted:
        key, runs = _stored_runs(subject.benchmark, results.scripted_twin(), scratch)
        key = f"{key}, which were made with a scripted model"
    if runs:
        ablation.expected_run_usd = measures.mean(runs, measures.cost_with_judge)
        ablation.notes.append(f"Use and expected cost are from the stored runs of {key}.")
    called = {part.name for part in subject.parts if part.kind in _CALLED_KINDS}
    for part in ablation.parts:
        part.tokens = tokens.by_part.get(part.name)
        if called.issuperset(part.members) and (usage := usage_of_parts(runs, part.members)):
            part.used = usage.used, usage.n


def _stored_runs(benchmark: Benchmark, results: Results, scratch: Path) -> tuple[str, ByTask]:
    """Return the key of the workflow's own baseline, and its runs on the benchmark's tasks."""
    baselines = results.read_all()
    benchmark = with_stored_names(name_versions(benchmark, results.places, scratch), baselines)
    sides = scored_baselines(benchmark, baselines, [task.id for task in benchmark.tasks])
    for key in present_keys(benchmark, sides):
        return key, sides[key].runs
    return "", {}


def _notes(subject: Subject, ablation: Ablation) -> Iterator[str]:
    chosen = {name for part in ablation.parts for name in part.members}
    if others := [part.name for part in subject.parts if part.name not in chosen]:
        yield f"--part leaves these in every run: {some_of(others)}."
    tasks = set(ablation.tasks)
    if rare := [each.name for each in subject.parts if each.name in chosen and each.tasks < tasks]:
        yield f"Some tasks start without {some_of(rare)}. Effects are means over all tasks."
    if subject.loses_history:
        yield "The runs get no git history, since it would show them the parts that they lack."
