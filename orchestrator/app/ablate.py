"""Finding out which parts of a workflow earn their tokens: plan, experiment, confirm, patch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from structlog import get_logger

from orchestrator import folders
from orchestrator.ablation.patch import make_patches
from orchestrator.ablation.planning import add_estimates, plan_ablation
from orchestrator.ablation.variants import Subject, take_apart
from orchestrator.analysis.ablation import (
    AblationResult,
    confirmation_cap,
    parts_to_leave_out,
    summarise_ablation,
)
from orchestrator.app.debug_log import debug_log
from orchestrator.app.engines import open_engines
from orchestrator.app.loading import load_inputs
from orchestrator.app.output import write_output
from orchestrator.app.run import Watch
from orchestrator.batch.batch import Batch
from orchestrator.batch.costs import spent_on
from orchestrator.batch.readiness import require_prices
from orchestrator.bundles import start_of
from orchestrator.config.benchmark import Benchmark, Workflow
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, StorageError, WorkflowError
from orchestrator.gateway.gateway import Gateway, open_gateway
from orchestrator.gateway.retries import PATIENCE_SECONDS
from orchestrator.store.ablations import Ablation, AblationOptions, StoredPatch, stored_ablations
from orchestrator.store.batches import BatchOptions, Journal, unfinished_batches
from orchestrator.store.fields import changed_fields
from orchestrator.store.results import Results
from orchestrator.units import some_of

__all__ = ["FinishedAblation", "ablate", "preview"]

_KEPT_ON_RESUME = ("parts", "tasks", "tags", "runs")

log = get_logger(__name__)


@dataclass(frozen=True)
class FinishedAblation:
    result: AblationResult
    folder: Path
    cut_short: Batch | None = None
    """The batch that lacks runs, if one does."""


def preview(
    file: Path, workflow: str, given: Mapping[str, Any], *, results_dir: Path, scripted: bool
) -> AblationResult:
    """Return the parts and the plan. It needs no credential, and stores nothing."""
    options = AblationOptions(**given)
    benchmark = _narrowed(load_inputs(file), workflow, options)
    results = Results(results_dir, benchmark.name, scripted=scripted)
    engines = open_engines(benchmark, options.engine)
    with folders.scratch("ablation") as scratch:
        subject = take_apart(benchmark, results, scratch)
        ablation = plan_ablation(subject, options)
        add_estimates(ablation, subject, engines, results, scratch)
    return summarise_ablation(ablation, results)


def ablate(
    file: Path,
    workflow: str,
    given: Mapping[str, Any],
    *,
    results_dir: Path,
    watch: Watch,
    on_plan: Callable[[AblationResult], None],
    resume: bool = False,
    model_script: Path | None = None,
    patience_seconds: float = PATIENCE_SECONDS,
) -> FinishedAblation:
    """Run a new ablation, or go on with the workflow's newest unfinished one.

    Args:
        given: The fields of `AblationOptions` that the user gave.
        on_plan: Receives the plan of a new ablation, before anything is spent.
    """
    whole, text = load_inputs(file), file.read_bytes() if file.is_file() else b""
    results = Results(results_dir, whole.name, scripted=model_script is not None)
    ablation = _to_resume(whole, workflow, given, results) if resume else None
    if ablation and ablation.finished:
        log.info("nothing_to_resume", message="That ablation is finished, so nothing was run.")
        return FinishedAblation(summarise_ablation(ablation, results), ablation.folder(results))
    options = ablation.options if ablation else AblationOptions(**given)
    benchmark = _narrowed(whole, workflow, options)
    _require_runnable(benchmark, options)
    new_gateway = partial(open_gateway, benchmark.prices, model_script, patience_seconds)
    new_gateway()  # A missing credential or a faulty script is reported before the measuring.
    earlier = [] if resume else _begun(_stored(benchmark.workflows[0].name, results), results)
    if not all(each.finished for each in earlier):
        message = "An earlier ablation is unfinished. Without --resume, this is a new one."
        log.info("earlier_ablation_unfinished", message=message)
    engines = open_engines(benchmark, options.engine)
    with folders.scratch("ablation") as scratch:
        subject = take_apart(benchmark, results, scratch)
        if ablation:
            _require_unchanged(ablation, subject)
        else:
            ablation = plan_ablation(subject, options)
            _require_something_to_test(ablation)
            add_estimates(ablation, subject, engines, results, scratch)
            on_plan(summarise_ablation(ablation, results))
        ablation.save(results)
        with debug_log(results, ablation.id):
            cut_short = _Stages(ablation, subject, results, new_gateway, watch, text).run()
    result = summarise_ablation(ablation, results)
    return FinishedAblation(result, ablation.folder(results), cut_short)


@dataclass(frozen=True)
class _Stages:
    """Takes an ablation through the stages that it has left, and stores each step."""

    ablation: Ablation
    subject: Subject
    results: Results
    new_gateway: Callable[[], Gateway]
    watch: Watch
    benchmark_text: bytes

    def run(self) -> Batch | None:
        """Return the batch that was cut short, if one was."""
        ablation = self.ablation
        if ablation.left_out is None:
            if cut_short := self._experiment():
                return cut_short
            ablation.left_out = parts_to_leave_out(ablation, self.results)
            ablation.save(self.results)
        cut_short = self._confirm(ablation.left_out)
        lean = summarise_ablation(ablation, self.results).lean
        if lean and lean.outcome == "worse":
            self._withdraw_patches()
        elif lean and not cut_short:
            self._write_patches(lean.left_out)
        ablation.finished = not cut_short
        ablation.save(self.results)
        return cut_short

    def _experiment(self) -> Batch | None:
        ablation, names = self.ablation, [part.name for part in self.ablation.tested]
        arms = [
            self._variant(label, [name for name, has in zip(names, arm, strict=True) if not has])
            for label, arm in zip(ablation.arm_labels, ablation.arms, strict=True)
        ]
        options = ablation.options.for_batch().model_copy(update={"runs": ablation.repeats})
        return self._run_batch(arms, options, ablation.experiment(self.results))

    def _confirm(self, left_out: Sequence[str]) -> Batch | None:
        ablation = self.ablation
        if not (left_out and (cap := confirmation_cap(ablation))):
            return None
        message = f"Confirming on fresh runs that it is no worse without {some_of(left_out)}."
        log.info("confirmation_started", message=message)
        question = {"runs": cap, "until_decided": True, "question": "no-worse"}
        return self._run_batch(
            [self._variant("whole", []), self._variant("lean", left_out)],
            ablation.options.for_batch().model_copy(update=question),
            ablation.confirmation(self.results),
        )

    def _run_batch(
        self, workflows: list[Workflow], options: BatchOptions, results: Results
    ) -> Batch | None:
        """Run or resume a stage's batch. Return it if it lacks runs."""
        journal = next(iter(unfinished_batches(results).values()), None)
        if not (journal or options.until_decided) and results.keys():
            return None  # bench was stopped just after the experiment's last run.
        journal = journal or Journal(order=options)
        journal.order = options
        benchmark = replace(self.subject.benchmark, workflows=workflows)
        gateway = self.new_gateway()
        gateway.budget.spent_usd = self._spent_outside(journal)
        engines = Engines.of(options.engine, benchmark)
        batch = Batch(benchmark, journal, engines, gateway, results, against=workflows[0].key)
        with self.watch(batch) as watcher:
            batch.run(watcher)
        return batch if batch.missing else None

    def _spent_outside(self, journal: Journal) -> float:
        """Return what the ablation's earlier batches cost, since `--max-cost` covers them too."""
        own = {planned.run_id for planned in journal.slots}
        stages = (self.ablation.experiment(self.results), self.ablation.confirmation(self.results))
        return sum(
            spent_on(stage.run_folder(run.run_id))
            for stage in stages
            for baseline in stage.read_all().values()
            for run in baseline.runs
            if run.run_id not in own
        )

    def _variant(self, label: str, left_out: Collection[str]) -> Workflow:
        return self.subject.variant(label, self._members(left_out))

    def _members(self, names: Collection[str]) -> set[str]:
        return {each for part in self.ablation.parts if part.name in names for each in part.members}

    def _write_patches(self, left_out: Sequence[str]) -> None:
        ablation = self.ablation
        patches, notes = make_patches(self.subject, self._members(left_out), self.benchmark_text)
        first = Path(ablation.options.output or ablation.folder(self.results) / "lean.patch")
        ablation.patches = []
        for number, patch in enumerate(patches, 1):
            path = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
            _require_free(path)
            write_output(path, patch.content)
            place, is_here = str(patch.place), isinstance(patch.place, Path)
            folder, clone_of = (place, None) if is_here else (None, place)
            ablation.patches.append(StoredPatch(file=str(path), folder=folder, clone_of=clone_of))
        ablation.notes = list(dict.fromkeys([*ablation.notes, *notes]))

    def _withdraw_patches(self) -> None:
        """Warn of patches that were written before the lean workflow turned out worse."""
        ablation = self.ablation
        ablation.notes += [
            f"Do not apply {patch.file}, which was written before the confirmation ended."
            for patch in ablation.patches
        ]
        ablation.patches = []


def _narrowed(benchmark: Benchmark, workflow: str, options: AblationOptions) -> Benchmark:
    """Keep the one workflow, and those of the chosen tasks that have criteria."""
    chosen = benchmark.narrow([workflow], options.tasks, tags=options.tags)
    if len(chosen.workflows) > 1:
        names = some_of([each.name for each in chosen.workflows])
        raise ConfigError(f"--workflow: choose one of {names}.")
    if chosen.unsupported:
        raise WorkflowError("\n".join(chosen.unsupported))
    return chosen.narrow(tasks=[task.id for task in chosen.tasks if task.criteria])


def _require_runnable(benchmark: Benchmark, options: AblationOptions) -> None:
    if not benchmark.tasks[0].criteria:
        raise ConfigError("No task has criteria, so no run would get a score.")
    if options.confirm_runs == 1 and len(benchmark.tasks) == 1:
        raise ConfigError("--confirm-runs: one run of one task can confirm nothing. 0 skips it.")
    if options.max_cost:
        require_prices(benchmark)
    if options.output:
        _require_free(Path(options.output))


def _require_free(path: Path) -> None:
    """Refuse a path whose file is not a patch, which would be one of the user's own."""
    if (start := start_of(path)) and not start.startswith(b"diff --git "):
        raise ConfigError(f"--output: {path} exists, and is no patch. Choose another.")


def _require_something_to_test(ablation: Ablation) -> None:
    if not ablation.tested:
        reasons = "".join(f"\n- {part.name}: {part.held_fixed}" for part in ablation.parts)
        raise ConfigError(f"There is nothing to test, since every part is held fixed.{reasons}")


def _require_unchanged(ablation: Ablation, subject: Subject) -> None:
    if changed := changed_fields(ablation.fingerprint, subject.fingerprint):
        raise ConfigError(
            f"The ablation cannot be resumed. This changed since it began: {some_of(changed)}."
            " Undo that, or start anew without --resume."
        )


def _to_resume(
    benchmark: Benchmark, workflow: str, given: Mapping[str, Any], results: Results
) -> Ablation:
    """Return the workflow's newest unfinished ablation with the new options, or else its newest."""
    name = benchmark.narrow([workflow]).workflows[0].name
    if not (stored := _stored(name, results)):
        if not results.scripted and stored_ablations(results.scripted_twin()):
            raise StorageError("The stored ablation is scripted. Give its --model-script again.")
        raise StorageError(f"No ablation of `{name}` has begun. Run it without --resume.")
    begun = _begun(stored, results) or stored
    newest = begun[-1]
    has_new_margin = newest.min_difference != benchmark.min_difference
    if has_new_margin or given.keys() & {"confirm_runs", "output"}:
        newest.finished = False  # These can add to a finished ablation.
    ablation = ([each for each in begun if not each.finished] or begun)[-1]
    ablation.min_difference = benchmark.min_difference  # The confirmation stops by the file's.
    for option, value in AblationOptions(**given).model_dump(include=set(given)).items():
        if option not in _KEPT_ON_RESUME:
            setattr(ablation.options, option, value)
        elif value != (kept := getattr(ablation.options, option)):
            message = f"The resumed ablation keeps its own `{option}`: {kept}."
            log.warning("option_ignored_on_resume", message=message)
    return ablation


def _stored(workflow: str, results: Results) -> list[Ablation]:
    return [each for each in stored_ablations(results) if each.workflow == workflow]


def _begun(ablations: Sequence[Ablation], results: Results) -> list[Ablation]:
    """Leave out those refused before their first run, which must not hide one with paid work."""
    return [each for each in ablations if each.experiment(results).keys()]
