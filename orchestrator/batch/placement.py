"""Finds the baseline that each cell's runs join, and the stored runs that need no repeating."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from structlog import get_logger

from orchestrator.bundles import digest
from orchestrator.run.cell import Cell
from orchestrator.store.baseline import Baseline, scored_versions, workflow_of
from orchestrator.store.batches import Journal
from orchestrator.store.fields import TASK_FIELDS, Fingerprint
from orchestrator.store.merging import Merger
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.results import Results
from orchestrator.store.same_work import counted_work, is_same_work, work_differences

__all__ = ["make_room", "place_cells", "stored_runs"]

_PLUGINS = "plugin contents"
_RECIPE = "image recipe"

log = get_logger(__name__)


def place_cells(
    cells: Sequence[Cell], baselines: Mapping[str, Baseline], journal: Journal
) -> list[Cell]:
    """Return the cells with the key and the fingerprint under which their work is stored."""
    placed: dict[Cell, Cell] = {}
    for own in _by_key(cells).values():
        named = [_with_stored_recipe(cell, baselines, journal) for cell in own]
        placed.update(zip(own, _place(named, baselines, journal), strict=True))
    return [placed[cell] for cell in cells]


def make_room(cells: Sequence[Cell], results: Results) -> None:
    """Set aside the stored runs that would block a rehearsal or a version named by its content.

    A version that the user named is left as it is, and refuses other work.
    """
    groups = {key: own for key, own in _by_key(cells).items() if key in results.keys()}  # noqa: SIM118
    if not groups:
        return
    with results.locked():
        merger = Merger(results, results.read_all())
        for key, own in groups.items():
            workflow = own[0].workflow
            if results.scripted or workflow.named_by_content:
                merger.make_room(key, {c.task.id: c.fingerprint for c in own}, workflow.listings)
        merger.save()
        for key, own in groups.items():
            _record_content(results, key, merger.baselines[key], own)
    for (key, aside), fields in merger.set_aside.items():
        changed = ", ".join(sorted(fields))
        log.warning(
            "runs_set_aside",
            message=f"Earlier runs of {key} differ from these in {changed}, so they are now in"
            f" {aside}. They come back if you undo that and run again.",
        )


def stored_runs(cell: Cell, baselines: Mapping[str, Baseline], results: Results) -> set[str]:
    """Return the ids of a cell's stored runs that have its scoring, or can be rescored to it."""
    if not (baseline := baselines.get(cell.workflow.key)):
        return set()
    scoring = digest(cell.scoring_plan.fingerprint)

    def counts(run: Run) -> bool:
        if any(each.scoring_fingerprint == scoring for each in scored_versions(run)):
            return True
        folder = results.existing_run_folder(run.run_id)
        return run.status == "completed" and folder is not None and folder.has_work

    return {run.run_id for run in counted_work(baseline, cell.task.id) if counts(run)}


def _by_key(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.workflow.key, []).append(cell)
    return groups


def _place(cells: list[Cell], baselines: Mapping[str, Baseline], journal: Journal) -> list[Cell]:
    """Place one workflow's cells. Content that is stored under a name of the user's stays there."""
    workflow = cells[0].workflow
    if workflow.named_by_content and workflow.key not in baselines:
        for key in reversed(list(baselines)):
            if workflow_of(key, baselines[key]) == workflow.name:
                moved = [replace(c, workflow=c.workflow.stored_as(key)) for c in cells]
                moved = [_with_stored_digest(cell, baselines[key], journal) for cell in moved]
                if _holds_only(baselines[key], moved):
                    return moved
    return [_with_stored_digest(cell, baselines.get(workflow.key), journal) for cell in cells]


def _with_stored_recipe(cell: Cell, baselines: Mapping[str, Baseline], journal: Journal) -> Cell:
    """Give a cell the recipe under which stored runs know its image.

    Older baselines hold a recipe made from an engine's id for the image. A new baseline beside
    them takes that recipe too, or a comparison would note a changed image.
    """
    own = baselines.get(cell.workflow.key)
    known = [journal.work.get(f"{cell.workflow.key} {cell.task.id}", {})]
    if own:
        runs = counted_work(own, cell.task.id)
        known += [own.fingerprints.get(run.work_fingerprint or "", {}) for run in runs]
    known += [work for baseline in baselines.values() for work in baseline.fingerprints.values()]
    same_image = [cell.fingerprint[_RECIPE], *cell.engine.earlier_recipes]
    for work in known:
        if _RECIPE in work and work[_RECIPE] in same_image:
            return replace(cell, fingerprint=cell.fingerprint | {_RECIPE: work[_RECIPE]})
    return cell


def _with_stored_digest(cell: Cell, baseline: Baseline | None, journal: Journal) -> Cell:
    """Give a cell the digest that its plugins have in the baseline, if they are the same plugins.

    Baselines from before paperwork was left out hold a digest of a plugin's whole folder.
    """
    content = cell.workflow.content
    assert content
    listing = content.listings.get(str(cell.fingerprint[_PLUGINS]))
    known = [journal.work.get(f"{cell.workflow.key} {cell.task.id}", {})]
    known += baseline.fingerprints.values() if baseline else []
    for stored in (str(each[_PLUGINS]) for each in known if _PLUGINS in each):
        listed_alike = baseline and listing and baseline.files.get(stored) == listing
        if listing and (stored == content.whole_plugins_digest or listed_alike):
            content = replace(content, listings={**content.listings, stored: listing})
            workflow = replace(cell.workflow, content=content)
            fingerprint = cell.fingerprint | {_PLUGINS: stored}
            return replace(cell, workflow=workflow, fingerprint=fingerprint)
    return cell


def _holds_only(baseline: Baseline, cells: Sequence[Cell]) -> bool:
    """Return whether a baseline has runs, and all are of the workflow that these cells run."""
    by_task = {cell.task.id: cell for cell in cells}
    listings = {**baseline.files, **cells[0].workflow.listings}

    def same_but_for_the_task(work: Fingerprint) -> bool:
        fields = work_differences(work, cells[0].fingerprint, listings)
        return set(fields) <= {*TASK_FIELDS, "depth"} - {"kind"}

    runs = [run for run in baseline.runs if run.termination_reason not in UNSCORED_REASONS]
    return bool(runs) and all(
        is_same_work(baseline, run, by_task[run.task].fingerprint, listings)
        if run.task in by_task
        else same_but_for_the_task(baseline.fingerprints.get(run.work_fingerprint or "", {}))
        for run in runs
    )


def _record_content(results: Results, key: str, baseline: Baseline, cells: Sequence[Cell]) -> None:
    """Write down which content a baseline holds, if it does not say so and that is now proven."""
    workflow = cells[0].workflow
    assert workflow.content
    is_recorded = baseline.content and baseline.content.version == workflow.content.version
    if not is_recorded and _holds_only(baseline, cells):
        baseline.note_content(workflow.content, proven=True)
        results.put(key, baseline)
