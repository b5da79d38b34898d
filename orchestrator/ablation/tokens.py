"""Estimates the tokens that each part adds to every request, by leaving it out of one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator.ablation.variants import Subject
from orchestrator.batch.plan import plan_cells
from orchestrator.batch.readiness import run_checks
from orchestrator.config.benchmark import Workflow
from orchestrator.engines.choice import Engines
from orchestrator.errors import WorkflowError
from orchestrator.interrupts import run_interruptibly
from orchestrator.run.cell import Cell
from orchestrator.run.parts import describe_problem, is_allowed
from orchestrator.run.probe import Probe, probe
from orchestrator.store.ablations import AblationOptions, ChosenPart
from orchestrator.store.results import Results
from orchestrator.units import some_of
from sandbox.contract import Phase

__all__ = ["Tokens", "measure_tokens"]

_PLAIN_PHASE = Phase(name="probe", permission_mode="acceptEdits", prompt="{task}")
_REMOVABLE = ("skill:", "command:", "agent:", "mcp:")


class Tokens(NamedTuple):
    by_part: dict[str, int]
    """A phase has none, since it adds requests and not text to each of them."""
    whole: int
    """The size of the whole workflow's first request."""
    notes: list[str]


class _Question(NamedTuple):
    task: str
    left_out: frozenset[str] = frozenset()


def measure_tokens(
    subject: Subject,
    chosen: Sequence[ChosenPart],
    engines: Engines,
    results: Results,
    scratch: Path,
    options: AblationOptions,
) -> Tokens:
    """Start Claude Code with the whole workflow, and then once without each chosen part.

    Raises:
        WorkflowError: If the whole workflow makes no request.
    """
    by_part = dict(_questions(subject, chosen))
    tasks = [each.task for each in by_part.values()] or [subject.benchmark.tasks[0].id]
    wholes = list(dict.fromkeys(map(_Question, tasks)))
    questions = [*wholes, *by_part.values()]
    workflows = [_probe_workflow(subject, n, each) for n, each in enumerate(questions)]
    benchmark = replace(subject.benchmark, workflows=workflows).narrow()
    by_name = {
        cell.workflow.name: cell for cell in plan_cells(benchmark, engines, results, scratch)
    }
    cells = {each: by_name[w.name] for each, w in zip(questions, workflows, strict=True)}
    probes: dict[_Question, Probe] = {}

    async def ask(question: _Question) -> None:
        found = probes[question] = await probe(cells[question], scratch)
        if found.tokens is None and not question.left_out:
            opening = f"The workflow `{subject.workflow.name}` cannot run, and nothing was spent."
            raise WorkflowError(f"{opening}\n{found.problem}")

    run_interruptibly(run_checks([partial(ask, each) for each in questions], options.jobs))
    sizes = {each: found.tokens for each, found in probes.items() if found.tokens is not None}
    added = {
        name: max(0, sizes[_Question(each.task)] - sizes[each])
        for name, each in by_part.items()
        if each in sizes
    }
    cell = replace(cells[wholes[0]], allow_all_broken=options.allow_broken)
    notes = _notes(subject, cell, probes[wholes[0]])
    return Tokens(added, sizes[wholes[0]], list(notes))


def _questions(subject: Subject, chosen: Sequence[ChosenPart]) -> Iterator[tuple[str, _Question]]:
    """Yield, for each part or group, the first task that has most of it, and what to leave out."""
    tasks = [task.id for task in subject.benchmark.tasks]
    for each in chosen:
        parts = [p for p in subject.parts if p.name in each.members and p.kind != "phase"]
        counts = [sum(task in part.tasks for part in parts) for task in tasks]
        if parts:
            names = frozenset(part.name for part in parts)
            yield each.name, _Question(tasks[counts.index(max(counts))], names)


def _probe_workflow(subject: Subject, number: int, question: _Question) -> Workflow:
    variant = subject.variant(f"probe{number}", question.left_out)
    return replace(variant, phases=[_PLAIN_PHASE], tasks=frozenset([question.task]))


def _notes(subject: Subject, cell: Cell, whole: Probe) -> Iterator[str]:
    for part in whole.parts:
        if part.problem and not is_allowed(part.id, cell):
            yield f"This takes no effect, which stops an experiment:\n{describe_problem(part)}"
    known = {part.name for part in subject.parts}
    loaded = [part.id for part in whole.parts if not part.problem and part.id not in known]
    if others := [each for each in loaded if each.startswith(_REMOVABLE)]:
        yield f"These come from `setup` or a task, and stay in every run: {some_of(others)}."
