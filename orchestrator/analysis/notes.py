"""The notes that tell a reader how far to trust the figures. No note changes a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline
from orchestrator.analysis.models import BaselineRow, ComparisonRow, Method
from orchestrator.config.providers import PROVIDER_NAMES
from orchestrator.store.baseline import ByTask
from orchestrator.units import counted, some_of, task_name

__all__ = ["SCRIPTED_NOTICE", "baseline_caveats", "pair_notes"]

SCRIPTED_NOTICE = (
    "The model was scripted: these figures show that the machinery works, and nothing about any"
    " workflow's quality. Nothing was billed."
)
_SMALL_SAMPLE = 10


def pair_notes(
    row: ComparisonRow, candidate: ScoredBaseline, reference: ScoredBaseline, runs: MatchedRuns
) -> list[str]:
    """Return the notes on the comparison of one candidate with its reference."""
    key, against = candidate.key, reference.key
    if not runs.candidate:
        return [f"{key} and {against} have no scored task in common."]
    notes = [*_mismatches(candidate, reference, runs), *_endpoint_notes(key, against, runs)]
    notes += [*_part_notes(key, runs.candidate), *_part_notes(against, runs.reference)]
    notes += [*_substitutions(key, runs.candidate), *_substitutions(against, runs.reference)]
    if row.unused:
        notes.append(
            f"Warning: no run of {key} used {some_of(row.unused)}, so these results do not show"
            " what using that would do."
        )
    if row.needs_more_runs and not row.only_unused:
        notes += _obstacles(key, against, runs)
    if row.looks and len(row.looks) > 1:
        basis = f"look {row.look} of {len(row.looks)}" if row.look else "all that is stored"
        notes.append(
            f"{key} was run until decided. Its verdict rests on {basis}, {row.n} runs against"
            f" {row.against_n}, and p and the interval allow for the looks."
        )
    return notes


def baseline_caveats(rows: list[BaselineRow], method: Method) -> list[str]:
    """Return the notes on the baselines' own means and intervals."""
    lines = []
    for row in rows:
        key = row.workflow_name
        if row.scored_otherwise:
            older = counted(row.scored_otherwise, "older run")
            lines.append(f"{key}: {older} left out, scored another way.")
        if row.refusals:
            lines.append(
                f"{key}: the model service's safeguards ended {counted(row.refusals, 'run')} with a"
                " refusal. Such a run counts with the work that it left."
            )
        if row.failed_rescorings:
            lines.append(
                f"{key}: rescoring failed for {counted(row.failed_rescorings, 'run')}, so an"
                " earlier scoring stands. Try `bench rescore` again."
            )
    if method == "bootstrap":
        lines.append(
            "The bootstrap's intervals are too narrow: at 5 runs, about one in six misses the true"
            " mean. Differences and verdicts do not use them."
        )
    if any(row.never_varied for row in rows):
        lines.append(
            "Where repeated runs all scored the same, the mean has no spread to give an interval."
            " A rare crash may still be unseen."
        )
    if any(0 < row.stats.n < _SMALL_SAMPLE for row in rows):
        lines.append(
            f"Under {_SMALL_SAMPLE} runs, a rare crash often goes unseen, and no interval shows it."
        )
    return lines


def _mismatches(
    candidate: ScoredBaseline, reference: ScoredBaseline, runs: MatchedRuns
) -> Iterator[str]:
    """Yield a note for each way in which the baselines differ, other than in their workflows."""
    key, against = candidate.key, reference.key
    if unshared := sorted(map(task_name, candidate.runs.keys() ^ reference.runs.keys())):
        common = counted(len(runs.candidate), "common task")
        yield f"{key} is compared with {against} on {common}, without {', '.join(unshared)}."
    if runs.unlike:
        fields = ", ".join(sorted(runs.unlike))
        yield f"{key} gets no verdict: it differs from {against} in {fields}."
    if runs.environment_differences:
        fields = ", ".join(sorted(runs.environment_differences))
        yield f"{key} also differs from {against} in {fields}."
    elif bool(candidate.baseline.fingerprints) != bool(reference.baseline.fingerprints):
        yield f"It is not recorded whether {key} and {against} were scored alike."
    if runs.earlier_scoring:
        yield f"{key} is compared with {against} under an earlier scoring that both have."


def _endpoint_notes(key: str, against: str, runs: MatchedRuns) -> Iterator[str]:
    """Yield a note if the compared runs are known to have used several providers or endpoints."""
    for what, known in (("provider", _known_providers), ("model endpoint", _known_endpoints)):
        used = {key: known(runs.candidate), against: known(runs.reference)}
        if len(used[key] | used[against]) > 1:
            uses = [f"{name} used {' and '.join(sorted(own))}" for name, own in used.items() if own]
            yield (
                f"The runs of {key} and {against} did not all use the same {what}:"
                f" {'; '.join(uses)}."
            )
            return


def _part_notes(key: str, runs: ByTask) -> Iterator[str]:
    """Yield a note if parts of a workflow took no effect in these runs, and if its hooks failed."""
    every = [run for group in runs.values() for run in group]
    findings = {
        "Parts of the workflow took no effect": [run.broken_parts for run in every],
        "A hook failed": [list(run.failed_hooks) for run in every],
    }
    for finding, names_by_run in findings.items():
        if affected := [names for names in names_by_run if names]:
            names = some_of(sorted({name for each in affected for name in each}))
            yield f"{finding} in {len(affected)} of {counted(len(every), 'run')} of {key}: {names}."


def _known_providers(runs: ByTask) -> set[str]:
    # A run with an endpoint and no provider was stored when bench had only the one.
    ids = {run.provider or "anthropic" for group in runs.values() for run in group if run.endpoint}
    return {PROVIDER_NAMES.get(each, each) for each in ids}


def _known_endpoints(runs: ByTask) -> set[str]:
    return {run.endpoint for group in runs.values() for run in group if run.endpoint}


def _substitutions(key: str, runs: ByTask) -> Iterator[str]:
    """Yield a note for each model that answered in place of one that the runs asked for."""
    all_runs = [run for group in runs.values() for run in group]
    counts = Counter(
        (asked, model)
        for run in all_runs
        for asked, models in (run.metrics.substituted_models or {}).items()
        for model in models
    )
    for (asked, model), count in sorted(counts.items()):
        share = f"{count} of {counted(len(all_runs), 'run')}"
        yield f"In {share} of {key}, {model} answered in place of {asked}."


def _obstacles(key: str, against: str, runs: MatchedRuns) -> Iterator[str]:
    """Yield a note for each thing besides noise that stands in the way of a verdict."""
    scores = {score for side in runs.scores() for group in side for score in group}
    if scores == {100}:
        yield f"{key} and {against} scored 100 on every run. Harder tasks may tell them apart."
    run_once = [task for task in runs.candidate if any(len(side[task]) < 2 for side in runs.sides)]
    if 0 < len(run_once) < len(runs.candidate):
        yield (
            f"{key} against {against}: a single run of {', '.join(map(task_name, run_once))}"
            " forces a weaker test on all tasks. A second run may be enough."
        )
