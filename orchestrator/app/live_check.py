"""`bench doctor --live`: one tiny paid run, with its ledger held against Claude Code's counts."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import yaml

from orchestrator import folders, logs
from orchestrator.app.run import run
from orchestrator.batch.queue import Watcher
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.base import Finding
from orchestrator.errors import BenchError
from orchestrator.gateway.ledger import Entry, read_entries
from orchestrator.store.records import Run
from orchestrator.store.run_folder import RunFolder
from orchestrator.units import counted

__all__ = ["hold_against", "live_check"]

ModelUsage = Mapping[str, Mapping[str, Any]]
"""One Claude Code's own counts, by model."""

_PATIENCE_SECONDS = 20
_AGENTS = ("worker", "developer", "judge")
_OWN_NAMES = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
}
_REPORT = "Please report this, with the whole output."


def live_check(benchmark: Benchmark | None, engine: str) -> list[Finding]:
    """Make one run with a benchmark's models, or else the default ones. Nothing is stored."""
    own: dict[str, list[ModelUsage]] = {agent: [] for agent in _AGENTS}

    def keep_counts(event: logs.Event) -> None:
        if event["event"] == "agent_counted":
            own[event["agent"]].append(event["usage"])

    with folders.scratch("live") as folder, logs.handled_by(keep_counts):
        file = folder / "live.yaml"
        file.write_text(yaml.safe_dump(_tiny_benchmark(benchmark)), encoding="utf-8")
        try:
            finished = run(
                file,
                {"runs": 1, "retries": 0, "engine": engine},
                results_dir=folder / "results",
                watch=lambda _: nullcontext(Watcher()),
                patience_seconds=_PATIENCE_SECONDS,
            )
        except BenchError as error:
            return [Finding("run", "error", str(error))]
        assert finished
        (record,) = finished.batch.runs
        files = finished.batch.results.run_folder(record.run_id)
        own["worker"] = _workers_counts(files)
        entries = [*read_entries(files.ledger), *read_entries(files.judge_ledger)]
    findings = [_describe_run(record, entries)]
    for agent in _AGENTS if findings[0].status == "ok" else ():
        findings.append(hold_against(agent, [e for e in entries if e.agent == agent], own[agent]))
    return findings


def _tiny_benchmark(theirs: Benchmark | None) -> dict[str, Any]:
    criteria = [
        {"name": "checks-start", "command": "true"},
        {"name": "polite", "description": "The answer is polite.", "reads": ["answer"]},
    ]
    content: dict[str, Any] = {
        "name": "live",
        "prompt": "Write the word hello to hello.txt. Then say that you are done, in one sentence.",
        "defaults": {"max_turns": 6, "timeout_seconds": 180},
        "workflows": {"direct": {"type": "direct"}},
        "developer": {"mode": "model", "max_replies": 1},
        "judge": {"samples": 1, "rubrics": False},
        "evaluation": {"criteria": criteria},
    }
    if theirs:
        content["defaults"]["model"] = theirs.workflows[0].settings.model
        content["developer"]["model"] = theirs.developer.model
        content["judge"]["model"] = theirs.judge.model
        content["sandbox"] = {"env": theirs.sandbox.env}
        keys = ("input", "output", "cache_read", "cache_write")
        content["prices"] = {
            model: {key: getattr(price, key) for key in keys}
            for model, price in theirs.prices.own.items()
        }
    return content


def _workers_counts(files: RunFolder) -> list[ModelUsage]:
    with suppress(OSError, ValueError, KeyError):
        sessions = json.loads(files.harness_metrics.read_bytes())["usage_by_session"]
        return [usage for usage in sessions.values() if usage]
    return []


def _describe_run(record: Run, entries: Sequence[Entry]) -> Finding:
    spent = f"It cost {_dollars(_cost(entries))}."
    if record.status == "completed" and record.termination_reason == "completed":
        return Finding(
            "run", "ok", " ".join([f"One run was made and scored. {spent}", *record.notes])
        )
    scoring_error = record.scorings[-1].error if record.scorings else None
    ending = f"The run ended as `{record.termination_reason}`. {record.detail or ''}".strip()
    fix = "For every step, run `bench --verbose doctor --live`."
    return Finding("run", "error", f"{scoring_error or ending}\n{spent}", fix)


def hold_against(agent: str, entries: Sequence[Entry], own: Iterable[ModelUsage]) -> Finding:
    """Compare what the ledger holds of one agent with what its Claude Code counted."""
    answered = [entry for entry in entries if entry.answered]
    if not answered:
        statuses = ", ".join(sorted({str(entry.status or "no answer") for entry in entries}))
        return Finding(agent, "error", f"No request was answered ({statuses or 'none was sent'}).")
    models = ", ".join(sorted({entry.model for entry in answered}))
    if any(entry.usage is None for entry in entries):
        problem = f"The replies of {models} hold no token counts that bench can read."
        fix = "Tokens and cost will be unknown, and no cost limit can be held. Ask for an endpoint"
        return Finding(agent, "error", problem, f"{fix} that passes `usage` on.")
    counts = [each for usage in own for each in usage.values()]
    ours = {kind: sum(getattr(entry.usage, kind) for entry in entries) for kind in _OWN_NAMES}
    theirs = {kind: sum(each.get(name, 0) for each in counts) for kind, name in _OWN_NAMES.items()}
    cost, own_cost = _cost(entries), sum(each.get("costUSD", 0) for each in counts)
    detail = f"{models}, {counted(len(answered), 'request')}: {_totals(ours, cost)}."
    both = f"{detail}\nClaude Code counted {_totals(theirs, own_cost)}."
    if ours != theirs and all(entry.exact for entry in entries):
        return Finding(agent, "error", both, _REPORT)
    if ours != theirs:
        return Finding(agent, "warning", both, "A reply was cut short. Try again.")
    if cost is None:
        return Finding(agent, "warning", both, "Give the model a price under `prices`.")
    listed = _cost_without_surcharge(entries)
    if abs(listed - own_cost) > 1e-6:
        fix = "Your own `prices` or a deployment's name can explain that. If not, report it."
        return Finding(agent, "warning", both, fix)
    but = "" if listed == cost else ", but for the 10% more that a regional endpoint costs"
    return Finding(agent, "ok", f"{detail}\nClaude Code counted the same{but}.")


def _cost_without_surcharge(entries: Sequence[Entry]) -> float:
    return sum((each.cost_usd or 0) / each.usage.cloud_factor for each in entries if each.usage)


def _cost(entries: Sequence[Entry]) -> float | None:
    costs = [entry.cost_usd for entry in entries if entry.cost_usd is not None]
    return sum(costs) if len(costs) == len(entries) else None


def _totals(tokens: Mapping[str, int], cost: float | None) -> str:
    kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in tokens.items())
    return f"{sum(tokens.values()):,} tokens ({kinds}) for {_dollars(cost)}"


def _dollars(cost: float | None) -> str:
    return "an unknown amount" if cost is None else f"${cost:.6f}"
